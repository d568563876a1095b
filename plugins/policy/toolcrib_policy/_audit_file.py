"""The audit log's file: a SQLite database with one row for each call.

It uses a write-ahead log, so that processes can share it and readers hold up no writer. A commit
does not wait for the disk: it survives a crash of the process, but a power cut may lose the last.
"""

import contextlib
import sqlite3
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

from toolcrib import ToolcribError

T = TypeVar("T")

UNFINISHED = "unfinished"  # the error of a call that is running, or whose process has died
WAIT_SECONDS = 5  # for other writers

_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"tcal")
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


def connect(path: Path) -> sqlite3.Connection:
    """Open the file, with each statement a transaction of its own."""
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


def connected(path: Path) -> contextlib.closing[sqlite3.Connection]:
    """Return a connection for a `with` block, waiting if the file is locked."""
    return contextlib.closing(when_free(lambda: connect(path), time.monotonic() + WAIT_SECONDS))


def initialize(connection: sqlite3.Connection, path: Path) -> None:
    """Create the table if the file is empty. Several processes may do this at once."""
    if not has_table(connection, path):
        connection.execute("PRAGMA page_size = 1024")  # each commit writes whole pages
        connection.execute("PRAGMA journal_mode = WAL")
        connection.executescript(_CREATE)


def has_table(connection: sqlite3.Connection, path: Path) -> bool:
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


def when_free(work: Callable[[], T], deadline: float) -> T:
    """Repeat the work for as long as another process has the file locked, until the deadline."""
    while True:
        try:
            return work()
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.001)  # SQLite waits by itself, except where that could deadlock


@contextlib.contextmanager
def explaining(path: Path, verb: str) -> Iterator[None]:
    """Turn a failure into a `ToolcribError` that names the file and the cause."""
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ToolcribError(f"The audit log {path} cannot be {verb}: {cause}.") from None
