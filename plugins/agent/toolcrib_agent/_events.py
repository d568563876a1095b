"""The events of a run and of its model turns. The core defines the events of tool calls."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from toolcrib import ToolContext, ToolcribError
from toolcrib_agent._messages import Message
from toolcrib_agent._model import Model
from toolcrib_agent._run import Run
from toolcrib_agent._run_messages import depth_of

if TYPE_CHECKING:
    from toolcrib_agent._agent import Agent

Handler = Callable[[Any], object]


def handler_list(handlers: Handler | Sequence[Handler] | None) -> list[Handler]:
    """Return an `on_event` option as a list, and raise if a handler is not callable."""
    if not handlers:
        return []
    found = list(handlers) if isinstance(handlers, Sequence) else [handlers]
    if not all(map(callable, found)):
        raise ToolcribError(f"A handler of events must be a function; got {handlers!r}.")
    return found


@attrs.frozen
class _RunEvent:
    context: ToolContext = attrs.field(repr=False)

    @property
    def depth(self) -> int:
        """How many runs enclose this one: 0 for the outermost run, and 1 for an agent in a tool."""
        return depth_of(self.context)

    def _toolcrib_public_form(self, value: Any) -> Any:
        """Tell `toolcrib.to_jsonable` which fields of this event, or of a part, it may show."""
        from toolcrib_agent._event_json import public_form  # That module imports this one.

        return public_form(value)


@attrs.frozen
class RunStarting(_RunEvent):
    """A run is starting, or is being resumed.

    Attributes:
        context: The run's context.
        prompt: The prompt as it was passed in, or None if the run is being resumed.
        agent: The agent that runs.
    """

    prompt: Any
    agent: "Agent[Any]" = attrs.field(repr=False)


@attrs.frozen
class TurnStarting(_RunEvent):
    """A request is about to be sent to the model.

    Attributes:
        context: The run's context.
        turn: The turn's number, starting from 1.
        model: The model that is asked.
    """

    turn: int
    model: Model


@attrs.frozen
class TurnCompleted(_RunEvent):
    """The model has replied. The calls in its reply have not run yet.

    Attributes:
        context: The run's context.
        turn: The turn's number, starting from 1.
        message: The model's reply.
    """

    turn: int
    message: Message


@attrs.frozen
class TurnFailed(_RunEvent):
    """A turn ended without a reply, because the model failed or the run was cancelled.

    Attributes:
        context: The run's context.
        turn: The turn's number, starting from 1.
        exception: The error or the cancellation.
    """

    turn: int
    exception: BaseException


@attrs.frozen
class RunEnded(_RunEvent):
    """A run has stopped, for any reason.

    Attributes:
        context: The run's context.
        run: The run. If an exception ended it, this is the run so far.
        exception: The exception that ended the run, or None.
    """

    run: Run[Any]
    exception: BaseException | None = None
