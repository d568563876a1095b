"""The commands `list` and `show`, which describe the allowed tools."""

import re
from collections.abc import Iterator
from typing import Any

import click

from toolcrib._cli.completion import tool_names
from toolcrib._cli.options import json_option, pass_config
from toolcrib._cli.plugins_command import hint_for_no_plugins
from toolcrib._cli.table import print_table
from toolcrib._cli.terminal import echo, print_json, stdout_to_stderr
from toolcrib._config.config import Config
from toolcrib._plugins.assembly import assemble_plugins
from toolcrib._schema import Schema, expand, unescape, union_alternatives
from toolcrib._schema.encoding import dumps
from toolcrib._schema.wording import expected
from toolcrib._text import visible
from toolcrib._tools.base import Tool, definition_of
from toolcrib._tools.listings import description_in

_END_OF_SENTENCE = re.compile(r"(?<=\w\w\.)\s+(?=[A-Z])|\n\s*\n")
_NAME_IN_POINTER = re.compile(r"/(?:properties|\$defs)/([^/]*)")


@click.command("list")
@json_option
@pass_config
def list_tools(config: Config, as_json: bool) -> None:
    """List the allowed tools."""
    with stdout_to_stderr():
        assembly = assemble_plugins(config)
    tools = assembly.registry.tools
    if as_json:
        print_json([_tool_record(tool) for tool in tools])
    elif tools:
        rows = [(tool.name, tool.plugin or "", _summary(tool)) for tool in tools]
        print_table(("TOOL", "PLUGIN", "DESCRIPTION"), rows)
    if not assembly.statuses:
        echo(hint_for_no_plugins(), err=True)
    elif not tools:
        echo("No tools. `toolcrib plugins` says why.", err=True)


@click.command()
@click.argument("name", metavar="TOOL", shell_complete=tool_names)
@click.option("--format", "format_name", metavar="FORMAT", help="Print a provider's definition.")
@pass_config
def show(config: Config, name: str, format_name: str | None) -> None:
    """Show a tool's description and parameters. TOOL may be an alias."""
    with stdout_to_stderr():
        registry = assemble_plugins(config).registry
    tool = registry[name]
    if format_name:
        from toolcrib._formats import FormatTranslator  # large, and only this option needs it

        print_json(FormatTranslator(format_name, registry).definitions([tool])[0])
        return
    echo(f"{tool.name} ({', '.join(_labels(tool))})", bold=True)
    description = description_in(registry, tool)
    echo(f"{description}\n" if description else "")
    if facts := list(_facts(tool)):
        echo("\n".join(map(visible, facts)) + "\n")
    schema = definition_of(tool).shape.schema
    if rows := list(_parameter_rows(schema, root=schema)):
        print_table(("PARAMETER", "TYPE", "DEFAULT", "DESCRIPTION"), rows)
    else:
        echo("It lists no parameters.")
    if examples := tool.descriptor.examples:
        echo("\nExamples:", bold=True)
        for example in examples:
            echo(visible(dumps(example)))


def _tool_record(tool: Tool) -> dict[str, Any]:
    return {
        "name": tool.name,
        "description": tool.description,
        "plugin": tool.plugin,
        "version": tool.plugin_version,
        "schema": tool.descriptor.schema,
        "read_only": bool(tool.read_only),
        "hidden": bool(tool.hidden),
        "tags": tool.descriptor.tags,
        "needs_permission": _needs_permission(tool),
    }


def _needs_permission(tool: Tool) -> bool:
    return bool(tool.approval or tool.permissions)


def _summary(tool: Tool) -> str:
    """Return the first sentence of the description, marked if the tool is hidden or deprecated."""
    flags = {"hidden": tool.hidden, "deprecated": tool.descriptor.deprecated is not None}
    marks = ", ".join(mark for mark, is_set in flags.items() if is_set)
    sentence = _first_sentence(tool.description)
    return f"({marks}) {sentence}" if marks else sentence


def _labels(tool: Tool) -> list[str]:
    source = " ".join(filter(None, (tool.plugin, tool.plugin_version)))
    flags = {
        "read-only": tool.read_only,
        "idempotent": tool.descriptor.idempotent,
        "destructive": tool.descriptor.destructive,
        "not destructive": tool.descriptor.destructive is False,
        "sequential": tool.sequential,
        "hidden": tool.hidden,
        "needs permission": _needs_permission(tool),
    }
    return [source, *(label for label, is_set in flags.items() if is_set)]


def _facts(tool: Tool) -> Iterator[str]:
    """Yield a line for each optional part of the descriptor that the tool uses."""
    descriptor = tool.descriptor
    if descriptor.deprecated is not None:
        yield f"Deprecated: {descriptor.deprecated}"
    if descriptor.title:
        yield f"Title: {descriptor.title}"
    if descriptor.tags:
        yield f"Tags: {', '.join(descriptor.tags)}"
    if descriptor.aliases:
        yield f"Aliases: {', '.join(descriptor.aliases)}"
    for pointer, aliases in definition_of(tool).shape.aliases.items():
        # A field of a named type is shown with that name, as in Filter.state.
        path = ".".join(map(unescape, _NAME_IN_POINTER.findall(pointer)))
        yield f"Aliases of the parameter {path}: {', '.join(aliases)}"


def _parameter_rows(
    schema: Schema, root: Schema, prefix: str = "", open_references: tuple[str, ...] = ()
) -> Iterator[tuple[str, ...]]:
    """Yield a row for each property, followed by rows for the properties nested in it.

    `open_references` are the definitions that are being listed, so that a recursive type ends.
    """
    for name, subschema in schema.get("properties", {}).items():
        field = expand(subschema, root)
        if name in schema.get("required", ()):
            default = "required"
        else:
            default = dumps(field["default"]) if "default" in field else "optional"
        yield prefix + name, expected(field, root), default, field.get("description", "")

        for alternative in [expand(arm, root) for arm in union_alternatives(field)] or [field]:
            is_array = "items" in alternative
            nested = expand(alternative["items"], root) if is_array else alternative
            nested_prefix = prefix + name + ("[]." if is_array else ".")
            reference = nested.get("$ref")
            if not reference:
                yield from _parameter_rows(nested, root, nested_prefix, open_references)
            elif reference not in open_references:
                references = (*open_references, reference)
                yield from _parameter_rows(nested, root, nested_prefix, references)


def _first_sentence(text: str) -> str:
    return _END_OF_SENTENCE.split(text.strip(), maxsplit=1)[0]
