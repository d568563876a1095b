"""What a call that was refused as sent can only have meant."""

import re
from typing import Any, NamedTuple

from toolcrib._errors import ToolcribError
from toolcrib._executor.outcome import Refusal, invalid_arguments
from toolcrib._formats.names import meant_name
from toolcrib._registry import ToolRegistry
from toolcrib._schema.decoding import parse_arguments
from toolcrib._schema.loose_json import Literals, parse_loosely
from toolcrib._schema.repair import repair
from toolcrib._text import shorten

_MOST_ENCODINGS = 3
_MOST_NOTES = 50


class Repaired(NamedTuple):
    name: str
    arguments: Any
    notes: list[str]
    refusal: Refusal | None = None  # a better one than the call as sent would get


def repaired(registry: ToolRegistry, name: str, arguments: Any) -> Repaired:
    notes = []
    if (
        isinstance(name, str)
        and name not in registry
        and (meant := meant_name(name, registry.names))
    ):
        notes.append(f'read the tool name "{shorten(name)}" as "{meant}"')
        name = meant
    if not isinstance(name, str) or name not in registry:
        return Repaired(name, arguments, notes)
    literals: Literals = {}
    try:
        value = _unwrapped(arguments, literals, notes)
        validator = registry[name]._crib_definition.body.shape.validator
        if type(value) is dict and not validator.is_valid(value):
            value, more = repair(validator, value, literals)
            notes += more
    except (UnicodeError, ToolcribError):
        return Repaired(name, arguments, notes)
    except ValueError as error:
        return Repaired(name, arguments, notes, invalid_arguments(name, error))
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"and {len(notes) - _MOST_NOTES:,} more"]
    return Repaired(name, value if type(value) is dict else arguments, notes)


def _unwrapped(arguments: Any, literals: Literals, notes: list[str]) -> Any:
    value = arguments.decode() if isinstance(arguments, bytes) else arguments
    if not isinstance(value, str):
        value = parse_arguments(value)
    for depth in range(_MOST_ENCODINGS):
        if not isinstance(value, str) or not value.strip():
            break
        if depth and not re.match(r"\s*([{`\"]|null\s*$)", value):
            return value
        value, how = parse_loosely(value, literals)
        notes += ["decoded the arguments once more"] * bool(depth) + how
    if value is None or (isinstance(value, str) and not value.strip()):
        notes.append("read empty arguments as {}")
        return {}
    return value
