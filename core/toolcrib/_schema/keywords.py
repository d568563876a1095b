"""Normalising the keywords of one subschema of a raw schema. See `dialects` for the whole."""

import contextlib
import re
from typing import Any

from toolcrib._errors import ToolcribError
from toolcrib._schema import LISTED_SUBSCHEMAS, NAMED_SUBSCHEMAS, Schema, types_of
from toolcrib._schema.decoding import parse_json
from toolcrib._schema.encoding import render
from toolcrib._schema.pattern_syntax import portable_pattern, with_portable_keys
from toolcrib._schema.wording import KIND_WORDS

# The JSON Schema type for each word that is used for one in practice.
TYPE_NAMES = {
    "string": "string", "str": "string",
    "integer": "integer", "int": "integer", "long": "integer",
    "number": "number", "float": "number", "double": "number",
    "boolean": "boolean", "bool": "boolean",
    "array": "array", "list": "array", "tuple": "array",
    "object": "object", "dict": "object",
    "null": "null", "none": "null",
}  # fmt: skip

_STANDARD_TYPES = tuple(dict.fromkeys(TYPE_NAMES.values()))
_FREE_FORM = frozenset({"description", "title", "format", "default", "examples"})
_NUMBER_KEYWORDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_COUNT_KEYWORDS = (
    "minLength", "maxLength", "minItems", "maxItems",
    "minProperties", "maxProperties", "minContains", "maxContains",
)  # fmt: skip
# The Python type that the value of each of these keywords must have.
_VALUE_TYPES: dict[str, type] = {
    **dict.fromkeys(("$ref", "pattern"), str),
    **dict.fromkeys(("enum", "required", *LISTED_SUBSCHEMAS), list),
    **dict.fromkeys(("dependentRequired", "dependencies", *NAMED_SUBSCHEMAS), dict),
    "uniqueItems": bool,
}


def schema_error(pointer: str, expected: str, got: Any) -> ToolcribError:
    """Return the error for a fault in a raw schema that cannot be fixed."""
    return ToolcribError(
        f"its schema cannot be used: at {pointer}, expected {expected}, got {render(got, 120)}."
    )


def fix_values(schema: Schema, pointer: str) -> None:
    """Fix the keywords' values in place. Raise ToolcribError for one that cannot be fixed."""
    for keyword, value in list(schema.items()):
        if keyword in _FREE_FORM or (keyword == "type" and value in _STANDARD_TYPES):
            continue
        location = f"{pointer}/{keyword}"
        if keyword == "type":
            _fix_type(schema, location)
        elif keyword in _NUMBER_KEYWORDS or keyword in _COUNT_KEYWORDS:
            schema[keyword] = _read_number(keyword, value, location)
        elif keyword == "required" and isinstance(value, bool):
            del schema[keyword]  # `upgrade_keywords` has already moved it to the parent.
        elif value == [] and keyword in NAMED_SUBSCHEMAS | LISTED_SUBSCHEMAS:
            del schema[keyword]  # PHP writes an empty object as [].
        elif keyword == "required" and isinstance(value, str | list):
            names = [value] if isinstance(value, str) else value
            if not _is_list_of_names(names):
                raise schema_error(location, "a list of names", value)
            schema[keyword] = list(dict.fromkeys(names))
        elif keyword in _VALUE_TYPES and type(value) is not _VALUE_TYPES[keyword]:
            raise schema_error(location, KIND_WORDS[_VALUE_TYPES[keyword]], value)
        elif keyword == "pattern":
            schema[keyword] = _fix_pattern(value, location)
        elif keyword == "patternProperties":
            for pattern in value:
                _fix_pattern(pattern, location)
            schema[keyword] = with_portable_keys(value)
        elif keyword in ("dependencies", "dependentRequired"):
            for dependency in value.values():
                is_subschema = keyword == "dependencies" and not isinstance(dependency, list)
                if not is_subschema and not _is_list_of_names(dependency):
                    raise schema_error(location, "lists of names", dependency)


def _is_list_of_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def _fix_type(schema: Schema, location: str) -> None:
    given = schema["type"]
    listed = given if isinstance(given, list) else [given]
    words = [str(word).lower() for word in listed]
    if not words or "any" in words or "" in words:
        del schema["type"]
        return
    if any(word not in TYPE_NAMES for word in words):
        expected = "string, integer, number, boolean, array, object or null"
        raise schema_error(location, expected, given)
    types = list(dict.fromkeys(TYPE_NAMES[word] for word in words))
    schema["type"] = types if isinstance(given, list) else types[0]


def _read_number(keyword: str, value: Any, location: str) -> Any:
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            value = parse_json(value)
    if isinstance(value, bool) and keyword.startswith("exclusive"):
        return value  # This is draft 4's form, which `upgrade_keywords` converts.
    is_number = type(value) in (int, float)
    if keyword in _COUNT_KEYWORDS and not (is_number and value >= 0 and value % 1 == 0):
        raise schema_error(location, "a whole number, 0 or more", value)
    if not is_number:
        raise schema_error(location, "a number", value)
    if keyword == "multipleOf" and value <= 0:
        raise schema_error(location, "a number above 0", value)
    return value


def _fix_pattern(pattern: str, location: str) -> str:
    # The validator is slow to import, and a schema without patterns can be defined without it.
    from toolcrib._schema.validation import is_pattern

    if is_pattern(pattern):
        return pattern
    fixed = portable_pattern(pattern)
    if not is_pattern(fixed):
        raise schema_error(location, "a regular expression", pattern)
    return fixed


def upgrade_keywords(schema: Schema) -> None:
    """Convert the forms of drafts 3 to 2019-09, and of OpenAPI, to draft 2020-12 in place.

    None of these forms has a meaning in 2020-12, so it is safe to convert them in any schema.
    """
    for name, subschema in schema.get("properties", {}).items():
        is_required = isinstance(subschema, dict) and subschema.get("required") is True
        if is_required and name not in schema.get("required", ()):
            schema["required"] = [*schema.get("required", ()), name]

    for exclusive, inclusive in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")]:
        if isinstance(schema.get(exclusive), bool):
            is_exclusive = schema.pop(exclusive)
            if is_exclusive and inclusive in schema:
                schema[exclusive] = schema.pop(inclusive)

    if isinstance(schema.get("items"), list):
        leading_items = schema.pop("items")
        if leading_items:
            schema["prefixItems"] = leading_items
            if "additionalItems" in schema:
                schema["items"] = schema.pop("additionalItems")

    for name, dependency in schema.pop("dependencies", {}).items():
        keyword = "dependentRequired" if isinstance(dependency, list) else "dependentSchemas"
        schema[keyword] = schema.get(keyword, {}) | {name: dependency}

    if schema.pop("nullable", None) is True:
        if "type" in schema and "null" not in types_of(schema):
            schema["type"] = [*types_of(schema), "null"]
        if "enum" in schema and None not in schema["enum"]:
            schema["enum"] = [*schema["enum"], None]

    if schema.get("$id", "").startswith("#"):
        anchor = schema.pop("$id").removeprefix("#")
        if re.fullmatch(r"[A-Za-z_][\w.-]*", anchor):
            schema["$anchor"] = anchor

    if "$recursiveRef" in schema:
        schema["$ref"] = str(schema.pop("$recursiveRef"))
    schema.pop("$recursiveAnchor", None)
