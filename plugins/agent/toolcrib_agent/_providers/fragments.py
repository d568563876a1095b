"""Joining the streamed fragments of a call's arguments.

Fragments should simply be joined, and wherever that gives valid JSON, it is the result. But some
gateways send `{}` first, send all that they have so far in each fragment, start again, or repeat
the whole at the end. If the meaning is ambiguous, the text stays invalid and the model is told.
"""

import itertools
import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

_DECODER = json.JSONDecoder(strict=False)
_SPACE = re.compile(r"\s*")
_PLACEHOLDERS = ("", "{}", "null", '""')
_TRAILING_PLACEHOLDER = re.compile(r"\}\s*+\{\}\s*+\Z")
# In reversed JSON text: a string, in which an escaped quote reads `"\`, or a brace.
_REVERSED_TOKEN = re.compile(r'"(?:[^"]++|"\\)*+"?|[{}]')


class Fragment(NamedTuple):
    """A piece of a call's arguments, and whether the tool's name was sent with it."""

    text: str
    has_name: bool


class _Object(NamedTuple):
    value: dict[str, Any]
    start: int
    end: int


def join_arguments(pieces: Sequence[str], *, is_cut_off: bool = False) -> str:
    """Return the arguments of one call.

    Args:
        pieces: The fragments, in order.
        is_cut_off: Whether the reply ended early. What looks like a new start may then be an
            object inside unfinished arguments.
    """
    if _is_json(text := "".join(pieces)):
        return text
    pieces = _without_leading_placeholders(pieces)
    text = "".join(pieces)
    objects = _leading_objects(text)
    versions = [text[each.start : each.end] for each in objects]
    values = [each.value for each in objects]

    rest = _pieces_after(pieces, objects[-1].end if objects else 0)
    if "".join(rest).strip():
        last = None if is_cut_off else _last_attempt(rest)
        if last is None:
            return text if any(values) else "".join(rest)
        versions.append(last)
        values.append(_DECODER.decode(last))

    filled = [index for index, value in enumerate(values) if value]
    if not filled:
        return "{}"
    final = filled[-1]
    return versions[final] if all(_is_part_of(each, values[final]) for each in values) else text


def split_calls(fragments: Sequence[Fragment], *, has_id: bool, is_cut_off: bool) -> list[str]:
    """Return the arguments of each call among fragments that no id or index tells apart.

    A new call starts where the name is sent again after whole arguments. Under one id, a call
    whose arguments are empty or the same as before is the gateway's repetition, and is dropped.
    """
    text = "".join(fragment.text for fragment in fragments)
    if _is_json(text):
        return [text]
    object_ends = {each.end for each in _leading_objects(text)}
    groups: list[list[str]] = [[]]
    offset = 0
    is_complete = False
    for fragment in fragments:
        if is_complete and fragment.has_name:
            groups.append([])
            is_complete = False
        groups[-1].append(fragment.text)
        if content := fragment.text.rstrip():
            is_complete = offset + len(content) in object_ends
        offset += len(fragment.text)

    calls = [join_arguments(group, is_cut_off=is_cut_off) for group in groups]
    calls = [call for call in calls if call.strip()] or calls[:1]
    if not has_id:
        return calls
    distinct = {_canonical(call): call for call in calls if _canonical(call) not in _PLACEHOLDERS}
    return list(distinct.values()) or calls[:1]


def _is_json(text: str) -> bool:
    try:
        _DECODER.decode(text)
    except (ValueError, RecursionError):
        return not text.strip()
    return True


def _canonical(text: str) -> str:
    try:
        return json.dumps(_DECODER.decode(text), sort_keys=True)
    except (ValueError, RecursionError):
        return text


def _is_part_of(part: dict[str, Any], whole: dict[str, Any]) -> bool:
    shared = {key: whole[key] for key in part if key in whole}
    return json.dumps(shared, sort_keys=True) == json.dumps(part, sort_keys=True)


def _without_leading_placeholders(pieces: Sequence[str]) -> list[str]:
    return list(itertools.dropwhile(lambda piece: piece.strip() in _PLACEHOLDERS, pieces))


def _leading_objects(text: str) -> list[_Object]:
    """Return the whole objects with which the text starts."""
    objects: list[_Object] = []
    end = 0
    while (space := _SPACE.match(text, end)) and text.startswith("{", space.end()):
        try:
            value, end = _DECODER.raw_decode(text, space.end())
        except (ValueError, RecursionError):
            break
        objects.append(_Object(value, space.end(), end))
    return objects


def _pieces_after(pieces: Sequence[str], offset: int) -> list[str]:
    """Return the pieces without the first `offset` characters of their joined text."""
    rest = []
    for piece in pieces:
        if len(piece) > offset:
            rest.append(piece[offset:])
        offset = max(offset - len(piece), 0)
    return rest


def _last_attempt(pieces: list[str]) -> str | None:
    """Return the object at the end, if all that comes before it only repeats its beginning."""
    if pieces[::2] == pieces[1::2]:  # Every fragment was sent twice.
        pieces = pieces[::2]
    text = "".join(pieces)
    text = _TRAILING_PLACEHOLDER.sub("}", text)
    start = _start_of_last_object(text)
    if start is None or not _is_json(text[start:]):
        return None

    final = _without_space(text[start:])
    abandoned_length = len(text[:start].rstrip())
    offset = 0  # in the text
    matched = 0  # how much of `final` the current attempt has repeated
    for piece in pieces:
        if offset >= abandoned_length:
            return text[start:]
        offset += len(piece)
        compact = _without_space(piece)
        if offset > start:
            return None  # An attempt never starts in the middle of a fragment.
        if final.startswith(compact, matched):
            matched += len(compact)
        elif final.startswith(compact):
            matched = len(compact)
        else:
            return None
    return None


def _start_of_last_object(text: str) -> int | None:
    """Return the place of the brace that the text's last character closes."""
    if not text.rstrip().endswith("}"):
        return None
    depth = 0
    for token in _REVERSED_TOKEN.finditer(text[::-1]):
        depth += {"}": 1, "{": -1}.get(token[0], 0)
        if depth == 0:
            return len(text) - token.end()
    return None


def _without_space(text: str) -> str:
    return "".join(text.split())
