"""`toolcrib diff`."""

import json
from collections.abc import Iterator
from typing import Any

import click

from toolcrib.cli import echo, pass_locks
from toolcrib_devtools._diff.schemas import BREAKING, COMPATIBLE, WORDING, Change, compare, reworded
from toolcrib_devtools._schemas import text

Table = dict[str, Any]

_COLOURS = {BREAKING: "red", COMPATIBLE: "green", WORDING: "yellow", "+": "green", "-": "red"}
_FLAGS = {
    "hidden": ("it is hidden now", "it is no longer hidden"),
    "read_only": ("it is marked read-only now", "it is no longer read-only"),
    "needs_permission": ("it may need permission now", "it no longer asks for any permission"),
}


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@pass_locks
def diff(locked: Table, current: Table, as_json: bool) -> None:
    """Compare the allowed tools with toolcrib.lock. Exit 1 if any has changed."""
    was, now = locked["tools"], current["tools"]
    rows = [
        {"tool": name, "kind": change.kind, "detail": change.detail}
        for name in sorted({*was, *now})
        for change in _changes(was.get(name), now.get(name))
    ]
    unchecked = "it could not be checked, since its plugin or its server is not working"
    is_acceptable = bool(rows)
    rows += [{"tool": n, "kind": BREAKING, "detail": unchecked} for n in current["out_of_reach"]]
    rows.sort(key=lambda row: [*_COLOURS].index(row["kind"]))
    if as_json:
        echo(json.dumps(rows, indent=2))
    for row in () if as_json else rows:
        first, *rest = row["detail"].split("\n")
        echo(f"{row['kind']:<10}  ", nl=False, fg=_COLOURS[row["kind"]], bold=True)
        echo(_visible(f"{row['tool']}: {first}"))
        for line in rest:
            echo(f"{'':12}{_visible(line)}", fg=_COLOURS.get(line[:1]))
    for note in _notes(locked["plugins"], current["plugins"]):
        echo(note, err=True, dim=True)
    if is_acceptable:
        echo("If these changes are as meant, run `toolcrib lock`.", err=True)
    elif not rows:
        echo(f"All is as in toolcrib.lock: {len(now)} tool{'s' * (len(now) != 1)}.", err=True)
    click.get_current_context().exit(1 if rows else 0)


def _changes(old: Table | None, new: Table | None) -> Iterator[Change]:
    if new is None:
        yield Change(BREAKING, "the tool is gone")
    elif old is None:
        told = [*new["description"].split("\n"), text(new["schema"])]
        lines = [f"a new tool, from {new['plugin']}:", *(f"+ {line}" for line in told)]
        yield Change(COMPATIBLE, "\n".join(lines))
    else:
        if old["plugin"] != new["plugin"]:
            yield Change(BREAKING, f"it came from {old['plugin']}, and comes from {new['plugin']}")
        for flag, (gained, lost) in _FLAGS.items():
            if old.get(flag) != new.get(flag):
                yield Change(BREAKING, gained if new.get(flag) else lost)
        yield from reworded("the description", old["description"], new["description"])
        yield from _compared(old["schema"], new["schema"])
        yield from _output(old.get("output_schema"), new.get("output_schema"))


def _compared(old: Table, new: Table) -> list[Change]:
    if text(old) == text(new):
        return []
    try:
        return compare(old, new)
    except (TypeError, AttributeError, RecursionError):  # a raw schema may be of any shape
        return [Change(BREAKING, "its schema has changed, in a way that cannot be judged")]


def _output(old: Table | None, new: Table | None) -> Iterator[Change]:
    """Who reads a result relies on all of its shape, so any change of that is breaking."""
    if old and new:
        for kind, detail in _compared(old, new):
            detail = detail.replace("the input", "its root").replace("parameter", "field", 1)
            yield Change(WORDING if kind == WORDING else BREAKING, f"in the result, {detail}")
    elif old:
        yield Change(BREAKING, "its result no longer has a schema")
    elif new:
        yield Change(COMPATIBLE, f"its result now has a schema: {text(new)}")


def _notes(was: Table, now: Table) -> Iterator[str]:
    """Changes of plugins, which by themselves change no tool."""

    def release(entry: Table | None) -> str:
        return " ".join(filter(None, entry.values())) or "a file" if entry else "not there"

    for name in sorted({*was, *now}):
        if was.get(name) != now.get(name):
            before, after = release(was.get(name)), release(now.get(name))
            yield f'The plugin "{name}" was {before}, and is {after}.'


def _visible(line: str) -> str:
    """A model reads the characters that a terminal hides."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
