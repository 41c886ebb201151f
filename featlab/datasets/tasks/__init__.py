"""The built-in synthetic tasks. Every public module here defines one, as `TASK`."""

from featlab._base.discovery import collect_attribute
from featlab.datasets.task import Task

TASKS: dict[str, Task] = {task.name: task for task in collect_attribute(__name__, "TASK")}
