"""The outcome of a run."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, TypeVar

import attrs

from toolcrib import ToolCall, ToolcribError, ToolResult
from toolcrib_agent._errors import RUN_SO_FAR
from toolcrib_agent._limits import LimitName, Spent
from toolcrib_agent._messages import Message, Usage

if TYPE_CHECKING:
    import typing_extensions

    from toolcrib_agent._run_file import RunFile

    Output = typing_extensions.TypeVar("Output", default=Any)
else:
    Output = TypeVar("Output")

Stop = Literal["done", "max_iterations", "limit", "paused", "interrupted", "failed"]


class Place(NamedTuple):
    """The point where a run can resume: a node that asks the model, or one that runs `calls`."""

    nodes: Sequence[str]  # the subgraphs around the node, and then the node itself
    calls: Sequence[ToolCall] = ()


@attrs.define
class Bookmark:
    """What a run needs to be resumed, besides its messages.

    Attributes:
        place: Where the run resumes, or None if it cannot be resumed.
        turns: How many model turns count against `max_iterations`.
        first_message: The messages before this index are the history that the run was given.
        spent: What counts against the limits of a resumption. None if the run had no limits.
        last_model_node: The node that asks again if `validate` rejects the answer, unless that
            is `place`.
        file: The file that the run was loaded from, or first saved to.
        is_decided: Whether the run had waiting calls and has been resumed.
    """

    place: Place | None = None
    turns: int = 0
    first_message: int = 0
    spent: Spent | None = None
    last_model_node: tuple[str, ...] | None = None
    file: "RunFile | None" = None
    is_decided: bool = False

    def check_undecided(self) -> None:
        if self.is_decided:
            raise ToolcribError(
                "This run has been resumed already, so its calls would run twice. "
                "Use the run that resume() returned."
            )


@attrs.frozen
class Run(Generic[Output]):
    """The outcome of running an agent on a prompt.

    Attributes:
        output: The answer. If the run is not done, it is the model's last text. It is then None
            if the agent has an `output` type, and otherwise `""` if the agent has `validate`.
        stop: Why the run stopped: `"done"`, `"max_iterations"`, `"limit"`, or `"paused"` if a call
            waits for a decision. After an exception, it is `"interrupted"` or `"failed"`.
        usage: The tokens of this run, including those of agents that ran inside its tools.
        messages: The whole conversation. You can pass it to another run as `history`.
        limit: If `stop` is `"limit"`, which one: `"total_tokens"`, `"tool_calls"` or `"seconds"`.
    """

    output: Output
    stop: Stop
    usage: Usage
    messages: list[Message] = attrs.field(repr=False)
    limit: LimitName | None = attrs.field(default=None, kw_only=True)
    _bookmark: Bookmark = attrs.field(
        factory=Bookmark, alias="_bookmark", kw_only=True, repr=False, eq=False
    )

    @functools.cached_property
    def results(self) -> list[ToolResult]:
        """The result of each call of this run, in call order."""
        return [m.result for m in self.messages[self._bookmark.first_message :] if m.result]

    @property
    def pending(self) -> list[ToolCall]:
        """The calls that wait for a decision, with the arguments that they would run with."""
        place = self._bookmark.place
        if place is None:
            return []
        waiting = {call.id for call in place.calls}
        shown = (r.requests[-1].call for r in self.results if r.requests and r.call.id in waiting)
        return [ToolCall(call.name, call.arguments, call.id) for call in shown]

    @staticmethod
    def from_error(error: BaseException) -> "Run[Any] | None":
        """Return the run that an exception ended, or None if it did not end one.

        This works for any exception, including a cancellation, a timeout and `KeyboardInterrupt`.
        """
        run: Run[Any] | None = getattr(error, RUN_SO_FAR, None)
        return run or getattr(error.__cause__ or error.__context__, RUN_SO_FAR, None)

    def to_json(self) -> str:
        """Return the run as JSON text, which `from_json` can read.

        Nothing prevents two copies of the text from both being resumed. If you store a paused run,
        hand it out only once.

        Raises:
            ToolcribError: The run had waiting calls, and has already been resumed.
        """
        from toolcrib_agent._run_json import dumps

        return dumps(self)

    @staticmethod
    def from_json(text: str | bytes) -> "Run[Any]":
        """Read a run from the text that `to_json` returned. Typed values come back as plain JSON.

        Raises:
            ToolcribError: The text is not a saved run, is damaged, or is from a newer release.
        """
        from toolcrib_agent._run_json import loads

        return loads(text, "The text")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the run to a JSON file, atomically. Only the file's owner can read it.

        `Agent.resume` updates the file that the run was loaded from or first saved to, so that its
        pending calls cannot run twice.

        Raises:
            ToolcribError: The file cannot be written, the run in it is being resumed, or this run
                had waiting calls and has already been resumed.
        """
        from toolcrib_agent._run_file import RunFile

        file = RunFile(Path(path))
        first = self._bookmark.file
        with file.locked():
            file.write(self)
        if first and first.path != file.path:  # A backup copy does not become the run's file.
            self._bookmark.file = first

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Run[Any]":
        """Read a run from a file that `save` wrote. `Agent.resume` keeps that file up to date.

        Typed values come back as plain JSON values.

        Raises:
            ToolcribError: The file cannot be read, is not a saved run, is damaged, or is from a
                newer release.
        """
        from toolcrib_agent._run_file import RunFile

        return RunFile(Path(path)).read()
