"""A fast way to write large values that are already plain JSON data.

The standard library's encoder is fast, but it holds the GIL until it has finished, and writes some
types differently from `render`, such as named tuples. So it gets small pieces of checked data.
"""

import io
import itertools
import json
import types
from collections.abc import Iterator
from typing import Any

LONGEST_INTEGER_BITS = 14_000  # Python refuses to print an integer of over 4,300 digits.

dumps = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False).encode

_MAX_DEPTH = 50  # Deeper data may be circular.
_ITEMS_PER_PIECE = 500
_CHARACTERS_PER_PIECE = 200_000  # a few milliseconds of work
_CHARACTERS_PER_ITEM = 16
_OTHER_SCALARS = frozenset({float, bool, types.NoneType})


def write_plain(value: Any, limit: int) -> str | None:
    """Return the JSON of a dict or a list, or None if it has anything but exact JSON types.

    It stops once the text is over the limit.
    """
    if type(value) is not dict and type(value) is not list:
        return None
    text = io.StringIO()
    try:
        for piece in _pieces(value, 0):
            text.write(piece)
            if text.tell() > limit:
                break
    except ValueError:  # `dumps` raises it too, for NaN and infinity.
        return None
    return text.getvalue()


def _pieces(value: Any, depth: int) -> Iterator[str]:
    cls = type(value)
    if cls is not dict and cls is not list:
        _room_after([value], _CHARACTERS_PER_PIECE, depth)
        yield dumps(value)
        return

    yield "{" if cls is dict else "["
    items = iter(value.items() if cls is dict else value)
    separator = ""
    while batch := cls(itertools.islice(items, _ITEMS_PER_PIECE)):
        if _room_after(batch, _CHARACTERS_PER_PIECE, depth) >= 0:
            yield separator + dumps(batch)[1:-1]
        else:
            for item in batch:
                yield f"{separator}{dumps(item)}: " if cls is dict else separator
                yield from _pieces(batch[item] if cls is dict else item, depth + 1)
                separator = ", "
        separator = ", "
    yield "}" if cls is dict else "]"


def _room_after(container: Any, room: int, depth: int) -> int:
    """Subtract a container's estimated length from `room`, and stop once that is negative.

    Raises:
        ValueError: The part that was visited is not plain JSON data.
    """
    if depth > _MAX_DEPTH:
        raise ValueError("too deep")
    room -= _CHARACTERS_PER_ITEM * len(container)
    if room < 0:
        return room
    if type(container) is dict:
        for key in container:
            if type(key) is not str:
                raise ValueError("a key is not text")
        container = container.values()
    for item in container:
        cls = type(item)
        if cls is str:
            room -= len(item)
        elif cls is int:
            if item.bit_length() >= LONGEST_INTEGER_BITS:
                raise ValueError("an integer is too long")
        elif cls is dict or cls is list:
            room = _room_after(item, room, depth + 1)
        elif cls not in _OTHER_SCALARS:
            raise ValueError("not a JSON type")
    return room
