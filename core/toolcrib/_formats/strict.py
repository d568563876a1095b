"""Strict mode, in which a provider holds the model to the schema."""

import collections
import json
import re
from typing import Any

from toolcrib._formats.fitting import Fitted, Fitter, Rules, UnfitError
from toolcrib._schema import Schema, map_subschemas, types_of

_COMMON = (
    "type",
    "description",
    "properties",
    "required",
    "additionalProperties",
    "items",
    "anyOf",
)
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_OF_TYPE = {
    "string": ("format", "pattern"),
    "array": ("items", "prefixItems", "minItems", "maxItems"),
    "object": ("properties", "required", "additionalProperties"),
    "integer": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
}
_OF_TYPE["number"] = _OF_TYPE["integer"]
# Lookaround, flags, backreferences, word boundaries, Unicode classes and large counts.
_INTRICATE_PATTERN = re.compile(r"\(\?(?!:)|\\[1-9bBkpP]|\{\d*,?\d{3,}")


def is_common(keyword: str, value: Any) -> bool:
    """Whether both OpenAI's and Anthropic's strict modes take it."""
    if keyword == "enum":
        return bool(value) and not any(isinstance(choice, dict | list) for choice in value)
    if keyword == "pattern":
        return not _INTRICATE_PATTERN.search(value)
    return keyword in _COMMON or (keyword == "format" and value in _FORMATS)


def one_type_each(schema: Schema) -> Schema:
    """A list of types as `anyOf`, with each keyword beside the type that it is about."""
    if not isinstance(schema.get("type"), list) or "anyOf" in schema:
        return schema
    arms = []
    for kind in schema["type"]:
        arm = {"type": kind} | {k: schema[k] for k in _OF_TYPE.get(kind, ()) if k in schema}
        choices = [choice for choice in schema.get("enum", ()) if _is_of(choice, kind)]
        if choices or "enum" not in schema:
            arms.append(arm | ({"enum": choices} if choices and kind != "null" else {}))
    wording = {k: v for k, v in schema.items() if k in ("description", "default")}
    return ({"anyOf": arms} if len(arms) > 1 else next(iter(arms), {})) | wording


def closed(schema: Schema, fitter: Fitter) -> Schema:
    """With no key but those that it declares. A free map or an untyped value cannot be strict."""
    if "object" in types_of(schema):
        others = schema.get("additionalProperties")
        is_free = not schema.get("properties") and not fitter.is_root
        if others is not False and (others is not None or is_free):
            raise UnfitError
        schema = schema | {
            "properties": schema.get("properties", {}),
            "additionalProperties": False,
        }
    schema = one_type_each(schema)
    if kind := schema.get("type"):  # another type's keywords decide nothing, and are refused
        idle = {k for keywords in _OF_TYPE.values() for k in keywords}
        idle -= {*_OF_TYPE.get(str(kind), ())}
        schema = {k: v for k, v in schema.items() if k not in idle}
    stated = schema.keys() - {"description", "default"}
    if stated != {"anyOf"} and ("type" not in stated or "anyOf" in stated):
        raise UnfitError
    return schema


def takes_null(schema: Schema) -> bool:
    return schema.get("type") == "null" or any(map(takes_null, schema.get("anyOf", ())))


class Budget:
    """The strict schemas of one request. Tools get what is left of the limits in their order."""

    def __init__(self) -> None:
        self._total = collections.Counter[str]()

    def admits(self, fitted: Fitted, rules: Rules, drops_nulls: bool) -> bool:
        if fitted.has_nulls_for_omissions and not drops_nulls:
            return False
        sizes = collections.Counter(tools=1)
        _measure(json.loads(fitted.text), sizes, 1)
        if is_admitted := bool(
            rules.within_limits and rules.within_limits(sizes, self._total + sizes)
        ):
            self._total += sizes
        return is_admitted


def _measure(schema: Any, sizes: collections.Counter[str], level: int) -> None:
    if not isinstance(schema, dict):
        return
    properties, choices = schema.get("properties", {}), schema.get("enum", [])
    letters = sum(len(str(choice)) for choice in choices)
    sizes.update(
        properties=len(properties),
        optional=len(properties.keys() - {*schema.get("required", ())}),
        unions="anyOf" in schema,
        choices=len(choices),
        characters=letters + sum(map(len, properties)),
    )
    sizes["levels"] = max(sizes["levels"], level)
    sizes["long_enum"] = max(sizes["long_enum"], letters * (len(choices) > 250))
    map_subschemas(schema, lambda part, step: _measure(part, sizes, level + (step[:5] != "anyOf")))


def _is_of(value: Any, kind: str) -> bool:
    kinds = {str: "string", bool: "boolean", int: "integer number", float: "number"}
    return kind in kinds.get(type(value), "null" if value is None else "array object")
