"""Translating arguments between a tool's own keys and their replacements for a provider."""

import re
from typing import Any, NamedTuple

from toolcrib._schema import Schema, expand, types_of
from toolcrib._schema.decoding import parse_json
from toolcrib._schema.encoding import dumps
from toolcrib._schema.loose_json import parse_loosely

# Keys are restored on the caller's thread, outside any deadline. Text that is longer than this is
# read only if it is JSON, because the lenient parser is much slower.
_LONGEST_LOOSE_TEXT = 100_000
# An escape such as \u005f can spell a key, so a search of the text would not find that key.
_ESCAPED_ASCII = re.compile(r"\\(?:u00|x|U000000)[2-7]")


def restore_keys(value: Any, root: Schema, keys: dict[str, str]) -> Any:
    """Return the value with the tool's own keys in place of their replacements.

    A key is restored only where the schema declares it. The keys of a free-form map are data.
    Keys are also restored where repair will later decode JSON text or wrap an item in a list,
    but those repairs are not made here.

    Args:
        value: The arguments that the model sent.
        root: The exported schema, which has the replacements.
        keys: The replacement for each renamed key.
    """
    own_keys = {replacement: key for key, replacement in keys.items()}
    try:
        return _KeyTranslator(root, keys, own_keys).translate(value, (id(root),))
    except RecursionError:
        return value  # The executor refuses arguments that are nested this deeply.


def replace_keys(value: Any, root: Schema, keys: dict[str, str]) -> Any:
    """Return valid arguments with the replacements as keys. `restore_keys` undoes this."""
    return _KeyTranslator(root, keys, keys).translate(value, (id(root),))


# The subschemas that apply to one value. They are given by their ids, so that this is hashable.
_Position = tuple[int, ...]


class _Expected(NamedTuple):
    """What the subschemas at one position say about a value, taken together."""

    types: set[str]
    items: _Position
    properties: dict[str, _Position]
    other_properties: _Position
    may_have_renamed_keys: bool


class _KeyTranslator:
    """Walks a value once. Each position in the schema is analysed only once.

    Args:
        root: The exported schema.
        replacements: The key in that schema for each of the tool's own keys that was renamed.
        translations: What each key of the value becomes: `replacements`, or its inverse.
    """

    def __init__(
        self, root: Schema, replacements: dict[str, str], translations: dict[str, str]
    ) -> None:
        self._root = root
        self._replacements = replacements
        self._translations = translations
        self._subschemas: dict[int, Schema] = {id(root): root}
        self._expected: dict[_Position, _Expected] = {}

    def translate(self, value: Any, position: _Position) -> Any:
        if not isinstance(value, dict | list | str):
            return value
        if position not in self._expected:
            self._expected[position] = self._analyse(position)
        expected = self._expected[position]
        if not expected.may_have_renamed_keys:
            return value

        if isinstance(value, str):
            needs_decoding = expected.types & {"array", "object"} and "string" not in expected.types
            return self._translate_in_text(value, position) if needs_decoding else value
        if isinstance(value, list):
            return [self.translate(item, expected.items) for item in value]
        if "array" in expected.types and "object" not in expected.types:
            return self.translate(value, expected.items)  # Repair will wrap it in a list.
        return self._translate_in_object(value, expected)

    def _translate_in_object(self, value: dict[str, Any], expected: _Expected) -> dict[str, Any]:
        translated = {}
        for key, item in value.items():
            exported_key = self._replacements.get(key, key)
            if exported_key not in expected.properties:
                translated[key] = self.translate(item, expected.other_properties)
                continue
            new_key = self._translations.get(key, key)
            # If the model sent both spellings, keep both, so that neither value is lost.
            name = key if new_key in value else new_key
            translated[name] = self.translate(item, expected.properties[exported_key])
        return translated

    def _translate_in_text(self, text: str, position: _Position) -> str:
        if not self._mentions_renamed_key(text) and not _ESCAPED_ASCII.search(text):
            return text
        try:
            if len(text) > _LONGEST_LOOSE_TEXT:
                sent = parse_json(text, strict=False)
            else:
                sent, _ = parse_loosely(text, {})
            translated = self.translate(sent, position)
            return text if translated == sent else dumps(translated)
        except ValueError:
            return text  # The executor will say what is wrong with it.

    def _mentions_renamed_key(self, text: str) -> bool:
        return any(replacement in text for replacement in self._replacements.values())

    def _analyse(self, position: _Position) -> _Expected:
        schemas = self._with_alternatives([self._subschemas[key] for key in position])
        types: set[str] = set()
        items = []
        properties: dict[str, list[Any]] = {}
        other_properties = []
        for schema in schemas:
            types.update(types_of(schema))
            items.extend([schema.get("items"), *schema.get("prefixItems", ())])
            for key, subschema in schema.get("properties", {}).items():
                properties.setdefault(key, []).append(subschema)
            other_properties.append(schema.get("additionalProperties"))
        text = dumps(schemas)
        return _Expected(
            types=types,
            items=self._position_of(items),
            properties={key: self._position_of(found) for key, found in properties.items()},
            other_properties=self._position_of(other_properties),
            may_have_renamed_keys='"$ref"' in text or self._mentions_renamed_key(text),
        )

    def _with_alternatives(self, subschemas: list[Schema]) -> list[Schema]:
        """Return the subschemas and all of their alternatives, with references expanded."""
        schemas = [expand(subschema, self._root) for subschema in subschemas]
        seen = set()
        for schema in schemas:  # The list grows during the loop.
            for keyword in ("anyOf", "oneOf", "allOf"):
                for alternative in schema.get(keyword, ()):
                    if id(alternative) not in seen:
                        seen.add(id(alternative))
                        schemas.append(expand(alternative, self._root))
        return schemas

    def _position_of(self, subschemas: list[Any]) -> _Position:
        by_id = {id(schema): schema for schema in subschemas if isinstance(schema, dict)}
        self._subschemas.update(by_id)
        return tuple(sorted(by_id))
