"""Opening the store's SQLite database, and its format."""

import contextlib
import sqlite3
from pathlib import Path

_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"tcrs")
_LOCK_SECONDS = 10

# `text` is the last column, so that SQLite can sum the sizes without reading the texts.
_CREATE_TABLE = """
    CREATE TABLE results (
        id TEXT PRIMARY KEY, caller TEXT, expires REAL NOT NULL, size INTEGER NOT NULL,
        text BLOB NOT NULL
    )
"""

Error = sqlite3.Error


def open_in_memory() -> sqlite3.Connection:
    return sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)


def open_file(path: Path) -> sqlite3.Connection:
    """Open the file, or `results.db` in the folder. A new file is private to its owner."""
    file = path / "results.db" if path.is_dir() else path
    file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with contextlib.suppress(FileExistsError):
        file.touch(mode=0o600, exist_ok=False)
    return sqlite3.connect(file, timeout=_LOCK_SECONDS, isolation_level=None)


def begin(database: sqlite3.Connection) -> None:
    """Start a transaction. Create the table in an empty database, and refuse any other format."""
    database.execute("PRAGMA secure_delete = ON")
    database.execute("BEGIN IMMEDIATE")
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
