"""`toolcrib chat`."""

import contextlib
import sys

import click

from toolcrib import run_sync
from toolcrib.cli import echo
from toolcrib_agent._agent import Agent
from toolcrib_agent._cli.display import CallEvent, missing_answer_reason, print_note, show_call
from toolcrib_agent._cli.options import pass_agent
from toolcrib_agent._errors import ModelError
from toolcrib_agent._events import RunEnded, TurnCompleted
from toolcrib_agent._messages import Message, as_text
from toolcrib_agent._values import shareable_output

_HELP = (
    "/tools lists the tools, /retry continues after a stop, and /new starts a new chat.\n"
    "Ctrl-C stops a turn, and /exit or Ctrl-D quits. End a line with \\ to continue it."
)


@click.command()
@pass_agent
def chat(agent: Agent) -> None:
    """Talk with a model that can use the allowed tools."""
    conversation = _Conversation(agent)
    if is_interactive := sys.stdin.isatty():
        _start_line_editing()
        echo(_HELP, err=True, dim=True)
    while True:
        try:
            if (line := _read(is_interactive)).strip() in ("/exit", "/quit"):
                break
            conversation.handle_line(line)
        except KeyboardInterrupt:
            if not is_interactive:
                raise
            echo("", err=True)
        except EOFError:
            echo("", err=True, nl=is_interactive)
            break
    if conversation.has_failed and not is_interactive:
        raise click.exceptions.Exit(1)


class _Conversation:
    """The state of one chat: its history, and whether any prompt went unanswered."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._history: list[Message] = []
        self._is_in_line = False  # whether the text printed last did not end its line
        self.has_failed = False
        agent.on(object, self._on_event)

    def handle_line(self, line: str) -> None:
        match line.strip():
            case "":
                pass
            case "/new":
                self._history = []
                print_note("A new conversation.", dim=True)
            case "/tools":
                for tool in (tool for tool in self._agent.executor.registry if not tool.hidden):
                    summary = tool.description.partition("\n")[0]
                    print_note(f"{tool.name}: {summary}")
            case "/retry":
                if self._history and self._history[-1].role != "assistant":
                    self._turn(None)
                else:
                    print_note("There is nothing to retry.", dim=True)
            case word if word.startswith("/") and word[1:].isalpha():
                echo(_HELP, err=True, dim=True)
            case _:
                self._turn(line)

    def _turn(self, prompt: str | None) -> None:
        try:
            run_sync(self._stream(prompt))
        except ModelError as error:
            self.has_failed = True
            echo(f"Error: {error}", err=True, fg="red")
        except KeyboardInterrupt:
            self._end_line()
            echo("\nStopped.", err=True, nl=False, dim=True)
            raise

    async def _stream(self, prompt: str | None) -> None:
        async with self._agent.stream(prompt, history=self._history) as items:
            async for item in items:
                if isinstance(item, str):
                    echo(item.replace("\r", ""), nl=False)  # a CRLF may come in two pieces
                    self._is_in_line = not item.endswith("\n")

    def _on_event(self, event: object) -> None:
        if isinstance(event, TurnCompleted | RunEnded):
            self._end_line()
        if isinstance(event, CallEvent):
            show_call(event)
        elif isinstance(event, RunEnded) and not event.depth:
            run = event.run
            self._history = run.messages
            if not event.exception and (problem := missing_answer_reason(run)):
                self.has_failed = True
                print_note(problem, fg="yellow")
            elif run.stop == "done" and run.messages[-1].role == "tool":  # a tool has ended it
                echo(as_text(shareable_output(run)))

    def _end_line(self) -> None:
        if self._is_in_line:
            self._is_in_line = False
            echo("")


def _start_line_editing() -> None:
    with contextlib.suppress(ImportError):  # Windows' console edits lines by itself
        import readline

        readline.parse_and_bind("set enable-bracketed-paste on")  # a paste is one message


def _read(is_interactive: bool) -> str:
    """Read one prompt. A line that ends in a backslash continues on the next line."""
    lines: list[str] = []
    while not lines or lines[-1].endswith("\\"):
        # Python edits lines only if this is the true stdout. Its descriptor leads to stderr now.
        try:
            with contextlib.redirect_stdout(sys.__stdout__):
                lines.append(input((". " if lines else "> ") if is_interactive else ""))
        except EOFError:
            if is_interactive or not lines:
                raise
            break
    return "\n".join(line.removesuffix("\\") for line in lines)
