"""Comparing the keywords of two schemas that can be judged without following references."""

from collections.abc import Iterator
from typing import Any

from toolcrib_devtools._diff.changes import BREAKING, COMPATIBLE, Change, wording_changes
from toolcrib_devtools._schemas import DEFINITION_KEYWORDS, Schema, names_in, to_json, walk

ALL_TYPES = frozenset({"object", "array", "string", "number", "integer", "boolean", "null"})

_LOWER_BOUNDS = {"minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"}
_UPPER_BOUNDS = {"maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"}
# No other keyword depends on these, so removing one can only make a schema accept more values.
_INDEPENDENT_KEYWORDS = _LOWER_BOUNDS | _UPPER_BOUNDS | {
    "pattern", "format", "multipleOf", "uniqueItems", "not", "propertyNames",
    "allOf", "anyOf", "oneOf",
}  # fmt: skip
_WORDING_KEYWORDS = {
    "description", "title", "examples", "$comment", "deprecated", "readOnly", "writeOnly",
}  # fmt: skip


def is_wording(keyword: str) -> bool:
    """Return whether a keyword only informs the reader, and has no effect on a call."""
    return keyword in _WORDING_KEYWORDS or keyword.startswith("x-")


def constraints_of(schema: Schema) -> Schema:
    """Return the keywords that decide whether a value is valid, with `const` written as `enum`."""
    constraints = {
        keyword: value
        for keyword, value in schema.items()
        if not is_wording(keyword) and keyword not in ("default", *DEFINITION_KEYWORDS)
    }
    if "const" in constraints and "enum" not in constraints:
        constraints["enum"] = [constraints.pop("const")]
    return constraints


def types_of(schema: Schema) -> frozenset[str]:
    """Return the JSON types that a schema's `type` accepts."""
    types = names_in(schema["type"]) if schema.get("type") else ALL_TYPES
    return (types | {"integer"}) if "number" in types else types


def annotation_changes(old: Schema, new: Schema, subject: str) -> Iterator[Change]:
    """Yield the changes to the wording and to the default."""
    for keyword in sorted(filter(is_wording, {*old, *new})):
        yield from wording_changes(
            f"the {keyword} of {subject}", old.get(keyword), new.get(keyword)
        )
    if _show(old, "default") != _show(new, "default"):
        # A call that relied on the old default now does something else.
        kind = BREAKING if "default" in old else COMPATIBLE
        yield keyword_change(kind, "default", old, new, subject)


def type_and_enum_changes(old: Schema, new: Schema, subject: str) -> Iterator[Change]:
    """Yield the changes to `type` and `enum`."""
    if types_of(old) != types_of(new):
        kind = COMPATIBLE if types_of(old) <= types_of(new) else BREAKING
        yield keyword_change(kind, "type", old, new, subject)

    if "enum" in old and "enum" in new:
        before = set(map(to_json, old["enum"]))
        after = set(map(to_json, new["enum"]))
        if lost := sorted(before - after):
            yield Change(BREAKING, f"{subject} no longer takes {', '.join(lost)}")
        if gained := sorted(after - before):
            yield Change(COMPATIBLE, f"{subject} now also takes {', '.join(gained)}")
    elif "enum" in old:
        yield keyword_change(COMPATIBLE, "enum", old, new, subject)
    elif "enum" in new:
        yield keyword_change(BREAKING, "enum", old, new, subject)


def is_relaxed(keyword: str, old: Schema, new: Schema) -> bool:
    """Return whether a keyword's change can only make the schema accept more values."""
    before: Any = old.get(keyword)
    if keyword not in new:
        # If the keyword declared parameters, those are gone too, which breaks their callers.
        had_parameters = any(
            "properties" in schema or "$ref" in schema for _, schema in walk({keyword: before})
        )
        return keyword in _INDEPENDENT_KEYWORDS and not had_parameters
    after = new[keyword]
    if type(before) not in (int, float) or type(after) not in (int, float):
        return False
    if keyword in _LOWER_BOUNDS:
        return bool(after < before)
    return keyword in _UPPER_BOUNDS and after > before


def keyword_change(kind: str, keyword: str, old: Schema, new: Schema, subject: str) -> Change:
    """Return a change that shows a keyword's old and new values."""
    before = _show(old, keyword)
    after = _show(new, keyword)
    return Change(kind, f"the {keyword} of {subject} was {before}, and is {after}")


def _show(schema: Schema, keyword: str) -> str:
    return to_json(schema[keyword]) if keyword in schema else "unset"
