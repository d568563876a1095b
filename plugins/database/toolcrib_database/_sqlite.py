"""Running statements on SQLite.

SQLite can limit the size of one value, but not that of a row, and its limit on memory is for the
whole process. So a query first runs in this process, with a limit for each value that is low enough
to bound them all. If a value needs more, the query runs again in a child process, whose memory is
limited. A statement that changes rows always runs once, in this process.
"""

import contextlib
import functools
import itertools
import os
import sqlite3
import sys
import threading
import time
import urllib.parse
from collections.abc import Iterator
from pathlib import Path, PurePath

from toolcrib import ToolError, run_in_process
from toolcrib_database._engine import (
    CHECK_NAMES_ADVICE,
    CHECK_VALUES_ADVICE,
    MAX_ROW_BYTES,
    NO_TRANSACTIONS_MESSAGE,
    ROW_TOO_LARGE_MESSAGE,
    Outcome,
    Query,
    ReadOnlyError,
    first_rows,
    run_stoppable,
)
from toolcrib_database._sql_text import first_word, strip_leading_comments
from toolcrib_database._sqlite_names import check_quoted_names

_MAX_VALUE_BYTES = 50_000_000
_MAX_CHILD_MEMORY = 300_000_000  # SQLite and Python each hold a few copies of a value.
_STEPS_BETWEEN_STOP_CHECKS = 1000

_TRANSACTION_WORDS = ("BEGIN", "COMMIT", "END", "ROLLBACK", "SAVEPOINT", "RELEASE")
_CHANGING_WORDS = ("INSERT", "REPLACE", "UPDATE", "DELETE", "WITH")
_READING_WORDS = ("SELECT", "VALUES")
# The pragmas that may have an argument. Others could lift a limit, or affect the whole process.
_READING_PRAGMAS = frozenset({
    "foreign_key_check", "foreign_key_list", "index_info", "index_list", "index_xinfo",
    "integrity_check", "quick_check", "table_info", "table_list", "table_xinfo",
})  # fmt: skip
_SCHEMA = """
SELECT sql FROM sqlite_master WHERE sql IS NOT NULL AND substr(name, 1, 7) != 'sqlite_'
ORDER BY tbl_name, type != 'table', name
"""


class _NeedsChildProcessError(Exception):
    """A read-only query may have values that are too large to handle in this process."""


