"""The tools as a model sees them, and what each call needs."""

import functools
import importlib.util
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolcrib import (
    ErrorKind,
    NeedsSettingsError,
    Permission,
    Tool,
    ToolContext,
    ToolResult,
    ToolSet,
    install_command,
    tool,
)
from toolcrib_database._settings import Settings, is_url

if TYPE_CHECKING:
    from toolcrib_database._engine import Outcome, Session

_DEFAULT_SECONDS = 30
_ROOM_FOR_A_NOTICE = 200
_LONGEST_CELL = 2000  # among several rows


class Databases(ToolSet):
    """`database_query` and `describe_database`, for the databases of its settings."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._seconds = settings, min(_DEFAULT_SECONDS, settings.max_timeout)
        self._sources = {
            name: source if is_url(source) else Path(source).absolute()
            for name, source in settings.databases.items()
        }
        if not self._sources:
            raise NeedsSettingsError('needs at least one entry in the setting "databases"')
        if any(map(is_url, self._sources.values())) and not importlib.util.find_spec("psycopg"):
            command = install_command("database[postgres]")
            raise NeedsSettingsError(f"needs psycopg for PostgreSQL (run: {command})")

    def tools(self) -> list[Tool]:
        writable = self._settings.writable
        listed = "; ".join(
            f"{name} ({'PostgreSQL' if is_url(source) else 'SQLite'}, "
            f"{'writable' if name in writable else 'read-only'})"
            for name, source in self._sources.items()
        )
        database = {"type": "string", "enum": [*self._sources], "description": "Which database"}
        query = {"type": "string", "minLength": 1, "description": "One SQL statement"}
        timeout = {"type": "integer", "minimum": 1, "maximum": self._settings.max_timeout}
        timeout |= {"default": self._seconds, "description": "Seconds until the query is stopped"}
        return [
            tool(
                self._query,
                name="database_query",
                description="Run one SQL statement, and get its rows. Describe the database first "
                f"to learn its tables. Databases: {listed}.",
                schema=_closed({"query": query, "database": database, "timeout": timeout}),
                permissions=self._to_query,
                read_only=not writable,
                sequential=bool(writable),
            ),
            tool(
                self._describe,
                name="describe_database",
                description="List a database's tables, columns and keys. Use it before a query.",
                schema=_closed({"database": database}),
                permissions=self._to_describe,
                read_only=True,
            ),
        ]

    def _to_query(self, arguments: dict[str, Any]) -> Iterator[Permission]:
        yield from self._to_describe(arguments)
        if arguments["database"] in self._settings.writable:
            yield Permission("write", f"database:{arguments['database']}")

    def _to_describe(self, arguments: dict[str, Any]) -> Iterator[Permission]:
        yield Permission("read", f"database:{arguments['database']}")

    async def _query(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        from toolcrib_database._engine import within

        name, seconds = arguments["database"], arguments.get("timeout", self._seconds)
        session = self._session(name, seconds, writable=name in self._settings.writable)
        work = functools.partial(session.query, arguments["query"], self._settings.max_rows)
        try:
            outcome = await within(seconds, session, work)
        except TimeoutError:
            return _stopped(seconds, "Narrow it with WHERE or LIMIT, or give a longer timeout.")
        return ToolResult(_as_text(outcome, context.max_output), value=outcome._asdict())

    async def _describe(self, arguments: dict[str, Any]) -> ToolResult:
        from toolcrib_database._engine import within

        session = self._session(arguments["database"], self._seconds, writable=False)
        try:
            text = await within(self._seconds, session, session.describe)
        except TimeoutError:
            return _stopped(self._seconds, "Try again later.")
        return ToolResult(text or f"{arguments['database']} has no tables.")

    def _session(self, name: str, seconds: float, *, writable: bool) -> "Session":
        if isinstance(source := self._sources[name], Path):
            from toolcrib_database._sqlite import Sqlite

            return Sqlite(source, seconds, writable=writable)
        from toolcrib_database._postgres import Postgres

        return Postgres(source, seconds, writable=writable)


def _closed(properties: dict[str, dict[str, Any]]) -> dict[str, Any]:
    required = [name for name, schema in properties.items() if "default" not in schema]
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }


def _stopped(seconds: float, advice: str) -> ToolResult:
    message = f"The query was stopped at its time limit of {seconds:g} seconds. {advice}"
    return ToolResult(message, error=ErrorKind.TIMEOUT)


def _as_text(outcome: "Outcome", limit: int | None) -> str:
    """The columns and each row as a line of JSON, with as many whole rows as fit the limit."""
    if not outcome.columns:
        return "Done." if outcome.changed is None else f"Done: {_rows(outcome.changed)} changed."
    lines = [json.dumps(outcome.columns, ensure_ascii=False)]
    room = (limit or float("inf")) - _ROOM_FOR_A_NOTICE - len(lines[0])
    longest = _LONGEST_CELL if limit and len(outcome.rows) > 1 else None
    for row in outcome.rows:
        line = json.dumps([_cell(v, longest) for v in row], ensure_ascii=False, default=str)
        if (room := room - len(line) - 1) < 0 and len(lines) > 1:
            break
        lines.append(line)
    count = _rows(len(lines) - 1)
    is_cut = outcome.truncated or len(lines) <= len(outcome.rows)
    cut = f"Truncated: only the first {count}."
    if outcome.changed is not None:  # it must not be run again for the rest
        count = f"Done: {_rows(outcome.changed)} changed." + f" {cut}" * is_cut
    elif is_cut:
        count = f"{cut} For more, use WHERE, or LIMIT and OFFSET."
    return "\n".join([*lines, f"({count})"])


def _cell(value: Any, longest: int | None) -> Any:
    if isinstance(value, list):
        return [_cell(item, longest) for item in value]
    if isinstance(value, bytes):
        return f"x'{value.hex()}'" if len(value) <= 32 else f"[{len(value):,} bytes of binary data]"
    if longest and isinstance(value, str) and len(value) > longest:
        return f"{value[:longest]}[... {len(value) - longest:,} characters cut]"
    return value


def _rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"
