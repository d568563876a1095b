"""What handlers are told about each call."""

from typing import TYPE_CHECKING

import attrs

from toolcrib._calls import ToolCall, ToolResult

if TYPE_CHECKING:
    from toolcrib._context import ToolContext


@attrs.frozen
class _CallEvent:
    call: ToolCall
    context: "ToolContext" = attrs.field(repr=False)


@attrs.frozen
class ToolCallStarting(_CallEvent):
    """A call has arrived. It may yet be refused."""


@attrs.frozen
class ToolCallProgress(_CallEvent):
    """A tool has called `context.progress`."""

    done: float
    total: float | None
    message: str | None


@attrs.frozen
class ToolCallCompleted(_CallEvent):
    """A call has succeeded, after `duration` seconds."""

    result: ToolResult
    duration: float


@attrs.frozen
class ToolCallFailed(_CallEvent):
    """A call has ended with an error result, after `duration` seconds."""

    result: ToolResult
    duration: float
