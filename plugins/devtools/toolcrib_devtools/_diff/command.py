"""The command `diff`, which compares the current tools with `toolcrib.lock`."""

import json
from collections.abc import Iterator
from typing import Any

import click

from toolcrib.cli import echo, pass_locks
from toolcrib_devtools._diff.changes import BREAKING, COMPATIBLE, WORDING, ToolChange
from toolcrib_devtools._diff.plugins import (
    ALL_TOOLS,
    Lock,
    compare_plugins,
    describe_move,
    describe_origin,
)
from toolcrib_devtools._diff.tools import compare_tools

_KIND_COLOURS = {BREAKING: "red", COMPATIBLE: "green", WORDING: "yellow"}  # in report order
_LINE_COLOURS = {"+": "green", "-": "red"}
_KIND_WIDTH = 12
_UNCHECKED = "it could not be checked, since its plugin or its server is not working"


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@pass_locks
def diff(locked: Lock, current: Lock, as_json: bool) -> None:
    """Compare the allowed tools and middleware with toolcrib.lock.

    Without --allow or --profile, this covers every profile of the configuration.
    The exit code is 1 if anything has changed, or could not be checked.
    """
    changes = [*compare_plugins(locked, current), *compare_tools(locked["tools"], current["tools"])]
    kinds = list(_KIND_COLOURS)
    report = sorted(
        [*changes, *_unchecked_entries(current)], key=lambda change: kinds.index(change.kind)
    )

    if as_json:
        echo(json.dumps([change._asdict() for change in report], indent=2))
    else:
        for change in report:
            _print_change(change)
    for note in _notes_on_plugins(locked["plugins"], current["plugins"]):
        echo(note, err=True, dim=True)

    if changes:
        echo("If these changes are intended, run `toolcrib lock`.", err=True)
    if report:
        raise click.exceptions.Exit(1)
    count = len(current["tools"])
    noun = "tool" if count == 1 else "tools"
    echo(f"Everything matches toolcrib.lock: {count} {noun}.", err=True)


def _unchecked_entries(current: Lock) -> Iterator[ToolChange]:
    for name in current.get("plugins_out_of_reach", ()):
        detail = f'the plugin "{name}" could not be checked, since it is not working'
        yield ToolChange(ALL_TOOLS, BREAKING, detail)
    for name in current["out_of_reach"]:
        yield ToolChange(name, BREAKING, _UNCHECKED)


def _print_change(change: ToolChange) -> None:
    summary, *lines = change.detail.split("\n")
    echo(change.kind.ljust(_KIND_WIDTH), nl=False, fg=_KIND_COLOURS[change.kind], bold=True)
    echo(_escape_invisible(f"{change.tool}: {summary}"))
    for line in lines:
        echo(" " * _KIND_WIDTH + _escape_invisible(line), fg=_LINE_COLOURS.get(line[:1]))


def _notes_on_plugins(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    """Describe the plugins that were added, removed or upgraded. This is only for information."""
    for name in sorted({*old, *new}):
        before, after = old.get(name), new.get(name)
        if before is None:
            yield f'The plugin "{name}" is new, and comes from {describe_origin(new[name])}.'
        elif after is None:
            yield f'The plugin "{name}" is in toolcrib.lock, but is not allowed or not installed.'
        elif before != after:
            yield f'The plugin "{name}" has changed {describe_move(before, after)}.'


def _escape_invisible(line: str) -> str:
    """Escape the characters that a terminal would hide, because a model does read them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
