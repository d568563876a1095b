"""Reading as much of a file as fits in one result, with a notice that says how to continue."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import toolcrib
from toolcrib import Attachment, ToolError, ToolResult
from toolcrib_files._content import Content, open_content
from toolcrib_files._guards import check_not_secret
from toolcrib_files._roots import Place
from toolcrib_files._settings import Settings

_MAX_IMAGE_BYTES = 5_000_000
_MAX_PDF_BYTES = 200_000_000
# In a larger file, counting the lines would take longer than reading the requested part.
_MAX_BYTES_TO_COUNT_LINES = 20_000_000
_MAX_WORD_LENGTH = 200
_UP_TO_LAST_WORD = re.compile(r".*[\s,;]", re.DOTALL)


class Window(NamedTuple):
    """The part of a file to read. In a PDF, pages take the place of lines.

    Attributes:
        first: The line to start at, from 1.
        column: The character of that line to start at, from 1.
        limit: The most lines to read.
        max_length: The most characters to read.
    """

    first: int
    column: int
    limit: int | None
    max_length: int


def read(place: Place, settings: Settings, window: Window) -> ToolResult:
    """Return a part of a text file or a PDF, attach an image, or describe another file."""
    with open_content(place, settings) as content:
        if content.encoding:
            text = content.encoding.unescape(_read_text(place, content, window))
            return ToolResult(text, metadata={"encoding": content.encoding.name})
        if not content.is_pdf:
            return _describe(place, content)
        if content.size > _MAX_PDF_BYTES:
            raise ToolError(f"{place.label} is over 200 MB, too large to read. Tell the user.")
        data = content.file.read(_MAX_PDF_BYTES)
    return _read_pdf(place, settings, data, window)


def _read_text(place: Place, content: Content, window: Window) -> str:
    blocks = content.blocks()
    text = _skip_lines(blocks, window.first - 1, place)
    text = _skip_columns(itertools.chain([text], blocks), window)
    while len(text) <= window.max_length and (block := next(blocks, None)) is not None:
        text += block
    part = _start_that_fits(text, window.max_length)
    if window.limit and part.count("\n") >= window.limit:
        rest = part.split("\n", window.limit)[-1]
        part = part[: len(part) - len(rest)]
    if part == text:
        return text or "[The file is empty.]"

    last = window.first + part.count("\n", 0, -1)
    if content.size <= _MAX_BYTES_TO_COUNT_LINES:
        total = str(window.first + "".join((text, *blocks)).count("\n", 0, -1))
    else:
        total = f"a file of {content.size:,} bytes"
    lines = f"Lines {window.first}-{last} of {total}."
    if part.endswith("\n"):
        return f"{part}\n[{lines} Read on with offset={last + 1}.]"
    return (
        f"{part}\n[Line {last} is cut short here. {lines} "
        f"Read on with offset={last}, column={window.column + len(part)}.]"
    )


def _start_that_fits(text: str, max_length: int) -> str:
    """Return the whole lines that fit. If the first line is too long, cut it between words."""
    if len(text) <= max_length:
        return text
    if end := text.rfind("\n", 0, max_length) + 1:
        return text[:end]
    # A redactor would not recognize a secret that is split between two results.
    words = _UP_TO_LAST_WORD.match(text, max(0, max_length - _MAX_WORD_LENGTH), max_length)
    return text[: words.end() if words else max_length]


def _skip_lines(blocks: Iterator[str], count: int, place: Place) -> str:
    """Skip lines, and return the rest of the block in which the next one starts."""
    passed = 0
    ends_a_line = True
    for block in filter(None, blocks):
        line_ends = block.count("\n")
        if passed + line_ends >= count and (rest := block.split("\n", count - passed)[-1]):
            return rest
        passed += line_ends
        ends_a_line = block.endswith("\n")
    if count:
        total = passed if ends_a_line else passed + 1
        raise ToolError(f"{place.label} ends at line {total}. Use a smaller offset.")
    return ""


def _skip_columns(blocks: Iterator[str], window: Window) -> str:
    """Skip the start of a line, and return the rest of the block that holds the window's column."""
    passed = 0
    for block in blocks:
        to_skip = window.column - 1 - passed
        if (line_end := block.find("\n", 0, to_skip)) >= 0:
            passed += line_end
            break
        if to_skip < len(block) or window.column == 1:
            return block[to_skip:]
        passed += len(block)
    raise ToolError(f"Line {window.first} ends at column {passed}. Use a smaller column.")


def _read_pdf(place: Place, settings: Settings, data: bytes, window: Window) -> ToolResult:
    pdf = toolcrib.run_sync(
        toolcrib.read_pdf(
            data, first_page=window.first, max_characters=window.column + window.max_length
        )
    )
    if not settings.read_secrets:
        check_not_secret(place, "\n".join(pdf.pages.values()))
    pages = list(pdf.pages.items())[: window.limit]
    length = len(pdf.pages[window.first])
    if window.column > length:
        raise ToolError(f"Page {window.first} ends at column {length}. Use a smaller column.")

    parts: list[str] = []
    remaining = window.max_length
    start = window.column - 1
    rest = None  # the arguments with which the model can continue
    for number, text in pages:
        marker = f"[Page {number} of {pdf.page_count}]\n"
        remaining -= len(marker)
        part = _start_that_fits(text[start:], max(remaining, 1))
        is_whole = start + len(part) == len(text)
        if parts and not is_whole:
            break
        parts.append(marker + part)
        if not is_whole:
            rest = f"offset={number}, column={window.column + len(part)}"
            break
        rest = f"offset={number + 1}" if number < pdf.page_count else None
        remaining -= len(part) + len("\n\n")
        start = 0
    if rest:
        parts.append(f"[There is more. Read on with {rest}.]")
    return ToolResult("\n\n".join(parts), metadata={"pages": pdf.page_count})


def _describe(place: Place, content: Content) -> ToolResult:
    kind = content.media_type or "application/octet-stream"
    facts = f"({kind}, {content.size:,} bytes)"
    if not kind.startswith("image/"):
        return ToolResult(f"{place.label} is a binary file {facts}. It cannot be shown as text.")
    if content.size > _MAX_IMAGE_BYTES:
        return ToolResult(f"{place.label} is an image {facts}, and too large to attach.")
    image = Attachment(content.file.read(_MAX_IMAGE_BYTES), kind, place.path.name)
    return ToolResult(f"{place.label} is an image {facts}, attached.", attachments=[image])
