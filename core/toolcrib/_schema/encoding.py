"""Python values as JSON: exactly for arguments and defaults, and within a limit for results."""

import collections
import contextlib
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

_CHARACTERS_PER_ITEM = 16  # when abridging, how much text is worth as much as one list item
_LARGEST_SORTED_SET = 10_000
_LONGEST_INTEGER_BITS = 14_000  # Python refuses to print over 4,300 digits

dumps = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False).encode


class _OutOfRoomError(ValueError):
    pass


def to_jsonable(value: Any) -> Any:
    """A copy made of plain JSON values. ValueError if there is none within the limits."""
    return _Encoder(MAX_BYTES).encode(value, 0)


def render(value: Any, limit: int | None) -> str:
    """A result as text or valid JSON, of at most about `limit` characters."""
    if type(value) is int and value.bit_length() < 64:
        return str(value)
    if type(value) is str and value.isascii():
        return clip(value, limit)
    if isinstance(value, bytes | bytearray):
        value = _describe_bytes(value)
    text = value if type(value) is str else _abridged(value, limit or sys.maxsize)
    text = clip(text, limit)
    # A lone surrogate could be neither printed nor sent.
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _abridged(value: Any, limit: int) -> str:
    """Leave out the middle of ever shorter lists and strings, until the JSON fits."""
    width, simplified = limit, dict[int, tuple[Any, Any]]()
    while width:
        try:
            plain = _LenientEncoder(limit, width, simplified).encode(value, 0)
            text = plain if isinstance(plain, str) else dumps(plain)
            if len(text) <= limit:
                return text
        except _OutOfRoomError:
            pass
        width = min(width, limit // 2) * 2 // 3
    if isinstance(shallow := _simplify(value), dict | list):
        return dumps(f"[a {type(value).__name__} that is too large to show]")
    return _describe_object(value) if shallow is NotImplemented else str(shallow)


def _simplify(value: Any) -> Any:
    """One step from a typed value towards JSON; NotImplemented if it has no JSON form."""
    cls = type(value)
    if isinstance(value, enum.Enum):
        return choice_value(value)
    if scalar := scalar_for(cls):
        return scalar.write(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if hasattr(cls, "__pydantic_serializer__"):
        return cls.__pydantic_serializer__.to_python(value, mode="json", by_alias=True)
    if hasattr(cls, "__dataclass_fields__"):
        import dataclasses

        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(cls, "__attrs_attrs__"):
        return {field.alias: getattr(value, field.name) for field in cls.__attrs_attrs__}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return value._asdict()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        with contextlib.suppress(TypeError):
            return sorted(value) if len(value) <= _LARGEST_SORTED_SET else list(value)
        return list(value)
    if isinstance(value, list | tuple | collections.deque | ValuesView):
        return list(value)
    if hasattr(cls, "tolist"):  # NumPy's arrays and scalars
        return value.tolist()
    return NotImplemented


class _Encoder:
    """Counts the characters it would write, so a huge value costs no more than the room."""

    def __init__(self, room: int) -> None:
        self._room = room

    def encode(self, value: Any, depth: int) -> Any:
        cls = type(value)
        self._room -= 2
        if cls is str:
            value = self.text(value)
            self._room -= len(value)
        if self._room < 0:
            raise _OutOfRoomError(TOO_LARGE)
        if cls is str or cls is bool or value is None:
            return value
        if cls is int:
            return value if value.bit_length() < _LONGEST_INTEGER_BITS else self.misfit(value)
        if cls is float:
            return value if math.isfinite(value) else self.misfit(value)
        if cls is dict or cls is list:
            return self.container(value, depth + 1)
        simpler = self.simplify(value)
        return self.misfit(value) if simpler is NotImplemented else self.encode(simpler, depth)

    def container(self, value: dict[Any, Any] | list[Any], depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise ValueError(TOO_DEEP)
        if isinstance(value, list):
            return [self.encode(item, depth) for item in value]
        return {self._key(key, depth): self.encode(item, depth) for key, item in value.items()}

    def _key(self, key: Any, depth: int) -> str:
        plain = self.encode(key, depth)
        return plain if isinstance(plain, str) else dumps(plain)

    def text(self, value: str) -> str:
        return value

    def simplify(self, value: Any) -> Any:
        return _simplify(value)

    def misfit(self, value: Any) -> Any:
        what = (
            repr(value) if isinstance(value, float) else f"a value of type {type(value).__name__}"
        )
        raise ValueError(f"{what} cannot be written as JSON")


class _LenientEncoder(_Encoder):
    """Describes what has no JSON form, and keeps at most `width` items of each container."""

    def __init__(self, room: int, width: int, simplified: dict[int, tuple[Any, Any]]) -> None:
        super().__init__(room)
        self._width = width
        self._simplified = simplified  # by id, with the value itself so that the id stays taken
        self._open: set[int] = set()

    def encode(self, value: Any, depth: int) -> Any:
        if type(value) in (str, int, float):
            return super().encode(value, depth)
        if id(value) in self._open or depth >= MAX_DEPTH:
            return self.encode("[circular]" if id(value) in self._open else "[too deep]", depth)
        self._open.add(id(value))
        plain = super().encode(value, depth)
        self._open.remove(id(value))
        return plain

    def container(self, value: dict[Any, Any] | list[Any], depth: int) -> Any:
        if len(value) > self._width + 1:
            head, tail = self._width - self._width // 2, len(value) - self._width // 2
            notice = f"[... {tail - head:,} items cut ...]"
            if isinstance(value, list):
                value = [*value[:head], notice, *value[tail:]]
            else:
                last = list(itertools.islice(reversed(value.items()), len(value) - tail))
                value = dict([*itertools.islice(value.items(), head), (notice, None), *last[::-1]])
        return super().container(value, depth)

    def text(self, value: str) -> str:
        return clip(value, max(100, self._width * _CHARACTERS_PER_ITEM))

    def simplify(self, value: Any) -> Any:
        if id(value) not in self._simplified:
            try:
                simpler = _describe_bytes(value) if isinstance(value, bytes) else _simplify(value)
            except Exception:
                simpler = NotImplemented
            self._simplified[id(value)] = value, simpler
        return self._simplified[id(value)][1]

    def misfit(self, value: Any) -> Any:
        return self.encode(_describe_object(value), 0)


def _describe_bytes(data: bytes | bytearray) -> str:
    try:
        if b"\0" not in data:
            return data.decode()
    except UnicodeDecodeError:
        pass
    return f"[{len(data):,} bytes of binary data]"


def _describe_object(value: Any) -> str:
    cls: Any = type(value)
    if cls is int:
        return f"[an integer of about {round(value.bit_length() * math.log10(2)):,} digits]"
    try:
        if cls.__str__ is not object.__str__ or cls.__repr__ is not object.__repr__:
            return str.__str__(str(value))
    except Exception:
        pass
    return f"<{cls.__name__} object>"
