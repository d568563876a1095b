"""PostgreSQL."""

import contextlib
import decimal
import json
import re
import threading
import urllib.parse
from collections.abc import Iterator
from typing import Any

import psycopg
from psycopg.types.json import set_json_loads
from psycopg.types.string import TextLoader

from toolcrib import ToolError, redact
from toolcrib_database._engine import OWN_TRANSACTION, Outcome, take, verb

Connection = psycopg.Connection[Any]

_CONNECT_SECONDS = 10
# Python's types cannot hold all of their values, such as infinity or one month.
_AS_TEXT = ("date", "time", "timetz", "timestamp", "timestamptz", "interval")
_SETTINGS = """
SELECT set_config('statement_timeout', %s, true),
       set_config('cursor_tuple_fraction', '1', true),
       set_config('idle_in_transaction_session_timeout', '60s', true)
"""
# A superuser can read and write the server's files even in a read-only transaction. With
# row_security off, a policy that would now hide rows gives an error instead.
_STEP_DOWN = """
SELECT set_config('role', rolname, true), set_config('row_security', 'off', true) FROM pg_roles
WHERE rolname = 'pg_read_all_data' AND current_setting('is_superuser') = 'on'
"""
_SCHEMA = """
SELECT format(E'CREATE %s %s (\\n  %s\\n);%s',
    CASE WHEN c.relkind IN ('v', 'm') THEN 'VIEW' ELSE 'TABLE' END, c.oid::regclass,
    concat_ws(E',\\n  ',
        (SELECT string_agg(concat_ws(' ', quote_ident(attname), format_type(atttypid, atttypmod),
                    CASE WHEN attnotnull THEN 'NOT NULL' END,
                    CASE WHEN attidentity != '' THEN 'GENERATED AS IDENTITY' END,
                    (SELECT 'DEFAULT ' || pg_get_expr(adbin, adrelid) FROM pg_attrdef
                     WHERE adrelid = attrelid AND adnum = attnum),
                    (SELECT '/* ' || string_agg(quote_literal(enumlabel), ', ') || ' */'
                     FROM pg_enum WHERE enumtypid = atttypid),
                    '/* ' || col_description(c.oid, attnum) || ' */'), E',\\n  ' ORDER BY attnum)
         FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
        (SELECT string_agg(pg_get_constraintdef(oid), E',\\n  ' ORDER BY contype DESC, conname)
         FROM pg_constraint WHERE conrelid = c.oid AND contype IN ('p', 'u', 'f', 'c'))),
    ' /* ' || obj_description(c.oid, 'pg_class') || ' */')
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
    AND n.nspname !~ '^(pg_|information_schema$)' AND has_any_column_privilege(c.oid, 'SELECT')
ORDER BY n.nspname, c.relname
"""


