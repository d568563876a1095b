"""Giving the values that were written as bare text the types that a tool's schema asks for."""

import re
from typing import Any

from toolcrib_agent._text_calls.cursor import Cursor, NotACallError, RepeatedKeyError
from toolcrib_agent._text_calls.literals import Untyped, read_value

Schema = dict[str, Any]

_JSON_TYPES: dict[type, set[str]] = {
    type(None): {"null"},
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"number"},
    str: {"string"},
    list: {"array"},
    dict: {"object"},
}
# If a parameter allows strings and other types, only text that starts like this is parsed.
# So `None`, `(1)` and `"quoted"` stay strings.
_JSON_START = re.compile(r"\s*(?:[-0-9{\[]|true|false|null)")


def with_types(arguments: Any, schema: Schema) -> Any:
    """Return the arguments with each `Untyped` value replaced by a JSON value.

    Text that fits no type stays text, for the executor to repair or to refuse.
    """
    return _Typer(schema.get("$defs", {})).convert(arguments, [schema])


class _Typer:
    """Walks a value together with the subschemas that may describe it."""

    def __init__(self, definitions: dict[str, Schema]) -> None:
        self._definitions = definitions

    def convert(self, value: Any, schemas: list[Any]) -> Any:
        if not isinstance(value, Untyped | dict | list):
            return value
        options = self._alternatives(schemas)
        if isinstance(value, Untyped):
            return self._read(value.text, options)
        if isinstance(value, dict):
            return {key: self.convert(item, _of_key(options, key)) for key, item in value.items()}
        has_item_key = any("item" in option.get("properties", ()) for option in options)
        if len(value) == 1 and has_item_key and "array" not in _types_of(options):
            # MiniMax writes a list of one item and an object with the key "item" in the same way.
            return self.convert({"item": value[0]}, options)
        return [self.convert(item, _of_item(options, index)) for index, item in enumerate(value)]

    def _read(self, text: str, options: list[Schema]) -> Any:
        """Parse the text if it spells a non-string type that the schema allows, or keep it."""
        types = _types_of(options)
        takes_text = not types or "string" in types
        if types == {"string"} or (takes_text and not _JSON_START.match(text)):
            return text
        if not text.strip():  # MiniMax writes nothing for an empty list or object.
            if "array" in types:
                return []
            return {} if "object" in types else text
        cursor = Cursor(text)
        try:
            value = read_value(cursor)
        except (NotACallError, RepeatedKeyError):
            return text
        if not cursor.is_at_end():
            return text
        if isinstance(value, Untyped):  # a number such as 1.10, whose spelling a float would lose
            return text if "string" in types else float(value.text)
        if takes_text and types and not _has_type(value, types):
            return text
        return self.convert(value, options)

    def _alternatives(self, schemas: list[Any]) -> list[Schema]:
        """Return the schemas, and every subschema that their references and unions lead to."""
        found: dict[int, Schema] = {}
        unvisited = list(schemas)
        while unvisited:
            schema = unvisited.pop()
            if isinstance(schema, dict) and id(schema) not in found:
                found[id(schema)] = schema
                unvisited.append(self._definitions.get(schema.get("$ref", "").rpartition("/")[2]))
                unvisited += [*schema.get("anyOf", ()), *schema.get("oneOf", ())]
        return list(found.values())


def _types_of(options: list[Schema]) -> set[str]:
    """Return the JSON types that the schemas allow, or an empty set if they do not say."""
    types: set[str] = set()
    for schema in options:
        declared = schema.get("type", [])
        types.update([declared] if isinstance(declared, str) else declared)
        for choice in [schema["const"]] if "const" in schema else schema.get("enum", ()):
            types |= _JSON_TYPES[type(choice)]
    return types


def _has_type(value: Any, types: set[str]) -> bool:
    return not _JSON_TYPES[type(value)].isdisjoint(types)


def _of_key(options: list[Schema], key: str) -> list[Any]:
    declared = [each["properties"][key] for each in options if key in each.get("properties", ())]
    if declared:
        return declared
    others = [schema.get("additionalProperties") for schema in options]
    # An unknown key may be a parameter's former or misspelled name. Its value stays text, which
    # the executor can convert once it has repaired the name.
    return [{"type": "string"} if other is False else other for other in others]


def _of_item(options: list[Schema], index: int) -> list[Any]:
    schemas = []
    for schema in options:
        leading = schema.get("prefixItems", ())
        schemas.append(leading[index] if index < len(leading) else schema.get("items"))
    return schemas
