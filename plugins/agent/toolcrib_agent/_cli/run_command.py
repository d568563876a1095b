"""`toolcrib run`."""

import contextlib
import json
import select
import sys
from typing import Any

import click

from toolcrib import ToolcribError
from toolcrib.cli import echo, printable
from toolcrib_agent._agent import Agent
from toolcrib_agent._cli.display import CallEvent, note, shortfall, show_call
from toolcrib_agent._cli.options import pass_agent
from toolcrib_agent._errors import ModelError
from toolcrib_agent._events import TurnCompleted
from toolcrib_agent._messages import as_text
from toolcrib_agent._run import Run
from toolcrib_agent._run_json import dumps, write_call
from toolcrib_agent._values import shareable_output

_MOST_MEGABYTES = 10
_PATIENCE_SECONDS = 5


@click.command()
@click.argument("words", metavar="[PROMPT]... [-]", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Print the whole run as JSON.")
@pass_agent
def run(agent: Agent, words: tuple[str, ...], as_json: bool) -> None:
    """Let a model answer PROMPT with the allowed tools.

    Piped input follows the prompt; with -, it is waited for however long it takes.
    Calls and their results go to stderr as they happen, and the answer to stdout.
    """
    prompt = " ".join(word for word in words if word != "-")
    piped = _piped(is_asked_for="-" in words, is_needed=not prompt)
    if not (prompt := "\n\n".join(filter(str.strip, (prompt, piped)))):
        raise click.UsageError("Give a PROMPT, or pipe one in.")
    agent.on(object, _show)
    outcome: Run[Any] | None
    try:
        problem = shortfall(outcome := agent.run_sync(prompt))
    except ModelError as error:
        outcome, problem = error.run, str(error)
    except KeyboardInterrupt as interrupt:
        if as_json and (outcome := Run.from_error(interrupt)):
            echo(_as_json(outcome, "Interrupted."))
        raise
    if outcome and as_json:
        echo(_as_json(outcome, problem))
    elif outcome and outcome.stop == "done":
        answer = as_text(shareable_output(outcome))
        if answer.strip():
            echo(answer)
    if problem:
        raise click.ClickException(printable(problem))


def _as_json(outcome: Run[Any], problem: str | None) -> str:
    results = [
        write_call(result.call)
        | {"ok": result.ok, "error": result.error, "content": result.content}
        for result in outcome.results
    ]
    return dumps(outcome, error=problem, results=results)


def _show(event: object) -> None:
    if isinstance(event, CallEvent):
        show_call(event)
    elif isinstance(event, TurnCompleted) and event.message.calls and event.message.content.strip():
        note(event.message.content, event.depth, dim=True)


def _piped(*, is_asked_for: bool, is_needed: bool) -> str:
    if sys.stdin.isatty() and not is_asked_for:
        return ""
    # A parent program may pass on a pipe that it never writes to or closes.
    with contextlib.suppress(OSError, ValueError):  # Windows cannot tell
        may_skip = not is_asked_for and not is_needed
        if may_skip and not select.select([sys.stdin], [], [], _PATIENCE_SECONDS)[0]:
            note(
                f"Warning: no input came within {_PATIENCE_SECONDS} seconds, so none is used. "
                "To wait for it, add - after the prompt.",
                fg="yellow",
            )
            return ""
    data = sys.stdin.buffer.read(_MOST_MEGABYTES * 2**20 + 1)
    if len(data) > _MOST_MEGABYTES * 2**20:
        raise ToolcribError(f"The piped input is over the limit of {_MOST_MEGABYTES} MB.")
    return _decode(data).rstrip("\n")


def _decode(data: bytes) -> str:
    """Decode Unicode or Windows-1252. A statistical detector would misread short prompts."""
    for encoding in (json.detect_encoding(data), "cp1252"):
        with contextlib.suppress(UnicodeDecodeError):
            text = data.decode(encoding)
            if "\0" not in text:
                return text.replace("\r\n", "\n").replace("\r", "\n")
    raise ToolcribError("The piped input is not text in a known encoding.")