class Postgres:
    def __init__(self, url: str, seconds: float, *, writable: bool) -> None:
        self._url, self._seconds, self._writable = url.strip(), seconds, writable
        self._is_stopped = False
        self._connection: Connection | None = None
        self._process = 0

    def query(self, sql: str, max_rows: int) -> Outcome:
        if "\0" in sql:  # the driver would run just the part before it
            raise ToolError("A query cannot hold a NUL character. Leave it out.")
        with self._connected() as connection:
            try:
                # The server takes only one plain query as a cursor: no COPY, no DO, no COMMIT.
                with connection.transaction():
                    connection.execute(f"DECLARE rows CURSOR FOR\n{sql}".encode(), prepare=True)
            except (psycopg.errors.SyntaxError, psycopg.errors.FeatureNotSupported):
                if not self._writable and verb(sql) not in ("EXPLAIN", "SHOW"):
                    raise
                outcome = _run(connection, sql, max_rows)
            else:
                outcome = self._fetch(connection, max_rows)
            if self._is_stopped:
                raise TimeoutError
            if self._writable:
                connection.commit()
            return outcome

    def describe(self) -> str:
        with self._connected() as connection:
            return "\n".join(table for (table,) in connection.execute(_SCHEMA))

    def stop(self, ended: threading.Event) -> None:
        self._is_stopped = True
        if (connection := self._connection) is None:
            return
        with contextlib.suppress(psycopg.Error):
            connection.cancel_safe(timeout=2)
            if not ended.wait(0.5):  # a function can catch a cancellation, and go on
                with psycopg.connect(self._url, connect_timeout=2) as other:
                    other.execute("SELECT pg_terminate_backend(%s)", [self._process])

    def _fetch(self, connection: Connection, max_rows: int) -> Outcome:
        cursor = connection.execute("FETCH 0 FROM rows")
        columns = [column.name for column in cursor.description or ()]
        rows, truncated = take(_fetched(connection, max_rows + 1), max_rows)
        if self._writable and truncated:
            assigned = connection.execute("SELECT txid_current_if_assigned()").fetchone()
            if assigned and assigned[0]:  # the query calls a function that writes
                connection.execute("MOVE ALL FROM rows")
        return Outcome(columns, rows, truncated)

    @contextlib.contextmanager
    def _connected(self) -> Iterator[Connection]:
        """Closing rolls back whatever has not been committed."""
        try:
            connection = psycopg.connect(
                self._url, connect_timeout=_CONNECT_SECONDS, client_encoding="utf8"
            )
        except (psycopg.Error, ValueError) as error:
            raise ToolError(
                f"PostgreSQL cannot be reached: {self._cause(error)}. Tell the user."
            ) from None
        with contextlib.closing(connection):
            self._process, self._connection = connection.info.backend_pid, connection
            try:
                connection.read_only = not self._writable
                for name in _AS_TEXT:
                    connection.adapters.register_loader(name, TextLoader)
                set_json_loads(_json, connection)
                # The server keeps the limit too, in case this process dies.
                connection.execute(_SETTINGS, [f"{self._seconds + 1:.0f}s"])
                if not self._writable:
                    connection.execute(_STEP_DOWN)
                if self._is_stopped:
                    raise TimeoutError
                yield connection
            except (psycopg.Error, ValueError) as error:
                if self._is_stopped:
                    raise TimeoutError from None
                raise ToolError(
                    f"PostgreSQL: {self._cause(error)}. {self._advice(error)}"
                ) from None

    def _cause(self, error: Exception) -> str:
        # libpq quotes the part of a URL that it cannot read, and with an @ in the password, it
        # takes the rest of that for the host.
        if self._connection is None and (
            not isinstance(error, psycopg.OperationalError) or self._url.count("@") > 1
        ):
            return "its URL cannot be used; special characters in it must be percent-encoded"
        parts = [str(error)]
        if isinstance(error, psycopg.Error) and (found := error.diag).message_primary:
            parts = [
                p for p in (found.message_primary, found.message_detail, found.message_hint) if p
            ]
        if self._connection is None:  # once connected, errors quote the user's data, not the URL
            parts = [_without_passwords(part, self._url) for part in parts]
        return ". ".join(" ".join(part.split()).rstrip(".") for part in parts)

    def _advice(self, error: Exception) -> str:
        state = getattr(error, "sqlstate", None) or ""
        if not self._writable and state in ("42601", "0A000", "25006"):
            return "This database is read-only: send one valid SELECT, EXPLAIN or SHOW."
        if state in ("42501", "25001"):  # no privilege; not within a transaction
            return "That cannot be done from here. Tell the user."
        if state.startswith("23"):
            return "Nothing was changed. Look at the rows that are there, and use other values."
        return "Send one statement, and check its names against the database's description."


def _fetched(connection: Connection, most: int) -> Iterator[Any]:
    """In batches that grow, since the first rows may show that each is huge."""
    size = 1
    while rows := connection.execute(f"FETCH {min(size, most)} FROM rows".encode()).fetchall():
        yield from rows
        size, most = min(size * 4, 2000), most - len(rows)


def _run(connection: Connection, sql: str, max_rows: int) -> Outcome:
    """A prepared statement cannot be several."""
    cursor = connection.execute(sql.encode(), prepare=True)
    if re.match(r"BEGIN|START|COMMIT|ROLLBACK|SAVEPOINT", cursor.statusmessage or ""):
        raise ToolError(OWN_TRANSACTION)
    changed = cursor.rowcount if cursor.rowcount >= 0 else None
    if cursor.description is None:
        return Outcome(changed=changed)
    is_change = re.match(r"INSERT|UPDATE|DELETE|MERGE", cursor.statusmessage or "")
    columns = [column.name for column in cursor.description]
    return Outcome(columns, *take(cursor, max_rows), changed if is_change else None)


def _json(text: str | bytes) -> Any:
    def number(digits: str) -> float | decimal.Decimal:
        exact, near = decimal.Decimal(digits), float(digits)
        return near if decimal.Decimal(repr(near)) == exact else exact

    return json.loads(text, parse_float=number)


def _without_passwords(text: str, url: str) -> str:
    """Return the text with the URL's passwords hidden."""
    found = re.findall(r"://[^:@]*:(.+)@", url) + re.findall(r"[?&]password=([^&]+)", url)
    # libpq splits a password at these characters, unless they are percent-encoded.
    pieces = [piece for password in found for piece in re.findall(r"[^/:?]+", password)]
    passwords = [urllib.parse.unquote(piece) for piece in pieces]
    text = redact(text, passwords)
    for password in passwords:  # redact() skips short ones, so hide those as whole words
        text = re.sub(rf"(?<!\w){re.escape(password)}(?!\w)", "***", text)
    return text
