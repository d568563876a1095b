"""The database tools, and the permissions that each call needs.

The other modules are imported at the first call, so that listing the tools loads no driver.
"""

import importlib.util
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolcrib import (
    ErrorKind,
    NeedsSettingsError,
    Permission,
    Tool,
    ToolContext,
    ToolError,
    ToolResult,
    ToolSet,
    install_command,
    tool,
)
from toolcrib_database._settings import Settings, is_url

if TYPE_CHECKING:
    from toolcrib_database._engine import Session

_DEFAULT_SECONDS = 30
_MAX_OFFSET = 1_000_000_000


class Databases(ToolSet):
    """A toolset with the tools `database_query` and `describe_database`.

    ```python
    executor = Executor([Databases(Settings(databases={"notes": "notes.db"}))])
    ```

    Args:
        settings: The databases, which of them are writable, and the limits on a query.

    Raises:
        NeedsSettingsError: There are no databases, or one is a PostgreSQL URL and the `postgres`
            extra is not installed.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._default_seconds = min(_DEFAULT_SECONDS, settings.max_timeout)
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
        """Return the two tools. Their schemas list the names of the databases."""
        writable = self._settings.writable
        listed = "; ".join(
            f"{name} ({'PostgreSQL' if is_url(source) else 'SQLite'}, "
            f"{'writable' if name in writable else 'read-only'})"
            for name, source in self._sources.items()
        )
        database = {"type": "string", "enum": list(self._sources), "description": "Which database"}
        query_parameters = {
            "query": {"type": "string", "minLength": 1, "description": "One SQL statement"},
            "database": database,
            "timeout": {
                "type": "integer",
                "minimum": 1,
                "maximum": self._settings.max_timeout,
                "default": self._default_seconds,
                "description": "Seconds until the query is stopped",
            },
            "offset": {
                "type": "integer",
                "minimum": 0,
                "maximum": _MAX_OFFSET,
                "default": 0,
                "description": "Rows to skip, to continue a truncated SELECT. Use ORDER BY with it",
            },
            "limit": {
                "type": "integer",
                "minimum": 1,
                "description": "The most rows to show. Never repeat a change to see more of them",
            },
        }
        return [
            tool(
                self._query,
                name="database_query",
                description="Run one SQL statement, and get its rows. Describe the database first "
                f"to learn its tables. Databases: {listed}.",
                schema=_object_schema(query_parameters, required=["query", "database"]),
                permissions=self._query_permissions,
                read_only=not writable,
                sequential=bool(writable),
            ),
            tool(
                self._describe,
                name="describe_database",
                description="List a database's tables, columns and keys. Use it before a query.",
                schema=_object_schema({"database": database}, required=["database"]),
                permissions=self._describe_permissions,
                read_only=True,
            ),
        ]

    def _query_permissions(self, arguments: dict[str, Any]) -> Iterator[Permission]:
        yield from self._describe_permissions(arguments)
        if arguments["database"] in self._settings.writable:
            yield Permission("write", f"database:{arguments['database']}")

    def _describe_permissions(self, arguments: dict[str, Any]) -> Iterator[Permission]:
        yield Permission("read", f"database:{arguments['database']}")

    async def _query(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        from toolcrib_database._engine import Query, ReadOnlyError
        from toolcrib_database._rendering import render_outcome
        from toolcrib_database._sql_text import without_fence

        name = arguments["database"]
        seconds = arguments.get("timeout", self._default_seconds)
        max_rows = self._settings.max_rows
        query = Query(
            sql=without_fence(arguments["query"]),
            offset=int(arguments.get("offset", 0)),
            max_rows=min(int(arguments.get("limit", max_rows)), max_rows),
        )
        if not query.sql.strip():
            raise ToolError("The query is empty. Send one SQL statement.")

        # A call with an offset is read-only, so that asking for more rows never repeats a change.
        is_writable = name in self._settings.writable
        session = self._session(name, seconds, writable=is_writable and query.offset == 0)
        try:
            outcome = await session.query(query)
        except TimeoutError:
            return _timed_out(seconds, "Narrow it with WHERE or LIMIT, or give a longer timeout.")
        except ReadOnlyError as error:
            if is_writable and query.offset:
                raise ToolError(
                    f"{error} It is read-only because the call has an offset. If this change has "
                    "already run, do not repeat it: SELECT shows the table as it is now."
                ) from None
            raise ToolError(str(error)) from None
        text = render_outcome(outcome, query.offset, context.max_output)
        return ToolResult(text, value=outcome._asdict())

    async def _describe(self, arguments: dict[str, Any]) -> ToolResult:
        name = arguments["database"]
        try:
            text = await self._session(name, self._default_seconds, writable=False).describe()
        except TimeoutError:
            return _timed_out(self._default_seconds, "Try again later.")
        return ToolResult(text or f"{name} has no tables.")

    def _session(self, name: str, seconds: float, *, writable: bool) -> "Session":
        source = self._sources[name]
        if isinstance(source, Path):
            from toolcrib_database._sqlite import Sqlite

            return Sqlite(source, seconds, writable=writable)
        from toolcrib_database._postgres import Postgres

        return Postgres(source, seconds, writable=writable)


def _object_schema(properties: dict[str, Any], required: list[str]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }


def _timed_out(seconds: float, advice: str) -> ToolResult:
    message = f"The query was stopped at its time limit of {seconds:g} seconds. {advice}"
    return ToolResult(message, error=ErrorKind.TIMEOUT)
