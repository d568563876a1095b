"""Restating the keywords that a provider would refuse or ignore as sentences in a description."""

from typing import Any

from toolcrib._schema import LISTED_SUBSCHEMAS, NAMED_SUBSCHEMAS, ONE_SUBSCHEMA, Schema
from toolcrib._schema.encoding import dumps
from toolcrib._schema.wording import LIMITS, expected, limits
from toolcrib._text import shorten

_LONGEST_NOTE = 1500
# These keywords constrain a value. Where there is no sentence for one, its JSON is quoted.
_CONSTRAINTS = (
    ONE_SUBSCHEMA
    | LISTED_SUBSCHEMAS
    | NAMED_SUBSCHEMAS
    | {"dependentRequired", "minContains", "maxContains", "const", "enum"}
) - {"$defs"}


def add_note(schema: Schema, note: str) -> None:
    """Append a sentence to the schema's description."""
    if not note:
        return
    description = schema.get("description", "").rstrip()
    if description[-1:].isalnum():
        description += "."
    schema["description"] = f"{description} {note}".lstrip()


def restate(removed: Schema, *, is_root: bool = False) -> str:
    """Return sentences that say what the keywords removed from a subschema had required."""
    if not removed:
        return ""
    sentences = []
    bounds = limits({key: value for key, value in removed.items() if key in (*LIMITS, "format")})
    if bounds:
        text = shorten(", ".join(bounds), _LONGEST_NOTE)
        # A full stop after a pattern would look like a part of the pattern.
        full_stop = "" if "pattern" in removed else "."
        sentences.append(text[0].upper() + text[1:] + full_stop)
    for note in [*_constraint_notes(removed, is_root), *_annotation_notes(removed)]:
        sentences.append(shorten(note, _LONGEST_NOTE) + ".")
    return " ".join(sentences)


def _constraint_notes(removed: Schema, is_root: bool) -> list[str]:
    remaining = dict(removed)
    notes = []
    for keyword, count in [("anyOf", "at least one"), ("oneOf", "exactly one")]:
        alternatives = [each for each in remaining.get(keyword, ()) if isinstance(each, dict)]
        only_require_keys = all(each.keys() == {"required"} for each in alternatives)
        if alternatives and (is_root or only_require_keys):
            del remaining[keyword]
            choices = "; ".join(_describe_keys(each) for each in alternatives)
            notes.append(f"Give {count} of these: {choices}")
    if remaining.get("oneOf") == []:  # Its alternatives were kept, as an anyOf.
        del remaining["oneOf"]
        notes.append("Exactly one of its alternatives must fit")

    if required := remaining.get("required"):
        notes.append(f"It needs the keys {', '.join(required)}")
    if leading_items := remaining.pop("prefixItems", None):
        notes.append(f"In this order: {', '.join(map(_summarise, leading_items))}")
    other_values = remaining.pop("additionalProperties", None)
    if isinstance(other_values, dict) and other_values:
        notes.append(f"It takes keys of your choice, each with: {_summarise(other_values)}")
    if constraints := {key: value for key, value in remaining.items() if key in _CONSTRAINTS}:
        notes.append(f"It must satisfy the JSON Schema {dumps(constraints)}")
    return notes


def _annotation_notes(removed: Schema) -> list[str]:
    notes = []
    if removed.get("deprecated") is True:
        notes.append("Deprecated")
    if examples := removed.get("examples"):
        notes.append(f"For example: {dumps(examples[0])}")
    if removed.get("default") is not None:
        notes.append(f"Default: {dumps(removed['default'])}")
    return notes


def describe(schema: Any) -> str:
    """Return a short summary of a schema, followed by its description."""
    summary = _summarise(schema)
    description = schema.get("description") if isinstance(schema, dict) else None
    if not description or summary.startswith('{"'):  # The schema's JSON includes the description.
        return summary
    return f"{summary} ({description})"


def _summarise(schema: Any) -> str:
    """Return a few words if they say all that the schema does, and otherwise the schema's JSON."""
    if not isinstance(schema, dict):
        return expected(schema, {})
    keywords = {keyword for keyword, value in schema.items() if value is not False}
    keywords -= {"type", "description", "required"}
    if keywords == {"items"}:
        return f"array of {describe(schema['items'])}"
    if '"properties"' not in dumps(schema):
        return expected(schema, {})
    if keywords != {"properties"}:
        return dumps(schema)
    fields = []
    for name, subschema in schema["properties"].items():
        optional_mark = "" if name in schema.get("required", ()) else "?"
        fields.append(f"{name}{optional_mark}: {describe(subschema)}")
    return "{" + ", ".join(fields) + "}"


def _describe_keys(alternative: Schema) -> str:
    """Describe one alternative of an object by its keys: `kind = "box" and size`."""
    properties = alternative.get("properties", {})
    required = alternative.get("required", [])

    def describe_key(name: str) -> str:
        subschema = properties.get(name)
        is_tag = isinstance(subschema, dict) and subschema.keys() & {"const", "enum"}
        return f"{name} = {expected(subschema, {})}" if is_tag else name

    text = " and ".join(describe_key(name) for name in required)
    if optional := [describe_key(name) for name in properties if name not in required]:
        text += f" (optionally {', '.join(optional)})"
    other_constraints = {
        keyword: value
        for keyword, value in alternative.items()
        if keyword in _CONSTRAINTS and keyword not in ("properties", "additionalProperties")
    }
    if other_constraints:
        text += f" {dumps(other_constraints)}"
    return text.strip() or "nothing"
