"""OpenAI's Responses API."""

from collections.abc import Iterator
from typing import Any

from toolcrib._calls import Attachment
from toolcrib._formats import openai_chat
from toolcrib._formats.common import (
    IMAGES_AND_PDF,
    PDF,
    ExportedResult,
    ExportedTool,
    SentCall,
    as_list,
    check_reply,
    data_url,
    get_field,
    is_blank,
    pdf_file_name,
)

RULES = openai_chat.RULES


def write_tools(tools: list[ExportedTool]) -> list[dict[str, Any]]:
    return [
        {
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.schema,
            "strict": tool.is_strict,  # If this were omitted, the server would try strict mode.
        }
        for tool in tools
    ]


def read_calls(reply: Any) -> Iterator[SentCall]:
    was_stopped = get_field(reply, "status") == "incomplete"
    items = _output_items(reply)
    for item in items:
        if get_field(item, "type") != "function_call":
            continue
        arguments = get_field(item, "arguments")
        hit_limit = was_stopped and item is items[-1] and is_blank(arguments)
        yield SentCall(
            name=get_field(item, "name"),
            arguments=arguments,
            id=get_field(item, "call_id"),
            is_cut_off=hit_limit or get_field(item, "status") == "incomplete",
        )


def _output_items(reply: Any) -> list[Any]:
    """Return the items of a response, of a list of items, or of a single call."""
    if isinstance(reply, list | tuple):
        return list(reply)
    check_reply(reply, ("output", "call_id"), "response.output")
    if get_field(reply, "call_id"):
        return [reply]
    return as_list(get_field(reply, "output"))


def write_results(results: list[ExportedResult]) -> list[dict[str, Any]]:
    return [
        {"type": "function_call_output", "call_id": result.id, "output": _write_output(result)}
        for result in results
    ]


def _write_output(exported: ExportedResult) -> str | list[dict[str, Any]]:
    text = exported.text(IMAGES_AND_PDF)
    parts = [_write_attachment(each) for each in exported.attachments(IMAGES_AND_PDF)]
    return [{"type": "input_text", "text": text}, *parts] if parts else text


def _write_attachment(attachment: Attachment) -> dict[str, Any]:
    url = data_url(attachment)
    if attachment.media_type == PDF:
        return {"type": "input_file", "filename": pdf_file_name(attachment), "file_data": url}
    return {"type": "input_image", "image_url": url}
