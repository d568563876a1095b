"""Reading part of a text, by offset or by search. The output fits in `max_length` characters."""

import itertools
import json
import re

from toolcrib import ToolError, ToolResult

_PAGE_FOOTER_LENGTH = 80
_SEARCH_HEADING_LENGTH = 150
_MAX_MATCHES = 10
_MAX_SEARCH_LENGTH = 1000
_CHARACTERS_BEFORE = 80
_CHARACTERS_AFTER = 140


def read_page(text: str, offset: int, max_length: int) -> ToolResult:
    """Return the characters from `offset` on, with the value `{text, next_offset}`."""
    _check_offset(text, offset)
    end = min(offset + max(max_length - _PAGE_FOOTER_LENGTH, 1), len(text))
    page = text[offset:end]
    next_offset = end if end < len(text) else None
    advice = "This is the end." if next_offset is None else f"Next: offset={next_offset}"
    return ToolResult(
        f"{page}\n\n[Characters {offset} to {end} of {len(text)}. {advice}]",
        value={"text": page, "next_offset": next_offset},
    )


def search_text(text: str, wanted: str, offset: int, max_length: int) -> ToolResult:
    """Return the matches from `offset` on, with the value `{matches, total, next_offset}`."""
    _check_offset(text, offset)
    if len(wanted) > _MAX_SEARCH_LENGTH:
        raise ToolError(f"search is over {_MAX_SEARCH_LENGTH:,} characters. Send a part of it.")
    pattern = _pattern(wanted, text)
    found = pattern.finditer(text, offset)
    first = list(itertools.islice(found, _MAX_MATCHES + 1))
    total = len(first) + sum(1 for _ in found)

    matches: list[dict[str, object]] = []
    lines = []
    remaining = max(max_length - _SEARCH_HEADING_LENGTH, 0)
    before = min(_CHARACTERS_BEFORE, remaining // 4)
    after = min(_CHARACTERS_AFTER, remaining // 4)
    for match in first[:_MAX_MATCHES]:
        passage = text[max(match.start() - before, 0) : match.end() + after]
        line = f"At offset {match.start()}: {passage}"
        remaining -= len(line) + 2
        if remaining < 0 and matches:
            break
        matches.append({"offset": match.start(), "text": passage})
        lines.append(line)

    next_offset = first[len(matches)].start() if total > len(matches) else None
    heading = _search_heading(total, len(matches), offset, next_offset, pattern)
    return ToolResult(
        "\n\n".join([heading, *lines]),
        value={"matches": matches, "total": total, "next_offset": next_offset},
    )


def _pattern(wanted: str, text: str) -> re.Pattern[str]:
    """Return a pattern for `wanted`, plain or JSON-escaped. If absent, ignore case and spacing."""
    escaped = [json.dumps(wanted, ensure_ascii=is_ascii)[1:-1] for is_ascii in (False, True)]
    spellings = list(dict.fromkeys([wanted, *escaped]))
    if any(spelling in text for spelling in spellings) or wanted.isspace():
        return re.compile("|".join(map(re.escape, spellings)))
    # A server's JSON may or may not have a space after each colon and comma.
    word_lists = (re.sub("[:,]", r"\g<0> ", spelling).split() for spelling in spellings)
    expressions = (r"\s*".join(map(re.escape, words)) for words in word_lists)
    return re.compile("|".join(expressions), re.IGNORECASE)


def _search_heading(
    total: int, shown: int, offset: int, next_offset: int | None, pattern: re.Pattern[str]
) -> str:
    heading = f"{total or 'No'} {'match' if total == 1 else 'matches'}"
    if offset:
        heading += f" from offset {offset}"
    if pattern.flags & re.IGNORECASE:
        heading += ", ignoring case and spacing"
    if next_offset is not None:
        heading += f". These are the first {shown}; for more, search with offset={next_offset}"
    return f"{heading}."


def _check_offset(text: str, offset: int) -> None:
    if offset > len(text):
        raise ToolError(f"offset {offset} is past the end. There are {len(text)} characters.")
