"""The command `plugins`, which lists what is installed, or describes one plugin."""

import shutil
from typing import Any

import click

from toolcrib._cli.options import json_option, pass_config
from toolcrib._cli.plugin_page import print_paragraph, show_plugin
from toolcrib._cli.table import print_table
from toolcrib._cli.terminal import echo, plural, print_json, stdout_to_stderr
from toolcrib._config.config import Config
from toolcrib._installation import catalog, install_command
from toolcrib._plugins.assembly import assemble_plugins
from toolcrib._plugins.records import Status
from toolcrib._plugins.required import is_required
from toolcrib._plugins.sources import installed_plugins
from toolcrib._registry import ToolRegistry

_WIDTH_FOR_A_TABLE = 100

Record = dict[str, Any]  # one plugin, as `--json` prints it


def _plugin_names(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    return [plugin.name for plugin in installed_plugins() if plugin.name.startswith(typed)]


@click.command("plugins")
@click.argument("name", required=False, shell_complete=_plugin_names)
@json_option
@click.option(
    "--import", "imports", is_flag=True, help="Run NAME's code, instead of reading its manifest."
)
@pass_config
def list_plugins(config: Config, name: str | None, as_json: bool, imports: bool) -> None:
    """List the installed plugins, or describe one without importing it."""
    if name is not None:
        show_plugin(name, config, as_json=as_json, imports=imports)
    elif imports:
        raise click.UsageError("--import needs the NAME of a plugin.")
    else:
        _list_all(config, as_json=as_json)


def _list_all(config: Config, *, as_json: bool) -> None:
    with stdout_to_stderr():
        assembly = assemble_plugins(config, on_failure="record")
    records = [_record(status, assembly.registry, config) for status in assembly.statuses]
    if as_json:
        print_json(records)
    elif records:
        # The table also has the time that a plugin took to fail.
        pairs = zip(records, assembly.statuses, strict=True)
        _print_records([record | {"seconds": status.seconds} for record, status in pairs])
    if not records:
        echo(hint_for_no_plugins(), err=True)
    echo(f"Configuration: {config.file or 'none found'}", err=True, dim=True)
    for status in assembly.statuses:
        if status.fatal_error:
            echo(f"Nothing can start. {status.fatal_error}", err=True, fg="red")
    for status in assembly.statuses:
        if status.config_error is not None:
            raise status.config_error


def _record(status: Status, registry: ToolRegistry, config: Config) -> Record:
    plugin = status.plugin
    is_loaded = status.state == "loaded"
    summary = _summary_of_tools(status, registry, config) if is_loaded else ""
    record: Record = {
        "name": plugin.name,
        "distribution": plugin.package.name,
        "version": plugin.package.version,
        "state": status.state,
        "detail": ". ".join(filter(None, (summary, status.detail))),
    }
    if plugin.use:
        record["use"] = plugin.use
    if is_required(plugin, config):
        record["required"] = True
    if is_loaded:
        record |= {"hooks": status.hooks, "shadowed": status.shadowed, "seconds": status.seconds}
    return record


def _summary_of_tools(status: Status, registry: ToolRegistry, config: Config) -> str:
    """Return how many tools a loaded plugin provides, and why if it has lost some or has none."""
    count = plural(status.tool_count, "tool")
    if status.shadowed:
        winners = {registry[name].plugin for name in status.shadowed if name in registry}
        by = " and ".join(sorted(filter(None, winners))) or "another plugin"
        return f"{count}. {len(status.shadowed)} shadowed by {by}: {', '.join(status.shadowed)}"
    if status.tool_count:
        return count
    if not {"toolcrib_tools", "toolcrib_toolsets"} & {*status.hooks}:
        hooks = [hook for hook in status.hooks if hook != "toolcrib_settings"] or status.hooks
        short_names = ", ".join(hook.removeprefix("toolcrib_") for hook in hooks)
        return f"Only hooks: {short_names}" if hooks else "No tools and no hooks"
    if filters := _filters_on(status, config):
        return f"{count} left after filtering by {' and '.join(filters)}"
    return count


def _filters_on(status: Status, config: Config) -> list[str]:
    """Return the parts of the configuration that can keep out some of a plugin's tools."""
    name = status.plugin.name
    lists = config.lists
    if status.plugin.is_script:
        installed = (each.name for each in installed_plugins())
        lists = lists.for_script(name, is_installed_too=name in installed)
    allow, deny = lists.allow, lists.deny
    allowed_tools = [pattern.tool for pattern in allow if pattern.matches_plugin(name)]
    applies = {
        "the allow-list": bool(allowed_tools) and "*" not in allowed_tools,
        "the deny list": any(pattern.matches_plugin(name) for pattern in deny),
        "read-only mode": config.read_only,
    }
    return [label for label, is_active in applies.items() if is_active]


def _print_records(records: list[Record]) -> None:
    """Print a table. In a narrow terminal, print each plugin's detail below its other cells."""
    rows = [_row(record) for record in records]
    if shutil.get_terminal_size((_WIDTH_FOR_A_TABLE, 0)).columns >= _WIDTH_FOR_A_TABLE:
        print_table(("PLUGIN", "DISTRIBUTION", "VERSION", "STATE", "TIME", "DETAIL"), rows)
        return
    for name, distribution, version, state, time, detail in rows:
        package = f" ({distribution} {version})" if distribution else ""
        print_paragraph(f"{name}{package}: {', '.join(filter(None, (state, time)))}", bold=True)
        if detail:
            print_paragraph(detail, indent=2)


def _row(record: Record) -> list[str]:
    origin = f"Instance of {record['use']}" if "use" in record else ""
    required = "Required" if "required" in record else ""
    detail = ". ".join(filter(None, (required, origin, record["detail"])))
    package = [record["distribution"] or "", record["version"] or ""]
    return [record["name"], *package, record["state"], _load_time(record), detail]


def _load_time(record: Record) -> str:
    seconds = record["seconds"]
    if seconds is None:
        return ""
    return f"{seconds:.1f} s" if seconds >= 1 else f"{max(seconds * 1000, 1):.0f} ms"


def hint_for_no_plugins() -> str:
    starter = next(name for name, entry in catalog().items() if entry.starter)
    return (
        f"No tool plugin is installed. To get one:\n\n    {install_command(starter)}\n\n"
        "Or try a Python file that has a @tool function in it: toolcrib list --load FILE.py"
    )
