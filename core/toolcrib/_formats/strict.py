"""Strict mode, in which a provider guarantees that the model's arguments match the schema."""

import collections
import json
import re
from collections.abc import Mapping
from typing import Any

from toolcrib._formats.adapting import AdaptedSchema, AdapterState, NotStrictError, Rules
from toolcrib._schema import Schema, map_subschemas, types_of
from toolcrib._schema.scalars import JSON_KINDS

NUMBER_KEYWORDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_COMMON_KEYWORDS = (
    "type", "description", "properties", "required", "additionalProperties", "items", "anyOf",
)  # fmt: skip
_COMMON_FORMATS = (
    "date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid",
)  # fmt: skip
_KEYWORDS_BY_TYPE = {
    "string": ("format", "pattern"),
    "array": ("items", "prefixItems", "minItems", "maxItems"),
    "object": ("properties", "required", "additionalProperties"),
    "integer": NUMBER_KEYWORDS,
    "number": NUMBER_KEYWORDS,
}
_TYPE_SPECIFIC_KEYWORDS = frozenset().union(*_KEYWORDS_BY_TYPE.values())
_ANNOTATIONS = ("description", "default")
# Finds lookaround, flags, backreferences, word boundaries, Unicode classes and large counts.
_UNSUPPORTED_IN_PATTERN = re.compile(r"\(\?(?!:)|\\[1-9bBkpP]|\{\d*,?\d{3,}")
_LONG_ENUM = 250  # OpenAI limits the total length of the choices of any enum that has more.


def is_supported_in_strict_mode(keyword: str, value: Any) -> bool:
    """Return whether the strict modes of both OpenAI and Anthropic accept the keyword."""
    if keyword == "enum":
        return bool(value) and not any(isinstance(choice, dict | list) for choice in value)
    if keyword == "pattern":
        return not _UNSUPPORTED_IN_PATTERN.search(value)
    if keyword == "format":
        return value in _COMMON_FORMATS
    return keyword in _COMMON_KEYWORDS


def annotations_in(schema: Schema) -> Schema:
    """Return the schema's description and default, which stay outside an `anyOf`."""
    return {keyword: value for keyword, value in schema.items() if keyword in _ANNOTATIONS}


def split_types(schema: Schema) -> Schema:
    """Rewrite a list of types as an `anyOf`, with each keyword next to the type it applies to."""
    if not isinstance(schema.get("type"), list) or "anyOf" in schema:
        return schema
    alternatives = []
    for json_type in schema["type"]:
        alternative = {"type": json_type}
        for keyword in _KEYWORDS_BY_TYPE.get(json_type, ()):
            if keyword in schema:
                alternative[keyword] = schema[keyword]
        if "enum" in schema:
            choices = [choice for choice in schema["enum"] if _has_type(choice, json_type)]
            if not choices:
                continue
            if json_type != "null":
                alternative["enum"] = choices
        alternatives.append(alternative)

    if not alternatives:
        return annotations_in(schema)
    if len(alternatives) == 1:
        return alternatives[0] | annotations_in(schema)
    return {"anyOf": alternatives} | annotations_in(schema)


def _has_type(value: Any, json_type: str) -> bool:
    actual = JSON_KINDS[type(value)]
    return actual == json_type or (actual, json_type) == ("integer", "number")


def make_strict(schema: Schema, state: AdapterState) -> Schema:
    """Return a subschema that has one type or only an `anyOf`, and allows no undeclared key.

    Raises:
        NotStrictError: It describes a free-form map, or a value of any type.
    """
    if "object" in types_of(schema):
        additional = schema.get("additionalProperties")
        if additional is None:
            is_free_form = not schema.get("properties") and not state.is_root
        else:
            is_free_form = additional is not False
        if is_free_form:
            raise NotStrictError
        properties = schema.get("properties", {})
        schema = schema | {"properties": properties, "additionalProperties": False}

    schema = split_types(schema)
    if "anyOf" in schema:
        if schema.keys() - {"anyOf", *_ANNOTATIONS}:
            raise NotStrictError
        return schema
    if "type" not in schema:
        raise NotStrictError
    # The keywords of another type have no effect, and providers refuse them.
    irrelevant = _TYPE_SPECIFIC_KEYWORDS.difference(_KEYWORDS_BY_TYPE.get(schema["type"], ()))
    return {keyword: value for keyword, value in schema.items() if keyword not in irrelevant}


class StrictBudget:
    """Decides which tools of one request are strict. Earlier tools use up the limits first.

    These are the sizes that `Rules.tool_limits` and `Rules.request_limits` can limit:

    - `tools`, `properties`, `optional` (properties), `unions` and `choices` (of enums) are counts.
    - `characters` is the total length of all property names and choices.
    - `levels` is the depth of nesting.
    - `long_enum` is the total length of the choices of one enum that has very many.

    Args:
        rules: The rules of the provider's strict mode.
        drops_nulls: Whether the executor treats null for an optional parameter as omitted.
    """

    def __init__(self, rules: Rules, drops_nulls: bool) -> None:
        self._rules = rules
        self._drops_nulls = drops_nulls
        self._used: collections.Counter[str] = collections.Counter()

    def admit(self, schema: AdaptedSchema) -> bool:
        """Return whether the schema can be strict. If so, count it against the limits."""
        if schema.uses_null_for_omitted and not self._drops_nulls:
            return False
        sizes = collections.Counter(tools=1)
        _measure(json.loads(schema.text), sizes, level=1)
        total = self._used + sizes
        if _exceeds(sizes, self._rules.tool_limits) or _exceeds(total, self._rules.request_limits):
            return False
        self._used = total
        return True


def _exceeds(sizes: collections.Counter[str], limits: Mapping[str, int]) -> bool:
    return any(sizes[name] > limit for name, limit in limits.items())


def _measure(schema: Any, sizes: collections.Counter[str], level: int) -> None:
    """Add the sizes of a schema and of all its subschemas to `sizes`."""
    if not isinstance(schema, dict):
        return
    properties = schema.get("properties", {})
    choices = schema.get("enum", [])
    choices_length = sum(len(str(choice)) for choice in choices)

    sizes["properties"] += len(properties)
    sizes["optional"] += len(properties.keys() - set(schema.get("required", ())))
    sizes["choices"] += len(choices)
    sizes["characters"] += choices_length + sum(len(name) for name in properties)
    sizes["levels"] = max(sizes["levels"], level)
    if "anyOf" in schema:
        sizes["unions"] += 1
    if len(choices) > _LONG_ENUM:
        sizes["long_enum"] = max(sizes["long_enum"], choices_length)

    def measure_child(child: Any, step: str) -> None:
        _measure(child, sizes, level if step.startswith("anyOf") else level + 1)

    map_subschemas(schema, measure_child)
