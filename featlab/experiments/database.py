"""Transactions on the store's SQLite file, with errors that name a remedy."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from featlab._base.errors import RunError

LOCK_TIMEOUT_SECONDS = 60.0
STOPPING_LOCK_TIMEOUT_SECONDS = 2.0
# Signal handlers do not run while SQLite waits for a lock, so it waits in short steps.
_BUSY_TIMEOUT_SECONDS = 0.1

_DISK_FULL = "The disk may be full. Stored trials are intact: free space, then featlab runs resume."
_CORRUPT = "Move the file away to start a new store."
_REMEDIES = {
    sqlite3.SQLITE_BUSY: "Another program holds its lock.",
    sqlite3.SQLITE_FULL: _DISK_FULL,
    sqlite3.SQLITE_IOERR: _DISK_FULL,
    sqlite3.SQLITE_NOTADB: _CORRUPT,
    sqlite3.SQLITE_CORRUPT: _CORRUPT,
}


@contextmanager
def open_transaction(
    path: Path, *, write: bool = False, is_stopping: Callable[[], bool] = bool
) -> Iterator[sqlite3.Connection]:
    """Once `is_stopping` returns true, the wait for another program's lock is short."""
    # The default journal, because WAL does not work on the network homes of SSH hosts.
    try:
        connection = sqlite3.connect(path, timeout=_BUSY_TIMEOUT_SECONDS, isolation_level=None)
        with closing(connection) as db:
            _acquire_lock(db, write, is_stopping)
            yield db
            db.execute("COMMIT")
    except sqlite3.Error as error:
        remedy = _REMEDIES.get(_get_error_code(error), "FEATLAB_HOME can name another directory.")
        raise RunError(f"The run store {path} failed: {error}. {remedy}") from None


def _acquire_lock(db: sqlite3.Connection, write: bool, is_stopping: Callable[[], bool]) -> None:
    """Takes every lock that the transaction needs, so that no later statement waits."""
    start = time.monotonic()
    if not write:
        db.execute("BEGIN")
    while True:
        try:
            db.execute("BEGIN EXCLUSIVE" if write else "SELECT 1 FROM sqlite_master").fetchall()
            return
        except sqlite3.OperationalError as error:
            timeout = STOPPING_LOCK_TIMEOUT_SECONDS if is_stopping() else LOCK_TIMEOUT_SECONDS
            if _get_error_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() - start > timeout:
                raise


def _get_error_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
