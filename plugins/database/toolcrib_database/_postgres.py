"""Running statements on PostgreSQL, directly or through a pooler in transaction mode.

A call has its own connection, and closes it inside a transaction. That rolls back whatever has not
been committed, and makes PgBouncer close the server's session too.
"""

import contextlib
import decimal
import functools
import itertools
import json
import threading
from collections.abc import Iterator
from typing import Any

import psycopg
from psycopg.types.json import set_json_loads
from psycopg.types.string import TextLoader

from toolcrib import ToolError
from toolcrib_database import _postgres_sql
from toolcrib_database._engine import (
    NO_TRANSACTIONS_MESSAGE,
    Outcome,
    Query,
    first_rows,
    run_stoppable,
)
from toolcrib_database._postgres_errors import connection_error, statement_error
from toolcrib_database._sql_text import first_word

Connection = psycopg.Connection[Any]

_CONNECT_SECONDS = 10
_STOP_SECONDS = 2
_MAX_BATCH_SIZE = 2000
# These are read as text, because Python's types cannot hold values such as infinity or one month.
_TYPES_READ_AS_TEXT = ("date", "time", "timetz", "timestamp", "timestamptz", "interval")
_TRANSACTION_TAGS = ("BEGIN", "START", "COMMIT", "ROLLBACK", "SAVEPOINT")
_CHANGING_TAGS = ("INSERT", "UPDATE", "DELETE", "MERGE")


class Postgres:
    """A `Session` on a PostgreSQL server."""

    def __init__(self, url: str, seconds: float, *, writable: bool) -> None:
        self._url = url.strip()
        self._seconds = seconds
        self._writable = writable
        self._is_stopped = False
        self._connection: Connection | None = None
        self._transaction: tuple[int, str] | None = None  # the server's pid and the start time

    async def query(self, query: Query) -> Outcome:
        if "\0" in query.sql:  # The driver would run only the part before it.
            raise ToolError("A query cannot contain a NUL character. Leave it out.")
        work = functools.partial(self._execute, query)
        return await run_stoppable(work, self._stop, self._seconds)

    async def describe(self) -> str:
        return await run_stoppable(self._read_schema, self._stop, self._seconds)

    def _execute(self, query: Query) -> Outcome:
        with self._connect() as connection:
            try:
                # The server accepts only a plain query as a cursor, and not COPY, DO or COMMIT.
                with connection.transaction():
                    _execute_one(connection, f"DECLARE original CURSOR FOR\n{query.sql}")
            except (psycopg.errors.SyntaxError, psycopg.errors.FeatureNotSupported):
                if not self._writable and first_word(query.sql) not in ("EXPLAIN", "SHOW"):
                    raise
                outcome = _run_without_cursor(connection, query)
            else:
                outcome = self._run_with_cursor(connection, query)
            if self._is_stopped:
                raise TimeoutError
            if self._writable:
                connection.execute(_postgres_sql.COMMIT)
            return outcome

    def _run_with_cursor(self, connection: Connection, query: Query) -> Outcome:
        """Return the rows of a query that has been declared as the cursor `original`.

        That cursor only provides the columns. The rows come from a second cursor, which skips the
        offset and refuses rows that are too large.
        """
        columns = connection.execute("FETCH 0 FROM original").description or []
        types = [column.type_code for column in columns]
        limited = _postgres_sql.with_row_size_limit(query.sql, types, query.offset)
        _execute_one(connection, f"DECLARE limited NO SCROLL CURSOR FOR {limited}")

        rows, truncated = _fetch(connection, query.max_rows)
        if self._writable and truncated:
            assigned = connection.execute("SELECT txid_current_if_assigned()").fetchone()
            # If the query calls a function that writes, run it for the remaining rows too.
            if assigned and assigned[0]:
                connection.execute("MOVE ALL FROM limited")
        return Outcome([column.name for column in columns], rows, truncated)

    def _read_schema(self) -> str:
        with self._connect() as connection:
            return "\n".join(table for (table,) in connection.execute(_postgres_sql.SCHEMA))

    def _stop(self, ended: threading.Event) -> None:
        """Cancel the running statement, and end its session if the statement does not stop."""
        self._is_stopped = True
        if self._connection is None:
            return
        with contextlib.suppress(psycopg.Error):
            self._connection.cancel_safe(timeout=_STOP_SECONDS)
        if not ended.wait(0.5):  # A database function can catch the cancellation.
            # This waits if a pooler has no free connection, so use a daemon thread.
            thread = threading.Thread(target=self._terminate, daemon=True)
            thread.start()
            thread.join(2 * _STOP_SECONDS)

    def _terminate(self) -> None:
        if self._transaction is None:
            return
        with (
            contextlib.suppress(psycopg.Error),
            psycopg.connect(self._url, connect_timeout=_STOP_SECONDS) as connection,
        ):
            connection.execute(_postgres_sql.TERMINATE, self._transaction)

    @contextlib.contextmanager
    def _connect(self) -> Iterator[Connection]:
        """Begin a transaction, and turn the driver's errors into messages for the model."""
        try:
            connection = psycopg.connect(
                self._url,
                connect_timeout=_CONNECT_SECONDS,
                client_encoding="utf8",
                prepare_threshold=None,  # A pooler's sessions cannot keep prepared statements.
            )
        except (psycopg.Error, ValueError) as error:
            raise connection_error(error, self._url) from None
        with contextlib.closing(connection):
            self._connection = connection
            try:
                self._set_up(connection)
                if self._is_stopped:
                    raise TimeoutError
                yield connection
            except (psycopg.Error, ValueError) as error:
                if self._is_stopped:
                    raise TimeoutError from None
                raise statement_error(error, writable=self._writable) from None

    def _set_up(self, connection: Connection) -> None:
        connection.read_only = not self._writable
        for name in _TYPES_READ_AS_TEXT:
            connection.adapters.register_loader(name, TextLoader)
        set_json_loads(_parse_json, connection)
        # The server enforces the time limit too, in case this process dies.
        [row] = connection.execute(_postgres_sql.SET_UP, [f"{self._seconds + 1:.0f}s"])
        self._transaction = row[:2]
        if not self._writable:
            connection.execute(_postgres_sql.DROP_SUPERUSER)


