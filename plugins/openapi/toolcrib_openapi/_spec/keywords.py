"""Reading the keywords of one schema object into the form that `schemas.py` combines.

That form is JSON Schema, with three differences: `type` is always a list, `nullable` says whether
null is allowed, and `notes` has sentences for the description.

Anything unclear is left out or loosened. The server checks every request itself, and a request that
it would accept must not be refused here.
"""

import functools
import json
import math
import re
from typing import Any

from toolcrib import ToolcribError, ToolDescriptor
from toolcrib_openapi._errors import SpecError
from toolcrib_openapi._spec.document import JsonObject, as_list, as_text

JSON_TYPES: dict[str, type | tuple[type, ...]] = {
    "string": str,
    "integer": int,
    "number": (int, float),
    "boolean": bool,
    "array": list,
    "object": dict,
}

_COPIED_KEYWORDS = frozenset({
    "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength",
    "maxLength", "minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties",
    "items", "prefixItems", "additionalProperties", "contentEncoding", "contentMediaType",
    "discriminator", "readOnly", "deprecated", "default",
})  # fmt: skip
# Summarising a part of these could make them stricter, so they are only quoted to the model.
_QUOTED_KEYWORDS = frozenset({
    "not", "if", "then", "else", "contains", "dependentRequired", "dependentSchemas",
    "patternProperties", "propertyNames", "unevaluatedProperties", "unevaluatedItems",
})  # fmt: skip
_TYPE_KEYWORDS = frozenset({"type", "nullable", "x-nullable", "format", "contentEncoding"})
_MACHINE_FORMATS = ("int32", "int64", "float", "double")  # they tell a model nothing
_MAX_QUOTE_LENGTH = 500
_MAX_EXAMPLE_LENGTH = 200


def read_keywords(given: JsonObject) -> JsonObject:
    """Return a schema's own keywords. `$ref` and `allOf` are left to the caller."""
    schema = {
        key: value for key, value in given.items() if key in _COPIED_KEYWORDS and _is_finite(value)
    }
    schema |= _type_keywords(given) | _annotations(given)
    if "const" in given:
        schema["enum"] = [given["const"]]
    elif given.get("enum"):
        schema["enum"] = as_list(given["enum"], 'the "enum" of a schema')
    if given.get("properties"):
        if not isinstance(given["properties"], dict):
            raise SpecError('the "properties" of a schema is not an object')
        schema["properties"] = {str(name): each for name, each in given["properties"].items()}
    if isinstance(given.get("required"), list):
        schema["required"] = [str(name) for name in given["required"]]
    if isinstance(schema.get("items"), list):  # a tuple, in the spelling of older drafts
        schema["prefixItems"] = schema.pop("items")
    if "patternProperties" in given:  # they are allowed besides the named properties
        schema.pop("additionalProperties", None)

    notes = []
    if pattern := as_text(given.get("pattern")):
        pattern = re.sub(r"^/(\^.*|.*\$)/[gu]*$", r"\1", pattern)  # written as in JavaScript
        if _is_valid_pattern(pattern):
            schema["pattern"] = pattern
        else:
            notes.append(f"It must match the pattern {pattern}")
    if rules := {key: value for key, value in given.items() if key in _QUOTED_KEYWORDS}:
        notes.append(_quote(rules))
    return schema | {"notes": notes} if notes else schema


def merge(first: JsonObject, second: JsonObject) -> JsonObject:
    """Combine two schemas that must both hold. Where they conflict, the second one wins."""
    merged = first | second
    for keyword in first.keys() & second.keys():
        one, other = first[keyword], second[keyword]
        if keyword == "properties":
            for_both = {name: {"allOf": [one[name], other[name]]} for name in one.keys() & other}
            merged[keyword] = one | other | for_both
        elif keyword == "items":
            merged[keyword] = {"allOf": [one, other]}
        elif keyword == "anyOf" and one is not other:
            merged[keyword] = [{"allOf": [each, {"anyOf": other}]} for each in one]
        elif keyword in ("required", "notes"):
            merged[keyword] = list(dict.fromkeys(one + other))
        elif keyword == "enum":
            merged[keyword] = [choice for choice in other if choice in one] or other
    return merged


def _type_keywords(given: JsonObject) -> JsonObject:
    if _TYPE_KEYWORDS.isdisjoint(given):
        return {}
    listed = given["type"] if isinstance(given.get("type"), list) else [given.get("type", "")]
    words = ["null" if word is None else str(word).lower() for word in listed]
    schema: JsonObject = {}
    if "null" in words or given.get("nullable") is True or given.get("x-nullable") is True:
        schema["nullable"] = True
    others = [word for word in dict.fromkeys(words) if word != "null"]
    if others == ["file"] or given.get("contentEncoding") == "binary":
        return schema | {"type": ["string"], "format": "binary"}
    if all(word in JSON_TYPES for word in others) and given.get("type"):
        schema["type"] = others  # empty if only null is allowed
    if (name := as_text(given.get("format"))) and name not in _MACHINE_FORMATS:
        schema["format"] = name
    return schema


def _annotations(given: JsonObject) -> JsonObject:
    schema: JsonObject = {
        key: text for key in ("title", "description") if (text := as_text(given.get(key)))
    }
    examples = given["examples"] if isinstance(given.get("examples"), list) else []
    example: Any = given.get("example", examples[0] if examples else None)
    is_needed = example not in (None, "") and "properties" not in given
    if is_needed and _is_finite(example) and len(str(example)) <= _MAX_EXAMPLE_LENGTH:
        schema["examples"] = [example]
    return schema


def _is_finite(value: Any) -> bool:
    """Return False for None, NaN and infinity. In YAML, a bound of `.inf` means no bound."""
    return math.isfinite(value) if isinstance(value, float) else value is not None


def _quote(rules: JsonObject) -> str:
    """Return a sentence for the description about rules that are not checked."""
    text = json.dumps(rules, default=str)
    if len(text) > _MAX_QUOTE_LENGTH or '"$ref"' in text:
        return "The server checks further rules."
    return f"It must also satisfy the JSON Schema {text}."


@functools.lru_cache(maxsize=1024)
def _is_valid_pattern(pattern: str) -> bool:
    """Return whether the validator accepts a pattern. Many specs use another regex dialect."""
    try:
        ToolDescriptor.from_schema("pattern", "", {"pattern": pattern})
    except ToolcribError:
        return False
    return True
