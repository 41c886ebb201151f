"""Actions that take several steps or open dialogs. Each is a coroutine that runs in a worker."""
