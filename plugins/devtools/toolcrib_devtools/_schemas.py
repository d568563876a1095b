"""Finding one's way in a JSON Schema."""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]

ONE = frozenset({
    "additionalItems", "additionalProperties", "contains", "else", "if", "items", "not",
    "propertyNames", "then", "unevaluatedItems", "unevaluatedProperties",
})  # fmt: skip
LISTED = frozenset({"allOf", "anyOf", "oneOf", "prefixItems"})
NAMED = frozenset(
    {"$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties"}
)


def parts(keyword: str, value: Any) -> dict[Any, Any]:
    """The subschemas in a keyword's value, by their names or numbers."""
    if keyword in NAMED:
        return value if isinstance(value, dict) else {}
    if keyword in LISTED | ONE and isinstance(value, list):
        return dict(enumerate(value))
    return {None: value} if keyword in ONE else {}


def step(path: str, keyword: str, key: Any) -> str:
    """The path of a subschema as a caller sees it, such as `stops[].name`."""
    if keyword in ("properties", "$defs", "definitions"):
        return f"{path}.{key}" if path else str(key)
    if keyword in ("items", "prefixItems"):
        return f"{path}[{'' if key is None else key}]"
    return f"{path}.*".lstrip(".") if keyword == "additionalProperties" else path


def walk(schema: Any, path: str = "") -> Iterator[tuple[str, Schema]]:
    if isinstance(schema, dict):
        yield path, schema
        for keyword, value in schema.items():
            for key, part in parts(keyword, value).items():
                yield from walk(part, step(path, keyword, key))


def target(reference: Any, root: Schema) -> Any:
    """What a reference such as `#/$defs/Node` names. None if it is of another kind."""
    start, *keys = unquote(str(reference)).split("/")
    found: Any = root if start == "#" else None
    for key in keys:
        found = {str(n): item for n, item in enumerate(found)} if isinstance(found, list) else found
        key = key.replace("~1", "/").replace("~0", "~")
        found = found.get(key) if isinstance(found, dict) else None
    return found


def text(value: Any) -> str:
    """JSON to compare or to show. Unlike in Python, 1 is not true."""
    return json.dumps(value, sort_keys=True, ensure_ascii=False)
