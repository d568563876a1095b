"""JSON Schema: making it from types and directives, and checking values against it."""

from typing import Any

Schema = dict[str, Any]


def closed_object(properties: dict[str, Schema], required: list[str]) -> Schema:
    """The schema of an object in which an unknown key is an error."""
    schema: Schema = {"type": "object", "properties": properties}
    if required:
        schema["required"] = required
    schema["additionalProperties"] = False
    return schema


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
    target = follow(root, schema["$ref"]) if isinstance(schema.get("$ref"), str) else None
    return target | schema if isinstance(target, dict) else schema


def arms(schema: Schema) -> list[Any]:
    """The alternatives of a union, however it is spelt. Empty if the schema is no union."""
    if isinstance(types := schema.get("type"), list):
        return [{"type": name} if name == "null" else schema | {"type": name} for name in types]
    return [] if types else schema.get("anyOf") or schema.get("oneOf") or []
