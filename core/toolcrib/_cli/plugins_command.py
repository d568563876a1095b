"""The command `plugins`, which describes what is installed."""

import click

from toolcrib._cli.options import json_option, pass_config
from toolcrib._cli.table import print_table
from toolcrib._cli.terminal import echo, plural, print_json, stdout_to_stderr
from toolcrib._installation import catalog, install_command
from toolcrib._plugins.assembly import assemble_plugins
from toolcrib._plugins.config import Config
from toolcrib._plugins.records import Status


@click.command("plugins")
@json_option
@pass_config
def list_plugins(config: Config, as_json: bool) -> None:
    """List the installed plugins, and the state of each."""
    with stdout_to_stderr():
        statuses = assemble_plugins(config, on_failure="record").statuses
    records = [_plugin_record(status) for status in statuses]
    if as_json:
        print_json(records)
    elif records:
        rows = [[value or "" for value in record.values()] for record in records]
        print_table(("PLUGIN", "DISTRIBUTION", "VERSION", "STATE", "DETAIL"), rows)
    if not records:
        echo(hint_for_no_plugins(), err=True)
    echo(f"Configuration: {config.file or 'none found'}", err=True, dim=True)
    for status in statuses:
        if status.config_error is not None:
            raise status.config_error


def _plugin_record(status: Status) -> dict[str, str | None]:
    summary = plural(status.tool_count, "tool") if status.state == "loaded" else ""
    return {
        "name": status.plugin.name,
        "distribution": status.plugin.package.name,
        "version": status.plugin.package.version,
        "state": status.state,
        "detail": ". ".join(filter(None, (summary, status.detail))),
    }


def hint_for_no_plugins() -> str:
    starter = next(name for name, entry in catalog().items() if entry.starter)
    return (
        f"No tool plugin is installed. To get one:\n\n    {install_command(starter)}\n\n"
        "Or try a Python file that has a @tool function in it: toolcrib list --load FILE.py"
    )
