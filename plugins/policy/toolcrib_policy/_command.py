"""The command `toolcrib logs`."""

import datetime
import json
import shutil
import textwrap
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from toolcrib import ToolcribError
from toolcrib.cli import echo, print_table, read_settings
from toolcrib_policy._audit_file import Entry
from toolcrib_policy._audit_queries import prune, read_entries
from toolcrib_policy._settings import Settings

_DEFAULT_ROWS = 50
_HEADER = ("TIME", "CALLER", "TOOL", "OUTCOME", "TOOK", "CALL")
_VERDICTS = {"allow": "allowed", "deny": "denied"}
_COLUMN_GAP = 2
_MIN_DETAIL_WIDTH = 40
_INDENT = "  "
_NAME_CHARACTERS = 40
_DETAIL_CHARACTERS = 160
_SECONDS_PER_DAY = 24 * 60 * 60


@click.command()
@click.option("--tool", metavar="GLOB", help="Only calls to these tools.")
@click.option("--caller", metavar="NAME", help="Only this caller's calls.")
@click.option("--failed", is_flag=True, help="Only calls that did not succeed.")
@click.option(
    "--limit",
    type=click.IntRange(1, 2**62),
    metavar="N",
    help=f"Only the newest N.  [default: {_DEFAULT_ROWS}, or all with --json]",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with nothing shortened.")
@click.option(
    "--prune",
    "prune_days",
    type=click.FloatRange(0),
    metavar="DAYS",
    help="Delete the entries that are older than this, instead of showing any.",
)
@click.option(
    "--instance",
    default="policy",
    metavar="NAME",
    help='Use the audit log of [plugins.NAME], a table with use = "policy".',
)
@click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Use this file, not the nearest toolcrib.toml.",
)
@click.option("--profile", metavar="NAME", help="Apply a profile of the configuration.")
def logs(
    tool: str | None,
    caller: str | None,
    failed: bool,
    limit: int | None,
    as_json: bool,
    prune_days: float | None,
    instance: str,
    **_: object,  # read_settings applies --config and --profile
) -> None:
    """Show the audit log, the oldest call first."""
    if prune_days is not None and (tool or caller or failed or limit or as_json):
        raise click.UsageError("--prune cannot be combined with a filter or with --json.")
    path = read_settings(instance, Settings).audit
    if path is None:
        raise ToolcribError(
            f'There is no audit log. Set audit = "audit.db" under [plugins.{instance}] in '
            "toolcrib.toml, or pass --config."
        )
    if prune_days is not None:
        count = prune(path, time.time() - prune_days * _SECONDS_PER_DAY) if path.exists() else 0
        echo(f"Deleted {count:,} {'entry' if count == 1 else 'entries'}.")
        return

    def newest(count: int | None) -> Iterable[Entry]:
        if not path.exists():
            echo(f"{path} does not exist yet.", err=True)
            return []
        return read_entries(path, tool=tool, caller=caller, failed=failed, limit=count)

    if as_json:
        _print_json(newest(limit))
    elif limit:
        _print_table(list(newest(limit)), path)
    else:
        entries = list(newest(_DEFAULT_ROWS + 1))
        _print_table(entries[-_DEFAULT_ROWS:], path)
        if len(entries) > _DEFAULT_ROWS:
            echo(f"These are the newest {_DEFAULT_ROWS} calls. --limit shows more.", err=True)


def _print_json(entries: Iterable[Entry]) -> None:
    """Print one entry at a time, since a log may not fit in memory."""
    is_empty = True
    for entry in entries:
        separator = "[\n" if is_empty else ",\n"
        echo(separator + textwrap.indent(json.dumps(_as_record(entry), indent=2), "  "), nl=False)
        is_empty = False
    echo("[]" if is_empty else "\n]")


def _as_record(entry: Entry) -> dict[str, Any]:
    started = datetime.datetime.fromtimestamp(entry.time, datetime.UTC)
    record = {
        "time": started.isoformat(timespec="microseconds"),
        "caller": entry.caller,
        "tool": entry.tool,
        "plugin": entry.plugin,
        "arguments": json.loads(entry.arguments),
        "error": entry.error,
        "duration": entry.duration,
        "content": entry.content,
    }
    if permissions := json.loads(entry.permissions):
        record["permissions"] = permissions
    return record


def _print_table(entries: Sequence[Entry], path: Path) -> None:
    """Print a line for each call. On a terminal, the last column is cut or moved to fit."""
    if not entries:
        echo(f"No calls in {path}.", err=True)
        return
    rows = [_as_row(entry) for entry in entries]
    terminal_width = shutil.get_terminal_size((0, 0)).columns
    *widths, _ = (max(map(len, column)) for column in zip(_HEADER, *rows, strict=True))
    room = terminal_width - sum(width + _COLUMN_GAP for width in widths)
    if not terminal_width:
        print_table(_HEADER, rows)
    elif room >= _MIN_DETAIL_WIDTH:
        print_table(_HEADER, [[*cells, _shortened(details, room)] for *cells, details in rows])
    else:
        _print_on_two_lines(rows, widths, terminal_width)


def _print_on_two_lines(rows: Sequence[list[str]], widths: list[int], terminal_width: int) -> None:
    """Print each row with its last column on a line of its own."""

    def aligned(cells: Sequence[str]) -> str:
        padded = (cell.ljust(width) for cell, width in zip(cells, widths, strict=True))
        return (" " * _COLUMN_GAP).join(padded).rstrip()

    room = max(terminal_width - len(_INDENT), _MIN_DETAIL_WIDTH)
    echo(aligned(_HEADER[:-1]), bold=True, fg="cyan")
    for *cells, details in rows:
        echo(aligned(cells))
        echo(_INDENT + _shortened(details, room))


def _as_row(entry: Entry) -> list[str]:
    details = [_shortened(entry.arguments)]
    if answers := _describe_decisions(json.loads(entry.permissions)):
        details.insert(0, f"[{_shortened(answers)}]")
    if entry.content is not None:
        details.append(f"-> {_shortened(entry.content)}")
    return [
        datetime.datetime.fromtimestamp(entry.time).strftime("%Y-%m-%d %H:%M:%S"),
        _shortened(entry.caller or "-", _NAME_CHARACTERS),
        _shortened(entry.tool, _NAME_CHARACTERS),
        entry.error or "ok",
        _duration(entry.duration),
        " ".join(details),
    ]


def _describe_decisions(permissions: Sequence[Any]) -> str:
    """Return text such as "write allowed by ann"."""
    phrases = []
    for each in permissions:
        if isinstance(each, dict):  # in a very long list, one item is a notice of the cut
            operation = each["permission"].partition(":")[0]
            kind = each["answer"].partition("_")[0]  # "allow_always" becomes "allow"
            verdict = f"{_VERDICTS[kind]} by {each['by']}" if kind in _VERDICTS else "deferred"
            phrases.append(f"{operation} {verdict}")
    return ", ".join(dict.fromkeys(phrases))


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    return f"{seconds * 1000:.0f}ms" if seconds < 1 else f"{seconds:.1f}s"


def _shortened(text: str, limit: int = _DETAIL_CHARACTERS) -> str:
    """Return the start of the text on one line, with every invisible character as an escape."""
    shown = "".join(
        character if character.isprintable() else ascii(character)[1:-1]
        for character in text[: limit + 1]
    )
    return shown if len(shown) <= limit else f"{shown[: limit - 3]}..."
