"""Turning what a tool returned, or what a stage raised, into a `ToolResult` within the limit."""

import logging
import traceback
from collections.abc import Sequence
from typing import Any

from toolcrib._calls import Attachment, ErrorKind, ToolCall, ToolResult
from toolcrib._context import has_redactors
from toolcrib._errors import ToolError
from toolcrib._executor.records import PreparedCall
from toolcrib._permissions import PermissionRequest
from toolcrib._redaction import redact
from toolcrib._runtime.invoke import ContainedError, DeadlineError
from toolcrib._schema.encoding import render
from toolcrib._schema.wording import ArgumentsError, InvalidValueError
from toolcrib._text import describe_exception

_SPECIAL_VALUES = (ToolCall, Attachment, ToolResult)

_log = logging.getLogger("toolcrib")


class Refusal(Exception):
    """The executor ends a call with this kind of error. The message goes to the model as it is."""

    def __init__(
        self, kind: ErrorKind, message: str, requests: tuple[PermissionRequest, ...] = ()
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.requests = requests


def invalid_arguments(name: str, error: Exception) -> Refusal:
    if isinstance(error, InvalidValueError):
        detail = f"\n{error}"
    elif isinstance(error, ArgumentsError) or type(error) is ValueError:
        detail = f" {error}."
    else:
        detail = f" {describe_exception(error)}."
    return Refusal(ErrorKind.INVALID_ARGUMENTS, f"Invalid arguments for {name}:{detail}")


def slow_arguments(name: str, timeout: float | None) -> Refusal:
    return Refusal(
        ErrorKind.TIMEOUT,
        f"The arguments for {name} could not be checked within {timeout:g} seconds. "
        "Nothing was run. Send shorter or simpler arguments.",
    )


def render_result(prepared: PreparedCall, value: Any) -> ToolResult:
    """Render what a tool or middleware returned. A `ToolResult` keeps its own `error`."""
    call, limit = prepared.call, prepared.max_output
    if not isinstance(value, _SPECIAL_VALUES):
        return ToolResult(render(value, limit), value=value, call=call)
    if isinstance(value, ToolCall):
        return ToolResult(f"Handed over to {value.name}.", value=value, call=call)
    if isinstance(value, Attachment):
        value = ToolResult(f"Attached: {value.name or value.media_type}", attachments=[value])
    assert isinstance(value, ToolResult)
    attachments = tuple(value.attachments or ())
    if not all(isinstance(a, Attachment) and isinstance(a.data, bytes) for a in attachments):
        raise TypeError("attachments must be Attachment objects that hold bytes")
    is_only_text = value.value is None and value.call is None
    return value.replace(
        content=render(value.content, prepared.limit_for(value.content)),
        value=value.content if is_only_text else value.value,
        error=value.error and ErrorKind(value.error),
        metadata=dict(value.metadata or {}),
        attachments=attachments,
        call=call,
    )


def error_result(prepared: PreparedCall, error: BaseException) -> ToolResult:
    """Describe a failure for the model, and log it if it was unexpected. Secrets are hidden."""
    call = prepared.call
    if isinstance(error, DeadlineError):
        error = Refusal(
            ErrorKind.TIMEOUT,
            f"{call.name} did not finish within {prepared.timeout:g} seconds. "
            "It may still have its effects. Ask for less, or try another way."
            f"{partial_result(prepared)}",
        )
    if isinstance(error, Refusal):
        content = _error_text(prepared, str(error))
        return ToolResult(content, error=error.kind, requests=error.requests, call=call)
    while isinstance(error, ContainedError):
        error = error.original
    if isinstance(error, ToolError):
        content = describe_exception(error).partition(": ")[2] or f"{call.name} failed."
    else:
        _log_failure(prepared, error)
        is_masked = prepared.request.executor.mask_errors
        cause = "an internal error" if is_masked else describe_exception(error)
        content = f"{call.name} failed with {cause}"
    content = _error_text(prepared, content)
    return ToolResult(content, error=ErrorKind.FAILED, exception=error, call=call)


def partial_result(prepared: PreparedCall) -> str:
    """Return a paragraph on how far a stopped call had come, or "" if its tool does not say."""
    describe = prepared.request.record.describe_partial_result
    if describe is not None:
        try:
            text = describe()
            return f"\n\n{redacted(prepared, text)}" if text else ""
        except Exception as error:
            _log_failure(prepared, error)
    return ""


def with_repair_notes(result: ToolResult, prepared: PreparedCall) -> ToolResult:
    """Record in the metadata what was repaired, and the name that the model used if it differs."""
    notes: dict[str, Any] = {}
    sent_name = prepared.request.call.name
    if prepared.repairs:
        repairs = _redacted_notes(prepared)
        notes["repairs"] = [*repairs, *result.metadata.get("repairs", ())]
    if result.call.name != sent_name:  # some providers pair a result with its call by name
        notes["called_as"] = sent_name
    return result.replace(metadata={**result.metadata, **notes}) if notes else result


def _secrets(prepared: PreparedCall) -> Sequence[str]:
    definition = prepared.definition_or_none
    return () if definition is None else definition.provenance.secrets


def redacted(prepared: PreparedCall, text: str) -> str:
    """Hide the secrets of the tool's own plugin, and whatever the context's redactors hide."""
    return prepared.lazy_context.redact(redact(text, _secrets(prepared)))


def _error_text(prepared: PreparedCall, text: str) -> str:
    """Middleware can redact what is kept, but would not find a match that has been cut in two."""
    limit = prepared.limit_for(text)
    will_be_cut = limit is not None and len(text) > limit
    return render(
        redacted(prepared, text) if will_be_cut else redact(text, _secrets(prepared)), limit
    )


def _redacted_notes(prepared: PreparedCall) -> Sequence[str]:
    """The notes are redacted as one text, so that a slow redactor runs only once."""
    text = "\n".join(prepared.repairs)
    hidden = prepared.lazy_context.redact(text)
    return prepared.repairs if hidden == text else hidden.split("\n")


def _log_failure(prepared: PreparedCall, error: BaseException) -> None:
    """Log the traceback as text if a logging handler could show something that must be hidden."""
    name = prepared.call.name
    if _secrets(prepared) or has_redactors(prepared.context):
        trace = "".join(traceback.format_exception(error))
        hidden = redacted(prepared, trace)
        if _secrets(prepared) or hidden != trace:
            _log.error('Tool "%s" failed\n%s', name, hidden)
            return
    _log.error('Tool "%s" failed', name, exc_info=error)
