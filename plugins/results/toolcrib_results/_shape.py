"""Describing JSON data in one line, so that a model can write a query for it."""

import itertools
import json
import re
from collections.abc import Sequence
from typing import Any

_SAMPLE_SIZE = 200  # how many items of a list are looked at
_MAX_DEPTH = 5
_MAX_KEYS = 40
_MAX_KEY_LENGTH = 60
_CHARACTERS_PER_ITEM = 100
_SCALARS = {str: "string", int: "number", float: "number", bool: "boolean", type(None): "null"}


def describe_shape(data: Any, max_length: int) -> str:
    """Return a line such as `{total: number, items: [300 x {id: number, note?: string}]}`.

    The deepest levels, and then the last keys, are left out until it fits.
    """
    attempts = [(depth, _MAX_KEYS) for depth in range(_MAX_DEPTH, 1, -1)]
    attempts += [(2, 12), (2, 4), (1, 4)]
    for depth, max_keys in attempts:
        shape = _shape([data], depth, max_keys)
        if len(shape) <= max_length:
            return shape
    return _shape([data], 0, 0)


def is_table(data: Any) -> bool:
    """Return whether the data has the form of a data frame."""
    return isinstance(data, dict) and all(
        type(data.get(key)) is list for key in ("columns", "rows")
    )


def example_query(data: Any) -> str:
    """Return a JMESPath query that selects a small part of the data."""
    if is_table(data):
        return "rows[?[0] == 'text'], where [0] is the first column"
    path: list[str] = []
    while isinstance(data, dict) and 0 < len(data) <= _MAX_KEYS and len(path) < _MAX_DEPTH:
        key = max(data, key=lambda name: _size(data[name]))
        path.append(_identifier(key))
        data = data[key]
    query = ".".join(path)
    if isinstance(data, list):
        middle = len(data) // 2
        return f"{query}[{middle}:{middle + 2}]"
    return f"keys({query or '@'})[:20]" if isinstance(data, dict) else query


def _size(value: Any) -> int:
    """Return a rough size in characters, without looking inside lists."""
    if isinstance(value, dict):
        return sum(1 + _size(item) for item in value.values())
    if isinstance(value, list):
        return len(value) * _CHARACTERS_PER_ITEM
    return len(value) if isinstance(value, str) else 1


def _shape(values: Sequence[Any], depth: int, max_keys: int) -> str:
    """Describe all the values that were found at one place in the data."""
    shapes = list(dict.fromkeys(_SCALARS[type(v)] for v in values if type(v) in _SCALARS))
    if lists := [value for value in values if isinstance(value, list)]:
        shapes.insert(0, _list_shape(lists, depth, max_keys))
    if objects := [value for value in values if isinstance(value, dict)]:
        shapes.insert(0, _object_shape(objects, depth, max_keys))
    return "|".join(shapes)


def _list_shape(lists: Sequence[list[Any]], depth: int, max_keys: int) -> str:
    count = f"{len(lists[0]):,} x " if len(lists) == 1 else ""
    items = _sample([item for each in lists for item in _sample(each)])
    if not items:
        return "[]"
    return f"[{count}{_shape(items, depth - 1, max_keys) if depth else '...'}]"


def _object_shape(objects: Sequence[dict[str, Any]], depth: int, max_keys: int) -> str:
    if not depth:
        return "{...}"
    by_key: dict[str, list[Any]] = {}
    for each in objects:
        for key, value in itertools.islice(each.items(), _SAMPLE_SIZE):
            by_key.setdefault(key, []).append(value)
    fields = []
    for key, values in itertools.islice(by_key.items(), max_keys):
        optional = "?" if len(values) < len(objects) else ""
        fields.append(f"{_identifier(key)}{optional}: {_shape(values, depth - 1, max_keys)}")
    if more := max(len(by_key), *map(len, objects)) - len(fields):
        fields.append(f"{more:,} more keys")
    return "{" + ", ".join(fields) + "}"


def _sample(items: list[Any]) -> list[Any]:
    return items[:: len(items) // _SAMPLE_SIZE + 1]


def _identifier(key: str) -> str:
    """Return a key as JMESPath writes it."""
    key = key if len(key) <= _MAX_KEY_LENGTH else key[:_MAX_KEY_LENGTH] + "..."
    return key if re.fullmatch(r"[A-Za-z_]\w*", key, re.A) else json.dumps(key, ensure_ascii=False)
