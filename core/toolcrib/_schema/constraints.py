"""What `Annotated` metadata says: a description, bounds and predicates.

Markers are known by their attributes, which annotated-types, pydantic and msgspec share,
so none of those is imported.
"""

import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from toolcrib._schema import Schema

_BOUNDS: dict[str, tuple[str, str, Callable[[Any, Any], bool]]] = {
    "gt": ("exclusiveMinimum", "above", operator.gt),
    "ge": ("minimum", "at least", operator.ge),
    "lt": ("exclusiveMaximum", "below", operator.lt),
    "le": ("maximum", "at most", operator.le),
    "multiple_of": ("multipleOf", "a multiple of", lambda value, step: value % step == 0),
}
_LENGTH_KEYWORDS = {"string": "Length", "array": "Items", "object": "Properties"}

Rule = tuple[str, Callable[[Any], bool]]


def constrain(schema: Schema, metadata: Iterable[Any]) -> Schema:
    """A copy of the schema with all of the metadata that JSON Schema can state."""
    markers = list(_flatten(metadata))
    schema = _bounded(schema, markers)
    for marker in markers:
        text = getattr(marker, "description", None) or getattr(marker, "documentation", marker)
        if isinstance(text, str):
            schema["description"] = text
    return schema


def unstated_rules(hint: Any, metadata: Iterable[Any]) -> list[Rule]:
    """The checks that only Python can make: predicates, and bounds on dates or decimals."""
    rules: list[Rule] = []
    for marker in _flatten(metadata):
        if type(marker).__name__ == "Predicate":
            rules.append((f"pass {getattr(marker.func, '__qualname__', 'a check')}", marker.func))
        for name, (_, words, holds) in _BOUNDS.items():
            limit = getattr(marker, name, None)
            if limit is not None and hint not in (int, float):
                rules.append((f"be {words} {limit}", _bound_check(holds, limit)))
    return rules


def _bound_check(holds: Callable[[Any, Any], bool], limit: Any) -> Callable[[Any], bool]:
    if isinstance(limit, float):
        # The schema checks floats. A Decimal is compared with the digits that were written.
        return lambda value: (
            isinstance(value, int | float | None) or holds(value, type(value)(str(limit)))
        )
    return lambda value: value is None or holds(value, limit)


def _flatten(metadata: Iterable[Any]) -> Iterator[Any]:
    for marker in metadata:
        if getattr(marker, "__is_annotated_types_grouped_metadata__", False):
            yield from _flatten(marker)
        else:
            yield marker
            if type(marker).__name__ == "FieldInfo":
                yield from _flatten(marker.metadata)


def _bounded(schema: Schema, markers: list[Any]) -> Schema:
    if "anyOf" in schema:
        return schema | {"anyOf": [_bounded(arm, markers) for arm in schema["anyOf"]]}
    schema, kind = dict(schema), schema.get("type", "")
    for marker in markers:
        if kind in ("integer", "number"):
            for name, (keyword, _, _) in _BOUNDS.items():
                if hasattr(limit := getattr(marker, name, None), "__float__"):
                    schema[keyword] = limit if isinstance(limit, int) else float(limit)  # type: ignore[arg-type]
        if kind in _LENGTH_KEYWORDS:
            for end in ("min", "max"):
                if (length := getattr(marker, f"{end}_length", None)) is not None:
                    schema[end + _LENGTH_KEYWORDS[kind]] = length
        if kind == "string" and (pattern := getattr(marker, "pattern", None)):
            schema["pattern"] = getattr(pattern, "pattern", pattern)
    return schema
