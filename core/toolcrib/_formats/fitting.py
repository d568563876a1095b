"""A copy of a schema that a provider accepts, with what had to go restated in words."""

from collections.abc import Callable
from typing import Any, NamedTuple

import attrs

from toolcrib._formats.names import PORTABLE, Alphabet, safe_names
from toolcrib._formats.references import merged, written_out
from toolcrib._formats.restating import restated
from toolcrib._schema import (
    LISTED_SUBSCHEMAS,
    NAMED_SUBSCHEMAS,
    ONE_SUBSCHEMA,
    Schema,
    map_subschemas,
    types_of,
)
from toolcrib._schema.encoding import dumps
from toolcrib._schema.scalars import JSON_KINDS

_HOLDERS = ONE_SUBSCHEMA | LISTED_SUBSCHEMAS | NAMED_SUBSCHEMAS
_NOT_AT_THE_ROOT = ("anyOf", "oneOf", "allOf", "not", "enum", "const", "$ref")


class Fitted(NamedTuple):
    text: str  # the schema as JSON, from which each request gets its own copy
    notes: str  # for the tool's description
    keys: dict[str, str]  # the properties that have another name there
    has_nulls_for_omissions: bool


class UnfitError(Exception):
    """Strict mode would change what the schema means."""


@attrs.frozen(kw_only=True, eq=False)
class Rules:
    """What a provider takes.

    Attributes:
        keeps: Whether it takes a keyword with that value. None if it takes any schema.
        finish: Its own last changes to each subschema, whose parts are done.
        key: The names that a property may have. None if any.
        strict: The rules of its strict mode, if it has one.
        within_limits: For strict rules: whether a request can hold schemas of these sizes.
    """

    keeps: Callable[[str, Any], bool] | None = None
    finish: Callable[[Schema, "Fitter"], Schema] | None = None
    keeps_references: bool = False
    name: Alphabet = PORTABLE
    key: Alphabet | None = None
    strict: "Rules | None" = None
    within_limits: Callable[[dict[str, int], dict[str, int]], bool] | None = None
    takes_any_root: bool = False


def fit(schema: Schema, rules: Rules) -> Fitted | None:
    if rules.takes_any_root:
        return Fitted(_sendable(schema), "", {}, False)
    whole = written_out(schema, keeps_references=rules.keeps_references)
    fitter = Fitter(whole, rules)
    root, notes = _plain_root(_renamed(whole, fitter.keys) if fitter.keys else whole)
    try:
        if rules.within_limits and (
            notes or not whole.keys() & {"properties", "additionalProperties"}
        ):
            raise UnfitError
        fitted = fitter.fit(root, is_root=True)
    except UnfitError:
        return None
    if rules.keeps and "description" in fitted:  # not every provider reads it there
        notes = f"{fitted.pop('description')} {notes}".strip()
    return Fitted(_sendable(fitted), notes, fitter.keys, fitter.has_nulls_for_omissions)


def _sendable(schema: Schema) -> str:
    return dumps(schema).encode(errors="replace").decode()  # a lone surrogate is not


class Fitter:
    has_nulls_for_omissions = False

    def __init__(self, whole: Schema, rules: Rules) -> None:
        self._rules = rules
        self.keys = safe_names(_keys(whole), rules.key) if rules.key else {}
        self.is_root = False

    def fit(self, given: Any, _: str = "", *, is_root: bool = False) -> Any:
        if isinstance(given, bool):
            return given
        keeps, finish = self._rules.keeps, self._rules.finish
        schema, lost = _completed(given), Schema()
        if keeps:
            schema, lost = _simplified(schema)
            lost |= {k: v for k, v in schema.items() if not keeps(k, v)}
            schema = {k: v for k, v in schema.items() if k not in lost}
        if not _HOLDERS.isdisjoint(schema):
            schema = map_subschemas(schema, self.fit)
        if self._rules.within_limits and (lost.keys() - {"oneOf"}) & _STRUCTURE:
            raise UnfitError
        if lost:
            add_note(schema, restated(lost))
        self.is_root = is_root
        return finish(schema, self) if finish else schema


# Without these, a strict provider would force the model into calls that are not valid.
_STRUCTURE = frozenset({
    "$ref", "allOf", "not", "if", "contains", "prefixItems", "patternProperties", "enum",
    "dependentRequired", "dependentSchemas", "unevaluatedProperties", "unevaluatedItems",
})  # fmt: skip


