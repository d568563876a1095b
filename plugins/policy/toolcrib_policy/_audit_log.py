"""The audit log's file: a SQLite database with one row for each call.

It uses a write-ahead log, so that processes can share it and readers hold up no writer. A commit
does not wait for the disk: it survives a crash of the process, but a power cut may lose the last.
"""

import contextlib
import fnmatch
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from toolcrib import ToolcribError

T = TypeVar("T")

UNFINISHED = "unfinished"  # the error of a call that is running, or whose process has died
WAIT_SECONDS = 5  # for other writers

_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"tcal")
_PRUNED_AT_ONCE = 1000
_CREATE = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS calls (
        id INTEGER PRIMARY KEY, uid TEXT NOT NULL, time REAL NOT NULL, caller TEXT,
        tool TEXT NOT NULL, plugin TEXT, arguments TEXT NOT NULL, permissions TEXT NOT NULL,
        error TEXT, duration REAL, content TEXT
    );
    CREATE INDEX IF NOT EXISTS calls_by_uid ON calls (uid);
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {_VERSION};
    COMMIT;
"""


class Entry(NamedTuple):
    """One row. `time` is Unix time; `arguments` and `permissions` are JSON text."""

    uid: str
    time: float
    caller: str | None
    tool: str
    plugin: str | None
    arguments: str
    permissions: str
    error: str | None = UNFINISHED
    duration: float | None = None
    content: str | None = None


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
        self._connections: list[sqlite3.Connection] = []  # one, from the first write
        weakref.finalize(self, _close_all, self._connections)

    def add(self, entry: Entry, deadline: float) -> None:
        """Add an entry, unless it is there already."""
        self._write(_ADD, entry._asdict(), deadline)

    def finish(self, uid: str, outcome: Outcome, deadline: float) -> bool:
        """Complete a call's entry. Return False if it has none."""
        return self._write(_FINISH, {"uid": uid, **outcome._asdict()}, deadline) > 0

    def pause(self) -> None:
        """Close the connection, and hold up all writes until `resume`."""
        self._lock.acquire()
        _close_all(self._connections)

    def resume(self) -> None:
        self._lock.release()

    def _write(self, statement: str, values: Mapping[str, object], deadline: float) -> int:
        """Run and commit a statement. Return how many rows it changed."""
        with _explaining(self.path, "written"):
            if not self._lock.acquire(timeout=max(0, deadline - time.monotonic())):
                raise TimeoutError("database is locked")
            try:
                return _when_free(
                    lambda: self._connection().execute(statement, values).rowcount, deadline
                )
            finally:
                self._lock.release()

    def _connection(self) -> sqlite3.Connection:
        # SQLite would go on writing to a deleted file, and those entries would be lost.
        if _identity_of(self.path) != self._identity:
            raise OSError("the file has been replaced. Restart to use the new one")
        if not self._connections:
            self._connections.append(_connect(self.path))
        return self._connections[0]


_open_logs = weakref.WeakValueDictionary[tuple[Path, tuple[int, int]], AuditLog]()


def open_log(path: Path) -> AuditLog:
    """Return this process's writer for a file, which is created if it does not exist.

    Raises:
        ToolcribError: The file cannot be written, or is something else than an audit log.
    """
    with _explaining(path, "written"):
        if Path(f"{path}-wal").exists() and not path.exists():
            raise OSError(
                f"it is gone, but {path.name}-wal is still there, and may hold its newest entries. "
                "Stop all that uses the log, and move the -wal and -shm files to where it went"
            )
        with contextlib.suppress(FileExistsError):
            path.touch(mode=0o600, exist_ok=False)  # it will hold every caller's arguments
        with _connected(path) as connection:
            _when_free(lambda: _initialize(connection, path), time.monotonic() + WAIT_SECONDS)
        if not os.access(path, os.W_OK):
            raise OSError("the file is read-only")
        identity = _identity_of(path)
    return _open_logs.setdefault((path, identity), AuditLog(path, identity))


