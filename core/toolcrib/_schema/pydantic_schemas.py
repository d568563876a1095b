"""Asking pydantic for the schema of a type, together with what that schema would not show.

The core never imports pydantic. If a type needs it, the user has imported it already.
"""

import functools
import sys
from typing import Any

from toolcrib._schema import Schema
from toolcrib._schema.aliases import former_names, with_aliases


def input_schema(adapter: Any) -> Schema:
    """Return the schema of a TypeAdapter's input, marked with former names."""
    schema: Schema = adapter.json_schema(schema_generator=_marking_generator())
    return schema


def declared_aliases(adapter: Any) -> set[str]:
    """Return every former name within a TypeAdapter's type, whether or not its schema has it."""
    names = set()
    visited = set()
    unvisited = [adapter.core_schema]
    while unvisited:
        node = unvisited.pop()
        if not isinstance(node, dict | list | tuple) or id(node) in visited:
            continue
        visited.add(id(node))
        if isinstance(node, dict):
            names.update(_aliases_on(node))
            unvisited += node.values()
        else:
            unvisited += node
    return names


def _aliases_on(core_schema: dict[str, Any]) -> list[str]:
    """Return the former names that annotate one of pydantic's core schemas.

    They are read from its list of hooks, since a marker such as `WithJsonSchema` keeps the hooks
    before it from being called.
    """
    metadata = core_schema.get("metadata")
    if not isinstance(metadata, dict):
        return []
    hooks = metadata.get("pydantic_js_annotation_functions", ())
    return former_names(getattr(hook, "__self__", None) for hook in hooks)


@functools.cache
def _marking_generator() -> type:
    base: Any = sys.modules["pydantic.json_schema"].GenerateJsonSchema

    class MarkingGenerator(base):  # type: ignore[misc]
        def generate_inner(self, schema: Any) -> Schema:
            return with_aliases(super().generate_inner(schema), _aliases_on(schema))

    return MarkingGenerator
