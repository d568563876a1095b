"""Describing schemas, values and faults in words, for models and for people."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from toolcrib._schema import Schema, expand, union_alternatives
from toolcrib._schema.encoding import dumps, render
from toolcrib._text import shorten

Path = tuple[str | int, ...]

CANNOT_BE_SET = "this key cannot be set; leave it out"
HALF_SURROGATE = "a string holds half of a surrogate pair; send valid Unicode"

LIMITS = {
    "minimum": "at least {}",
    "exclusiveMinimum": "above {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "below {}",
    "multipleOf": "a multiple of {}",
    "minLength": "length at least {}",
    "maxLength": "length at most {}",
    "pattern": "matching {}",
    "contentEncoding": "in {}",
    "minItems": "at least {} items",
    "maxItems": "at most {} items",
    "uniqueItems": "no repeats",
    "minProperties": "at least {} keys",
    "maxProperties": "at most {} keys",
}
_FORMATS = {
    "date": "a date such as 2030-01-31",
    "date-time": "a date and time such as 2030-01-31T09:30:00Z",
    "time": "a time such as 09:30:00",
    "duration": "a duration such as P1DT2H30M",
    "uuid": "a UUID",
    "path": "a path",
}
KIND_WORDS = {
    str: "a string",
    bool: "a boolean",
    int: "an integer",
    float: "a number",
    list: "an array",
    dict: "an object",
}


class Fault(NamedTuple):
    """One thing that is wrong with a value, and where in it."""

    path: Path
    problem: str
    got: Any = ...  # separate from the problem, because a setting's value must not be shown

    def describe(self, *, show_value: bool = True) -> str:
        """Return a line such as `items[0].size: expected integer, got "big"`."""
        steps = (
            f"[{step}]" if isinstance(step, int) else f".{shorten(step)}" for step in self.path
        )
        where = "".join(steps)
        text = f"{where.removeprefix('.')}: {self.problem}" if where else self.problem
        if self.got is ...:
            return text
        got = _show(self.got) if show_value else KIND_WORDS.get(type(self.got), "null")
        return f"{text}, got {got}"


class ArgumentsError(ValueError):
    """Arguments cannot be read or checked. The message follows "Invalid arguments for NAME:"."""


class InvalidValueError(ValueError):
    """A value that does not fit its schema or its type."""

    def __init__(self, faults: Sequence[Fault]) -> None:
        super().__init__("\n".join(f"- {fault.describe()}" for fault in faults))
        self.faults = faults


def expected(schema: Any, root: Schema, depth: int = 3) -> str:
    """Return what a schema asks for, in a few words: `array of integer (at most 14)`."""
    if schema is False:
        return "nothing"
    schema = expand(schema, root)
    if "enum" in schema or "const" in schema:
        values = schema["enum"] if "enum" in schema else [schema["const"]]
        listed = ", ".join(map(dumps, values))
        return shorten(f"one of {listed}" if len(values) > 1 else listed, 600)
    if (options := union_alternatives(schema)) and depth:
        return " or ".join(dict.fromkeys(expected(arm, root, depth - 1) for arm in options))
    text = str(schema.get("type", "any value"))
    if text == "array" and depth and schema.get("prefixItems"):
        text += f" [{', '.join(expected(item, root, depth - 1) for item in schema['prefixItems'])}]"
    elif text == "array" and depth and schema.get("items"):
        text += f" of {expected(schema['items'], root, depth - 1)}"
    elif text == "object" and schema.get("properties"):
        text += f" {{{shorten(', '.join(schema['properties']), 200)}}}"
    return f"{text} ({', '.join(notes)})" if (notes := limits(schema)) else text


def limits(schema: Schema) -> list[str]:
    """Return the schema's format and bounds, each in a few words."""
    notes = []
    if "format" in schema:
        notes.append(_FORMATS.get(schema["format"]) or f"in the format {schema['format']}")
    for keyword, template in LIMITS.items():
        if schema.get(keyword, False) is not False:
            notes.append(template.format(schema[keyword]))
    return notes


def _show(value: Any) -> str:
    if isinstance(value, str):
        return render(dumps(shorten(value)), None)
    return render(value, 120)
