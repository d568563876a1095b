"""`toolcrib run`."""

from pathlib import Path
from typing import Any

import click

from toolcrib.cli import echo, printable
from toolcrib_agent._agent import Agent
from toolcrib_agent._cli.display import CallEvent, missing_answer_reason, print_note, show_call
from toolcrib_agent._cli.inputs import read_attachment, read_piped
from toolcrib_agent._cli.options import pass_agent
from toolcrib_agent._errors import ModelError
from toolcrib_agent._events import TurnCompleted
from toolcrib_agent._messages import as_text
from toolcrib_agent._run import Run
from toolcrib_agent._run_json import dumps, write_call
from toolcrib_agent._values import shareable_output


@click.command()
@click.argument("words", metavar="[PROMPT]... [-]", nargs=-1)
@click.option(
    "--attach",
    "files",
    metavar="FILE",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Send an image, a PDF or a text file with the prompt. Repeatable.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the whole run as JSON.")
@pass_agent
def run(agent: Agent, words: tuple[str, ...], files: tuple[Path, ...], as_json: bool) -> None:
    """Let a model answer PROMPT with the allowed tools.

    Piped input is added after the prompt. Add - to wait for that input without a time limit.
    Calls and their results are printed to stderr as they happen, and the answer to stdout.
    """
    attachments = [read_attachment(path) for path in files]
    typed = " ".join(word for word in words if word != "-")
    piped = read_piped(is_requested="-" in words, is_required=not typed and not files)
    text = "\n\n".join(part for part in (typed, piped) if part.strip())
    if not text and not attachments:
        raise click.UsageError("Give a PROMPT, or pipe one in.")
    prompt = [text, *attachments] if attachments else text
    agent.on(object, _show)
    outcome: Run[Any] | None
    try:
        outcome = agent.run_sync(prompt)
        problem = missing_answer_reason(outcome)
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
        print_note(event.message.content, event.depth, dim=True)
