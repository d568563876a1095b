"""Reading and pruning the audit log, while calls go on."""

import fnmatch
import sqlite3
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from toolcrib_policy._audit_file import (
    WAIT_SECONDS,
    Entry,
    connected,
    explaining,
    has_table,
    when_free,
)

_PRUNED_AT_ONCE = 1000


def read_entries(
    path: Path, *, tool: str | None, caller: str | None, failed: bool, limit: int | None
) -> Iterator[Entry]:
    """Yield the newest `limit` entries that pass the filters, the oldest of them first."""
    conditions = """
        (:tool IS NULL OR fnmatch(tool, :tool)) AND (:caller IS NULL OR caller = :caller)
        AND (NOT :failed OR error IS NOT NULL)
    """
    query = f"""
        SELECT {", ".join(Entry._fields)} FROM calls
        WHERE id IN (SELECT id FROM calls WHERE {conditions} ORDER BY id DESC LIMIT :limit)
        ORDER BY time
    """
    filters = {"tool": tool, "caller": caller, "failed": failed, "limit": limit or -1}
    with explaining(path, "read"), connected(path) as connection:
        if when_free(lambda: has_table(connection, path), time.monotonic() + WAIT_SECONDS):
            connection.create_function("fnmatch", 2, fnmatch.fnmatchcase, deterministic=True)
            yield from map(Entry._make, connection.execute(query, filters))


def prune(path: Path, before: float) -> int:
    """Delete the entries from before a Unix time, a few at once so that calls go on. Count them."""
    with explaining(path, "pruned"), connected(path) as connection:
        if not when_free(lambda: has_table(connection, path), time.monotonic() + WAIT_SECONDS):
            return 0
        connection.execute("PRAGMA secure_delete = ON")
        old = [
            row[0] for row in connection.execute("SELECT id FROM calls WHERE time < ?", [before])
        ]
        for start in range(0, len(old), _PRUNED_AT_ONCE):
            _delete(connection, old[start : start + _PRUNED_AT_ONCE], before)
            time.sleep(0.01)  # gives the writers a turn
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # the -wal file has copies
    return len(old)


def _delete(connection: sqlite3.Connection, ids: Sequence[int], before: float) -> None:
    statement = "DELETE FROM calls WHERE id BETWEEN ? AND ? AND time < ?"
    bounds = min(ids), max(ids), before
    when_free(lambda: connection.execute(statement, bounds), time.monotonic() + WAIT_SECONDS)
