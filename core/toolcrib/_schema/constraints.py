"""Reading descriptions, bounds and predicates from `Annotated` metadata.

Markers are recognised by their attributes, which annotated-types, pydantic and msgspec have in
common. None of those libraries needs to be imported.
"""

import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from toolcrib._schema import Schema


class RuntimeCheck(NamedTuple):
    """A constraint that JSON Schema cannot express, and that is checked on the typed value."""

    requirement: str  # It completes the sentence "The value must ...".
    passes: Callable[[Any], bool]


class _Bound(NamedTuple):
    attribute: str  # of the marker
    keyword: str  # of JSON Schema
    wording: str
    compare: Callable[[Any, Any], bool]


_BOUNDS = (
    _Bound("gt", "exclusiveMinimum", "above", operator.gt),
    _Bound("ge", "minimum", "at least", operator.ge),
    _Bound("lt", "exclusiveMaximum", "below", operator.lt),
    _Bound("le", "maximum", "at most", operator.le),
    _Bound("multiple_of", "multipleOf", "a multiple of", lambda value, step: value % step == 0),
)
# For each JSON type, the keyword that each attribute of a marker becomes.
_LENGTH_KEYWORDS = {
    "string": {"min_length": "minLength", "max_length": "maxLength"},
    "array": {"min_length": "minItems", "max_length": "maxItems"},
    "object": {"min_length": "minProperties", "max_length": "maxProperties"},
}


def constrain(schema: Schema, metadata: Iterable[Any]) -> Schema:
    """Return a copy of the schema with all of the metadata that JSON Schema can express."""
    markers = list(flatten(metadata))
    schema = _with_bounds(schema, markers)
    for marker in markers:
        # The marker is pydantic's Field, typing_extensions' Doc, or a plain string.
        text = getattr(marker, "description", None) or getattr(marker, "documentation", marker)
        if isinstance(text, str):
            schema["description"] = text
    return schema


def runtime_checks(hint: Any, metadata: Iterable[Any]) -> list[RuntimeCheck]:
    """Return the checks that need Python: predicates, and bounds on dates or decimals."""
    checks = []
    for marker in flatten(metadata):
        if type(marker).__name__ == "Predicate":
            name = getattr(marker.func, "__qualname__", "a check")
            checks.append(RuntimeCheck(f"pass {name}", marker.func))
        for bound in _BOUNDS:
            limit = getattr(marker, bound.attribute, None)
            if limit is not None and hint not in (int, float):
                checks.append(_bound_check(bound, limit))
    return checks


def _bound_check(bound: _Bound, limit: Any) -> RuntimeCheck:
    def passes(value: Any) -> bool:
        if value is None:
            return True
        if not isinstance(limit, float):
            return bound.compare(value, limit)
        if isinstance(value, int | float):
            return True  # The schema has checked it.
        # Compare a Decimal with the limit as it was written, not with its binary approximation.
        return bound.compare(value, type(value)(str(limit)))

    return RuntimeCheck(f"be {bound.wording} {limit}", passes)


def flatten(metadata: Iterable[Any]) -> Iterator[Any]:
    """Yield every marker, including those inside a group or a pydantic Field."""
    for marker in metadata:
        if getattr(marker, "__is_annotated_types_grouped_metadata__", False):
            yield from flatten(marker)
        else:
            yield marker
            if type(marker).__name__ == "FieldInfo":
                yield from flatten(marker.metadata)


def _with_bounds(schema: Schema, markers: list[Any]) -> Schema:
    if "anyOf" in schema:
        return schema | {"anyOf": [_with_bounds(option, markers) for option in schema["anyOf"]]}
    bounded = dict(schema)
    for marker in markers:
        bounded.update(_keywords_of(marker, schema.get("type", "")))
    return bounded


def _keywords_of(marker: Any, json_type: str) -> Schema:
    """Return the keywords that express a marker for values of one JSON type."""
    keywords: Schema = {}
    if json_type in ("integer", "number"):
        for bound in _BOUNDS:
            limit: Any = getattr(marker, bound.attribute, None)
            if hasattr(limit, "__float__"):
                keywords[bound.keyword] = limit if isinstance(limit, int) else float(limit)
    for attribute, keyword in _LENGTH_KEYWORDS.get(json_type, {}).items():
        length = getattr(marker, attribute, None)
        if length is not None:
            keywords[keyword] = length
    if json_type == "string" and (pattern := getattr(marker, "pattern", None)):
        keywords["pattern"] = getattr(pattern, "pattern", pattern)  # It may be compiled.
    return keywords
