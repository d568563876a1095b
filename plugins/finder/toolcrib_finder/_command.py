"""`toolcrib find`."""

import json
import textwrap

import click

from toolcrib import Executor
from toolcrib.cli import echo, pass_executor, printable, read_settings
from toolcrib_finder import Settings
from toolcrib_finder._index import ToolIndex


@click.command()
@click.argument("query", nargs=-1, required=True)
@click.option(
    "--limit", type=click.IntRange(1), metavar="N", help="The most tools, if not the setting."
)
@click.option("--semantic/--no-semantic", default=None, help="Rank by meaning too.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@pass_executor
def find(
    executor: Executor,
    query: tuple[str, ...],
    limit: int | None,
    semantic: bool | None,
    as_json: bool,
) -> None:
    """Search the allowed tools, and list the best first."""
    settings = read_settings("finder", Settings)
    index = ToolIndex(
        [tool for tool in executor.registry if tool.plugin != "finder"],
        semantic=settings.semantic if semantic is None else semantic,
        model=settings.model_folder or settings.model,
    )
    found = index.search(" ".join(query), limit or settings.limit)
    if as_json:
        records = [
            {
                "name": tool.name,
                "description": tool.description,
                "plugin": tool.plugin,
                "version": tool.plugin_version,
                "schema": tool.descriptor.schema,
            }
            for tool in found
        ]
        echo(json.dumps(records, indent=2))
    else:
        width = max((len(tool.name) for tool in found), default=0)
        for tool in found:
            about = textwrap.shorten(tool.description, max(40, 98 - width), placeholder="...")
            echo(" ".join(printable(f"{tool.name:{width}}  {about}").splitlines()))
    if not found:
        echo("No tool matches.", err=True)
