"""The records that pass between the event loop and the interpreter's thread."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from toolcrib import ErrorKind, Tool, ToolResult, render
from toolcrib_code._settings import Settings

Results = Mapping[int, ToolResult]  # by the number of each request

_MAX_ARGUMENTS_SHOWN = 6
_MAX_VALUE_SHOWN = 60


class Program(NamedTuple):
    """A program to run.

    Attributes:
        functions: The tools that it can call, by function name.
        max_output: The limit on the length of its result, in characters.
    """

    code: str
    functions: Mapping[str, Tool]
    settings: Settings
    max_output: int | None


class Request(NamedTuple):
    """A call that the program has asked for.

    Attributes:
        number: The interpreter's id for the call.
        tool: The tool's name.
        arguments: The arguments as JSON text.
        label: The call and its line for messages, such as `add(a=1, b=2) at line 3`.
    """

    number: int
    tool: str
    arguments: str
    label: str


class Waiting(NamedTuple):
    """The program waits for these calls."""

    requests: Sequence[Request]


class Finished(NamedTuple):
    """The program has reached its end, with its last expression's value as JSON data and text."""

    value: Any
    text: str


class Failed(NamedTuple):
    """The program has raised an exception, or has been stopped at a limit."""

    message: str
    kind: ErrorKind = ErrorKind.FAILED


Step = Waiting | Finished | Failed


def short_call(name: str, arguments: Mapping[str, Any]) -> str:
    """Return a call in one line. A long value is omitted, as a cut secret would evade redaction."""
    shown = [f"{key}={_short(arguments[key])}" for key in list(arguments)[:_MAX_ARGUMENTS_SHOWN]]
    if len(arguments) > _MAX_ARGUMENTS_SHOWN:
        shown.append("...")
    return f"{name}({', '.join(shown)})"


def _short(value: Any) -> str:
    try:
        text = render(value, _MAX_VALUE_SHOWN, cut=False)
    except ValueError:
        return "..."
    return repr(text) if isinstance(value, str) else text
