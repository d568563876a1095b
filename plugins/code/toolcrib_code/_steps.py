"""What the interpreter reports each time that the program stops running."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from toolcrib import ErrorKind, ToolResult

Results = Mapping[int, ToolResult]  # by the number of each request


class Request(NamedTuple):
    """A call that the program has asked for.

    Attributes:
        number: The interpreter's id for it.
        tool: The tool's name.
        arguments: JSON text.
        label: A short form of it with its line, such as `add(a=1, b=2) at line 3`.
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
