"""`grants`: the answers that were given for always."""

import fnmatch
import json
import os
from typing import TYPE_CHECKING

import click

from toolcrib._cli.options import debug_option, json_option
from toolcrib._cli.terminal import echo, print_table
from toolcrib._text import visible

if TYPE_CHECKING:
    from toolcrib._grants import Grants, Question


@click.group(invoke_without_command=True, subcommand_metavar="[revoke PATTERN...]")
@json_option
@debug_option
@click.pass_context
def grants(context: click.Context, as_json: bool) -> None:
    """List or revoke the stored answers to permission questions."""
    from toolcrib._grants import GrantStore, records, user_store

    if context.invoked_subcommand:
        return
    store = GrantStore(user_store(os.environ))
    stored = store.read()
    if as_json:
        echo(json.dumps(records(stored), indent=2))
    elif stored:
        _print(stored)
    echo(f"{'Stored' if stored else 'No answers are stored'} in {store.path}", err=True, dim=True)


@grants.command()
@click.argument("patterns", metavar="PATTERN...", nargs=-1, required=True)
@debug_option
def revoke(patterns: tuple[str, ...]) -> None:
    """Forget the answers whose tool, file, target or OPERATION:TARGET matches a glob.

    \b
    toolcrib grants revoke write_file
    toolcrib grants revoke 'write:http:*'
    toolcrib grants revoke '*'
    """
    from toolcrib._grants import GrantStore, user_store

    revoked: Grants = {}

    def without_matches(stored: "Grants") -> "Grants":
        revoked.update({q: answer for q, answer in stored.items() if _matches(q, patterns)})
        if not revoked:
            raise click.ClickException("No stored answer matches. `toolcrib grants` lists them.")
        return {question: answer for question, answer in stored.items() if question not in revoked}

    GrantStore(user_store(os.environ)).change(without_matches)
    _print(revoked)
    echo(f"Revoked {len(revoked)} answer{'' if len(revoked) == 1 else 's'}.", err=True)


def _matches(question: "Question", patterns: tuple[str, ...]) -> bool:
    names = question.tool, question.target, f"{question.operation}:{question.target}"
    patterns += tuple(f"file:{os.path.realpath(os.path.expanduser(p))}" for p in patterns)
    return any(pattern in names or fnmatch.filter(names, pattern) for pattern in patterns)


def _print(stored: "Grants") -> None:
    rows = [[answer, *map(visible, question)] for question, answer in sorted(stored.items())]
    print_table(("ANSWER", "TOOL", "OPERATION", "TARGET"), rows)
