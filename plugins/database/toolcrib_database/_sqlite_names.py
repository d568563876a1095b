"""Finding a misspelled column name in double quotes, which SQLite would take for a string.

SQLite has an option that turns this off, but Python 3.11 cannot set it, and it would break the
stored views and triggers that have such strings. Instead, a copy of the statement is compiled with
backticks, which can only be names. The statement that runs is always the original one.
"""

import contextlib
import re
import sqlite3
from collections.abc import Iterator

from toolcrib import ToolError
from toolcrib_database._sql_text import first_word, strip_leading_comments

_TOKEN = re.compile(
    r"""
      "(?P<name>(?:[^"]|"")*+)"
    | '[^']*+'? | `[^`]*+`? | \[[^\]]*+\]?
    | --[^\n]*+ | /\*.*?(?:\*/|\Z)
    """,
    re.DOTALL | re.VERBOSE,
)
_CREATES_VIEW_OR_TRIGGER = re.compile(r"CREATE\s+(VIEW|TRIGGER)\b", re.IGNORECASE)


def check_quoted_names(connection: sqlite3.Connection, sql: str) -> None:
    """Raise ToolError if something in double quotes is not a column. The database is not changed.

    Any other error is left for the statement itself to report.
    """
    names: set[str] = set()

    def with_backticks(token: re.Match[str]) -> str:
        if token["name"] is None:
            return token[0]
        name = token["name"].replace('""', '"')
        names.add(name)
        return f" {_quote(name)} "

    with_strict_names = _TOKEN.sub(with_backticks, strip_leading_comments(sql))
    if not names or first_word(with_strict_names) == "PRAGMA":
        return
    if _CREATES_VIEW_OR_TRIGGER.match(with_strict_names):
        # SQLite resolves the columns in a view or a trigger only when it is used.
        with _rolled_back(connection), contextlib.suppress(sqlite3.Error):
            for statement in _create_and_list_uses(connection, with_strict_names):
                _check_by_compiling(connection, statement, names)
    else:
        _check_by_compiling(connection, with_strict_names, names)


def _check_by_compiling(connection: sqlite3.Connection, sql: str, names: set[str]) -> None:
    """Compile a statement, and raise `ToolError` if one of `names` is not a column."""
    try:
        connection.execute(sql if first_word(sql) == "EXPLAIN" else f"EXPLAIN {sql}").close()
    except sqlite3.Error as error:
        _, is_missing, name = str(error).partition("no such column: ")
        if is_missing and name in names:
            raise ToolError(
                f"SQLite: no such column: {name}. Check the name against the database's "
                "description. If it is meant as text, write it in single quotes."
            ) from None


def _create_and_list_uses(connection: sqlite3.Connection, sql: str) -> list[str]:
    """Create a view or a trigger, and return statements that would use it."""
    newest = "SELECT rowid, type, tbl_name FROM sqlite_master ORDER BY rowid DESC LIMIT 1"
    before = connection.execute(newest).fetchall()
    connection.execute(sql)
    after = connection.execute(newest).fetchall()
    if after == before:  # IF NOT EXISTS
        return []
    [(_, kind, name)] = after
    table = _quote(name)
    if kind == "view":
        return [f"SELECT * FROM {table}"]
    columns = connection.execute("SELECT name FROM pragma_table_info(?)", [name])
    assignments = ", ".join(f"{_quote(column)} = NULL" for (column,) in columns)
    return [
        f"INSERT INTO {table} DEFAULT VALUES",
        f"UPDATE {table} SET {assignments}",
        f"DELETE FROM {table}",
    ]


@contextlib.contextmanager
def _rolled_back(connection: sqlite3.Connection) -> Iterator[None]:
    connection.execute("SAVEPOINT trial")
    try:
        yield
    finally:
        connection.execute("ROLLBACK TO trial")


def _quote(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