class Sqlite:
    """A `Session` on a SQLite file."""

    def __init__(self, path: Path, seconds: float, *, writable: bool) -> None:
        self._path = path
        self._seconds = seconds
        self._writable = writable
        self._is_stopped = False
        self._changes_rows = False
        self._connection: sqlite3.Connection | None = None

    async def query(self, query: Query) -> Outcome:
        deadline = time.monotonic() + self._seconds
        with contextlib.suppress(_NeedsChildProcessError):
            work = functools.partial(self.execute, query)
            return await run_stoppable(work, self._stop, self._seconds)
        seconds = deadline - time.monotonic()
        if seconds <= 0:
            raise TimeoutError
        try:
            return await run_in_process(
                _read_in_child,
                self._path,
                query,
                seconds,
                timeout=seconds,
                max_memory=_MAX_CHILD_MEMORY,
            )
        except MemoryError:
            raise ToolError(ROW_TOO_LARGE_MESSAGE) from None

    async def describe(self) -> str:
        return await run_stoppable(self._read_schema, self._stop, self._seconds)

    def execute(self, query: Query, *, is_in_child: bool = False) -> Outcome:
        """Run a statement in the current thread."""
        word = first_word(query.sql)
        if word in _TRANSACTION_WORDS:
            raise ToolError(NO_TRANSACTIONS_MESSAGE)
        # With foreign keys on, dropping a table to rebuild it would empty those that refer to it.
        with self._connect(foreign_keys=word != "DROP") as connection:
            if self._writable and word != "VACUUM":
                connection.execute("BEGIN")  # Otherwise INSERT OR FAIL would keep its first rows.
            check_quoted_names(connection, query.sql)
            if is_in_child or word not in (*_READING_WORDS, *_CHANGING_WORDS):
                outcome = self._fetch(connection, query)
            else:
                outcome = self._fetch_within_memory(connection, query, word)
            if self._changes_rows and word in _CHANGING_WORDS:
                [(changed,)] = connection.execute("SELECT changes()")
                outcome = outcome._replace(changed=changed)
            connection.commit()
        return outcome

    def _fetch_within_memory(
        self, connection: sqlite3.Connection, query: Query, word: str
    ) -> Outcome:
        """Run a statement. If it only reads, limit each value so that a whole row fits too."""
        # Compiling the statement also tells `_authorize` whether it changes rows.
        instructions = connection.execute(f"EXPLAIN {strip_leading_comments(query.sql)}").fetchall()
        if self._changes_rows and word not in _READING_WORDS:
            # A change stays in this process: killing a child could leave it half done.
            # It keeps the full limit, which also applies to the stored rows that it rewrites.
            # SQLite applies that limit to each whole row of RETURNING, too.
            return self._fetch(connection, query)

        # printf() silently returns NULL if its text is over the limit, so a low limit is unsafe.
        # Column 5 of EXPLAIN's output has the name of the function that an instruction calls.
        if any(
            str(instruction[5]).startswith(("printf(", "format(")) for instruction in instructions
        ):
            raise _NeedsChildProcessError
        # Each instruction may hold one value, so divide the limit for a row among them.
        limit = min(MAX_ROW_BYTES // len(instructions), _MAX_VALUE_BYTES)
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limit)
        try:
            return self._fetch(connection, query)
        except sqlite3.DataError:  # SQLITE_TOOBIG
            raise _NeedsChildProcessError from None

    def _fetch(self, connection: sqlite3.Connection, query: Query) -> Outcome:
        with contextlib.closing(connection.execute(query.sql)) as cursor:
            wanted = itertools.islice(cursor, query.offset, None)
            rows, truncated = first_rows(wanted, query.max_rows)
            columns = [column[0] for column in cursor.description or ()]
            if self._changes_rows:
                for _ in cursor:  # With RETURNING, changes are counted only after the last row.
                    pass
        return Outcome(columns, rows, truncated)

    def _read_schema(self) -> str:
        with self._connect() as connection:
            return "\n".join(f"{sql};" for (sql,) in connection.execute(_SCHEMA))

    def _stop(self, ended: threading.Event) -> None:
        self._is_stopped = True
        if self._connection:
            with contextlib.suppress(sqlite3.Error):  # It may have been closed.
                self._connection.interrupt()

    @contextlib.contextmanager
    def _connect(self, *, foreign_keys: bool = True) -> Iterator[sqlite3.Connection]:
        """Open the file, and turn SQLite's errors into messages for the model."""
        may_create = self._writable and not self._path.exists()
        if not self._path.is_file() and not may_create:
            raise ToolError(f"There is no database file {self._path.name}. Tell the user.")
        uri = f"{file_uri(self._path)}?mode={'rwc' if self._writable else 'ro'}"
        try:
            connection = sqlite3.connect(uri, timeout=self._seconds, isolation_level=None, uri=True)
            with contextlib.closing(connection):
                self._connection = connection
                connection.text_factory = lambda data: data.decode(errors="replace")
                connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_VALUE_BYTES)
                connection.execute(f"PRAGMA query_only = {not self._writable}")
                connection.execute(f"PRAGMA foreign_keys = {foreign_keys}")
                connection.set_progress_handler(
                    lambda: self._is_stopped, _STEPS_BETWEEN_STOP_CHECKS
                )
                connection.set_authorizer(self._authorize)
                yield connection
        except (sqlite3.Error, ValueError) as error:
            if self._is_stopped:
                raise TimeoutError from None
            raise _tool_error(error) from None

    def _authorize(
        self, action: int, argument1: str | None, argument2: str | None, *_: object
    ) -> int:
        """Allow or deny one action of a statement. SQLite calls this while it compiles."""
        is_change = action in (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)
        # Opening a virtual table is reported as a change of sqlite_master.
        if is_change and argument1 != "sqlite_master":
            self._changes_rows = True
        if self._is_stopped or not self._is_allowed(action, argument1, argument2):
            return sqlite3.SQLITE_DENY
        return sqlite3.SQLITE_OK

    def _is_allowed(self, action: int, argument1: str | None, argument2: str | None) -> bool:
        if action == sqlite3.SQLITE_ATTACH:
            # ATTACH and VACUUM INTO reach other files, even from a read-only connection.
            return self._writable and argument1 == ""  # A plain VACUUM attaches "".
        if action == sqlite3.SQLITE_PRAGMA and argument2 is not None:
            name = str(argument1).lower()
            return name in _READING_PRAGMAS or (self._writable and name == "user_version")
        if action == sqlite3.SQLITE_FUNCTION:
            return str(argument2).lower() != "fts3_tokenizer"  # It takes a memory address.
        return True


def file_uri(path: PurePath) -> str:
    """Return an absolute path's URI.

    `Path.as_uri` would make the server of a UNC path the URI's host, which SQLite refuses.
    """
    text = path.as_posix()
    rooted = text if text.startswith("/") else f"/{text}"  # A drive letter gets a slash.
    return "file://" + urllib.parse.quote(os.fsencode(rooted), safe="/:")


def _read_in_child(path: Path, query: Query, seconds: float) -> Outcome:
    """Run a read-only query. This function runs in a child process."""
    # `run_in_process` limits memory only on Linux. On other systems, use SQLite's own limit.
    if sys.platform != "linux":
        with contextlib.closing(sqlite3.connect(":memory:")) as connection:
            connection.execute(f"PRAGMA hard_heap_limit = {_MAX_CHILD_MEMORY}")
    return Sqlite(path, seconds, writable=False).execute(query, is_in_child=True)


def _tool_error(error: Exception) -> ToolError:
    """Return an error for the model, with SQLite's message and advice on what to do."""
    cause = f"SQLite: {str(error).rstrip('.')}."
    code = getattr(error, "sqlite_errorname", "")
    if code.startswith("SQLITE_READONLY"):
        return ReadOnlyError(
            f"{cause} This database is read-only: use SELECT, or tell the user what to change."
        )
    if code == "SQLITE_AUTH" or "not authorized" in str(error):
        advice = "Other files cannot be attached, and pragmas cannot be set. Use a plain query."
    elif code == "SQLITE_TOOBIG":
        advice = (
            f"A value, a stored row or a row of RETURNING may have {_MAX_VALUE_BYTES // 10**6} MB. "
            "Nothing was changed. Use smaller values, or return fewer columns."
        )
    elif code.startswith("SQLITE_CONSTRAINT"):
        advice = CHECK_VALUES_ADVICE
    elif code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
        advice = "Another program is writing to it. Try again."
    elif code.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_CANTOPEN")):
        advice = "Tell the user."
    else:
        advice = CHECK_NAMES_ADVICE
    return ToolError(f"{cause} {advice}")
