"""The messages that the state publishes. Widgets subscribe; the state never calls a widget."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from featlab.datasets.leakage import LeakageError

type Severity = Literal["information", "warning", "error"]


@dataclass(frozen=True)
class ExperimentOpened:
    """Another preset, table or stored run was opened, so cursors and zooms no longer apply."""


@dataclass(frozen=True)
class StateChanged:
    """Settings, the selection or the job changed. Any panel may be out of date."""


@dataclass(frozen=True)
class ProgressUpdated:
    """The running job has newer results. Only panels that follow training are out of date."""


@dataclass(frozen=True)
class InspectionUpdated:
    """An inspected trial has more epochs, or another epoch was selected."""


@dataclass(frozen=True)
class PanelRequested:
    name: str
    prefers_full_screen: bool = False
    """Whether a narrow terminal should show that panel alone."""
    row_name: str | None = None
    """The row to put its cursor on."""


@dataclass(frozen=True)
class Notification:
    text: str
    severity: Severity = "information"


@dataclass(frozen=True)
class LeakageDetected:
    """A job was refused, because inputs determine the target."""

    error: LeakageError


@dataclass(frozen=True)
class TaskCrashed:
    """A background task raised an unexpected exception."""

    error: Exception


type StateMessage = (
    ExperimentOpened
    | StateChanged
    | ProgressUpdated
    | InspectionUpdated
    | PanelRequested
    | Notification
    | LeakageDetected
    | TaskCrashed
)


class MessageBus:
    """Delivers each message synchronously to every subscriber."""

    def __init__(self) -> None:
        self._subscribers: list[Callable[[StateMessage], None]] = []

    def subscribe(self, subscriber: Callable[[StateMessage], None]) -> None:
        self._subscribers.append(subscriber)

    def publish(self, message: StateMessage) -> None:
        for subscriber in self._subscribers:
            subscriber(message)
