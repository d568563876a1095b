"""Splitting a message into its thinking and its calls."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from toolcrib_agent._leaks import syntaxes
from toolcrib_agent._leaks.bodies import read_keywords
from toolcrib_agent._leaks.cursor import Cursor, NotACallError
from toolcrib_agent._leaks.literals import each_item, read_value

_THINKING_START = re.compile("|".join(map(re.escape, syntaxes.THINKING)))
# After a space or a quotation mark, the token is more likely being talked about.
_LONE_THINKING_END = re.compile(
    rf"""(?<![ `"'])(?:{"|".join(map(re.escape, syntaxes.LONE_THINKING_ENDS))})"""
)
_FIRST_NAME = re.compile(
    r"""\[?\s*+\{(?:\s*+"(?:type|id|tool_call_id)"\s*+:\s*+"[^"]*+"\s*+,)*+"""
    r"""(?:\s*+"function"\s*+:\s*+\{)?"""
    r"""\s*+"(?:tool_)?name"\s*+:\s*+"(?P<name>[^"]++)"\s*+,\s*+"(?:arguments|parameters|args)\""""
)


class WrittenCall(NamedTuple):
    """A call as it stands in the text. Its arguments may hold `Untyped` values."""

    name: str
    arguments: Any


class UnfinishedCallError(NotACallError):
    """The text starts a call to the tool `name`, but does not finish it properly."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name


def end_of_thinking(text: str) -> int | None:
    """Return where a message's thinking ends: 0 if it has none, and None if it never ends."""
    if start := Cursor(text).take(_THINKING_START):
        end = thinking_end_token(text).search(text, start.end())
        return end.end() if end else None
    if starts_with_call(Cursor(text)):
        return 0
    end = _LONE_THINKING_END.search(text)
    if end is None:
        return 0
    before = text[: end.start()]
    is_quoted = _THINKING_START.search(before) is not None or before.count("```") % 2 == 1
    return 0 if is_quoted else end.end()


def thinking_end_token(text: str) -> re.Pattern[str]:
    """Return what would end the thinking in a message that starts with this text."""
    start = Cursor(text).take(_THINKING_START)
    return re.compile(re.escape(syntaxes.THINKING[start[0]])) if start else _LONE_THINKING_END


def end_of_empty_thinking(text: str) -> int:
    """Return where the thinking ends if it is only white space, and otherwise 0."""
    cursor = Cursor(text)
    cursor.take(_THINKING_START)
    return cursor.position if cursor.take(thinking_end_token(text)) else 0


def starts_with_call(cursor: Cursor) -> bool:
    """Move past any markers and framing, and return whether a call starts there."""
    is_marked = _skip_framing(cursor)
    openings = [syntaxes.JSON_CALLS, syntaxes.PYTHON_LIST]
    openings += [each.opening for each in syntaxes.SYNTAXES if is_marked or not each.needs_marker]
    return any(opening.match(cursor.text, cursor.position) for opening in openings)


def read_calls(text: str) -> Iterator[WrittenCall]:
    """Yield the calls in a text that must consist of nothing else.

    Raises:
        NotACallError: It has something else. This may come after some calls were yielded.
    """
    cursor = Cursor(text)
    is_marked = _skip_framing(cursor)
    while not cursor.is_at_end():
        if cursor.take(syntaxes.JSON_CALLS):
            yield from _read_json_calls(cursor)
        elif cursor.take(syntaxes.PYTHON_LIST):
            for _ in each_item(cursor, "]"):
                opening = cursor.expect(syntaxes.PYTHON_CALL)
                yield _read_call(cursor, opening, syntaxes.Syntax(opening.re, read_keywords))
        else:
            yield _read_call(cursor, *_take_opening(cursor, is_marked=is_marked))
        is_marked |= _skip_framing(cursor)


def _skip_framing(cursor: Cursor) -> bool:
    """Return whether a marker was among the tokens that were skipped."""
    is_marked = False
    while True:
        if cursor.take(syntaxes.CALL_MARKER):
            is_marked = True
        elif not cursor.take(syntaxes.FRAMING):
            return is_marked


def _take_opening(cursor: Cursor, *, is_marked: bool) -> tuple[re.Match[str], syntaxes.Syntax]:
    for syntax in syntaxes.SYNTAXES:
        if (is_marked or not syntax.needs_marker) and (opening := cursor.take(syntax.opening)):
            return opening, syntax
    raise NotACallError


def _read_call(cursor: Cursor, opening: re.Match[str], syntax: syntaxes.Syntax) -> WrittenCall:
    try:
        arguments = syntax.read_arguments(cursor)
        cursor.expect(syntax.closing)
    except NotACallError:
        raise UnfinishedCallError(opening["name"]) from None
    return WrittenCall(opening["name"], arguments)


def _read_json_calls(cursor: Cursor) -> list[WrittenCall]:
    first_name = _FIRST_NAME.match(cursor.text, cursor.position)
    try:
        value = read_value(cursor)
    except NotACallError:
        if first_name:
            raise UnfinishedCallError(first_name["name"]) from None
        raise
    return [_as_call(entry) for entry in (value if isinstance(value, list) else [value])]


def _as_call(entry: Any) -> WrittenCall:
    if not isinstance(entry, dict):
        raise NotACallError
    keys = entry.keys() - set(syntaxes.IGNORED_KEYS)
    if keys == {"function"}:
        return _as_call(entry["function"])
    names = [entry[key] for key in syntaxes.NAME_KEYS if key in keys]
    arguments = [entry[key] for key in syntaxes.ARGUMENTS_KEYS if key in keys]
    match names, arguments, len(keys):
        case [str(name)], [sent], 2:
            return WrittenCall(name, sent)
    raise NotACallError
