"""Background tasks on the event loop, and values that are computed in a thread and cached."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from functools import partial

from cachetools import LRUCache

from featlab._base.errors import InputError, RunError
from featlab.datasets.leakage import LeakageError
from featlab.tui.state.messages import (
    LeakageDetected,
    MessageBus,
    Notification,
    StateChanged,
    TaskCrashed,
)
from featlab.tui.threads import run_in_thread

_MAX_CACHED_VALUES = 64


class BackgroundTasks:
    def __init__(self, bus: MessageBus) -> None:
        self._bus = bus
        self._tasks: set[asyncio.Task[None]] = set()
        self._cache: LRUCache = LRUCache(_MAX_CACHED_VALUES)

    @property
    def is_idle(self) -> bool:
        return not self._tasks

    def start(self, operation: Callable[[], Awaitable[object]]) -> None:
        task = asyncio.create_task(self.run_guarded(operation))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def run_guarded(self, operation: Callable[[], Awaitable[object]]) -> None:
        """Publishes InputError and RunError as a notification, and any other error as a crash."""
        try:
            await operation()
        except LeakageError as error:
            self._bus.publish(StateChanged())
            self._bus.publish(LeakageDetected(error))
        except (InputError, RunError) as error:
            self._bus.publish(Notification(str(error), "error"))
            self._bus.publish(StateChanged())
        except Exception as error:
            self._bus.publish(TaskCrashed(error))

    def fetch[T](self, key: Hashable, compute: Callable[[], T]) -> T | None:
        """Returns None until a thread has computed the value; StateChanged then follows."""

        async def store_value(slot: list[T]) -> None:
            slot.append(await run_in_thread(compute))
            self._bus.publish(StateChanged())

        if (slot := self._cache.get(key)) is None:
            slot = self._cache[key] = []
            self.start(partial(store_value, slot))
        return slot[0] if slot else None

    def clear_cache(self) -> None:
        self._cache.clear()

    def cancel_all(self) -> None:
        for task in self._tasks:
            if not task.get_loop().is_closed():
                task.get_loop().call_soon_threadsafe(task.cancel)
