"""Where a count is kept."""

import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from toolcrib import ToolError

if TYPE_CHECKING:
    import sqlite3

_MOST_DIGITS = 1000
_APPLICATION_ID = 0x74636374  # "tcct": marks the file as a counter's
_FORMAT_VERSION = 1
_BUSY_SECONDS = 30


def _bounded(count: int) -> int:
    if abs(count) >= 10**_MOST_DIGITS:
        raise ToolError(f"The count would pass {_MOST_DIGITS:,} digits. Use a smaller amount.")
    return count


class MemoryStore:
    def __init__(self) -> None:
        self._count = 0
        self._lock = threading.Lock()

    def read(self) -> int:
        return self._count

    def add(self, step: int) -> int:
        with self._lock:
            self._count = _bounded(self._count + step)
            return self._count


class SqliteStore:
    """One row, as text because SQLite's own integers turn into floats past 64 bits."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()  # threads queue here, which is fairer than SQLite's polling

    def read(self) -> int:
        with self._transaction() as database:
            return self._count(database)

    def add(self, step: int) -> int:
        with self._transaction() as database:
            count = _bounded(self._count(database) + step)
            database.execute("UPDATE counter SET value = ?", [str(count)])
            return count

    @contextlib.contextmanager
    def _transaction(self) -> Iterator["sqlite3.Connection"]:
        import sqlite3

        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            database = sqlite3.connect(self._path, timeout=_BUSY_SECONDS, isolation_level=None)
            with self._lock, contextlib.closing(database), database:
                database.execute("BEGIN IMMEDIATE")
                yield database
        except (sqlite3.Error, OSError) as error:
            raise ToolError(f"The counter's file {self._path} cannot be used: {error}.") from error

    def _count(self, database: "sqlite3.Connection") -> int:
        if database.execute("SELECT 1 FROM sqlite_master").fetchone() is None:
            database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            database.execute(f"PRAGMA user_version = {_FORMAT_VERSION}")
            database.execute("CREATE TABLE counter (value TEXT NOT NULL)")
            database.execute("INSERT INTO counter VALUES ('0')")
        if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise ToolError(
                f"{self._path} is another program's database. Give the counter its own."
            )
        if database.execute("PRAGMA user_version").fetchone()[0] > _FORMAT_VERSION:
            raise ToolError(f"{self._path} was written by a newer toolcrib-counter. Upgrade it.")
        return int(database.execute("SELECT value FROM counter").fetchone()[0])
