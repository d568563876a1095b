"""The audit log's file: a SQLite database with one row for each call.

It uses a write-ahead log, so that processes can share it and readers do not block writers. A commit
does not wait for the disk. It survives a crash of the process, but a power cut can lose the latest
commits.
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
WAIT_SECONDS = 5  # how long to wait while another writer has the file locked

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
    """Open an existing file. Each statement is committed by itself."""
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
    return contextlib.closing(retry_while_locked(lambda: connect(path)))


def initialize(connection: sqlite3.Connection, path: Path) -> None:
    """Create the table if the file is empty. Several processes may do this at once."""
    if not has_table(connection, path):
        connection.execute("PRAGMA page_size = 1024")  # each commit writes whole pages
        connection.execute("PRAGMA journal_mode = WAL")
        connection.executescript(_CREATE)


def has_table(connection: sqlite3.Connection, path: Path) -> bool:
    """Return True for an audit log, and False for an empty file.

    Raises:
        ToolcribError: The file is another kind of database, or has an unknown format version.
    """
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


def lock_deadline() -> float:
    """Return the `time.monotonic` value at which a wait that starts now gives up."""
    return time.monotonic() + WAIT_SECONDS


def retry_while_locked(work: Callable[[], T], deadline: float | None = None) -> T:
    """Call `work`, and retry while another process has the file locked.

    It gives up at the deadline, which defaults to `WAIT_SECONDS` from now.
    """
    if deadline is None:
        deadline = lock_deadline()
    while True:
        try:
            return work()
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.001)  # SQLite waits by itself, except where that could deadlock


@contextlib.contextmanager
def explain_errors(path: Path, verb: str) -> Iterator[None]:
    """Turn a failure into a `ToolcribError` that names the file and the cause."""
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ToolcribError(f"The audit log {path} cannot be {verb}: {cause}.") from None
