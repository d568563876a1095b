"""Splitting a message into its thinking and its calls."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from toolcrib_agent._text_calls import syntaxes
from toolcrib_agent._text_calls.bodies import read_keywords
from toolcrib_agent._text_calls.cursor import Cursor, NotACallError
from toolcrib_agent._text_calls.literals import each_item, read_value

_THINKING_START = re.compile("|".join(map(re.escape, syntaxes.THINKING)))
_LONE_THINKING_END = re.compile("|".join(map(re.escape, syntaxes.LONE_THINKING_ENDS)))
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
    """Return where a message's thinking ends: 0 if it has none, and None if it never ends.

    Text is thinking only if the message starts with an opening token. Text before a lone closing
    token may be prose that quotes a model's reply, and a quoted call must not run.
    """
    token = thinking_end_token(text)
    if token is None:
        return end_of_empty_thinking(text)
    position = text.find(token)
    return None if position == -1 else position + len(token)


def thinking_end_token(text: str) -> str | None:
    """Return the token that ends the text's thinking, or None if it does not start with any."""
    start = Cursor(text).take(_THINKING_START)
    return syntaxes.THINKING[start[0]] if start else None


def end_of_empty_thinking(text: str) -> int:
    """Return where the thinking ends if it is only white space, and otherwise 0."""
    cursor = Cursor(text)
    if start := cursor.take(_THINKING_START):
        return cursor.position if cursor.take_text(syntaxes.THINKING[start[0]]) else 0
    return cursor.position if cursor.take(_LONE_THINKING_END) else 0


def starts_with_call(cursor: Cursor) -> bool:
    """Move past any markers and framing, and return whether a call starts there."""
    is_marked = _skip_framing(cursor)
    openings = [syntaxes.JSON_CALLS, syntaxes.PYTHON_LIST]
    openings += [each.opening for each in syntaxes.SYNTAXES if is_marked or not each.needs_marker]
    return any(opening.match(cursor.text, cursor.position) for opening in openings)


def read_calls(text: str) -> Iterator[WrittenCall]:
    """Yield the calls in a text that must consist of nothing else.

    Raises:
        NotACallError: The text has something else. Some calls may have been yielded already.
        RepeatedKeyError: A call has the same key twice.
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
    """Move past any markers and framing, and return whether there was a marker."""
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
            if isinstance(sent, str):
                _check_for_repeated_keys(sent)
            return WrittenCall(name, sent)
    raise NotACallError


def _check_for_repeated_keys(arguments: str) -> None:
    """Raise `RepeatedKeyError` if arguments that are JSON inside a string have a key twice."""
    with contextlib.suppress(NotACallError):  # The executor repairs or refuses other mistakes.
        read_value(Cursor(arguments))
