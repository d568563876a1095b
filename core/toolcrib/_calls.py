"""What goes into a call, and what comes out."""

import enum
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

import attrs

if TYPE_CHECKING:
    from toolcrib._context import ToolContext
    from toolcrib._permissions import PermissionRequest
    from toolcrib._tools.base import Tool


class _CallFields(TypedDict, total=False):
    name: str
    arguments: Any
    id: str | None
    tool: Any
    context: "ToolContext"


@attrs.frozen(slots=False)  # a frozen class with slots takes twice as long to make
class ToolCall:
    """A request to run a tool. `arguments` is JSON text or a mapping.

    In middleware, events and results, arguments that could be parsed are a dict. In middleware
    and events, `context` is set as well, and so is `tool` if there is one of that name.
    """

    name: str
    arguments: Any = attrs.Factory(dict)
    id: str | None = None
    tool: "Tool" = attrs.field(default=None, kw_only=True, eq=False, repr=False)
    context: "ToolContext" = attrs.field(default=None, kw_only=True, eq=False, repr=False)

    def replace(self, **changes: Unpack[_CallFields]) -> Self:
        """A copy with some fields changed."""
        return attrs.evolve(self, **changes)


@attrs.frozen
class Attachment:
    """An image or another file that goes with a result."""

    data: bytes = attrs.field(repr=lambda data: f"<{len(data):,} bytes>")
    media_type: str
    name: str | None = None


class ErrorKind(enum.StrEnum):
    """Why a call did not succeed."""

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
        value: What the tool returned, whole.
        metadata: For the application; the model does not see it.
        attachments: Images or files for the model.
        error: None if the call succeeded.
        exception: What the tool raised, if it did.
        requests: The questions that a pending call waits for.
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
        return self.error is None

    def replace(self, **changes: Unpack[_ResultFields]) -> Self:
        """A copy with some fields changed."""
        return attrs.evolve(self, **changes)
