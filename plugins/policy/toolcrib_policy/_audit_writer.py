"""Writing to the audit log, from any thread and across forks."""

import contextlib
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from toolcrib_policy._audit_file import (
    Entry,
    connect,
    connected,
    explain_errors,
    initialize,
    retry_while_locked,
)


class Outcome(NamedTuple):
    """The columns that are known only when a call has ended."""

    permissions: str
    error: str | None
    duration: float
    content: str


# If middleware runs one call with several sets of arguments, each gets a row. The last one gets
# the outcome.
_LAST_ROW = "id = (SELECT max(id) FROM calls WHERE uid = :uid)"
_ADD = f"""
    INSERT INTO calls ({", ".join(Entry._fields)}) SELECT :{", :".join(Entry._fields)}
    WHERE NOT EXISTS (
        SELECT 1 FROM calls WHERE {_LAST_ROW} AND tool = :tool AND arguments = :arguments
    )
"""
_FINISH = f"""
    UPDATE calls
    SET permissions = :permissions, error = :error, duration = :duration, content = :content
    WHERE {_LAST_ROW}
"""


class AuditLog:
    """Writes entries, from any thread. Get one with `open_log`.

    A write that fails, or is still locked out at its deadline, raises `ToolcribError`.
    """

    def __init__(self, path: Path, identity: tuple[int, int]) -> None:
        self.path = path
        self._identity = identity
        self._lock = threading.Lock()
        self._connections: list[sqlite3.Connection] = []  # empty until the first write
        weakref.finalize(self, _close_all, self._connections)

    def add(self, entry: Entry, deadline: float) -> None:
        """Add an entry, unless it is there already."""
        self._write(_ADD, entry._asdict(), deadline)

    def finish(self, uid: str, outcome: Outcome, deadline: float) -> bool:
        """Complete a call's entry. Return False if it has none."""
        return self._write(_FINISH, {"uid": uid, **outcome._asdict()}, deadline) > 0

    def pause(self) -> None:
        """Close the connection, and block all writes until `resume`."""
        self._lock.acquire()
        _close_all(self._connections)

    def resume(self) -> None:
        """Allow writes again. The next one opens a new connection."""
        self._lock.release()

    def _write(self, statement: str, values: Mapping[str, object], deadline: float) -> int:
        """Run and commit a statement. Return how many rows it changed."""
        with explain_errors(self.path, "written"):
            if not self._lock.acquire(timeout=max(0, deadline - time.monotonic())):
                raise TimeoutError("database is locked")
            try:
                return retry_while_locked(
                    lambda: self._connection().execute(statement, values).rowcount, deadline
                )
            finally:
                self._lock.release()

    def _connection(self) -> sqlite3.Connection:
        # SQLite would go on writing to a deleted file, and those entries would be lost.
        if _identity_of(self.path) != self._identity:
            raise OSError("the file has been replaced. Restart to use the new one")
        if not self._connections:
            self._connections.append(connect(self.path))
        return self._connections[0]


_open_logs = weakref.WeakValueDictionary[tuple[Path, tuple[int, int]], AuditLog]()


def open_log(path: Path) -> AuditLog:
    """Return this process's writer for a file, which is created if it does not exist.

    Raises:
        ToolcribError: The file cannot be written, or is not an audit log.
    """
    with explain_errors(path, "written"):
        if Path(f"{path}-wal").exists() and not path.exists():
            raise OSError(
                f"it is gone, but {path.name}-wal is still there, and may hold its newest entries. "
                "Stop every process that uses the log, and move the -wal and -shm files to the "
                "log's new location"
            )
        with contextlib.suppress(FileExistsError):
            path.touch(mode=0o600, exist_ok=False)  # it will hold every caller's arguments
        with connected(path) as connection:
            retry_while_locked(lambda: initialize(connection, path))
        if not os.access(path, os.W_OK):
            raise OSError("the file is read-only")
        identity = _identity_of(path)
    return _open_logs.setdefault((path, identity), AuditLog(path, identity))


def _identity_of(path: Path) -> tuple[int, int]:
    """Return a value that changes if the file at this path is replaced."""
    status = path.stat()
    return status.st_dev, status.st_ino


def _close_all(connections: list[sqlite3.Connection]) -> None:
    while connections:
        with (
            contextlib.closing(connections.pop()) as connection,
            contextlib.suppress(sqlite3.Error),
        ):
            # If the file has been moved, closing alone would leave its newest entries behind.
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)")


class _ForkGuard(threading.local):
    """Keeps connections and locks from crossing a fork, which could corrupt or block a log."""

    def pause(self) -> None:
        self._paused = sorted(_open_logs.values(), key=id)  # one order, so no two forks deadlock
        for log in self._paused:
            log.pause()

    def resume(self) -> None:
        while self._paused:
            self._paused.pop().resume()


if hasattr(os, "register_at_fork"):
    _guard = _ForkGuard()
    os.register_at_fork(
        before=_guard.pause, after_in_parent=_guard.resume, after_in_child=_guard.resume
    )
