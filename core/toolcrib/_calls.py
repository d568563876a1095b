"""What goes into a call, and what comes out."""

import enum
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

import attrs

if TYPE_CHECKING:
    from toolcrib._context import ToolContext
    from toolcrib._permissions import PermissionRequest
    from toolcrib._tools.base import Tool

# A key of a result's metadata: middleware has changed the text, but not the value.
STALE_VALUE = "toolcrib.stale_value"


class _CallFields(TypedDict, total=False):
    name: str
    arguments: Any
    id: str | None
    tool: Any
    context: "ToolContext"


@attrs.frozen(slots=False)  # a frozen class with slots takes twice as long to make
class ToolCall:
    """A request to run a tool. A tool may also return one, to hand its call over to another tool.

    Attributes:
        name: The tool's name.
        arguments: JSON text or a mapping. In middleware, events and results they are a dict, if
            they could be parsed.
        id: The provider's id for the call, which pairs it with its result.
        tool: In middleware and events, the tool of that name, if there is one.
        context: In middleware and events, the call's `ToolContext`.
    """

    name: str
    arguments: Any = attrs.Factory(dict)
    id: str | None = None
    tool: "Tool" = attrs.field(default=None, kw_only=True, eq=False, repr=False)
    context: "ToolContext" = attrs.field(default=None, kw_only=True, eq=False, repr=False)

    def replace(self, **changes: Unpack[_CallFields]) -> Self:
        """Return a copy with some fields changed."""
        return attrs.evolve(self, **changes)


@attrs.frozen
class Attachment:
    """An image or another file for the model. A tool returns one alone, or in a `ToolResult`.

    Attributes:
        data: The file's contents.
        media_type: Its MIME type, such as "image/png".
        name: A file name to show, if it has one.
    """

    data: bytes = attrs.field(repr=lambda data: f"<{len(data):,} bytes>")
    media_type: str
    name: str | None = None


class ErrorKind(enum.StrEnum):
    """Why a call did not succeed. Each member is also equal to its name in lower case.

    Attributes:
        UNKNOWN_TOOL: There is no tool of that name.
        INVALID_ARGUMENTS: The arguments do not fit the tool's schema, and could not be repaired.
        DENIED: A permission was refused.
        PENDING: The call has not run, and waits for a decision.
        TIMEOUT: The deadline passed. The tool may still have had its effects.
        FAILED: The tool or middleware raised an exception.
        INTERRUPTED: The caller was cancelled.
    """

    UNKNOWN_TOOL = "unknown_tool"
    INVALID_ARGUMENTS = "invalid_arguments"
    DENIED = "denied"
    PENDING = "pending"
    TIMEOUT = "timeout"
    FAILED = "failed"
    INTERRUPTED = "interrupted"


class _ResultFields(TypedDict, total=False):
    content: str
    value: Any
    metadata: Mapping[str, Any]
    attachments: Sequence[Attachment]
    error: ErrorKind | None
    exception: BaseException | None
    requests: Sequence["PermissionRequest"]
    call: ToolCall


@attrs.frozen(kw_only=True, slots=False)
class ToolResult:
    """How a call ended. A tool may also return one, to add metadata or attachments.

    Attributes:
        content: Text for the model, within the output limit.
        value: What the tool returned, uncut.
        metadata: For the application; the model does not see it.
        attachments: Images or files for the model.
        error: None if the call succeeded.
        exception: What the tool raised, if it did.
        requests: The permission requests that a pending call waits for.
        call: The call, with its final arguments. The executor sets it.
    """

    content: str = attrs.field(kw_only=False)
    value: Any = attrs.field(default=None, repr=False)
    metadata: Mapping[str, Any] = attrs.Factory(dict)
    attachments: Sequence[Attachment] = ()
    error: ErrorKind | None = None
    exception: BaseException | None = None
    requests: Sequence["PermissionRequest"] = ()
    call: ToolCall = attrs.field(default=None)

    @property
    def ok(self) -> bool:
        """Whether the call succeeded."""
        return self.error is None

    def replace(self, **changes: Unpack[_ResultFields]) -> Self:
        """Return a copy with some fields changed."""
        return attrs.evolve(self, **changes)
