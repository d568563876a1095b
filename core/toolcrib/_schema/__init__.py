"""JSON Schema: generating it from types and directives, and checking values against it.

This module holds the small helpers for reading and copying schemas.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

Schema = dict[str, Any]

# The keywords whose value is one schema, a list of schemas, or a mapping from names to schemas.
ONE_SUBSCHEMA = frozenset({
    "additionalProperties", "contains", "else", "if", "items", "not", "propertyNames", "then",
    "unevaluatedItems", "unevaluatedProperties",
})  # fmt: skip
LISTED_SUBSCHEMAS = frozenset({"allOf", "anyOf", "oneOf", "prefixItems"})
NAMED_SUBSCHEMAS = frozenset(
    {"$defs", "definitions", "dependentSchemas", "patternProperties", "properties"}
)


def closed_object(properties: dict[str, Schema], required: list[str]) -> Schema:
    """Return the schema of an object in which an unknown key is an error."""
    schema: Schema = {"type": "object", "properties": properties}
    if required:
        schema["required"] = required
    schema["additionalProperties"] = False
    return schema


def map_subschemas(schema: Schema, change: Callable[[Any, str], Any]) -> Schema:
    """Return a copy in which each direct subschema is replaced by `change(subschema, pointer)`.

    The pointer is relative to `schema`, for example `items` or `properties/name`.
    """
    changed = dict(schema)
    for keyword, value in schema.items():
        if keyword in ONE_SUBSCHEMA:
            changed[keyword] = change(value, keyword)
        elif keyword in LISTED_SUBSCHEMAS:
            changed[keyword] = [
                change(subschema, f"{keyword}/{index}") for index, subschema in enumerate(value)
            ]
        elif keyword in NAMED_SUBSCHEMAS:
            changed[keyword] = {
                name: change(subschema, f"{keyword}/{escape(name)}")
                for name, subschema in value.items()
            }
    return changed


def walk(schema: Any, pointer: str) -> Iterator[tuple[str, Schema]]:
    """Yield a schema and every subschema within it, each after its JSON pointer."""
    if not isinstance(schema, dict):
        return
    yield pointer, schema
    children: dict[str, Any] = {}
    map_subschemas(schema, lambda child, step: children.setdefault(step, child))
    for step, child in children.items():
        yield from walk(child, f"{pointer}/{step}")


def escape(key: str) -> str:
    """Escape a key for use as one step of a JSON pointer."""
    return key.replace("~", "~0").replace("/", "~1")


def unescape(step: str) -> str:
    """Return the key that one step of a JSON pointer stands for."""
    return step.replace("~1", "/").replace("~0", "~")


def unquote(reference: str) -> str:
    """Decode the percent escapes in a `$ref`, which is a URI, to get its JSON pointer."""
    if "%" not in reference:
        return reference
    return re.sub(
        r"(?:%[0-9a-fA-F]{2})+",
        lambda match: bytes.fromhex(match[0].replace("%", "")).decode(errors="replace"),
        reference,
    )


def types_of(schema: Schema) -> list[str]:
    """Return the schema's `type` as a list, which is empty if it has none."""
    types = schema.get("type", [])
    return [types] if isinstance(types, str) else types


def follow(root: Schema, pointer: str) -> Any:
    """Return the target of a local JSON pointer such as `#/$defs/Node`, or None."""
    start, *steps = pointer.split("/")
    target: Any = root if start == "#" else None
    for step in steps:
        key = unescape(step)
        if isinstance(target, list):
            target = {str(index): item for index, item in enumerate(target)}
        target = target.get(key) if isinstance(target, dict) else None
    return target


def expand(schema: Any, root: Schema) -> Schema:
    """Return a subschema as a dict, merged with the target of its local `$ref` if it has one."""
    if not isinstance(schema, dict):
        return {}
    reference = schema.get("$ref")
    if not isinstance(reference, str):
        return schema
    target = follow(root, unquote(reference))
    return target | schema if isinstance(target, dict) else schema


def union_alternatives(schema: Schema) -> list[Any]:
    """Return the alternatives of an `anyOf`, a `oneOf` or a list of types. Otherwise return []."""
    types = schema.get("type")
    if isinstance(types, list):
        return [{"type": name} if name == "null" else schema | {"type": name} for name in types]
    if types:
        return []
    return schema.get("anyOf") or schema.get("oneOf") or []
