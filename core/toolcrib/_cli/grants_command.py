"""The command `grants`, which lists and revokes stored answers to permission questions."""

import fnmatch
import json
import os

import click

from toolcrib._cli.options import debug_option, json_option
from toolcrib._cli.table import print_table
from toolcrib._cli.terminal import echo, plural
from toolcrib._grants import GrantKey, Grants, GrantStore, records, user_store
from toolcrib._text import visible


@click.group(invoke_without_command=True, subcommand_metavar="[revoke PATTERN...]")
@json_option
@debug_option
@click.pass_context
def grants(context: click.Context, as_json: bool) -> None:
    """List or revoke the stored answers to permission questions."""
    if context.invoked_subcommand:
        return
    store = GrantStore(user_store(os.environ))
    stored = store.read()
    if as_json:
        echo(json.dumps(records(stored), indent=2))
    elif stored:
        _print_grants(stored)
    echo(f"{'Stored' if stored else 'No answers are stored'} in {store.path}", err=True, dim=True)


@grants.command()
@click.argument("patterns", metavar="PATTERN...", nargs=-1, required=True)
@debug_option
def revoke(patterns: tuple[str, ...]) -> None:
    """Forget the answers whose tool, file, target or OPERATION:TARGET matches a glob.

    \b
    toolcrib grants revoke save_note
    toolcrib grants revoke 'write:file:*'
    toolcrib grants revoke '*'
    """
    revoked: Grants = {}

    def remove_matches(stored: Grants) -> Grants:
        kept: Grants = {}
        for question, answer in stored.items():
            if _matches(question, patterns):
                revoked[question] = answer
            else:
                kept[question] = answer
        if not revoked:
            raise click.ClickException("No stored answer matches. `toolcrib grants` lists them.")
        return kept

    GrantStore(user_store(os.environ)).change(remove_matches)
    _print_grants(revoked)
    echo(f"Revoked {plural(len(revoked), 'answer')}.", err=True)


def _matches(question: GrantKey, patterns: tuple[str, ...]) -> bool:
    names = (question.tool, question.target, f"{question.operation}:{question.target}")
    as_files = [f"file:{os.path.realpath(os.path.expanduser(pattern))}" for pattern in patterns]
    return any(each in names or fnmatch.filter(names, each) for each in (*patterns, *as_files))


def _print_grants(stored: Grants) -> None:
    rows = [[answer, *map(visible, question)] for question, answer in sorted(stored.items())]
    print_table(("ANSWER", "TOOL", "OPERATION", "TARGET"), rows)
