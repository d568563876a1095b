"""Helpers for navigating a JSON Schema."""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]

DEFINITION_KEYWORDS = ("$defs", "definitions")

# The keywords whose value is one schema, a list of schemas, or a map from names to schemas.
_SINGLE_KEYWORDS = frozenset({
    "additionalItems", "additionalProperties", "contains", "else", "if", "items", "not",
    "propertyNames", "then", "unevaluatedItems", "unevaluatedProperties",
})  # fmt: skip
_LIST_KEYWORDS = frozenset({"allOf", "anyOf", "oneOf", "prefixItems"})
_MAP_KEYWORDS = frozenset(
    {*DEFINITION_KEYWORDS, "dependencies", "dependentSchemas", "patternProperties", "properties"}
)
SUBSCHEMA_KEYWORDS = _SINGLE_KEYWORDS | _LIST_KEYWORDS | _MAP_KEYWORDS


def subschemas(keyword: str, value: Any) -> dict[Any, Any]:
    """Return the schemas in a keyword's value, by name or index. A single one has the key None."""
    if keyword in _MAP_KEYWORDS:
        return value if isinstance(value, dict) else {}
    if keyword in SUBSCHEMA_KEYWORDS and isinstance(value, list):
        return dict(enumerate(value))
    return {None: value} if keyword in _SINGLE_KEYWORDS else {}


def properties_of(schema: Schema) -> dict[str, Any]:
    """Return the schema of each property, by name."""
    return subschemas("properties", schema.get("properties"))


def child_path(path: str, keyword: str, key: Any) -> str:
    """Return the path of the value that a subschema describes, such as `stops[].name`."""
    if keyword in ("properties", *DEFINITION_KEYWORDS):
        return f"{path}.{key}" if path else str(key)
    if keyword in ("items", "prefixItems"):
        return f"{path}[{'' if key is None else key}]"
    if keyword == "additionalProperties":
        return f"{path}.*".lstrip(".")
    return path


def walk(schema: Any, path: str = "") -> Iterator[tuple[str, Schema]]:
    """Yield a schema and all of its subschemas, with their paths. References are not followed."""
    if isinstance(schema, dict):
        yield path, schema
        for keyword, value in schema.items():
            for key, subschema in subschemas(keyword, value).items():
                yield from walk(subschema, child_path(path, keyword, key))


def resolve_reference(reference: Any, root: Schema) -> Any:
    """Return what a reference such as `#/$defs/Node` points to, or None if it is not in `root`."""
    start, *tokens = unquote(str(reference)).split("/")
    if start != "#":
        return None
    found: Any = root
    for token in tokens:
        if isinstance(found, list):
            found = {str(index): item for index, item in enumerate(found)}
        if not isinstance(found, dict):
            return None
        found = found.get(unescape_token(token))
    return found


def unescape_token(token: str) -> str:
    """Return the key that one part of a JSON pointer stands for."""
    return token.replace("~1", "/").replace("~0", "~")


def names_in(value: Any) -> frozenset[str]:
    """Return the names in a list, which may also be absent or a single name."""
    if not value:
        return frozenset()
    return frozenset(map(str, value if isinstance(value, list) else [value]))


def to_json(value: Any) -> str:
    """Return a value as canonical JSON. Compare these texts, because in Python `1 == True`."""
    return json.dumps(value, sort_keys=True, ensure_ascii=False)
