"""The texts that are kept, in a SQLite database in memory or in a file."""

import contextlib
import secrets
import sqlite3
import string
import threading
import time
import weakref
from collections.abc import Iterator
from pathlib import Path

from toolcrib import ToolcribError

_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"tcrs")
_ID_LENGTH = 12  # 56 bits. They are letters, so that no pattern for numbers redacts an id.
_LOCK_SECONDS = 10

# `text` comes last, so that SQLite need not read past it to add the sizes up.
_CREATE_TABLE = """
    CREATE TABLE results (
        id TEXT PRIMARY KEY, caller TEXT, expires REAL NOT NULL, size INTEGER NOT NULL,
        text BLOB NOT NULL
    )
"""
_OLDEST_OF_THE_LARGEST_HOLDER = """
    SELECT id, size FROM results
    ORDER BY SUM(size) OVER (PARTITION BY caller) + (caller IS :caller) * :new_size DESC, rowid
    LIMIT 1
"""


class StoreError(ToolcribError):
    """The database cannot be read or written, or a text is too large for it."""


class Store:
    """Texts by id, each visible only to its caller. The methods block, and suit any thread.

    The constructor and the methods raise `StoreError`.
    """

    def __init__(self, path: Path | None, max_bytes: int, ttl: float) -> None:
        self._path = path
        self._max_bytes = max_bytes
        self.ttl = ttl
        self._lock = threading.Lock()
        self._memory = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        weakref.finalize(self, self._memory.close)
        with self._transaction():  # a wrong path is reported at start-up
            pass

    def add(self, text: str, caller: str | None) -> str:
        """Keep a text, and return its id.

        To make room, the caller who holds the most loses their oldest result. So one caller's many
        results do not push out another's few.
        """
        data = text.encode()
        if len(data) > self._max_bytes:
            raise StoreError(
                f"A result of {len(data):,} bytes cannot be kept: max_bytes is {self._max_bytes:,}."
            )
        new_id = "".join(secrets.choice(string.ascii_lowercase) for _ in range(_ID_LENGTH))
        with self._transaction() as database:
            [used] = database.execute("SELECT TOTAL(size) FROM results").fetchone()
            newcomer = {"caller": caller, "new_size": len(data)}
            while used + len(data) > self._max_bytes:
                old_id, size = database.execute(_OLDEST_OF_THE_LARGEST_HOLDER, newcomer).fetchone()
                database.execute("DELETE FROM results WHERE id = ?", [old_id])
                used -= size
            row = new_id, caller, time.time() + self.ttl, len(data), data
            database.execute("INSERT INTO results VALUES (?, ?, ?, ?, ?)", row)
        return new_id

    def get(self, result_id: str, caller: str | None) -> str | None:
        """Return a text, or None if it has expired, never existed or is another caller's."""
        with self._transaction() as database:
            query = "SELECT text FROM results WHERE id = ? AND caller IS ?"
            row = database.execute(query, [result_id, caller]).fetchone()
        return None if row is None else bytes(row[0]).decode()

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """Lock the database, create its table if it is empty, and delete what has expired."""
        try:
            with self._lock, self._connection() as database, database:
                database.execute("PRAGMA secure_delete = ON")
                database.execute("BEGIN IMMEDIATE")
                _prepare_table(database)
                database.execute("DELETE FROM results WHERE expires <= ?", [time.time()])
                yield database
        except (sqlite3.Error, OSError) as error:
            cause = getattr(error, "strerror", None) or error
            place = self._path or "memory"
            raise StoreError(f"Results cannot be kept in {place}: {cause}.") from None

    def _connection(self) -> contextlib.AbstractContextManager[sqlite3.Connection]:
        """A file is opened anew each time, so that forking, or deleting it, does no harm."""
        if self._path is None:
            return contextlib.nullcontext(self._memory)
        file = self._path / "results.db" if self._path.is_dir() else self._path
        file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with contextlib.suppress(FileExistsError):
            file.touch(mode=0o600, exist_ok=False)
        return contextlib.closing(sqlite3.connect(file, _LOCK_SECONDS, isolation_level=None))


def _prepare_table(database: sqlite3.Connection) -> None:
    """Create the table in an empty database, and refuse one that is not in this format."""
    [application] = database.execute("PRAGMA application_id").fetchone()
    [version] = database.execute("PRAGMA user_version").fetchone()
    if application == _APPLICATION_ID:
        if version != _VERSION:
            raise sqlite3.DatabaseError(f"its format is version {version}; upgrade this plugin")
    elif application or database.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise sqlite3.DatabaseError("it is another program's database")
    else:
        database.execute(_CREATE_TABLE)
        database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        database.execute(f"PRAGMA user_version = {_VERSION}")
