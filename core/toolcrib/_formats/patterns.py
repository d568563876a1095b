"""Keeping a provider's regex engine from refusing a request because of one pattern."""

from typing import Any

from toolcrib._schema import Schema, map_subschemas, walk
from toolcrib._schema.pattern_syntax import portable_pattern, with_portable_keys, works_in_rust

# Without its pattern a condition would match more values, which would make the schema stricter.
_CONDITIONS = {"not": ("not",), "if": ("if", "then", "else")}
_MAY_HAVE_PATTERNS = frozenset({"pattern", "patternProperties", "oneOf", *_CONDITIONS})


def remove_unsupported_patterns(schema: Schema) -> Schema:
    """Remove a subschema's own keywords that depend on a pattern that Rust's engine cannot run.

    Returns:
        The keywords that were removed, for `restate`.
    """
    if _MAY_HAVE_PATTERNS.isdisjoint(schema):
        return {}
    keywords = []
    if "pattern" in schema and not works_in_rust(schema["pattern"]):
        keywords.append("pattern")
    if not all(map(works_in_rust, schema.get("patternProperties", ()))):
        keywords += ["patternProperties", "additionalProperties", "unevaluatedProperties"]
    for condition, dependents in _CONDITIONS.items():
        if _has_unsupported_pattern(schema.get(condition)):
            keywords += dependents
    removed = {keyword: schema.pop(keyword) for keyword in keywords if keyword in schema}
    if "anyOf" not in schema and any(map(_has_unsupported_pattern, schema.get("oneOf", ()))):
        schema["anyOf"] = schema.pop("oneOf")  # Without their patterns, the alternatives overlap.
        removed["oneOf"] = []
    return removed


def rewrite_patterns(schema: Any) -> Any:
    """Return a copy in which every pattern has its portable spelling."""
    if not isinstance(schema, dict):
        return schema
    rewritten = map_subschemas(schema, lambda subschema, _: rewrite_patterns(subschema))
    if "pattern" in rewritten:
        rewritten["pattern"] = portable_pattern(rewritten["pattern"])
    if "patternProperties" in rewritten:
        rewritten["patternProperties"] = with_portable_keys(rewritten["patternProperties"])
    return rewritten


def _has_unsupported_pattern(schema: Any) -> bool:
    for _, subschema in walk(schema, "#"):
        patterns = [subschema.get("pattern", ""), *subschema.get("patternProperties", ())]
        if not all(map(works_in_rust, patterns)):
            return True
    return False
