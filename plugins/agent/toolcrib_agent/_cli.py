"""`toolcrib run`."""

import json

import click

from toolcrib import Executor, ToolCallCompleted, ToolCallFailed, ToolCallProgress, ToolCallStarting
from toolcrib.cli import echo, pass_executor, printable, stdout_to_stderr
from toolcrib_agent._agent import Agent
from toolcrib_agent._events import TurnCompleted
from toolcrib_agent._model import ModelError

_LONGEST_LINE = 400


@click.command()
@click.argument("prompt")
@click.option(
    "--model",
    "-m",
    required=True,
    metavar="PROVIDER:NAME",
    help="Such as local or openai-chat:NAME.",
)
@click.option("--base-url", metavar="URL", help="The model's server, up to and including /v1.")
@click.option("--system", metavar="TEXT", help="The system prompt.")
@click.option(
    "--max-iterations",
    type=click.IntRange(min=1),
    default=50,
    show_default=True,
    help="The most model turns.",
)
@pass_executor
def run(
    executor: Executor,
    prompt: str,
    model: str,
    base_url: str | None,
    system: str | None,
    max_iterations: int,
) -> None:
    """Let a model answer PROMPT with the allowed tools.

    Calls and their results go to stderr as they happen, and the answer to stdout.
    """
    try:
        with stdout_to_stderr():
            agent = Agent(
                model,
                executor,
                system_prompt=system,
                max_iterations=max_iterations,
                on_event=_show,
                model_options={"base_url": base_url} if base_url else None,
            )
            outcome = agent.run_sync(prompt)
    except ModelError as error:
        raise click.ClickException(printable(str(error))) from None
    if outcome.stop != "done":
        raise click.ClickException(
            f"The model had no answer after {max_iterations} turns (--max-iterations)."
        )
    echo(outcome.output)


def _show(event: object) -> None:
    match event:
        case TurnCompleted(message=message) if message.calls and message.content.strip():
            _note(message.content, dim=True)
        case ToolCallStarting(call=call):
            is_text = isinstance(call.arguments, str)
            arguments = (
                call.arguments
                if is_text
                else json.dumps(call.arguments, ensure_ascii=False, default=str)
            )
            _note(f"-> {call.name}({arguments})", fg="cyan")
        case ToolCallProgress(call=call, done=done, total=total, message=text):
            _note(
                f".. {call.name}: {done}{'' if total is None else f'/{total}'} {text or ''}",
                dim=True,
            )
        case ToolCallCompleted(call=call, result=result):
            _note(f"<- {call.name}: {result.content}", fg="green")
        case ToolCallFailed(call=call, result=result):
            _note(f"<- {call.name} ({result.error}): {result.content}", fg="red")


def _note(text: str, **style: object) -> None:
    line = " ".join(text.split())
    echo(line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}...", err=True, **style)
