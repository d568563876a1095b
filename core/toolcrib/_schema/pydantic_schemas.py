"""Asking pydantic for the schema of a type, together with what that schema would not show.

The core never imports pydantic. If a type needs it, the user has imported it already.
"""

import functools
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from toolcrib._errors import ToolcribError
from toolcrib._schema import Schema
from toolcrib._schema.aliases import HIDDEN_KEYWORD, former_names, with_aliases
from toolcrib._schema.fields import HIDDEN_WITHOUT_DEFAULT, FieldError


class InputSchema(NamedTuple):
    """The schema of a type's input, marked with its former names and hidden keys.

    Attributes:
        alias_names: Every former name outside the hidden fields, even if the schema lacks it.
    """

    schema: Schema
    alias_names: set[str]


def input_schema(adapter: Any) -> InputSchema:
    """Describe the input of a TypeAdapter. Raise `FieldError` for a required hidden field."""
    generator = _marking_generator()()
    schema = generator.generate(adapter.core_schema, mode="validation")
    return InputSchema(schema, _alias_names(adapter.core_schema, generator.omitted))


def _alias_names(root: dict[str, Any], omitted: set[int]) -> set[str]:
    """Return the former names within a core schema, apart from the parts with `omitted` ids."""
    definitions = {each["ref"]: each for each in root.get("definitions", ())}
    names = set()
    visited = set(omitted)
    unvisited = [root["schema"] if definitions else root]
    while unvisited:
        node = unvisited.pop()
        if not isinstance(node, dict | list | tuple) or id(node) in visited:
            continue
        visited.add(id(node))
        if not isinstance(node, dict):
            unvisited += node
            continue
        names.update(_aliases_on(node))
        unvisited += node.values()
        if isinstance(reference := node.get("schema_ref"), str):
            unvisited.append(definitions.get(reference))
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


def _keys_of(name: str, field: Mapping[str, Any]) -> list[str]:
    """Return each key from which pydantic might read a field."""
    alias = field.get("validation_alias", name)
    if isinstance(alias, str):
        return [name, alias]
    paths = alias if isinstance(alias[0], list) else [alias]
    return [name, *(path[0] for path in paths)]


def _may_fill_fields(cls: Any) -> bool:
    """Return whether a class has code that can supply a field before pydantic requires it."""
    decorators = getattr(cls, "__pydantic_decorators__", None)
    validators = [*decorators.model_validators.values()] if decorators else []
    runs_first = any(validator.info.mode != "after" for validator in validators)
    return runs_first or getattr(cls, "__pydantic_custom_init__", False)


@functools.cache
def _marking_generator() -> type:
    base: Any = sys.modules["pydantic.json_schema"].GenerateJsonSchema
    omit_error: type[Exception] = sys.modules["pydantic_core"].PydanticOmit

    class MarkingGenerator(base):  # type: ignore[misc]
        """Adds our two keywords. `omitted` has the ids of the core schemas that it left out."""

        def __init__(self) -> None:
            super().__init__()
            self.omitted: set[int] = set()
            self._classes: list[Any] = []  # those whose schemas are being generated

        def generate_inner(self, schema: Any) -> Schema:
            is_class = schema["type"] in ("model", "dataclass", "typed-dict")
            if is_class:
                self._classes.append(schema.get("cls"))
            try:
                return with_aliases(super().generate_inner(schema), _aliases_on(schema))
            except omit_error:
                self.omitted.add(id(schema))
                raise
            finally:
                if is_class:
                    self._classes.pop()

        def model_fields_schema(self, schema: Any) -> Schema:
            return self._mark_hidden(super().model_fields_schema(schema), schema["fields"])

        def dataclass_args_schema(self, schema: Any) -> Schema:
            fields = {field["name"]: field for field in schema["fields"]}
            return self._mark_hidden(super().dataclass_args_schema(schema), fields)

        def typed_dict_schema(self, schema: Any) -> Schema:
            generated = super().typed_dict_schema(schema)
            return self._mark_hidden(generated, schema["fields"], total=schema.get("total", True))

        def _mark_hidden(
            self, generated: Schema, fields: Mapping[str, Any], *, total: bool = True
        ) -> Schema:
            keys = []
            for name, field in fields.items():
                if id(field) not in self.omitted:
                    continue
                is_required = self.field_is_required(field, total)
                if is_required and not any(map(_may_fill_fields, self._classes)):
                    raise FieldError(name, ToolcribError(HIDDEN_WITHOUT_DEFAULT))
                keys += [key for key in _keys_of(name, field) if key not in generated["properties"]]
            return generated | {HIDDEN_KEYWORD: list(dict.fromkeys(keys))} if keys else generated

    return MarkingGenerator
