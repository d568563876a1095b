"""Converting Python values to JSON: exactly for arguments, and within a limit for results."""

import collections
import contextlib
import dataclasses
import enum
import itertools
import json
import math
import sys
from collections.abc import Mapping, Set, ValuesView
from typing import Any

from toolcrib._schema.scalars import choice_value, scalar_for
from toolcrib._text import clip

MAX_BYTES = 10 * 2**20
MAX_DEPTH = 100
TOO_LARGE = f"they are over the limit of {MAX_BYTES // 2**20} MB"
TOO_DEEP = f"they are nested more than {MAX_DEPTH} levels deep"

_CHARACTERS_PER_ITEM = 16  # When abridging, this much text counts the same as one list item.
_LARGEST_SORTED_SET = 10_000
_LONGEST_INTEGER_BITS = 14_000  # Python refuses to print an integer of over 4,300 digits.

dumps = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False).encode

# Maps the id of a value to the value and its simplified form. Holding the value keeps its id
# from being reused.
_SimplifiedValues = dict[int, tuple[Any, Any]]


class _TooLargeError(ValueError):
    pass


def to_jsonable(value: Any) -> Any:
    """Return a copy of a value that consists only of dicts, lists, text, numbers, bools and None.

    Dataclasses, attrs classes, NamedTuples, pydantic models and mappings become dicts with string
    keys. Tuples, sets, deques and NumPy arrays become lists. Dates, times, durations, UUIDs, paths
    and decimals become text, and bytes become base64. An Enum member becomes its value, or its
    name if the value is not a JSON scalar.

    Args:
        value: The value to convert. It is not changed.

    Returns:
        A value that `json.dumps` accepts.

    Raises:
        ValueError: Some part has no JSON form (this includes NaN and infinity), or the result
            would be larger than about 10 MB or nested more than 100 levels deep.

    Example:
        >>> to_jsonable({"day": datetime.date(2030, 1, 31), "tags": {"b", "a"}})
        {'day': '2030-01-31', 'tags': ['a', 'b']}
    """
    return _Encoder(MAX_BYTES).encode(value, 0)


def render(value: Any, limit: int | None) -> str:
    """Return the text that the model receives for a tool's value.

    Text stays as it is, and a structure becomes valid JSON. What has no JSON form is described.

    Args:
        value: What the tool returned.
        limit: About how many characters to keep, such as `context.max_output`. None keeps all.
    """
    if type(value) is int and value.bit_length() < 64:  # A common result, and never too long.
        return str(value)
    if isinstance(value, bytes | bytearray):
        text = _describe_bytes(value)
    elif type(value) is str:
        text = value
    else:
        text = _abridge(value, limit or sys.maxsize)
    # Escape lone surrogates, which could be neither printed nor sent.
    return clip(text, limit).encode(errors="backslashreplace").decode()


def _abridge(value: Any, limit: int) -> str:
    """Cut more and more from the middle of lists and strings, until the JSON fits the limit."""
    simplified: _SimplifiedValues = {}
    max_items = limit
    while max_items:
        with contextlib.suppress(_TooLargeError):
            plain = _AbridgingEncoder(limit, max_items, simplified).encode(value, 0)
            text = plain if isinstance(plain, str) else dumps(plain)
            if len(text) <= limit:
                return text
        max_items = min(max_items, limit // 2) * 2 // 3

    simple = _simplify(value)
    if isinstance(simple, dict | list):
        return dumps(f"[a {type(value).__name__} that is too large to show]")
    return _describe_object(value) if simple is NotImplemented else str(simple)


def _simplify(value: Any) -> Any:
    """Convert the outermost level of a value to a JSON type, or return NotImplemented."""
    cls = type(value)
    if isinstance(value, enum.Enum):
        return choice_value(value)
    if scalar := scalar_for(cls):
        return scalar.write(value)
    if isinstance(value, str):
        return str.__str__(value)  # a plain str, whatever the subclass's own __str__ returns
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value)
    if hasattr(cls, "__pydantic_serializer__"):
        return cls.__pydantic_serializer__.to_python(value, mode="json", by_alias=True)
    if hasattr(cls, "__dataclass_fields__"):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(cls, "__attrs_attrs__"):
        return {field.alias: getattr(value, field.name) for field in cls.__attrs_attrs__}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return value._asdict()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        if len(value) <= _LARGEST_SORTED_SET:
            with contextlib.suppress(TypeError):  # The items may have no order.
                return sorted(value)
        return list(value)
    if isinstance(value, list | tuple | collections.deque | ValuesView):
        return list(value)
    if hasattr(cls, "tolist"):  # NumPy's arrays and scalars
        return value.tolist()
    return NotImplemented


