"""Reading what follows the opening of a call: its arguments, and its end."""

import re
from typing import Any

from toolcrib_agent._text_calls.cursor import Cursor, NotACallError, RepeatedKeyError
from toolcrib_agent._text_calls.literals import Untyped, read_pairs

_MINIMAX_PREFIX = "]<]minimax[>["
_MINIMAX_START = re.compile(re.escape(_MINIMAX_PREFIX) + r"<(?P<key>[^<>/\s][^<>\n]{0,200})>")
_MINIMAX_TEXT_END = re.compile(f"(?={re.escape(_MINIMAX_PREFIX)})")
_MARKED_AS_STRING = re.compile(r' (?:string="true"|type="string")')
_CDATA = re.compile(r"<!\[CDATA\[(?P<text>.*)\]\]>", re.DOTALL)


def read_object(cursor: Cursor) -> dict[str, Any]:
    """Read `{"port": "Oban"}`."""
    if not cursor.take_text("{"):
        raise NotACallError
    return read_pairs(cursor, separator=":", closing="}")


def read_keywords(cursor: Cursor) -> dict[str, Any]:
    """Read `port="Oban")`."""
    return read_pairs(cursor, separator="=", closing=")")


class TaggedParameters:
    """Reads parameters whose values stand between tags, with no quotes and no escapes.

    Args:
        start: Matches what comes before a value, with the parameter's name as the group `key`.
        end: Matches what comes after a value.
        call_end: Matches what comes after the last parameter.
        on_own_lines: Whether the template puts a line break on either side of a value.
        has_cdata: Whether the template may wrap a value in a CDATA section.
    """

    def __init__(
        self,
        start: str,
        end: str,
        call_end: str,
        *,
        on_own_lines: bool = False,
        has_cdata: bool = False,
    ) -> None:
        self._start = re.compile(start)
        # An end tag counts only before the next parameter, the call's end or the text's end.
        # Anywhere else, it is a part of the value.
        self._end = re.compile(rf"{end}(?=\s*+(?:{start}|{call_end}|\Z))")
        self._call_end = re.compile(call_end)
        self._on_own_lines = on_own_lines
        self._has_cdata = has_cdata

    def __call__(self, cursor: Cursor) -> dict[str, Any]:
        arguments: dict[str, Any] = {}
        while not cursor.take(self._call_end):
            start = cursor.expect(self._start)
            key = start["key"].strip()
            text = cursor.read_until(self._end)
            if key in arguments:
                raise RepeatedKeyError
            # A start tag inside a value probably means that the model left out an end tag.
            if self._start.search(text):
                raise NotACallError
            text = self._unwrap(text)
            arguments[key] = text if _MARKED_AS_STRING.search(start[0]) else Untyped(text)
        return arguments

    def _unwrap(self, text: str) -> str:
        if self._on_own_lines and text.startswith("\n"):
            return text[1:].removesuffix("\n")
        if self._has_cdata and (section := _CDATA.fullmatch(text)):
            return section["text"]
        return text


def read_minimax_elements(cursor: Cursor) -> Any:
    """Read the parameters of MiniMax M3, which nests elements for objects and lists."""
    return _read_element(cursor, "invoke", is_call=True)


def _read_element(cursor: Cursor, name: str, *, is_call: bool = False) -> Any:
    text = cursor.read_until(_MINIMAX_TEXT_END)
    keys = []
    values = []
    while not cursor.take_text(f"{_MINIMAX_PREFIX}</{name}>"):
        keys.append(cursor.expect(_MINIMAX_START)["key"])
        values.append(_read_element(cursor, keys[-1]))
    if not keys and not is_call:
        return Untyped(text)
    if text.strip():
        raise NotACallError
    if set(keys) == {"item"} and not is_call:
        return values
    if len(set(keys)) < len(keys):
        raise RepeatedKeyError
    return dict(zip(keys, values, strict=True))
