"""Reading values as models write them: in JSON, in Python, or in Gemma's notation."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from toolcrib_agent._text_calls.cursor import Cursor, NotACallError, RepeatedKeyError

_QUOTED = re.compile(r""" "(?:[^"\\]++|\\.)*+" | '(?:[^'\\]++|\\.)*+' """, re.VERBOSE | re.DOTALL)
_GEMMA_QUOTED = re.compile(r'(<\|"\|>|<escape>)(?P<text>.*?)\1', re.DOTALL)
_BARE_KEY = re.compile(r"[\w$@.-]+")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,300})(?:\.[0-9]{1,300})?(?:[eE][-+]?[0-9]{1,3})?")
_WORDS = {"true": True, "True": True, "false": False, "False": False, "null": None, "None": None}
_WORD = re.compile("|".join(_WORDS))
_ESCAPE_OR_QUOTE = re.compile(r'\\.|"', re.DOTALL)
_JSON_SPELLINGS = {"\\'": "'", '"': '\\"', "\\x": "\\u00"}


class Untyped(NamedTuple):
    """A value as it was written. Only the tool's schema can say whether it is a string."""

    text: str


def read_value(cursor: Cursor) -> Any:
    """Read one value. A number that would lose its spelling, such as 1.10, stays `Untyped`."""
    if cursor.take_text("{"):
        return read_pairs(cursor, separator=":", closing="}")
    if cursor.take_text("["):
        return [read_value(cursor) for _ in each_item(cursor, "]")]
    if cursor.take_text("("):
        items = [read_value(cursor) for _ in each_item(cursor, ")")]
        if len(items) == 1 and not cursor.text.endswith(",)", 0, cursor.position):
            return items[0]
        return items
    if number := cursor.take(_NUMBER):
        value = json.loads(number[0])
        return value if str(value) == number[0] else Untyped(number[0])
    if word := cursor.take(_WORD):
        return _WORDS[word[0]]
    text = _take_string(cursor)
    if text is None:
        raise NotACallError
    return text


def read_pairs(cursor: Cursor, *, separator: str, closing: str) -> dict[str, Any]:
    """Read the rest of `{key: value, ...}` or `(key=value, ...)`, after the opening bracket."""
    pairs = {}
    for _ in each_item(cursor, closing):
        key = _take_string(cursor)
        if key is None:
            key = cursor.expect(_BARE_KEY)[0]
        if not cursor.take_text(separator):
            raise NotACallError
        if key in pairs:
            raise RepeatedKeyError
        pairs[key] = read_value(cursor)
    return pairs


def each_item(cursor: Cursor, closing: str) -> Iterator[None]:
    """Step through a comma-separated list. At each yield, the caller reads one item."""
    while not cursor.take_text(closing):
        yield
        if cursor.take_text(closing):
            return
        if not cursor.take_text(","):
            raise NotACallError


def _take_string(cursor: Cursor) -> str | None:
    if match := cursor.take(_GEMMA_QUOTED):
        return match["text"]
    match = cursor.take(_QUOTED)
    if match is None:
        return None
    body = _ESCAPE_OR_QUOTE.sub(lambda part: _JSON_SPELLINGS.get(part[0], part[0]), match[0][1:-1])
    try:
        return str(json.loads(f'"{body}"', strict=False))
    except ValueError:  # an escape with no certain meaning, as in C:\apps
        raise NotACallError from None
