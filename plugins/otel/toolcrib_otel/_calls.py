"""The span of a tool call."""

import re
from typing import Any

from toolcrib import (
    ErrorKind,
    ToolCall,
    ToolCallCompleted,
    ToolCallFailed,
    ToolCallStarting,
    ToolContext,
    ToolError,
    ToolResult,
)
from toolcrib_otel import _content, _spans

_PLAUSIBLE_NAME = re.compile(r"[\w.-]{1,128}")


def record_event(event: object, record_content: bool) -> None:
    """Start or end the span of the call that the event is about."""
    match event:
        case ToolCallStarting(call=call, context=context):
            _start(call, context)
        case ToolCallCompleted() | ToolCallFailed():
            _end(event.result, event.context, record_content)


def _start(call: ToolCall, context: ToolContext) -> None:
    attributes: dict[str, Any] = {
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": call.id,
        **_spans.user_attributes(context),
    }
    name = str(call.name)
    if call.tool is None:
        # The model made this name up, and may have written arguments into it. It is also kept out
        # of the span's name, because backends expect few distinct span names.
        attributes["gen_ai.tool.name"] = name if _PLAUSIBLE_NAME.fullmatch(name) else "?"
        _spans.start("execute_tool", None, attributes)
    else:
        attributes["gen_ai.tool.name"] = name
        attributes["gen_ai.tool.description"] = call.tool.description
        attributes["toolcrib.plugin"] = call.tool.plugin
        _spans.start("execute_tool", call.tool.name, attributes)


def _end(result: ToolResult, context: ToolContext, record_content: bool) -> None:
    attributes = {"toolcrib.outcome": str(result.error or "ok")}
    message = None
    if record_content:
        # Middleware adds the redactors, so content is recorded at the end of the call.
        redact = context.apply_redactors
        attributes |= _content_attributes(result, redact)
        message = None if result.ok else redact(result.content)
    _spans.end(attributes, _error_type(result), message)


def _content_attributes(result: ToolResult, redact: _content.Redactor) -> dict[str, str]:
    """Return the attributes that only `record_content` adds."""
    attributes = {"gen_ai.tool.call.arguments": _content.as_text(result.call.arguments, redact)}
    if result.call.tool is None:
        attributes["gen_ai.tool.name"] = redact(str(result.call.name))
    if result.ok:
        attributes["gen_ai.tool.call.result"] = redact(result.content)
    return attributes


def _error_type(result: ToolResult) -> str | None:
    """Return the span's `error.type`, or None if the call succeeded or is pending."""
    if result.exception is not None and not isinstance(result.exception, ToolError):
        return _spans.type_name(result.exception)
    if result.error in (None, ErrorKind.PENDING):
        return None
    return str(result.error)