def _execute_one(connection: Connection, sql: str) -> psycopg.Cursor[Any]:
    """Run SQL that must be a single statement.

    Pipeline mode always uses the extended protocol, in which the server refuses a second statement.
    """
    with connection.pipeline():
        return connection.execute(sql.encode())


def _fetch(connection: Connection, max_rows: int) -> tuple[list[list[Any]], bool]:
    """Return the cursor's first rows, and whether it has more."""
    has_enough = False

    def rows() -> Iterator[Any]:
        """Yield rows in growing batches. Start small, because each row may be huge or slow."""
        wanted = max_rows + 1
        size = 1
        while wanted and not has_enough:
            size = min(size, wanted, _MAX_BATCH_SIZE)
            received = 0
            for row in connection.cursor().stream(f"FETCH {size} FROM limited".encode()):
                received += 1
                yield row
            if received < size:
                return
            wanted -= size
            size *= 4

    stream = rows()
    try:
        return first_rows(stream, max_rows)
    finally:
        has_enough = True
        for _ in stream:  # Leaving a batch unfinished would cancel the transaction.
            pass


def _run_without_cursor(connection: Connection, query: Query) -> Outcome:
    """Run a statement that cannot be a cursor, such as a change, EXPLAIN or SHOW."""
    cursor = _execute_one(connection, query.sql)
    tag = cursor.statusmessage or ""
    if tag.startswith(_TRANSACTION_TAGS):
        raise ToolError(NO_TRANSACTIONS_MESSAGE)
    changed = cursor.rowcount if cursor.rowcount >= 0 else None
    if cursor.description is None:
        return Outcome(changed=changed)
    columns = [column.name for column in cursor.description]
    rows, truncated = first_rows(itertools.islice(cursor, query.offset, None), query.max_rows)
    return Outcome(columns, rows, truncated, changed if tag.startswith(_CHANGING_TAGS) else None)


def _parse_json(text: str | bytes) -> Any:
    """Parse a JSON value. A number that a float cannot hold exactly becomes a Decimal."""

    def parse_number(digits: str) -> float | decimal.Decimal:
        exact = decimal.Decimal(digits)
        nearest = float(digits)
        return nearest if decimal.Decimal(repr(nearest)) == exact else exact

    return json.loads(text, parse_float=parse_number)