class _Encoder:
    """Converts a value exactly, or raises ValueError.

    It estimates the length of the JSON as it goes, and stops at the limit. A huge value therefore
    takes no longer than one that just fits.
    """

    def __init__(self, max_characters: int) -> None:
        self._characters_left = max_characters

    def encode(self, value: Any, depth: int) -> Any:
        cls = type(value)
        self._characters_left -= 2  # the quotes, the brackets or the separator
        if cls is str:
            value = self._text(value)
            self._characters_left -= len(value)
        if self._characters_left < 0:
            raise _TooLargeError(TOO_LARGE)

        if cls is str or cls is bool or value is None:
            return value
        if cls is int:
            return value if value.bit_length() < _LONGEST_INTEGER_BITS else self._unsupported(value)
        if cls is float:
            return value if math.isfinite(value) else self._unsupported(value)
        if cls is dict or cls is list:
            return self._container(value, depth + 1)
        simple = self._simplify(value)
        if simple is NotImplemented:
            return self._unsupported(value)
        return self.encode(simple, depth)

    def _container(self, value: dict[Any, Any] | list[Any], depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise ValueError(TOO_DEEP)
        if isinstance(value, list):
            return [self.encode(item, depth) for item in value]
        return {self._key(key, depth): self.encode(item, depth) for key, item in value.items()}

    def _key(self, key: Any, depth: int) -> str:
        plain = self.encode(key, depth)
        return plain if isinstance(plain, str) else dumps(plain)

    def _text(self, value: str) -> str:
        return value

    def _simplify(self, value: Any) -> Any:
        return _simplify(value)

    def _unsupported(self, value: Any) -> Any:
        if isinstance(value, float):
            raise ValueError(f"{value!r} cannot be written as JSON")
        raise ValueError(f"a value of type {type(value).__name__} cannot be written as JSON")


class _AbridgingEncoder(_Encoder):
    """Keeps at most `max_items` items of each container, and describes what has no JSON form."""

    def __init__(self, max_characters: int, max_items: int, simplified: _SimplifiedValues) -> None:
        super().__init__(max_characters)
        self._max_items = max_items
        self._simplified = simplified  # All attempts at one value share this cache.
        self._ancestors: set[int] = set()  # the ids of the values that contain the current one

    def encode(self, value: Any, depth: int) -> Any:
        if type(value) in (str, int, float):
            return super().encode(value, depth)
        if id(value) in self._ancestors:
            return self.encode("[circular]", depth)
        if depth >= MAX_DEPTH:
            return self.encode("[too deep]", depth)
        self._ancestors.add(id(value))
        plain = super().encode(value, depth)
        self._ancestors.remove(id(value))
        return plain

    def _container(self, value: dict[Any, Any] | list[Any], depth: int) -> Any:
        if len(value) > self._max_items + 1:  # The notice itself takes the place of one item.
            value = _cut_middle(value, self._max_items)
        return super()._container(value, depth)

    def _text(self, value: str) -> str:
        return clip(value, max(100, self._max_items * _CHARACTERS_PER_ITEM))

    def _simplify(self, value: Any) -> Any:
        if id(value) not in self._simplified:
            try:
                simple = _describe_bytes(value) if isinstance(value, bytes) else _simplify(value)
            except Exception:
                simple = NotImplemented
            self._simplified[id(value)] = (value, simple)
        return self._simplified[id(value)][1]

    def _unsupported(self, value: Any) -> Any:
        return self.encode(_describe_object(value), 0)


def _cut_middle(value: dict[Any, Any] | list[Any], keep: int) -> dict[Any, Any] | list[Any]:
    """Return the first and last items, `keep` in all, with a notice in place of the others."""
    tail_length = keep // 2
    head_length = keep - tail_length
    notice = f"[... {len(value) - keep:,} items cut ...]"
    if isinstance(value, list):
        return [*value[:head_length], notice, *value[len(value) - tail_length :]]
    head = itertools.islice(value.items(), head_length)
    tail = reversed(list(itertools.islice(reversed(value.items()), tail_length)))
    return dict([*head, (notice, None), *tail])


def render_whole(value: Any, max_characters: int) -> str | None:
    """Return what `render(value, None)` does, or None if that is over about `max_characters`."""
    try:
        plain = _AbridgingEncoder(max_characters, sys.maxsize, {}).encode(value, 0)
    except _TooLargeError:
        return None
    return render(plain if isinstance(plain, str) else dumps(plain), None)


def may_be_cut(text: object) -> bool:
    """Return whether this could be a text that `render` has cut. This is quick."""
    return isinstance(text, str) and ("cut ...]" in text or "too large to show]" in text)


def _describe_bytes(data: bytes | bytearray) -> str:
    """Return the data as text if it is UTF-8 text, and otherwise say how large it is."""
    if b"\0" not in data:
        with contextlib.suppress(UnicodeDecodeError):
            return data.decode()
    return f"[{len(data):,} bytes of binary data]"


def _describe_object(value: Any) -> str:
    """Return the value's own text if its class defines one, and otherwise name its class."""
    cls: Any = type(value)
    if cls is int:
        return f"[an integer of about {round(value.bit_length() * math.log10(2)):,} digits]"
    with contextlib.suppress(Exception):
        if cls.__str__ is not object.__str__ or cls.__repr__ is not object.__repr__:
            return str.__str__(str(value))
    return f"<{cls.__name__} object>"
