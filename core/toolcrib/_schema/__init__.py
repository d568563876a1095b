"""JSON Schema: making it from types and directives, and checking values against it."""

import re
from collections.abc import Callable
from typing import Any

Schema = dict[str, Any]

# The keywords that hold a schema, a list of them, and a table of them.
ONE_SUBSCHEMA = frozenset({
    "additionalProperties", "contains", "else", "if", "items", "not", "propertyNames", "then",
    "unevaluatedItems", "unevaluatedProperties",
})  # fmt: skip
LISTED_SUBSCHEMAS = frozenset({"allOf", "anyOf", "oneOf", "prefixItems"})
NAMED_SUBSCHEMAS = frozenset(
    {"$defs", "definitions", "dependentSchemas", "patternProperties", "properties"}
)


def closed_object(properties: dict[str, Schema], required: list[str]) -> Schema:
    """The schema of an object in which an unknown key is an error."""
    schema: Schema = {"type": "object", "properties": properties}
    if required:
        schema["required"] = required
    schema["additionalProperties"] = False
    return schema


def map_subschemas(schema: Schema, change: Callable[[Any, str], Any]) -> Schema:
    """A copy in which each direct subschema is `change(subschema, its relative pointer)`."""
    changed = dict(schema)
    for keyword, value in schema.items():
        if keyword in ONE_SUBSCHEMA:
            changed[keyword] = change(value, keyword)
        elif keyword in LISTED_SUBSCHEMAS:
            changed[keyword] = [change(sub, f"{keyword}/{i}") for i, sub in enumerate(value)]
        elif keyword in NAMED_SUBSCHEMAS:
            changed[keyword] = {
                k: change(sub, f"{keyword}/{escape(k)}") for k, sub in value.items()
            }
    return changed


def escape(key: str) -> str:
    """A key as one step of a JSON pointer."""
    return key.replace("~", "~0").replace("/", "~1")


def unquote(reference: str) -> str:
    """The JSON pointer in a reference, which is a URI."""
    if "%" not in reference:
        return reference
    return re.sub(
        r"(?:%[0-9a-fA-F]{2})+",
        lambda match: bytes.fromhex(match[0].replace("%", "")).decode(errors="replace"),
        reference,
    )


def types_of(schema: Schema) -> list[str]:
    kinds = schema.get("type", [])
    return [kinds] if isinstance(kinds, str) else kinds


def follow(root: Schema, pointer: str) -> Any:
    """What a local JSON pointer such as `#/$defs/Node` names, or None."""
    start, *steps = pointer.split("/")
    target: Any = root if start == "#" else None
    for step in steps:
        key = step.replace("~1", "/").replace("~0", "~")
        if isinstance(target, list):
            target = {str(index): item for index, item in enumerate(target)}
        target = target.get(key) if isinstance(target, dict) else None
    return target


def expand(schema: Any, root: Schema) -> Schema:
    """A subschema as a dict, with one level of local reference merged in."""
    if not isinstance(schema, dict):
        return {}
    target = follow(root, unquote(schema["$ref"])) if isinstance(schema.get("$ref"), str) else None
    return target | schema if isinstance(target, dict) else schema


def arms(schema: Schema) -> list[Any]:
    """The alternatives of a union, however it is spelt. Empty if the schema is no union."""
    if isinstance(types := schema.get("type"), list):
        return [{"type": name} if name == "null" else schema | {"type": name} for name in types]
    return [] if types else schema.get("anyOf") or schema.get("oneOf") or []
