"""Adapting a schema to what a provider accepts. What must be removed is restated in words."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import attrs

from toolcrib._formats.names import PORTABLE, Alphabet, safe_names
from toolcrib._formats.patterns import remove_unsupported_patterns, rewrite_patterns
from toolcrib._formats.references import inline_references, merge_schemas
from toolcrib._formats.restating import add_note, restate
from toolcrib._schema import Schema, map_subschemas, types_of
from toolcrib._schema.encoding import dumps
from toolcrib._schema.scalars import JSON_KINDS

_FORBIDDEN_AT_ROOT = ("anyOf", "oneOf", "allOf", "not", "enum", "const", "$ref")
_KEYWORDS_OF_A_SCALAR = frozenset({"type", "description", "default"})
_SCALAR_TYPES = ("string", "integer", "number", "boolean", "null")
# If one of these were removed, strict mode could force the model into a call that is not valid.
_STRUCTURAL_KEYWORDS = frozenset({
    "$ref", "allOf", "not", "if", "contains", "prefixItems", "patternProperties", "enum",
    "dependentRequired", "dependentSchemas", "unevaluatedProperties", "unevaluatedItems",
})  # fmt: skip


class AdaptedSchema(NamedTuple):
    """A tool's schema as one provider gets it.

    Attributes:
        text: The schema as JSON. Each request parses it to get a copy of its own.
        notes: Text to add to the tool's description.
        renamed_keys: The replacement for each property name that the provider refuses.
        uses_null_for_omitted: Whether the model must send null for a parameter that it omits.
    """

    text: str
    notes: str
    renamed_keys: dict[str, str]
    uses_null_for_omitted: bool


class NotStrictError(Exception):
    """Strict mode cannot be used, because it would change what the schema means."""


@attrs.define
class AdapterState:
    """What a provider's `finish` function can read and report while one schema is adapted."""

    is_root: bool = False
    uses_null_for_omitted: bool = False


@attrs.frozen(kw_only=True, eq=False)
class Rules:
    """What a provider accepts.

    Attributes:
        supports: Returns whether the provider accepts a keyword with a given value. None if it
            accepts every keyword.
        finish: Makes the provider's own last changes to a subschema, after those inside it.
        supports_references: Whether it accepts `$ref` and `$defs`.
        supports_any_schema: Whether the schema can be sent unchanged.
        supports_examples: Whether a tool has a field for example arguments.
        tool_alphabet: The names that a tool may have.
        key_alphabet: The names that a property may have. None if it may have any name.
        strict: The rules of the provider's strict mode, if it has one.
        is_strict: Whether these are the rules of a strict mode.
        tool_limits: In strict mode, the largest sizes of one schema. See `strict.StrictBudget`.
        request_limits: In strict mode, the largest sizes of all schemas of a request together.
    """

    supports: Callable[[str, Any], bool] | None = None
    finish: Callable[[Schema, AdapterState], Schema] | None = None
    supports_references: bool = False
    supports_any_schema: bool = False
    supports_examples: bool = False
    tool_alphabet: Alphabet = PORTABLE
    key_alphabet: Alphabet | None = None
    strict: "Rules | None" = None
    is_strict: bool = False
    tool_limits: Mapping[str, int] = attrs.Factory(dict)
    request_limits: Mapping[str, int] = attrs.Factory(dict)


def adapt(schema: Schema, rules: Rules) -> AdaptedSchema | None:
    """Return the schema as the provider accepts it, or None if strict rules cannot express it."""
    if rules.supports_any_schema:
        return AdaptedSchema(_to_json(schema), "", {}, uses_null_for_omitted=False)

    schema = inline_references(schema, supports_references=rules.supports_references)
    renamed_keys = {}
    if rules.key_alphabet:
        renamed_keys = safe_names(property_names(schema), rules.key_alphabet)
    if renamed_keys:
        schema = rename_properties(schema, renamed_keys)

    takes_any_keys = "properties" not in schema and "additionalProperties" not in schema
    root, notes = _flatten_root(schema)
    if rules.is_strict and (notes or takes_any_keys):
        return None
    state = AdapterState()
    try:
        root = _adapt_subschema(root, rules, state, is_root=True)
    except NotStrictError:
        return None

    if rules.supports and "description" in root:  # Not every provider reads it at the root.
        notes = f"{root.pop('description')} {notes}".strip()
    return AdaptedSchema(_to_json(root), notes, renamed_keys, state.uses_null_for_omitted)


