"""Searching files: a thread reads them in chunks, and a child process matches the pattern."""

import asyncio
import contextlib
import os
from collections.abc import AsyncGenerator, Generator
from typing import NamedTuple

from toolcrib import ToolError, run_in_process
from toolcrib_files._content import BLOCK_SIZE, open_content
from toolcrib_files._coverage import BINARY_FILES, PDFS, UNREADABLE_FILES, Coverage
from toolcrib_files._excerpts import Chunk, FileReport, split_into_chunks
from toolcrib_files._globs import parse_file_filter
from toolcrib_files._matcher import Hit, find_hits, pattern_error
from toolcrib_files._query import MAX_LINES, Lines, Query, in_batches
from toolcrib_files._roots import Place, Roots
from toolcrib_files._settings import Settings
from toolcrib_files._walk import walk

_BATCH_SIZE = 64
_TIMEOUT_ADVICE = (
    "Use a narrower path or glob, or a simpler pattern with no repeat inside a repeat."
)


class Search(NamedTuple):
    """What a model searches for, and where."""

    pattern: str
    start: Place
    glob: str | None
    context_lines: int


class _BinaryFileError(ToolError):
    """A file is not text."""


class _PdfFileError(ToolError):
    """A file is a PDF."""


async def search_files(query: Query, roots: Roots, settings: Settings, search: Search) -> str:
    """Return one page of a search's result."""
    await _check_pattern(search.pattern)
    coverage = Coverage()
    chunks = _chunks_to_search(query, roots, settings, search, coverage)
    try:
        page = await query.page(_lines(query, search, chunks), _TIMEOUT_ADVICE)
    except MemoryError:
        raise ToolError("The pattern needs too much memory. Use a simpler one.") from None
    return page or await coverage.explain_no_matches(query, search.start, search.glob)


async def _check_pattern(pattern: str) -> None:
    # If no child process is idle, this also starts one before the search's clock is running.
    try:
        error = await run_in_process(pattern_error, pattern)
    except (TimeoutError, MemoryError):
        raise ToolError("The pattern is too complex to compile. Use a simpler one.") from None
    if error:
        raise ToolError(
            f"The pattern is not a valid regular expression: {error}. "
            "To find a character such as ( or [ itself, put a backslash before it."
        )


async def _lines(query: Query, search: Search, chunks: Generator[Chunk, None, None]) -> Lines:
    """Yield the lines of the result, leaving out the files that the model may not read."""
    report = None
    is_allowed = None  # whether the current file may be shown; asked at its first hit
    has_output = False
    async with contextlib.aclosing(_match_chunks(query, search.pattern, chunks)) as matched:
        async for chunk, hits in matched:
            if report is None or chunk.starts_file:
                report = FileReport(chunk.place.label, search.context_lines, has_output)
                is_allowed = None
            if hits and is_allowed is None:
                is_allowed = await query.may_read(chunk.place)
            if is_allowed is not False:
                for line in report.lines(chunk, hits):
                    has_output = True
                    yield line


async def _match_chunks(
    query: Query, pattern: str, chunks: Generator[Chunk, None, None]
) -> AsyncGenerator[tuple[Chunk, list[Hit]], None]:
    """Yield each chunk with its hits."""

    async def match(batch: list[Chunk], timeout: float) -> list[list[Hit]]:
        texts = [chunk.text for chunk in batch]
        max_hits = query.offset + MAX_LINES + 1
        async with asyncio.timeout(query.time_left()):  # this limits the wait for a process too
            return await run_in_process(find_hits, pattern, texts, max_hits, timeout=timeout)

    async with contextlib.aclosing(in_batches(chunks, _is_full)) as batches:
        async for batch in batches:
            # Give the batch half of the remaining time. If the pattern gets stuck on one file, use
            # the other half to match chunk by chunk, so that the hits before that file are kept.
            hits_of_chunks = None
            if len(batch) > 1:
                with contextlib.suppress(TimeoutError):
                    hits_of_chunks = await match(batch, query.time_left() / 2)
            for index, chunk in enumerate(batch):
                query.only_ignored_left = chunk.is_ignored
                if hits_of_chunks is None:
                    [hits] = await match([chunk], query.time_left())
                else:
                    hits = hits_of_chunks[index]
                yield chunk, hits


def _is_full(batch: list[Chunk]) -> bool:
    return len(batch) == _BATCH_SIZE or sum(len(chunk.text) for chunk in batch) >= BLOCK_SIZE


def _chunks_to_search(
    query: Query, roots: Roots, settings: Settings, search: Search, coverage: Coverage
) -> Generator[Chunk, None, None]:
    if not os.path.isdir(search.start.path):
        yield from _chunks_of_file(search.start, settings)
        coverage.searched.append(search.start)
        return
    globs = parse_file_filter(search.glob or "**")
    for place, is_folder, is_ignored in walk(roots, search.start, globs, query.time_left):
        if is_folder:
            continue
        try:
            for chunk in _chunks_of_file(place, settings):
                yield chunk._replace(is_ignored=is_ignored)
        except _PdfFileError:
            coverage.skipped[PDFS].append(place)
        except _BinaryFileError:
            coverage.skipped[BINARY_FILES].append(place)
        except ToolError:
            coverage.skipped[UNREADABLE_FILES].append(place)
        else:
            coverage.searched.append(place)


def _chunks_of_file(place: Place, settings: Settings) -> Generator[Chunk, None, None]:
    with open_content(place, settings) as content:
        if content.encoding is None:
            message = f"{place.label} is a binary file. Only text can be searched."
            if content.is_pdf:
                raise _PdfFileError(f"{message} Read a PDF page by page.")
            raise _BinaryFileError(message)
        yield from split_into_chunks(place, map(content.encoding.unescape, content.blocks()))
