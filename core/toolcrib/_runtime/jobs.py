"""A function call that is ready to be made, and where it should run."""

import enum
import functools
import inspect
from typing import Any, NamedTuple


class Mode(enum.Enum):
    """Where a function runs."""

    TASK = "an async function, in a task of its own"
    THREAD = "a sync function, in a worker thread"
    INLINE = "a sync function, on the caller's thread"


class Job(NamedTuple):
    """A function with its arguments. `name` identifies it in messages."""

    name: str
    call: functools.partial[Any]
    mode: Mode


def mode_of(function: Any, *, inline: bool = False) -> Mode:
    """Return where a function, method, partial or callable object should run."""
    while isinstance(function, functools.partial):
        function = function.func
    if not inspect.isroutine(function):
        function = type(function).__call__
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        return Mode.TASK
    return Mode.INLINE if inline else Mode.THREAD