def _to_json(schema: Schema) -> str:
    text = dumps(schema)
    if '"pattern' in text:
        text = dumps(rewrite_patterns(schema))
    return text.encode(errors="replace").decode()  # A lone surrogate cannot be sent.


def _adapt_subschema(given: Any, rules: Rules, state: AdapterState, *, is_root: bool) -> Any:
    if isinstance(given, bool):
        return given
    is_scalar = given.keys() <= _KEYWORDS_OF_A_SCALAR and given.get("type") in _SCALAR_TYPES
    if is_scalar and not rules.supports and not rules.finish:
        return given  # Most subschemas are like this, and nothing below would change them.
    schema = _fill_gaps(given)
    removed: Schema = {}
    if rules.supports:
        removed = _use_basic_keywords(schema)
        for keyword, value in list(schema.items()):
            if not rules.supports(keyword, value):
                removed[keyword] = schema.pop(keyword)
    removed |= remove_unsupported_patterns(schema)

    schema = map_subschemas(
        schema, lambda subschema, _: _adapt_subschema(subschema, rules, state, is_root=False)
    )
    if rules.is_strict and removed.keys() & _STRUCTURAL_KEYWORDS:
        raise NotStrictError
    add_note(schema, restate(removed))
    if rules.finish:
        state.is_root = is_root
        schema = rules.finish(schema, state)
    return schema


def as_object_schema(subschema: Schema | bool) -> Schema:
    """Return a subschema as a dict. `true` and `false` are valid schemas, but often refused."""
    if isinstance(subschema, dict):
        return subschema
    return {} if subschema else {"not": {}}


def _fill_gaps(given: Schema) -> Schema:
    """Return a copy with what providers insist on: `items`, and a dict for each subschema."""
    schema = dict(given)
    if "properties" in schema:
        properties = {
            name: as_object_schema(subschema)
            for name, subschema in schema["properties"].items()
            if subschema is not False
        }
        for name in schema.get("required", ()):
            properties.setdefault(name, {})
        schema["properties"] = properties

    if schema.get("items") is False:
        length = len(schema.get("prefixItems", ()))
        schema["maxItems"] = min(schema.get("maxItems", length), length)
    if isinstance(schema.get("items"), bool):
        schema["items"] = {}
    if "array" in types_of(schema):
        schema.setdefault("items", {})

    for keyword in ("anyOf", "oneOf", "prefixItems"):
        if keyword in schema:
            schema[keyword] = [as_object_schema(subschema) for subschema in schema[keyword]]
    return schema


def _use_basic_keywords(schema: Schema) -> Schema:
    """Rewrite a schema in place in the keywords that every provider knows.

    Returns:
        The keywords whose meaning this has lost, for `restate`.
    """
    removed: Schema = {}
    if "const" in schema:
        schema["enum"] = [schema.pop("const")]
    if "oneOf" in schema and "anyOf" not in schema:
        schema["anyOf"] = schema.pop("oneOf")
        removed["oneOf"] = []  # The alternatives remain. Only "exactly one" is lost.
    if "title" in schema:
        schema.setdefault("description", schema.pop("title"))
    if "type" not in schema and "anyOf" not in schema and (types := _infer_types(schema)):
        schema["type"] = types
    if "array" in types_of(schema):
        schema.setdefault("items", {})
    if len(types_of(schema)) == 1:
        schema["type"] = types_of(schema)[0]
    if "required" in schema and "properties" not in schema:
        removed["required"] = schema.pop("required")
    return removed


