"""A tool's other names: its aliases, and copies of it under a prefix or under former names."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from toolcrib._schema import Schema
from toolcrib._tools.base import Tool, definition_of, set_declaration
from toolcrib._tools.definition import Backdating
from toolcrib._tools.descriptor import traits_of
from toolcrib._tools.options import Changes
from toolcrib._tools.siblings import Siblings
from toolcrib._tools.state import declaration_of


def aliases_of(tool: Tool) -> tuple[str, ...]:
    """Return `tool.descriptor.aliases`, without building the tool's definition."""
    declaration = declaration_of(tool)
    aliases = traits_of(declaration.descriptor, declaration.traits).aliases
    return aliases and tuple(alias for alias in aliases if alias != tool.name)


def names_and_aliases(tools: Iterable[Tool]) -> frozenset[str]:
    """Return every name by which one of the tools can be called."""
    return frozenset(name for tool in tools for name in (tool.name, *aliases_of(tool)))


def add_prefix(tool: Tool, prefix: str, siblings: Collection[str]) -> Tool:
    """Return a copy with a prefix before its name and aliases.

    `siblings` are the `names_and_aliases` of all the tools that receive this prefix.
    """
    changes: Changes = {"name": prefix + tool.name}
    if aliases := aliases_of(tool):
        changes["aliases"] = [prefix + alias for alias in aliases]
    prefixed = tool.replace(**changes)
    groups = (*declaration_of(tool).siblings, Siblings(prefix, siblings))
    set_declaration(prefixed, declaration_of(prefixed)._replace(siblings=groups))
    return prefixed


def prefix_of(tool: Tool) -> str:
    """Return all the prefixes that a tool has received, as they stand before its name."""
    return "".join(group.prefix for group in reversed(declaration_of(tool).siblings))


def under_former_names(tool: Tool, name: str, schema: Schema) -> Tool:
    """Return the tool as it was offered before a rename. Calls still go by its current names.

    Args:
        name: Its current name, or one of its aliases.
        schema: The schema that it had then, which shows what its parameters were called.
    """
    definition = definition_of(tool)
    shape = definition.body.shape.with_former_names(schema)
    if shape is None and name == tool.name:
        return tool
    examples = definition.descriptor.examples
    former = tool.replace(
        name=name,
        aliases=[tool.name, *aliases_of(tool)],
        examples=examples if shape is None else map(shape.rename, examples),
    )
    backdating = Backdating(tool.name, shape)
    set_declaration(former, declaration_of(former)._replace(backdating=backdating))
    return former


def standing_in_for(lazy: Tool, real: Tool, options: Mapping[str, Any]) -> Tool:
    """Return the real tool behind a lazy one, with the lazy one's options, names and origin."""
    declared = declaration_of(lazy)
    # A deny rule must hold for an alias that only the real tool declares.
    prefix = prefix_of(lazy)
    changes: Any = {**options, **traits_of(declared.descriptor, declared.traits).in_use()}
    changes.pop("examples", None)  # they were written for the lazy descriptor's schema
    if aliases := [*aliases_of(lazy), *(prefix + alias for alias in aliases_of(real))]:
        changes["aliases"] = aliases
    changed = real.replace(**changes)
    own = declaration_of(changed)
    set_declaration(
        changed, own._replace(provenance=declared.provenance, siblings=declared.siblings)
    )
    return changed
