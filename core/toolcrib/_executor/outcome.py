"""Results from what a tool returned or raised."""

import logging
import traceback
from typing import Any

from toolcrib._calls import Attachment, ErrorKind, ToolCall, ToolResult
from toolcrib._errors import ToolError
from toolcrib._permissions import PermissionRequest
from toolcrib._redaction import redact
from toolcrib._runtime.invoke import EscapedError
from toolcrib._schema.decoding import CutOffError
from toolcrib._schema.encoding import render
from toolcrib._schema.wording import InvalidValueError
from toolcrib._text import describe_exception

_log = logging.getLogger("toolcrib")


class Refusal(Exception):
    """Ends a call with an error that is the executor's own verdict."""

    def __init__(
        self, kind: ErrorKind, message: str, requests: tuple[PermissionRequest, ...] = ()
    ) -> None:
        super().__init__(message)
        self.kind, self.requests = kind, requests


def invalid_arguments(name: str, error: Exception) -> Refusal:
    if isinstance(error, InvalidValueError):
        detail = f"\n{error}"
    else:
        detail = (
            f" {error if type(error) in (ValueError, CutOffError) else describe_exception(error)}."
        )
    return Refusal(ErrorKind.INVALID_ARGUMENTS, f"Invalid arguments for {name}:{detail}")


def from_value(call: ToolCall, limit: int | None, value: Any) -> ToolResult:
    if not isinstance(value, (ToolResult, ToolCall, Attachment)):
        return ToolResult(render(value, limit), value=value, call=call)
    if isinstance(value, ToolCall):
        return ToolResult(f"Handed over to {value.name}.", value=value, call=call)
    if isinstance(value, Attachment):
        value = ToolResult(f"Attached: {value.name or value.media_type}", attachments=[value])
    return _completed(call, limit, value)


def _completed(call: ToolCall, limit: int | None, value: ToolResult) -> ToolResult:
    attachments = tuple(value.attachments or ())
    if not all(isinstance(a, Attachment) and isinstance(a.data, bytes) for a in attachments):
        raise TypeError("attachments must be Attachment objects that hold bytes")
    return value.replace(
        content=render(value.content, limit),
        value=value.content if value.value is None and value.call is None else value.value,
        error=value.error and ErrorKind(value.error),
        metadata=dict(value.metadata or {}),
        attachments=attachments,
        call=call,
    )


def from_error(
    call: ToolCall, limit: int | None, error: BaseException, secrets: tuple[str, ...], *, mask: bool
) -> ToolResult:
    if isinstance(error, Refusal):
        content = render(str(error), limit)
        return ToolResult(content, error=error.kind, requests=error.requests, call=call)
    while isinstance(error, EscapedError) and error.__cause__ is not None:
        error = error.__cause__
    if isinstance(error, ToolError):
        content = describe_exception(error).partition(": ")[2] or f"{call.name} failed."
    else:
        if secrets:  # a logging handler would format the exception with the secrets in it
            trace = redact("".join(traceback.format_exception(error)), secrets)
            _log.error('Tool "%s" failed\n%s', call.name, trace)
        else:
            _log.error('Tool "%s" failed', call.name, exc_info=error)
        cause = "an internal error" if mask else describe_exception(error)
        content = f"{call.name} failed with {cause}"
    content = render(redact(content, secrets), limit)
    return ToolResult(content, error=ErrorKind.FAILED, exception=error, call=call)
