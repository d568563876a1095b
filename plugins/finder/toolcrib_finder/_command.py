"""The command `toolcrib find`."""

import json
from collections.abc import Sequence

import click
import wcwidth

from toolcrib import Executor, Tool
from toolcrib.cli import echo, pass_executor, printable, read_settings
from toolcrib_finder import Settings
from toolcrib_finder._index import ToolIndex
from toolcrib_finder._tools import is_finder_tool


@click.command()
@click.argument("query", nargs=-1, required=True)
@click.option(
    "--limit",
    type=click.IntRange(1),
    metavar="N",
    help="Show at most N tools. The default is the finder's limit setting.",
)
@click.option(
    "--semantic/--no-semantic", default=None, help="Rank by meaning as well as by keywords."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@pass_executor
def find(
    executor: Executor,
    query: tuple[str, ...],
    limit: int | None,
    semantic: bool | None,
    as_json: bool,
) -> None:
    """Search the allowed tools, and list the best matches first."""
    settings = read_settings("finder", Settings)
    index = ToolIndex(
        [tool for tool in executor.registry if not is_finder_tool(tool)],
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
                "read_only": bool(tool.read_only),
                "hidden": bool(tool.hidden),
                "tags": list(tool.descriptor.tags),
                "needs_permission": bool(tool.approval or tool.permissions),
            }
            for tool in found
        ]
        echo(json.dumps(records, indent=2))
    else:
        _print_table(found)
    if not found:
        echo("No tool matches.", err=True)


def _print_table(tools: Sequence[Tool]) -> None:
    """Print each tool's name and the start of its description, on one line."""
    names = [_one_line(tool.name) for tool in tools]
    width = max(map(wcwidth.width, names), default=0)
    description_width = max(40, 98 - width)
    for name, tool in zip(names, tools, strict=True):
        lines = wcwidth.wrap(
            _one_line(tool.description), description_width, max_lines=1, placeholder="..."
        )
        echo(f"{wcwidth.ljust(name, width)}  {''.join(lines)}")


def _one_line(text: str) -> str:
    return printable(" ".join(text.split()))
