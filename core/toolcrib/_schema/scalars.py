"""The Python types whose values are JSON scalars."""

import enum
import functools
import types
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, get_args, get_origin

from toolcrib._schema import Schema

# The JSON Schema `type` of each Python type: for scalars only, and for all JSON values.
JSON_TYPES: dict[Any, str] = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    types.NoneType: "null",
}
JSON_KINDS = JSON_TYPES | {list: "array", dict: "object"}


class Scalar(NamedTuple):
    """How the values of a type are described, read from JSON and written to JSON."""

    schema: Schema
    read: Callable[[Any], Any]
    write: Callable[[Any], str] = str


def scalar_for(cls: type) -> Scalar | None:
    """Return the JSON form of a date, time, UUID, Decimal, path or bytes. Otherwise return None."""
    table = _text_types()
    for base in cls.__mro__:
        if base in table:
            return table[base]
    return None


@functools.cache
def _text_types() -> dict[type, Scalar]:
    # Most tools need none of the modules behind this table, and importing them takes over 10 ms.
    from toolcrib._schema.text_types import TEXT_TYPES

    return TEXT_TYPES


def choices(hint: Any) -> list[Any] | None:
    """Return the members of a Literal or an Enum, and None for any other type."""
    if get_origin(hint) is Literal:
        return list(get_args(hint))
    return list(hint) if isinstance(hint, enum.EnumType) else None


def choice_value(choice: Any) -> Any:
    """Return a choice's JSON form. An Enum member's is its value if a scalar, or else its name."""
    if not isinstance(choice, enum.Enum):
        return choice
    return choice.value if type(choice.value) in JSON_TYPES else choice.name