def add_note(schema: Schema, note: str) -> None:
    if note:
        text = schema.get("description", "").rstrip()
        schema["description"] = f"{text}{'.' * text[-1:].isalnum()} {note}".lstrip()


def _completed(given: Schema) -> Schema:
    """With what providers insist on: `items` for an array, and a schema for each property."""
    schema = dict(given)
    if "properties" in schema:
        named: Schema = {
            k: {} if v is True else v for k, v in schema["properties"].items() if v is not False
        }
        schema["properties"] = named | {k: {} for k in schema.get("required", ()) if k not in named}
    if schema.get("items") is False:
        fixed = len(schema.get("prefixItems", ()))
        schema["maxItems"] = min(schema.get("maxItems", fixed), fixed)
    if isinstance(schema.get("items"), bool) or (
        "array" in types_of(schema) and "items" not in schema
    ):
        schema["items"] = {}
    for keyword in schema.keys() & {"anyOf", "oneOf", "prefixItems"}:
        schema[keyword] = [
            part if type(part) is dict else {} if part else {"not": {}} for part in schema[keyword]
        ]
    return schema


def _simplified(schema: Schema) -> tuple[Schema, Schema]:
    """In the few keywords that every provider knows; and what that loses."""
    lost: Schema = {}
    if "const" in schema:
        schema["enum"] = [schema.pop("const")]
    if "oneOf" in schema and "anyOf" not in schema:
        schema["anyOf"] = schema.pop("oneOf")
        lost["oneOf"] = []
    if "title" in schema:
        schema.setdefault("description", schema.pop("title"))
    if "type" not in schema and "anyOf" not in schema:
        kinds = [*dict.fromkeys(JSON_KINDS[type(choice)] for choice in schema.get("enum", ()))]
        kinds = kinds or ["object"] * ("properties" in schema) or ["array"] * ("items" in schema)
        schema |= {"type": kinds} if kinds else {}
    if "array" in types_of(schema):
        schema.setdefault("items", {})
    if len(types_of(schema)) == 1:
        schema["type"] = types_of(schema)[0]
    if "required" in schema and "properties" not in schema:
        lost["required"] = schema.pop("required")
    return schema, lost


def _plain_root(whole: Schema) -> tuple[Schema, str]:
    """One object with all of the properties, and in words the rules that tied them together."""
    root = {k: v for k, v in whole.items() if k not in _NOT_AT_THE_ROOT}
    properties, required = dict(root.get("properties", {})), list(root.get("required", ()))
    for keyword in ("anyOf", "oneOf"):
        arms = [_plain_root(arm)[0] for arm in whole.get(keyword, ()) if isinstance(arm, dict)]
        variants: dict[str, dict[str, Any]] = {}
        for arm in arms:
            for key, part in arm["properties"].items():
                variants.setdefault(key, {})[dumps(part)] = part
        for key, parts in variants.items():
            own, either = properties.get(key), _either([*parts.values()])
            if not own:
                properties[key] = either
            elif all(key in arm["properties"] for arm in arms):
                properties[key] = merged(own, either)
        for key in arms[0].get("required", ()) if arms else ():
            if key not in required and all(key in arm.get("required", ()) for arm in arms):
                required.append(key)
    root |= {"type": "object", "properties": properties} | (
        {"required": required} if required else {}
    )
    lost = {k: v for k, v in whole.items() if k in _NOT_AT_THE_ROOT and k != "$ref"}
    return root, restated(lost, is_root=True) if lost else ""


def _either(parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(part, dict) and part.keys() & {"const", "enum"} for part in parts):
        choices = [c for part in parts for c in part.get("enum") or [part.get("const")]]
        rest = {k: v for k, v in parts[0].items() if all(part.get(k) == v for part in parts)}
        return rest | {"enum": [*{dumps(choice): choice for choice in choices}.values()]}
    return {"anyOf": parts}


def _keys(schema: Schema) -> set[str]:
    found: set[str] = set()

    def visit(part: Any, _: str = "") -> None:
        if isinstance(part, dict):
            found.update(part.get("properties", ()), part.get("required", ()))
            map_subschemas(part, visit)

    visit(schema)
    return found


def _renamed(schema: Any, keys: dict[str, str]) -> Any:
    if not isinstance(schema, dict):
        return schema
    renamed = map_subschemas(schema, lambda part, _: _renamed(part, keys))
    if "properties" in schema:
        renamed["properties"] = {keys.get(k, k): v for k, v in renamed["properties"].items()}
    if "required" in schema:
        renamed["required"] = [keys.get(key, key) for key in schema["required"]]
    return renamed
