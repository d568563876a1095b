"""Deciding which parts of a run a browser may see.

A browser receives a result's text, but never its value or metadata, because middleware that
redacts a result often changes only the text. It receives no exception's text either, except that
of a `ToolError`.
"""

import base64
import json
from collections.abc import Mapping
from typing import Any

import attrs
from ag_ui import core as ag_ui

from toolcrib import (
    Attachment,
    ToolCall,
    ToolCallStarting,
    ToolContext,
    ToolError,
    ToolResult,
    to_jsonable,
)
from toolcrib_agent import ContextOverflowError, Message, ModelError, Run, RunEnded


def encodable(text: str) -> str:
    """Escape lone surrogates, as in a file name that is not UTF-8. The encoder raises on them."""
    return text.encode(errors="backslashreplace").decode()


def arguments_text(call: ToolCall) -> str:
    """Return the arguments as the model wrote them, which may not be valid JSON."""
    if isinstance(call.arguments, str):
        return encodable(call.arguments)
    try:
        return encodable(json.dumps(to_jsonable(call.arguments), ensure_ascii=False))
    except ValueError:  # The executor refuses such a call, and its result says why.
        return ""


def result_content(result: ToolResult, context: ToolContext) -> str | list[ag_ui.ContentPart]:
    text = encodable(context.apply_redactors(_result_text(result)))
    if not result.attachments:
        return text
    return [ag_ui.TextPart(text=text), *map(_attachment_part, result.attachments)]


def shareable_output(run: Run[Any], context: ToolContext) -> Any:
    """Return a finished run's output as JSON data, with the same redaction as an event's JSON."""
    run = attrs.evolve(run, output=_with_records_as_text(run.output))
    return to_jsonable(RunEnded(context, run, None))["run"]["output"]


def interrupt_for(call: ToolCall, context: ToolContext) -> ag_ui.Interrupt:
    """Return the approval request for a pending call. Its arguments may differ from the model's."""
    redacted = to_jsonable(ToolCallStarting(call, context))["call"]
    shown = {"name": call.name, "arguments": redacted["arguments"]}
    return ag_ui.Interrupt(
        id=str(call.id),
        reason="tool_call",
        tool_call_id=call.id,
        message=f"Allow this call to {call.name}?",
        response_schema={
            "type": "object",
            "properties": {"approved": {"type": "boolean"}},
            "required": ["approved"],
        },
        metadata={"toolcrib": shown},
    )


def error_event(error: Exception) -> ag_ui.RunErrorEvent:
    """Name only the kind of failure. An exception's text may have addresses, paths or keys."""
    if isinstance(error, ContextOverflowError):
        return ag_ui.RunErrorEvent(
            message="The conversation is too long for the model.", code="context_overflow"
        )
    if isinstance(error, ModelError):
        return ag_ui.RunErrorEvent(message="The model could not answer.", code="model_error")
    return ag_ui.RunErrorEvent(message="The run failed on the server.", code="internal_error")


def _result_text(result: ToolResult) -> str:
    """Return the text that the model reads, unless it quotes an unexpected exception."""
    if result.ok or isinstance(result.exception, ToolError):
        return result.content
    opening = f"{result.call.name if result.call else 'The call'} failed with "
    # Redacting middleware may have dropped the exception itself, and so does saving a run.
    if result.exception is not None or result.content.startswith(opening):
        return f"{opening}an internal error"
    return result.content


def _attachment_part(attachment: Attachment) -> ag_ui.ContentPart:
    data = base64.b64encode(attachment.data).decode("ascii")
    source = ag_ui.DataSource(value=data, mime_type=attachment.media_type)
    metadata = {"filename": encodable(attachment.name)} if attachment.name else None
    match attachment.media_type.partition("/")[0]:
        case "image":
            return ag_ui.ImagePart(source=source, metadata=metadata)
        case "audio":
            return ag_ui.AudioPart(source=source, metadata=metadata)
        case "video":
            return ag_ui.VideoPart(source=source, metadata=metadata)
        case _:
            return ag_ui.DocumentPart(source=source, metadata=metadata)


def _with_records_as_text(output: Any) -> Any:
    """Replace the results and messages that a strategy may finish with by their text."""
    if isinstance(output, ToolResult):
        return _result_text(output)
    if isinstance(output, Message):
        return output.content if output.result is None else _result_text(output.result)
    if isinstance(output, Mapping):
        return {key: _with_records_as_text(value) for key, value in output.items()}
    if type(output) in (list, tuple):
        return [_with_records_as_text(item) for item in output]
    return output