def read_entries(
    path: Path, *, tool: str | None, caller: str | None, failed: bool, limit: int | None
) -> Iterator[Entry]:
    """Yield the newest `limit` entries that pass the filters, the oldest of them first."""
    conditions = """
        (:tool IS NULL OR fnmatch(tool, :tool)) AND (:caller IS NULL OR caller = :caller)
        AND (NOT :failed OR error IS NOT NULL)
    """
    query = f"""
        SELECT {", ".join(Entry._fields)} FROM calls
        WHERE id IN (SELECT id FROM calls WHERE {conditions} ORDER BY id DESC LIMIT :limit)
        ORDER BY time
    """
    filters = {"tool": tool, "caller": caller, "failed": failed, "limit": limit or -1}
    with _explaining(path, "read"), _connected(path) as connection:
        if _when_free(lambda: _has_table(connection, path), time.monotonic() + WAIT_SECONDS):
            connection.create_function("fnmatch", 2, fnmatch.fnmatchcase, deterministic=True)
            yield from map(Entry._make, connection.execute(query, filters))


def prune(path: Path, before: float) -> int:
    """Delete the entries from before a Unix time, a few at once so that calls go on. Count them."""
    with _explaining(path, "pruned"), _connected(path) as connection:
        if not _when_free(lambda: _has_table(connection, path), time.monotonic() + WAIT_SECONDS):
            return 0
        connection.execute("PRAGMA secure_delete = ON")
        old = [
            row[0] for row in connection.execute("SELECT id FROM calls WHERE time < ?", [before])
        ]
        for start in range(0, len(old), _PRUNED_AT_ONCE):
            _delete(connection, old[start : start + _PRUNED_AT_ONCE], before)
            time.sleep(0.01)  # gives the writers a turn
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # the -wal file has copies
    return len(old)


def _delete(connection: sqlite3.Connection, ids: Sequence[int], before: float) -> None:
    statement = "DELETE FROM calls WHERE id BETWEEN ? AND ? AND time < ?"
    bounds = min(ids), max(ids), before
    _when_free(lambda: connection.execute(statement, bounds), time.monotonic() + WAIT_SECONDS)


def _connect(path: Path) -> sqlite3.Connection:
    address = f"{path.absolute().as_uri()}?mode=rw"  # never creates the file
    connection = sqlite3.connect(
        address, uri=True, timeout=0.1, isolation_level=None, check_same_thread=False
    )
    try:
        connection.execute("PRAGMA synchronous = NORMAL")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _connected(path: Path) -> contextlib.closing[sqlite3.Connection]:
    return contextlib.closing(_when_free(lambda: _connect(path), time.monotonic() + WAIT_SECONDS))


def _initialize(connection: sqlite3.Connection, path: Path) -> None:
    if not _has_table(connection, path):
        connection.execute("PRAGMA page_size = 1024")  # each commit writes whole pages
        connection.execute("PRAGMA journal_mode = WAL")
        connection.executescript(_CREATE)


def _has_table(connection: sqlite3.Connection, path: Path) -> bool:
    """Return False for an empty file. Raise for one that this release must not touch."""
    application, version, table_count = connection.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if (application, version, table_count) == (0, 0, 0):
        return False
    if application != _APPLICATION_ID:
        raise ToolcribError(f"{path} is a database, but not an audit log. Choose another file.")
    if version != _VERSION:
        raise ToolcribError(
            f"The audit log {path} has format version {version}, and this release knows only "
            f"version {_VERSION}. Upgrade toolcrib-policy."
        )
    return True


def _when_free(work: Callable[[], T], deadline: float) -> T:
    """Repeat the work for as long as another process has the file locked, until the deadline."""
    while True:
        try:
            return work()
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.001)  # SQLite waits by itself, except where that could deadlock


@contextlib.contextmanager
def _explaining(path: Path, verb: str) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ToolcribError(f"The audit log {path} cannot be {verb}: {cause}.") from None


def _identity_of(path: Path) -> tuple[int, int]:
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
