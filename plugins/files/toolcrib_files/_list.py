"""Listing the entries that match a glob."""

import contextlib
import os

from toolcrib import ToolError
from toolcrib_files._globs import parse_globs
from toolcrib_files._query import Lines, Query, in_batches, one_line
from toolcrib_files._roots import Place, Roots
from toolcrib_files._walk import walk

_BATCH_SIZE = 200


async def list_entries(query: Query, roots: Roots, start: Place, pattern: str) -> str:
    """Return one page of a listing."""
    if os.path.isfile(start.path):
        raise ToolError(f"{start.label} is a file. Read it, or list its folder.")
    if pattern == "*":
        empty_message = f"{start.label} is empty."
    else:
        empty_message = (
            f"Nothing in {start.label} matches {pattern}. To look deeper, start it with **/."
        )
    lines = _lines(query, roots, start, pattern)
    return await query.page(lines, "Use a narrower path.") or empty_message


async def _lines(query: Query, roots: Roots, start: Place, pattern: str) -> Lines:
    found = walk(roots, start, parse_globs(pattern), query.time_left)
    batches = in_batches(found, lambda batch: len(batch) == _BATCH_SIZE)
    async with contextlib.aclosing(batches):
        async for batch in batches:
            for place, is_folder, is_ignored in batch:
                query.only_ignored_left = is_ignored
                if await query.may_read(place):
                    yield one_line(place.label) + ("/" if is_folder else "")
