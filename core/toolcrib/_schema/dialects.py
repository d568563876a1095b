"""Converting a raw schema to draft 2020-12, and fixing the small faults that real servers ship."""

import graphlib
import json
import re
from typing import Any, NamedTuple

from toolcrib._schema import Schema, follow, map_subschemas, unquote
from toolcrib._schema.keywords import TYPE_NAMES, fix_values, schema_error, upgrade_keywords
from toolcrib._schema.misplaced import Definitions

# These keywords do not affect validation, so one whose value has another type is just dropped.
_ANNOTATION_TYPES: dict[str, type] = {
    **dict.fromkeys(("title", "description", "format", "$comment", "$id", "$anchor"), str),
    **dict.fromkeys(("contentEncoding", "contentMediaType"), str),
    **dict.fromkeys(("deprecated", "readOnly", "writeOnly"), bool),
    "examples": list,
}
# Up to draft 7, the keywords next to a `$ref` are ignored. These are harmless, and are kept.
_KEPT_BESIDE_REFERENCE = {"$ref", "$defs", "definitions", "default", *_ANNOTATION_TYPES} - {"$id"}
# The subschemas of these keywords apply to the same value as their parent, not to a part of it.
_IN_PLACE_KEYWORDS = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas")
_MAX_CHECKS_OF_ONE_VALUE = 10_000


def standard_form(schema: Schema) -> Schema:
    """Return a copy of a raw schema in draft 2020-12, with its common faults fixed.

    The schema must be plain JSON data, as `encode_exactly` returns it.

    Raises:
        ToolcribError: A fault cannot be fixed. The message names its location.
    """
    is_old_draft = bool(re.search(r"draft-0[3-7]", str(schema.get("$schema"))))
    return _Normaliser(is_old_draft).normalise(json.loads(json.dumps(schema)))


class _Reference(NamedTuple):
    subschema: Schema  # the one that has the `$ref`
    pointer: str  # where that subschema is


