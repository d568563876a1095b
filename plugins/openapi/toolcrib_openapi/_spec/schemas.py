"""Reading the spec's schemas as JSON Schema for a request, one level at a time."""

import contextlib
import json
from typing import Any

from toolcrib_openapi._errors import SpecError
from toolcrib_openapi._spec.document import Document, JsonObject, as_list
from toolcrib_openapi._spec.keywords import JSON_TYPES, merge, read_keywords

# Before OpenAPI 3.1, keywords beside a `$ref` are ignored. Vendors expect these to apply anyway.
_KEPT_BESIDE_REFERENCE = ("description", "nullable", "x-nullable", "readOnly", "default")
_INTERNAL_KEYWORDS = ("nullable", "notes", "title", "discriminator", "subtypes", "readOnly")
_READ_ONLY = {"readOnly": True}
_ANOTHER_SUBTYPE = {"type": "object", "description": "Any other kind."}


class Schemas:
    """Reads the schemas of one spec. Each is read once, and only if an operation needs it."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._ignores_siblings = document.is_swagger or document.version.startswith("3.0")
        # By the `id` of the spec's object. Each entry keeps that object, so that no id is reused.
        self._finished: dict[int, tuple[Any, JsonObject]] = {}
        self._combined: dict[int, tuple[Any, JsonObject]] = {}

    def read(self, given: Any) -> JsonObject:
        """Return a schema with no `$ref`, `allOf`, `oneOf` or read-only property at its top level.

        Its subschemas are still as written in the spec. The result is shared: do not change it.
        """
        if id(given) not in self._finished:
            schema = self._simplify_union(self._combine(given))
            schema = _with_corrected_enum(self._without_read_only(schema))
            self._finished[id(given)] = given, _as_json_schema(schema)
        return self._finished[id(given)][1]

    def _combine(self, given: Any, enclosing: tuple[int, ...] = ()) -> JsonObject:
        """Merge a schema with the target of its `$ref`, and with the parts of its `allOf`."""
        if id(given) in self._combined:
            return self._combined[id(given)][1]
        if given is None or isinstance(given, bool) or given == [] or id(given) in enclosing:
            return {}
        if not isinstance(given, dict):
            raise SpecError("one of its schemas is not an object")

        own = given
        parts = []
        if isinstance(given.get("$ref"), str):
            parts.append(self._document.target(given["$ref"]))
            if self._ignores_siblings:
                own = {key: given[key] for key in _KEPT_BESIDE_REFERENCE if key in given}
        parts += as_list(own.get("allOf"), 'the "allOf" of a schema')

        schema: JsonObject = {}
        for part in parts:
            inherited = self._combine(part, (*enclosing, id(given)))
            if self._is_among(given, inherited.get("anyOf", [])):  # a parent lists its subtypes
                inherited = _without(inherited, "anyOf")
            if (
                len(parts) > 1
                or "properties" in own
                or self._is_among(given, inherited.get("subtypes", []))
            ):
                inherited = _without(inherited, "subtypes")
            schema = merge(schema, inherited)
        schema = merge(schema, read_keywords(own))
        # Alternatives often overlap, and summaries of them always do. So `oneOf` is not kept.
        for keyword in ("anyOf", "oneOf"):
            if alternatives := as_list(own.get(keyword), f'the "{keyword}" of a schema'):
                schema = merge(schema, {"anyOf": alternatives})
        if "discriminator" in own and "anyOf" not in schema and (subtypes := self._subtypes(own)):
            schema["subtypes"] = subtypes
        self._combined[id(given)] = given, schema
        return schema

    def _subtypes(self, given: JsonObject) -> list[JsonObject]:
        """Return references to the types in a discriminator's mapping. A flaw there is ignored."""
        subtypes = []
        with contextlib.suppress(SpecError):
            mapping = self._document.object(given.get("discriminator"), "").get("mapping")
            for target in dict.fromkeys(map(str, self._document.object(mapping, "").values())):
                reference = target if "/" in target else f"#/components/schemas/{target}"
                if self._document.target(reference) is not given:
                    subtypes.append({"$ref": reference})
        return subtypes

    def _is_among(self, given: JsonObject, alternatives: list[Any]) -> bool:
        references = filter(None, map(_reference_of, alternatives))
        return any(self._document.target(reference) is given for reference in references)

    def _simplify_union(self, schema: JsonObject) -> JsonObject:
        """Write "this or null" as one schema, and a union of constants as an enum."""
        if "subtypes" in schema:  # the mapping need not name them all
            schema = {"anyOf": [*schema["subtypes"], _ANOTHER_SUBTYPE]} | schema
        if "anyOf" not in schema:
            return schema
        alternatives = [each for each in schema["anyOf"] if self._combine(each).get("type") != []]
        rest = _without(schema, "anyOf")
        if len(alternatives) < len(schema["anyOf"]):
            rest["nullable"] = True
        if len(alternatives) == 1:
            rest = merge(self._combine(alternatives[0]), rest)
            alternatives = rest.pop("anyOf", [])
        if not alternatives:
            return rest

        combined = [self._combine(each) for each in alternatives]
        if all(len(each.get("enum", ())) == 1 for each in combined):
            return _with_constants(rest, combined)
        rest.pop("additionalProperties", None)  # it is not meant for the alternatives' properties
        return rest | {"anyOf": [self._labelled(each, rest) for each in alternatives]}

    def _labelled(self, alternative: Any, union: JsonObject) -> Any:
        """Tell the model which value of the union's discriminator selects this alternative."""
        discriminator = union.get("discriminator")
        reference = _reference_of(alternative)
        if not reference or not isinstance(discriminator, dict):
            return alternative
        key = str(discriminator.get("propertyName"))
        name = reference.rpartition("/")[2]
        schema = self._combine(alternative)
        if "enum" in self._combine(schema.get("properties", {}).get(key)):
            return alternative
        mapping = self._document.object(discriminator.get("mapping"), "a discriminator's mapping")
        values = [value for value, target in mapping.items() if target in (reference, name)]
        note = f"Set {key} to {' or '.join(map(json.dumps, values or [name]))}."
        description = f"{note} {schema.get('description', '')}"
        return {"allOf": [alternative], "description": description}

    def _without_read_only(self, schema: JsonObject) -> JsonObject:
        """Remove the read-only properties, both from `properties` and from `required`.

        A union may require a property that an alternative marks as read-only, or the reverse.
        """
        alternatives = schema.get("anyOf", [])
        own = self._read_only_names(schema)
        unsendable = own.union(*(self._read_only_names(self._combine(a)) for a in alternatives))
        if not unsendable:
            return schema
        properties = schema.get("properties", {})
        schema = schema | {
            "required": [n for n in schema.get("required", ()) if n not in unsendable]
        }
        if own:
            schema["properties"] = {
                name: properties[name] for name in properties if name not in own
            }
        if own and alternatives:
            marks = {"properties": dict.fromkeys(own, _READ_ONLY)}
            schema["anyOf"] = [{"allOf": [each, marks]} for each in alternatives]
        return schema

    def _read_only_names(self, schema: JsonObject) -> set[str]:
        return {
            name
            for name, each in schema.get("properties", {}).items()
            if each is False or self._combine(each).get("readOnly") is True
        }


