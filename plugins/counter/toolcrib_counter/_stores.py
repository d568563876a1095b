"""The two places where a count can be kept: in memory, or in a SQLite file."""

import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from toolcrib import ToolError

if TYPE_CHECKING:
    import sqlite3

_MAX_DIGITS = 1000
_APPLICATION_ID = 0x74636374  # "tcct" in ASCII, which identifies a counter's file
_FORMAT_VERSION = 1
_BUSY_TIMEOUT_SECONDS = 30


def _check_size(count: int) -> int:
    if abs(count) >= 10**_MAX_DIGITS:
        raise ToolError(f"The count would exceed {_MAX_DIGITS:,} digits. Use a smaller amount.")
    return count


class MemoryStore:
    """A count in memory, which threads can share."""

    def __init__(self) -> None:
        self._count = 0
        self._lock = threading.Lock()

    def read(self) -> int:
        """Return the count."""
        return self._count

    def add(self, step: int) -> int:
        """Add to the count, and return the new count."""
        with self._lock:
            self._count = _check_size(self._count + step)
            return self._count


class SqliteStore:
    """A count in a SQLite file, which threads and processes can share.

    The count is stored as text, because SQLite turns an integer of over 64 bits into a float.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        # Threads wait for this lock, which is fairer than letting SQLite poll for its own.
        self._lock = threading.Lock()

    def read(self) -> int:
        """Return the count."""
        with self._transaction() as database:
            return self._read_count(database)

    def add(self, step: int) -> int:
        """Add to the count, and return the new count."""
        with self._transaction() as database:
            count = _check_size(self._read_count(database) + step)
            database.execute("UPDATE counter SET value = ?", [str(count)])
            return count

    @contextlib.contextmanager
    def _transaction(self) -> Iterator["sqlite3.Connection"]:
        import sqlite3

        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            database = sqlite3.connect(
                self._path, timeout=_BUSY_TIMEOUT_SECONDS, isolation_level=None
            )
            with self._lock, contextlib.closing(database), database:
                database.execute("BEGIN IMMEDIATE")
                yield database
        except (sqlite3.Error, OSError) as error:
            raise ToolError(f"The counter's file {self._path} cannot be used: {error}.") from error

    def _read_count(self, database: "sqlite3.Connection") -> int:
        """Return the count. Set up an empty database, and refuse one that is not a counter's."""
        is_empty = database.execute("SELECT 1 FROM sqlite_master").fetchone() is None
        if is_empty:
            database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            database.execute(f"PRAGMA user_version = {_FORMAT_VERSION}")
            database.execute("CREATE TABLE counter (value TEXT NOT NULL)")
            database.execute("INSERT INTO counter VALUES ('0')")
        if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise ToolError(
                f"{self._path} is another program's database. Give the counter its own file."
            )
        if database.execute("PRAGMA user_version").fetchone()[0] > _FORMAT_VERSION:
            raise ToolError(f"{self._path} was written by a newer toolcrib-counter. Upgrade it.")
        return int(database.execute("SELECT value FROM counter").fetchone()[0])