class _Normaliser:
    """Normalises one schema. It collects identifiers and references, and then links them."""

    def __init__(self, is_old_draft: bool) -> None:
        self._is_old_draft = is_old_draft
        self._references: list[_Reference] = []
        self._identifiers: dict[str, str] = {}  # the pointer to each `$id` and `$anchor`
        self._scopes: list[str] = []  # the pointers to the `$id`s below the root
        # For each subschema's pointer, the pointers to those that it applies to the same value.
        self._applied_in_place: dict[str, list[str]] = {}
        self._has_anchors = False
        self._needs_validator = False  # Only the validator can tell if the references resolve.

    def normalise(self, given: Schema) -> Schema:
        root: Schema = self._normalise_subschema(given, "#")
        if self._scopes and not self._has_anchors:
            self._merge_scopes(root)
        if self._references and not self._scopes:  # Nested scopes are left to the validator.
            definitions = Definitions.of(root)
            for reference in self._references:  # Linking may add more of them.
                self._link(reference, root, definitions)
        if self._references:
            _check_reference_graph(self._applied_in_place)
        if self._needs_validator:
            from toolcrib._schema.validation import Validator  # It is slow to import.

            Validator(root)
        return root

    def _normalise_subschema(self, given: Any, pointer: str) -> Any:
        self._applied_in_place[pointer] = []
        if isinstance(given, bool):
            return given
        if given in (None, []) or (isinstance(given, str) and given.lower() in TYPE_NAMES):
            given = {"type": given}
        if not isinstance(given, dict):
            raise schema_error(pointer, "a schema", given)

        schema = {keyword: value for keyword, value in given.items() if _is_kept(keyword, value)}
        if self._is_old_draft and "$ref" in schema and pointer != "#":
            schema = {key: value for key, value in schema.items() if key in _KEPT_BESIDE_REFERENCE}
        fix_values(schema, pointer)
        upgrade_keywords(schema)

        def normalise_child(child: Any, step: str) -> Any:
            if step.startswith(_IN_PLACE_KEYWORDS):
                self._applied_in_place[pointer].append(f"{pointer}/{step}")
            return self._normalise_subschema(child, f"{pointer}/{step}")

        schema = map_subschemas(schema, normalise_child)
        self._collect(schema, pointer)
        return schema

    def _collect(self, schema: Schema, pointer: str) -> None:
        """Record a subschema's identifiers and its reference."""
        for keyword in ("$anchor", "$dynamicAnchor"):
            if keyword in schema:
                self._identifiers[f"#{schema[keyword]}"] = pointer
        if schema.keys() & {"$anchor", "$dynamicAnchor", "$dynamicRef"}:
            self._has_anchors = True
            self._needs_validator = True
        if "$id" in schema:
            self._identifiers[schema["$id"].rstrip("#")] = pointer
            self._needs_validator = True
            if pointer != "#":
                self._scopes.append(pointer)
        if "$ref" in schema:
            self._references.append(_Reference(schema, pointer))

    def _merge_scopes(self, root: Schema) -> None:
        """Turn a bundle of documents into one document, by removing the nested `$id`s.

        Nothing changes if a reference could be ambiguous, or does not spell an `$id` exactly.
        """
        has_repeated_id = not set(self._scopes) <= set(self._identifiers.values())
        if self._references and has_repeated_id:
            return
        targets = []
        for subschema, pointer in self._references:
            document, _, fragment = subschema["$ref"].partition("#")
            base = self._identifiers.get(document) if document else self._scope_of(pointer)
            if base is None:
                return
            targets.append(_quote(base) + fragment)
        for reference, target in zip(self._references, targets, strict=True):
            reference.subschema["$ref"] = target
        while self._scopes:
            del follow(root, self._scopes.pop())["$id"]

    def _scope_of(self, pointer: str) -> str:
        """Return the pointer to the innermost document that contains a subschema."""
        enclosing = [scope for scope in self._scopes if f"{pointer}/".startswith(f"{scope}/")]
        return max(enclosing, key=len, default="#")

    def _link(self, reference: _Reference, root: Schema, definitions: Definitions) -> None:
        """Check a `$ref`, rewrite it as a JSON pointer, and make sure its target is normalised."""
        uri = reference.subschema["$ref"]
        location = f"{reference.pointer}/$ref"
        document, _, fragment = uri.partition("#")
        if document and document not in self._identifiers:
            if not re.match(r"https?://json-schema\.org/", document):
                raise schema_error(location, "a place in this schema, as nothing is fetched", uri)
            self._needs_validator = True  # It has the meta-schemas built in.
            return

        pointer = self._identifiers.get(f"#{fragment}") or unquote(f"#{fragment}")
        if follow(root, pointer) is None:
            pointer = definitions.relocate(pointer, location)
        if follow(root, pointer) is None:  # `upgrade_keywords` may have moved the target.
            pointer = re.sub(r"/items(?=/\d)", "/prefixItems", pointer)
            pointer = pointer.replace("/additionalItems", "/items")
        target = follow(root, pointer)
        if target is None:
            raise schema_error(location, "a place that is in the schema", uri)

        # A target under an unknown keyword, such as OpenAPI's `components`, was not visited yet.
        if pointer not in self._applied_in_place:
            normalised = self._normalise_subschema(target, pointer)
            if isinstance(target, dict):
                target.clear()
                target.update(normalised)
        if pointer != unquote(uri):
            reference.subschema["$ref"] = _quote(pointer)
        self._applied_in_place[reference.pointer].append(pointer)


def _is_kept(keyword: str, value: Any) -> bool:
    if keyword == "$schema":
        return False
    if value is None:
        return keyword in ("const", "default")
    return isinstance(value, _ANNOTATION_TYPES.get(keyword, object))


def _check_reference_graph(applied_in_place: dict[str, list[str]]) -> None:
    """Refuse references that would check one value endlessly, or a huge number of times.

    The validator cannot be interrupted, so this must be ruled out in advance.
    """
    try:
        order = list(graphlib.TopologicalSorter(applied_in_place).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1]
        raise schema_error(cycle[0], "a reference that leads somewhere", "a loop") from None
    checks: dict[str, int] = {}
    for pointer in order:
        checks[pointer] = 1 + sum(checks[applied] for applied in applied_in_place[pointer])
        if checks[pointer] > _MAX_CHECKS_OF_ONE_VALUE + len(applied_in_place):
            expected = f"at most {_MAX_CHECKS_OF_ONE_VALUE:,} checks of a value"
            raise schema_error(pointer, expected, checks[pointer])


def _quote(pointer: str) -> str:
    """Escape a JSON pointer for use in a `$ref`, which is a URI."""
    return re.sub(r"[%\s]", lambda match: f"%{ord(match[0]):02X}", pointer)
