"""Runs blocking calls off the event loop."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future


def start_thread[T](function: Callable[..., T], *args: object) -> Future[T]:
    """Uses a daemon thread: quitting would wait for a pool thread, even one reading a huge file."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function(*args))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return future


async def run_in_thread[*Args, T](function: Callable[[*Args], T], *args: *Args) -> T:
    return await asyncio.wrap_future(start_thread(function, *args))
