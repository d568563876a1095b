"""Checking the definitions of tools: their descriptions, aliases and defaults."""

from collections.abc import Iterable, Iterator

import jsonschema_rs

from toolcrib import Tool
from toolcrib_devtools._check.findings import ERROR, WARNING, Finding
from toolcrib_devtools._check.providers import check_providers, full_schema
from toolcrib_devtools._schemas import (
    DEFINITION_KEYWORDS,
    Schema,
    child_path,
    properties_of,
    resolve_reference,
    to_json,
    walk,
)


def check_definition(tool: Tool) -> Iterator[Finding]:
    """Yield the problems in one tool's definition."""
    root = full_schema(tool)
    yield from _check_descriptions(tool, root)
    yield from _check_aliases_attribute(tool)
    yield from _check_defaults(tool, root)
    yield from check_providers(tool, root)


def check_descriptions_differ(tools: Iterable[Tool]) -> Iterator[Finding]:
    """Yield a warning for each tool that has the same description as an earlier one."""
    first_names: dict[str, str] = {}
    for tool in tools:
        description = " ".join(tool.description.casefold().split())
        first = first_names.setdefault(description, tool.name)
        if description and first != tool.name:
            yield Finding(
                WARNING,
                tool.name,
                f'It has the same description as "{first}", so a model cannot choose between them.',
                "Say in each description when to use that tool. To rename a tool, use aliases.",
            )


def _check_descriptions(tool: Tool, root: Schema) -> Iterator[Finding]:
    if not tool.description.strip():
        fix = "Give it a docstring that says when to use it."
        yield Finding(ERROR, tool.name, "It has no description.", fix)
    for path, schema in walk(root):
        for key, subschema in properties_of(schema).items():
            if isinstance(subschema, dict) and not _has_description(subschema, root):
                yield Finding(
                    WARNING if path else ERROR,  # A nested field's name often says enough.
                    tool.name,
                    f'The parameter "{child_path(path, "properties", key)}" has no description.',
                    'Annotate it as Annotated[TYPE, "What it is"], or list it in the docstring.',
                )


def _has_description(schema: Schema, root: Schema) -> bool:
    """Return whether a parameter or its type has a description. The type may be optional."""
    members = list(schema.get("allOf", ()))
    members += [member for member in schema.get("anyOf", ()) if member != {"type": "null"}]
    candidates = [schema]
    if len(members) == 1 and isinstance(members[0], dict):
        candidates.append(members[0])
    candidates += [resolve_reference(each["$ref"], root) for each in candidates if "$ref" in each]
    return any(
        isinstance(each, dict) and each.get("description", "").strip() for each in candidates
    )


def _check_aliases_attribute(tool: Tool) -> Iterator[Finding]:
    """Warn of `aliases` as a class attribute. Most options are attributes, but this one is not."""
    attribute = getattr(tool, "aliases", None)
    if attribute and isinstance(attribute, list | tuple) and not tool.descriptor.aliases:
        yield Finding(
            WARNING,
            tool.name,
            "Its attribute `aliases` has no effect on calls or on deny rules.",
            'If those are former names, write class NAME(Tool, aliases=["old_name"]).',
        )


def _check_defaults(tool: Tool, root: Schema) -> Iterator[Finding]:
    definitions = {keyword: root[keyword] for keyword in DEFINITION_KEYWORDS if keyword in root}
    for path, schema in walk(root):
        if "default" not in schema:
            continue
        try:
            validator = jsonschema_rs.validator_for(
                definitions | schema, offline=True, validate_formats=False
            )
        except ValueError:  # It refers to a part of the root that is not a definition.
            continue
        default = schema["default"]
        if not validator.is_valid(default):
            yield Finding(
                ERROR,
                tool.name,
                f'The default of "{path}", {to_json(default)}, does not match its schema.',
                "Change the default, or widen the type. A default of None needs `| None`.",
            )