def _infer_types(schema: Schema) -> list[str]:
    if schema.get("enum"):
        return list(dict.fromkeys(JSON_KINDS[type(choice)] for choice in schema["enum"]))
    if "properties" in schema:
        return ["object"]
    if "items" in schema:
        return ["array"]
    return []


def _flatten_root(schema: Schema) -> tuple[Schema, str]:
    """Turn the root into one plain object, which has the properties of all of its alternatives.

    Returns:
        That object's schema, and a note that restates the rules that were removed.
    """
    properties = dict(schema.get("properties", {}))
    required = list(schema.get("required", ()))
    for keyword in ("anyOf", "oneOf"):
        alternatives = [
            _flatten_root(alternative)[0]
            for alternative in schema.get(keyword, ())
            if isinstance(alternative, dict)
        ]
        if not alternatives:
            continue
        _add_alternative_properties(properties, alternatives)
        for name in alternatives[0].get("required", ()):
            is_always_required = all(name in other.get("required", ()) for other in alternatives)
            if is_always_required and name not in required:
                required.append(name)

    root = {key: value for key, value in schema.items() if key not in _FORBIDDEN_AT_ROOT}
    root.update(type="object", properties=properties)
    if required:
        root["required"] = required
    removed = {key: value for key, value in schema.items() if key in _FORBIDDEN_AT_ROOT}
    removed.pop("$ref", None)
    return root, restate(removed, is_root=True)


def _add_alternative_properties(properties: dict[str, Any], alternatives: list[Schema]) -> None:
    """Add the properties of the root's alternatives to the root's own."""
    variants: dict[str, list[Any]] = {}
    for alternative in alternatives:
        for name, subschema in alternative["properties"].items():
            variants.setdefault(name, []).append(subschema)
    for name, subschemas in variants.items():
        union = _union_of(_without_duplicates(subschemas))
        if not properties.get(name):
            properties[name] = union
        elif len(subschemas) == len(alternatives):  # Every alternative constrains this property.
            properties[name] = merge_schemas(properties[name], union)


def _union_of(subschemas: list[Any]) -> Any:
    """Return a schema that accepts what any of these do. Enums are combined into one."""
    if len(subschemas) == 1:
        return subschemas[0]
    if not all(isinstance(each, dict) and each.keys() & {"const", "enum"} for each in subschemas):
        return {"anyOf": subschemas}
    choices: list[Any] = []
    for subschema in subschemas:
        choices.extend(subschema.get("enum") or [subschema.get("const")])
    shared = {
        keyword: value
        for keyword, value in subschemas[0].items()
        if all(other.get(keyword) == value for other in subschemas)
    }
    return shared | {"enum": _without_duplicates(choices)}


def _without_duplicates(values: list[Any]) -> list[Any]:
    by_json = {dumps(value): value for value in values}
    return list(by_json.values())


def property_names(schema: Schema) -> set[str]:
    """Return the names of the properties at every level of a schema."""
    names: set[str] = set()

    def collect(subschema: Any, _pointer: str = "") -> None:
        if isinstance(subschema, dict):
            names.update(subschema.get("properties", ()), subschema.get("required", ()))
            map_subschemas(subschema, collect)

    collect(schema)
    return names


def rename_properties(schema: Any, keys: dict[str, str]) -> Any:
    """Return a copy in which the properties at every level have their replacements as names."""
    if not isinstance(schema, dict):
        return schema
    renamed = map_subschemas(schema, lambda subschema, _: rename_properties(subschema, keys))
    if "properties" in renamed:
        renamed["properties"] = {
            keys.get(name, name): subschema for name, subschema in renamed["properties"].items()
        }
    if "required" in renamed:
        renamed["required"] = [keys.get(name, name) for name in renamed["required"]]
    return renamed
