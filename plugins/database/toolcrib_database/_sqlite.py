"""SQLite."""

import contextlib
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path

from toolcrib import ToolError
from toolcrib_database._engine import OWN_TRANSACTION, Outcome, take, verb

_LARGEST_VALUE = 50_000_000
_STEPS_BETWEEN_LOOKS = 1000
# Other pragmas with a value could lift a limit, or change the whole process.
_ASKING_PRAGMAS = frozenset({
    "foreign_key_check", "foreign_key_list", "index_info", "index_list", "index_xinfo",
    "integrity_check", "quick_check", "table_info", "table_list", "table_xinfo",
})  # fmt: skip
_SCHEMA = """
SELECT sql FROM sqlite_master WHERE sql IS NOT NULL AND substr(name, 1, 7) != 'sqlite_'
ORDER BY tbl_name, type != 'table', name
"""


class Sqlite:
    def __init__(self, path: Path, seconds: float, *, writable: bool) -> None:
        self._path, self._seconds, self._writable = path, seconds, writable
        self._is_stopped = self._has_written = False
        self._connection: sqlite3.Connection | None = None

    def query(self, sql: str, max_rows: int) -> Outcome:
        if (word := verb(sql)) in ("BEGIN", "COMMIT", "END", "ROLLBACK", "SAVEPOINT", "RELEASE"):
            raise ToolError(OWN_TRANSACTION)
        with self._connected(drops=word == "DROP") as connection:
            if self._writable and word != "VACUUM":
                connection.execute("BEGIN")  # or INSERT OR FAIL would keep its first rows
            with contextlib.closing(connection.execute(sql)) as cursor:
                rows, truncated = take(cursor, max_rows)
                columns = [column[0] for column in cursor.description or ()]
                for _ in cursor if self._has_written else ():
                    pass  # RETURNING is counted only after its last row
            changed = None
            if self._has_written and word in ("INSERT", "REPLACE", "UPDATE", "DELETE", "WITH"):
                [(changed,)] = connection.execute("SELECT changes()")
            connection.commit()
        return Outcome(columns, rows, truncated, changed)

    def describe(self) -> str:
        with self._connected() as connection:
            return "\n".join(f"{sql};" for (sql,) in connection.execute(_SCHEMA))

    def stop(self, ended: threading.Event) -> None:
        self._is_stopped = True
        if self._connection:
            with contextlib.suppress(sqlite3.Error):  # it has been closed
                self._connection.interrupt()

    @contextlib.contextmanager
    def _connected(self, *, drops: bool = False) -> Iterator[sqlite3.Connection]:
        if not self._path.is_file() and (self._path.exists() or not self._writable):
            raise ToolError(f"There is no database file {self._path.name}. Tell the user.")
        uri = f"{self._path.as_uri()}?mode={'rwc' if self._writable else 'ro'}"
        try:
            connection = sqlite3.connect(uri, timeout=self._seconds, isolation_level=None, uri=True)
            with contextlib.closing(connection):
                self._connection = connection
                connection.text_factory = lambda data: data.decode(errors="replace")
                connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LARGEST_VALUE)
                connection.execute(f"PRAGMA query_only = {not self._writable}")
                # With them, dropping a table to rebuild it would empty those that refer to it.
                connection.execute(f"PRAGMA foreign_keys = {not drops}")
                connection.set_progress_handler(lambda: self._is_stopped, _STEPS_BETWEEN_LOOKS)
                connection.set_authorizer(self._authorize)
                yield connection
        except (sqlite3.Error, ValueError) as error:
            if self._is_stopped:
                raise TimeoutError from None
            raise ToolError(f"SQLite: {str(error).rstrip('.')}. {_advice(error)}") from None

    def _authorize(self, action: int, first: str | None, second: str | None, *_: object) -> int:
        """ATTACH and VACUUM INTO reach other files, even from a read-only connection."""
        is_refused = self._is_stopped
        if action in (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE):
            # Opening a virtual table passes for a change of the schema.
            self._has_written |= first != "sqlite_master"
        elif action == sqlite3.SQLITE_ATTACH:
            is_refused |= first != "" or not self._writable  # a plain VACUUM attaches ""
        elif action == sqlite3.SQLITE_PRAGMA and second is not None:
            name = str(first).lower()
            is_refused |= name not in _ASKING_PRAGMAS and (name, self._writable) != (
                "user_version",
                True,
            )
        elif action == sqlite3.SQLITE_FUNCTION:
            is_refused |= str(second).lower() == "fts3_tokenizer"  # it takes a memory address
        return sqlite3.SQLITE_DENY if is_refused else sqlite3.SQLITE_OK


def _advice(error: Exception) -> str:
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith("SQLITE_READONLY"):
        return "This database is read-only: use SELECT, or tell the user what to change."
    if name == "SQLITE_AUTH" or "not authorized" in str(error):
        return "Other files cannot be attached, and pragmas cannot be set. Use a plain query."
    if name.startswith("SQLITE_CONSTRAINT"):
        return "Nothing was changed. Look at the rows that are there, and use other values."
    if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
        return "Another program is writing to it. Try again."
    if name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_CANTOPEN")):
        return "Tell the user."
    return "Send one statement, and check its names against the database's description."
