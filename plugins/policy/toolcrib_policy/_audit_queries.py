"""Reading and pruning the audit log while other processes write to it."""

import fnmatch
import sqlite3
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from toolcrib_policy._audit_file import (
    Entry,
    connected,
    explain_errors,
    has_table,
    retry_while_locked,
)

_PRUNE_BATCH_SIZE = 1000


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
    with explain_errors(path, "read"), connected(path) as connection:
        if retry_while_locked(lambda: has_table(connection, path)):
            connection.create_function("fnmatch", 2, fnmatch.fnmatchcase, deterministic=True)
            yield from map(Entry._make, connection.execute(query, filters))


def prune(path: Path, before: float) -> int:
    """Delete the entries that are older than a Unix time, and return how many there were.

    They are deleted in batches, so that running servers can write in between.
    """
    with explain_errors(path, "pruned"), connected(path) as connection:
        if not retry_while_locked(lambda: has_table(connection, path)):
            return 0
        connection.execute("PRAGMA secure_delete = ON")
        old_ids = [
            row[0] for row in connection.execute("SELECT id FROM calls WHERE time < ?", [before])
        ]
        for start in range(0, len(old_ids), _PRUNE_BATCH_SIZE):
            _delete(connection, old_ids[start : start + _PRUNE_BATCH_SIZE], before)
            time.sleep(0.01)  # gives the writers a turn
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # The -wal file has copies of them.
    return len(old_ids)


def _delete(connection: sqlite3.Connection, ids: Sequence[int], before: float) -> None:
    statement = "DELETE FROM calls WHERE id BETWEEN ? AND ? AND time < ?"
    bounds = min(ids), max(ids), before
    retry_while_locked(lambda: connection.execute(statement, bounds))