def _with_constants(schema: JsonObject, constants: list[JsonObject]) -> JsonObject:
    """Add the constants as an enum, and their titles as a note."""
    schema = merge({"enum": [each["enum"][0] for each in constants]}, schema)
    if any(each.get("nullable") for each in constants):
        schema["nullable"] = True
    meanings = []
    for each in constants:
        value = each["enum"][0]
        meaning = each.get("title") or each.get("description")
        if meaning and meaning.lower() != str(value).lower() and value in schema["enum"]:
            meanings.append(f"{value}: {meaning}")
    return merge(schema, {"notes": [f"({'; '.join(meanings)})"]}) if meanings else schema


def _with_corrected_enum(schema: JsonObject) -> JsonObject:
    """Correct an enum with choices that could never be sent, because they are of another type."""
    types = tuple(JSON_TYPES[name] for name in schema.get("type", ()))
    if not types or "enum" not in schema:
        return schema
    if None in schema["enum"]:
        schema = schema | {"nullable": True}
    if all(choice is None or isinstance(choice, types) for choice in schema["enum"]):
        return schema
    if schema["type"] == ["array"]:  # it is meant for the items
        return merge(_without(schema, "enum"), {"items": {"enum": schema["enum"]}})
    if schema["type"] == ["string"]:  # the author forgot the quotation marks
        return schema | {"enum": [*map(_quoted, schema["enum"])]}
    return _without(schema, "type")


def _quoted(choice: Any) -> str | None:
    if choice is None:
        return None
    return json.dumps(choice) if isinstance(choice, bool) else str(choice)


def _as_json_schema(schema: JsonObject) -> JsonObject:
    """Convert the internal form of `keywords.py` to standard JSON Schema."""
    result = _without(schema, *_INTERNAL_KEYWORDS)
    if schema.get("nullable"):
        if "type" in schema:
            result["type"] = [*schema["type"], "null"]
        if "enum" in schema and None not in schema["enum"]:
            result["enum"] = [*schema["enum"], None]
        if "anyOf" in schema:
            result["anyOf"] = [*schema["anyOf"], {"type": "null"}]
    if len(result.get("type", ())) == 1:
        result["type"] = result["type"][0]
    if not schema.get("required"):
        result.pop("required", None)
    # Use a title only for an object. Generators derive other titles from the property's name.
    text = schema.get("description") or (schema.get("title", "") if "properties" in schema else "")
    if sentences := [*filter(None, [text, *schema.get("notes", ())])]:
        result["description"] = " ".join(sentences)
    return result


def _reference_of(given: Any) -> str | None:
    reference = given.get("$ref") if isinstance(given, dict) else None
    return reference if isinstance(reference, str) else None


def _without(schema: JsonObject, *keywords: str) -> JsonObject:
    return {keyword: value for keyword, value in schema.items() if keyword not in keywords}
