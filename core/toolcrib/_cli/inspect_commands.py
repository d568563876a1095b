"""`list`, `plugins` and `show`: looking at what is installed."""

import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from toolcrib._cli.completion import tool_names
from toolcrib._cli.options import json_option, pass_config
from toolcrib._cli.terminal import echo, print_table, stdout_to_stderr

if TYPE_CHECKING:
    from toolcrib._plugins.assembly import Assembly
    from toolcrib._plugins.config import Config
    from toolcrib._schema import Schema


@click.command("list")
@json_option
@pass_config
def list_tools(config: "Config", as_json: bool) -> None:
    """List the allowed tools."""
    assembly = _assemble(config)
    tools = assembly.registry.tools
    if as_json:
        _print_json([
            {
                "name": tool.name,
                "description": tool.description,
                "plugin": tool.plugin,
                "version": tool.plugin_version,
                "schema": tool.descriptor.schema,
            }
            for tool in tools
        ])  # fmt: skip
    elif tools:
        rows = [(t.name, t.plugin or "", _first_sentence(t.description)) for t in tools]
        print_table(("TOOL", "PLUGIN", "DESCRIPTION"), rows)
    if not tools:
        echo(
            "No tools. `toolcrib plugins` says why." if assembly.plugins else _no_plugins(),
            err=True,
        )


@click.command("plugins")
@json_option
@pass_config
def list_plugins(config: "Config", as_json: bool) -> None:
    """List the installed plugins, and the state of each."""
    assembly = _assemble(config, lenient=True)
    records = []
    for plugin in assembly.plugins:
        count = sum(tool._crib_provenance is plugin.provenance for tool in assembly.registry)
        summary = f"{count} tool{'' if count == 1 else 's'}" if plugin.state == "loaded" else ""
        detail = ". ".join(filter(None, (summary, plugin.detail)))
        values = plugin.name, *plugin.release, plugin.state, detail
        records.append(
            dict(zip(("name", "distribution", "version", "state", "detail"), values, strict=True))
        )
    if as_json:
        _print_json(records)
    elif records:
        rows = [[value or "" for value in record.values()] for record in records]
        print_table(("PLUGIN", "DISTRIBUTION", "VERSION", "STATE", "DETAIL"), rows)
    if not records:
        echo(_no_plugins(), err=True)
    echo(f"Configuration: {config.file or 'none found'}", err=True, dim=True)
    if assembly.mistake:
        raise assembly.mistake


@click.command()
@click.argument("name", metavar="TOOL", shell_complete=tool_names)
@click.option("--format", "format_name", metavar="FORMAT", help="Print a provider's definition.")
@pass_config
def show(config: "Config", name: str, format_name: str | None) -> None:
    """Show a tool's description and parameters."""
    from toolcrib._formats import Wire

    registry = _assemble(config).registry
    tool = registry[name]
    if format_name:
        _print_json(Wire(format_name, registry).definitions([tool])[0])
        return
    notes = [" ".join(filter(None, (tool.plugin, tool.plugin_version)))]
    notes += [
        f.replace("_", "-") for f in ("read_only", "sequential", "hidden") if getattr(tool, f)
    ]
    notes += ["needs permission"] if tool.approval or tool.permissions else []
    echo(f"{tool.name} ({', '.join(notes)})", bold=True)
    echo(f"{tool.description}\n" if tool.description else "")
    schema = tool.descriptor._shape.schema
    if rows := list(_parameter_rows(schema, schema, "", ())):
        print_table(("PARAMETER", "TYPE", "DEFAULT", "DESCRIPTION"), rows)
    else:
        echo("It lists no parameters.")


def _parameter_rows(
    schema: "Schema", root: "Schema", prefix: str, seen: tuple[str, ...]
) -> Iterator[tuple[str, ...]]:
    """A row for each property, and below it those of an object that it holds."""
    from toolcrib._schema import arms, expand
    from toolcrib._schema.encoding import dumps
    from toolcrib._schema.wording import expected

    for name, raw in schema.get("properties", {}).items():
        field = expand(raw, root)
        default = dumps(field["default"]) if "default" in field else "optional"
        default = "required" if name in schema.get("required", ()) else default
        yield prefix + name, expected(field, root), default, field.get("description", "")
        for option in [expand(arm, root) for arm in arms(field)] or [field]:
            step, inner = (
                ("[].", expand(option["items"], root)) if "items" in option else (".", option)
            )
            if (reference := inner.get("$ref", "")) not in seen:
                yield from _parameter_rows(
                    inner, root, prefix + name + step, (*seen, reference) if reference else seen
                )


def _no_plugins() -> str:
    from toolcrib._installation import install_command

    return (
        f"No tool plugin is installed. To get one:\n\n    {install_command('calculator')}\n\n"
        "Or try a Python file that has a @tool function in it: toolcrib list --load FILE.py"
    )


def _assemble(config: "Config", *, lenient: bool = False) -> "Assembly":
    from toolcrib._plugins.assembly import Assembly

    with stdout_to_stderr():
        return Assembly(config, lenient=lenient)


def _first_sentence(text: str) -> str:
    return re.split(r"(?<=\w\w\.)\s+(?=[A-Z])|\n\s*\n", text.strip(), maxsplit=1)[0]


def _print_json(value: Any) -> None:
    echo(json.dumps(value, indent=2))
