"""The events that handlers receive about each call."""

from typing import TYPE_CHECKING

import attrs

from toolcrib._calls import ToolCall, ToolResult

if TYPE_CHECKING:
    from toolcrib._context import ToolContext


@attrs.frozen
class _CallEvent:
    """The fields that every event about a call has.

    Attributes:
        call: The call. Its `tool` is None if there is no tool of that name.
        context: The call's own `ToolContext`.
    """

    call: ToolCall
    context: "ToolContext" = attrs.field(repr=False)


@attrs.frozen
class ToolCallStarting(_CallEvent):
    """A call has arrived. It may still be refused.

    Every call has this event, and then exactly one `ToolCallCompleted` or `ToolCallFailed`.

    Attributes:
        call: The call. Its `tool` is None if there is no tool of that name.
        context: The call's own `ToolContext`.
    """


@attrs.frozen
class ToolCallProgress(_CallEvent):
    """A running tool has called `context.progress`.

    Attributes:
        done: How much of the work is done, in the tool's own unit.
        total: How much there is in all, or None if the tool does not know.
        message: What the tool is doing, or None.
    """

    done: float
    total: float | None
    message: str | None


@attrs.frozen
class ToolCallCompleted(_CallEvent):
    """A call has succeeded.

    Attributes:
        result: The call's result.
        duration: How long the call took, in seconds.
    """

    result: ToolResult
    duration: float


@attrs.frozen
class ToolCallFailed(_CallEvent):
    """A call has ended without success.

    Attributes:
        result: The call's result. Its `error` says why the call did not succeed.
        duration: How long the call took, in seconds.
    """

    result: ToolResult
    duration: float
