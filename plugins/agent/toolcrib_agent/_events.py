"""What handlers are told about a run, beside the events of its calls."""

from typing import TYPE_CHECKING

import attrs

from toolcrib import ToolContext
from toolcrib_agent._messages import Message

if TYPE_CHECKING:
    from toolcrib_agent._agent import Run


@attrs.frozen
class _RunEvent:
    context: ToolContext = attrs.field(repr=False)


@attrs.frozen
class RunStarting(_RunEvent):
    """A run begins."""

    prompt: str


@attrs.frozen
class TurnStarting(_RunEvent):
    """The model is asked for its next message. Turns count from 1."""

    turn: int


@attrs.frozen
class TurnCompleted(_RunEvent):
    """The model has replied, and the calls that it asks for have yet to run."""

    turn: int
    message: Message


@attrs.frozen
class RunEnded(_RunEvent):
    """A run is over, with either its outcome or the exception that ended it."""

    run: "Run | None"
    exception: BaseException | None = None
