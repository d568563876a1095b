"""Made-up values for required settings, so that a plugin can list its tools without real ones."""

import math
import re
from typing import Any

from toolcrib._schema import Schema, expand, union_alternatives

_TEXT = "example"
_URL = "https://example.invalid"  # a reserved name, which never resolves
_BY_FORMAT = {
    "date": "2030-01-31",
    "date-time": "2030-01-31T09:30:00Z",
    "duration": "PT1M",
    "email": "user@example.invalid",
    "time": "09:30:00",
    "uri": _URL,
    "uuid": "00000000-0000-4000-8000-000000000000",
}
_URL_NAME = re.compile(r"(?i)(^|_)(url|uri|endpoint)s?($|_)")
_FOLDER_NAME = re.compile(r"(?i)(^|_)(dir|directory|folder|root)s?($|_)")
_MAX_DEPTH = 5  # a recursive type has to end


def placeholder(name: str, schema: Any, root: Schema, depth: int = 0) -> Any:
    """Return a value that probably fits a setting. It is the same on every machine."""
    schema = expand(schema, root)
    if choices := schema.get("examples") or schema.get("enum"):
        return choices[0]
    if "const" in schema:
        return schema["const"]
    if depth > _MAX_DEPTH:
        return None
    if alternatives := [arm for arm in union_alternatives(schema) if arm != {"type": "null"}]:
        easiest = min(alternatives, key=lambda arm: "pattern" in expand(arm, root))
        return placeholder(name, easiest, root, depth + 1)
    match schema.get("type"):
        case "boolean":
            return False
        case "integer" | "number":
            return _number(schema)
        case "array":
            item = placeholder(name, schema.get("items"), root, depth + 1)
            return [item] * schema.get("minItems", 1)
        case "object" if "properties" in schema:
            return {
                key: placeholder(key, schema["properties"][key], root, depth + 1)
                for key in schema.get("required", ())
            }
        case "object":
            return {_TEXT: placeholder(name, schema.get("additionalProperties"), root, depth + 1)}
    return _text(name, schema)


def _number(schema: Schema) -> Any:
    if "minimum" in schema:
        return schema["minimum"]
    if "maximum" in schema:
        return schema["maximum"]
    if "exclusiveMinimum" in schema:
        return math.floor(schema["exclusiveMinimum"]) + 1
    return 1


def _text(name: str, schema: Schema) -> str:
    if schema.get("format") in _BY_FORMAT:
        return _BY_FORMAT[schema["format"]]
    if _URL_NAME.search(name):
        return _URL
    if _FOLDER_NAME.search(name):
        return "."
    return _TEXT.ljust(schema.get("minLength", 0), "x")[: schema.get("maxLength")]
