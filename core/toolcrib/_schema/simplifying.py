"""The JSON form of each kind of Python value, and descriptions of values that have none."""

import collections
import contextlib
import dataclasses
import enum
import math
from collections.abc import Mapping, Set, ValuesView
from typing import Any

from toolcrib._schema.arrays import is_lazy_frame, simplifier_for
from toolcrib._schema.rows import has_own_text, simplify_row
from toolcrib._schema.scalars import choice_value, scalar_for

_LARGEST_SORTED_SET = 10_000


def simplify(value: Any) -> Any:
    """Convert the outermost level of a value, or return NotImplemented.

    The result is a JSON type, a `LazyList`, or another value that can be simplified in its turn.
    """
    cls: Any = type(value)
    if isinstance(value, enum.Enum):
        return choice_value(value)
    if simplify_array := simplifier_for(cls):
        simple = simplify_array(value)
        if simple is not NotImplemented:
            return simple
    if scalar := scalar_for(cls):
        return scalar.write(value)
    if isinstance(value, str):
        return str.__str__(value)  # a plain str, whatever the subclass's own __str__ returns
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value)
    if hasattr(cls, "__pydantic_serializer__"):
        return _simplify_model(value)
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
    if hasattr(cls, "tolist"):  # other arrays, such as `array.array` and PyTorch's tensors
        return value.tolist()
    return simplify_row(value)


def _simplify_model(model: Any) -> Any:
    """Serialize a pydantic model. Its arrays and frames, which pydantic refuses, are kept."""
    arrays: dict[str, Any] = {}

    def set_aside(value: Any) -> str:
        cls: Any = type(value)
        if not simplifier_for(cls):
            raise ValueError(f"a value of type {cls.__name__} cannot be written as JSON")
        placeholder = f"\0array {id(value)}"
        arrays[placeholder] = value
        return placeholder

    def put_back(data: Any) -> Any:
        if isinstance(data, dict):
            return {put_back(key): put_back(item) for key, item in data.items()}
        if isinstance(data, list):
            return [put_back(item) for item in data]
        return arrays.get(data, data)

    serializer = type(model).__pydantic_serializer__
    data = serializer.to_python(model, mode="json", by_alias=True, fallback=set_aside)
    return put_back(data) if arrays else data


def describe_bytes(data: bytes | bytearray) -> str:
    """Return the data as text if it is UTF-8 text, and otherwise say how large it is."""
    if b"\0" not in data:
        with contextlib.suppress(UnicodeDecodeError):
            return data.decode()
    return f"[{len(data):,} bytes of binary data]"


def describe_object(value: Any) -> str:
    """Return the value's own text if its class defines one, and otherwise name its class."""
    cls: Any = type(value)
    if cls is int:
        return f"[an integer of about {round(value.bit_length() * math.log10(2)):,} digits]"
    if is_lazy_frame(cls):
        return "[a LazyFrame, which has no rows until the tool calls collect() on it]"
    with contextlib.suppress(Exception):
        if has_own_text(cls):
            return str.__str__(str(value))
    return f"<{cls.__name__} object>"
