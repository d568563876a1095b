"""The keywords that a provider would refuse or drop, as sentences for a description."""

from typing import Any

from toolcrib._schema import LISTED_SUBSCHEMAS, NAMED_SUBSCHEMAS, ONE_SUBSCHEMA, Schema
from toolcrib._schema.encoding import dumps
from toolcrib._schema.wording import LIMITS, expected, limits
from toolcrib._text import shorten

_LONGEST_NOTE = 1500
_OTHER_RULES = frozenset({"dependentRequired", "minContains", "maxContains", "const", "enum"})
_RULES = (ONE_SUBSCHEMA | LISTED_SUBSCHEMAS | NAMED_SUBSCHEMAS | _OTHER_RULES) - {"$defs"}


def restated(lost: Schema, *, is_root: bool = False) -> str:
    if not lost:
        return ""
    rest, notes = dict(lost), []
    if bounds := limits({k: rest.pop(k) for k in (*LIMITS, "format") if k in rest}):
        text = ", ".join(bounds)
        notes.append(text[0].upper() + text[1:])
    for keyword, count in ("anyOf", "at least one"), ("oneOf", "exactly one"):
        arms = [arm for arm in rest.get(keyword, ()) if isinstance(arm, dict)]
        if arms and (is_root or all(arm.keys() == {"required"} for arm in arms)):
            del rest[keyword]
            notes.append(f"Give {count} of these: {'; '.join(map(_arm, arms))}")
    if rest.get("oneOf") == []:  # it became anyOf
        del rest["oneOf"]
        notes.append("Exactly one of its alternatives must fit")
    if required := rest.get("required"):
        notes.append(f"It needs the keys {', '.join(required)}")
    if fixed := rest.pop("prefixItems", None):
        notes.append(f"In this order: {', '.join(map(in_words, fixed))}")
    if isinstance(others := rest.pop("additionalProperties", None), dict) and others:
        notes.append(f"It takes keys of your choice, each with: {in_words(others)}")
    if rules := {keyword: value for keyword, value in rest.items() if keyword in _RULES}:
        notes.append(f"It must satisfy the JSON Schema {dumps(rules)}")
    notes += ["Deprecated"] * (rest.get("deprecated") is True)
    notes += [f"For example: {dumps(example)}" for example in rest.get("examples", ())[:1]]
    notes += [f"Default: {dumps(rest['default'])}"] if rest.get("default") is not None else []
    # A full stop after a pattern would read as a part of it.
    return " ".join(
        shorten(note, _LONGEST_NOTE) + "." * ("pattern" not in lost or note is not notes[0])
        for note in notes
    )


def in_words(schema: Any) -> str:
    """A few words where they say it all, and else the schema itself."""
    if not isinstance(schema, dict):
        return expected(schema, {})
    stated = {k for k, v in schema.items() if v is not False} - {"type", "description", "required"}
    if stated == {"items"}:
        return f"array of {described(schema['items'])}"
    if '"properties"' not in dumps(schema):
        return expected(schema, {})
    if stated != {"properties"}:
        return dumps(schema)
    fields = (
        f"{key}{'?' * (key not in schema.get('required', ()))}: {described(part)}"
        for key, part in schema["properties"].items()
    )
    return f"{{{', '.join(fields)}}}"


def described(schema: Any) -> str:
    words, about = in_words(schema), isinstance(schema, dict) and schema.get("description")
    return f"{words} ({about})" if about and not words.startswith('{"') else words


def _arm(arm: Schema) -> str:
    properties, required = arm.get("properties", {}), arm.get("required", [])

    def named(key: str) -> str:
        part = properties.get(key)
        is_tag = isinstance(part, dict) and part.keys() & {"const", "enum"}
        return f"{key} = {expected(part, {})}" if is_tag else key

    text = " and ".join(map(named, required))
    if optional := [named(key) for key in properties if key not in required]:
        text += f" (optionally {', '.join(optional)})"
    others = {k: v for k, v in arm.items() if k in _RULES - {"properties", "additionalProperties"}}
    return f"{text} {dumps(others) if others else ''}".strip() or "nothing"
