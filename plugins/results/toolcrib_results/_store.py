"""Storing the texts of results in a SQLite database, in memory or in a file."""

import contextlib
import os
import secrets
import string
import threading
import time
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from toolcrib import ToolcribError

if TYPE_CHECKING:
    import sqlite3

_ID_LENGTH = 12  # 56 bits. They are letters, so that no pattern for numbers redacts an id.

_OLDEST_OF_THE_LARGEST_HOLDER = """
    SELECT id, size FROM results
    ORDER BY SUM(size) OVER (PARTITION BY caller) + (caller IS :caller) * :new_size DESC, rowid
    LIMIT 1
"""

# A fork waits for this lock, since a child that inherits an open transaction could never write.
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


class StoreError(ToolcribError):
    """The database cannot be read or written, or a text is too large for it."""


class Store:
    """Texts by id, each visible only to its caller.

    The methods block, can be called from any thread, and raise `StoreError` if they fail.
    """

    def __init__(self, path: Path | None, max_bytes: int, ttl: float) -> None:
        self.path = path
        self._max_bytes = max_bytes
        self._ttl = ttl
        self._memory: sqlite3.Connection | None = None

    def check(self) -> None:
        """Create the file if it is missing, and raise `StoreError` if it cannot be used."""
        with self._transaction():
            pass

    def add(self, text: str, caller: str | None) -> str:
        """Store a text, and return its id.

        To make room, it deletes the oldest result of the caller who uses the most space. So a
        caller with many results does not push out the results of a caller with few.
        """
        data = text.encode()
        if len(data) > self._max_bytes:
            raise StoreError(
                f"A result of {len(data):,} bytes cannot be kept: max_bytes is {self._max_bytes:,}."
            )
        new_id = "".join(secrets.choice(string.ascii_lowercase) for _ in range(_ID_LENGTH))
        with self._transaction() as database:
            [used] = database.execute("SELECT TOTAL(size) FROM results").fetchone()
            parameters = {"caller": caller, "new_size": len(data)}
            while used + len(data) > self._max_bytes:
                old_id, size = database.execute(
                    _OLDEST_OF_THE_LARGEST_HOLDER, parameters
                ).fetchone()
                database.execute("DELETE FROM results WHERE id = ?", [old_id])
                used -= size
            row = new_id, caller, time.time() + self._ttl, len(data), data
            database.execute("INSERT INTO results VALUES (?, ?, ?, ?, ?)", row)
        return new_id

    def get(self, result_id: str, caller: str | None) -> str | None:
        """Return a text, or None if it has expired, never existed or is another caller's."""
        with self._transaction() as database:
            query = "SELECT text FROM results WHERE id = ? AND caller IS ?"
            row = database.execute(query, [result_id, caller]).fetchone()
        return None if row is None else bytes(row[0]).decode()

    @contextlib.contextmanager
    def _transaction(self) -> Iterator["sqlite3.Connection"]:
        """Lock the database, and delete what has expired."""
        from toolcrib_results import _database  # imports sqlite3, which listing tools does not need

        try:
            with _lock, contextlib.ExitStack() as stack:
                if self.path is not None:
                    # Reopening the file each time makes it safe to fork, or to delete the file.
                    database = _database.open_file(self.path)
                    stack.callback(database.close)
                elif self._memory is None:
                    database = self._memory = _database.open_in_memory()
                    weakref.finalize(self, database.close)
                else:
                    database = self._memory
                with database:
                    _database.begin(database)
                    database.execute("DELETE FROM results WHERE expires <= ?", [time.time()])
                    yield database
        except (_database.Error, OSError) as error:
            cause = getattr(error, "strerror", None) or error
            place = self.path or "memory"
            raise StoreError(f"Results cannot be kept in {place}: {cause}.") from None
