"""Anthropic's Messages API."""

from collections.abc import Iterator
from typing import Any

from toolcrib._calls import Attachment
from toolcrib._formats.adapting import Rules
from toolcrib._formats.common import (
    IMAGES_AND_PDF,
    PDF,
    ExportedResult,
    ExportedTool,
    SentCall,
    as_list,
    check_reply,
    get_field,
    pdf_file_name,
    to_base64,
)
from toolcrib._formats.names import Alphabet
from toolcrib._formats.strict import is_supported_in_strict_mode, make_strict

_KEY_ALPHABET = Alphabet("a-zA-Z0-9_.-", "a-zA-Z0-9_.-", 64)
# With these stop reasons the last block is unfinished, or no call can be trusted.
_STOPPED_AT_LIMIT = ("max_tokens", "model_context_window_exceeded")
_ABORTED = ("schema_enforcement_failed", "refusal")


def _supports_in_strict_mode(keyword: str, value: Any) -> bool:
    if keyword == "default" or (keyword, value) == ("format", "uri"):
        return True
    if keyword == "minItems":
        return value in (0, 1)
    return is_supported_in_strict_mode(keyword, value)


RULES = Rules(
    supports_references=True,
    supports_examples=True,
    key_alphabet=_KEY_ALPHABET,
    strict=Rules(
        is_strict=True,
        supports=_supports_in_strict_mode,
        finish=make_strict,
        supports_references=True,
        key_alphabet=_KEY_ALPHABET,
        request_limits={"tools": 20, "optional": 24, "unions": 16},
    ),
)


def write_tools(tools: list[ExportedTool]) -> list[dict[str, Any]]:
    return [_write_tool(tool) for tool in tools]


def _write_tool(tool: ExportedTool) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "name": tool.name,
        "description": tool.description,
        "input_schema": tool.schema,
    }
    if tool.examples:
        entry["input_examples"] = tool.examples
    if tool.is_strict:
        entry["strict"] = True
    return entry


def read_calls(reply: Any) -> Iterator[SentCall]:
    if not isinstance(reply, list | tuple):
        check_reply(reply, ("content",), "the assistant's message, or its content")
    blocks = as_list(get_field(reply, "content") or reply)
    stop_reason = get_field(reply, "stop_reason")
    # The SDK collects a stream in a `ParsedMessage`. Other messages may simply lack a stop reason.
    stream_ended_early = stop_reason is None and hasattr(reply, "parsed_output")
    is_unfinished = stop_reason in _STOPPED_AT_LIMIT or stream_ended_early
    for block in blocks:
        if get_field(block, "type") != "tool_use":
            continue
        # An unfinished call arrives as a complete object. Only the stop reason reveals it.
        yield SentCall(
            name=get_field(block, "name"),
            arguments=get_field(block, "input"),
            id=get_field(block, "id"),
            is_cut_off=(is_unfinished and block is blocks[-1]) or stop_reason in _ABORTED,
        )


def write_results(results: list[ExportedResult]) -> list[dict[str, Any]]:
    return [{"role": "user", "content": [_write_result(result) for result in results]}]


def _write_result(exported: ExportedResult) -> dict[str, Any]:
    return {
        "type": "tool_result",
        "tool_use_id": exported.id,
        "content": _write_content(exported),
        "is_error": not exported.result.ok,
    }


def _write_content(exported: ExportedResult) -> str | list[dict[str, Any]]:
    text = exported.text(IMAGES_AND_PDF, has_error_flag=True)
    blocks = [_write_attachment(each) for each in exported.attachments(IMAGES_AND_PDF)]
    if not blocks:
        return text
    if not text.strip():  # The API refuses a blank text block.
        return blocks
    return [{"type": "text", "text": text}, *blocks]


def _write_attachment(attachment: Attachment) -> dict[str, Any]:
    source = {"type": "base64", "media_type": attachment.media_type, "data": to_base64(attachment)}
    if attachment.media_type == PDF:
        return {"type": "document", "source": source, "title": pdf_file_name(attachment)}
    return {"type": "image", "source": source}
