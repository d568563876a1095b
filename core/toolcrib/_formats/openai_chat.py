"""OpenAI's Chat Completions format, which most compatible servers speak too."""

import base64
import os
from collections.abc import Iterable, Mapping
from typing import Any

from toolcrib._calls import Attachment, ToolCall, ToolResult
from toolcrib._errors import ToolcribError
from toolcrib._schema.encoding import to_json
from toolcrib._tools.descriptor import ToolDescriptor

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def definition(descriptor: ToolDescriptor) -> dict[str, Any]:
    parameters = {"type": "object", "properties": {}} | to_json(descriptor.schema)
    function = {"name": descriptor.name, "description": descriptor.description}
    return {"type": "function", "function": function | {"parameters": parameters}}


def parse_calls(reply: Any) -> list[ToolCall]:
    if _field(reply, "choices") or isinstance(reply, str | list):
        raise ToolcribError("The reply must be the assistant message: response.choices[0].message.")
    calls: dict[str, ToolCall] = {}
    for entry in _field(reply, "tool_calls") or ():
        function, call_id = _field(entry, "function"), _field(entry, "id")
        if not call_id or not isinstance(call_id, str) or call_id in calls:
            call_id = f"call_{os.urandom(8).hex()}"
        name = str(_field(function, "name") or "")
        calls[call_id] = ToolCall(name, _field(function, "arguments"), call_id)
    return list(calls.values())


def render_results(results: Iterable[ToolResult]) -> list[dict[str, Any]]:
    """A tool message holds only text, so images follow in one user message."""
    messages: list[dict[str, Any]] = []
    images: list[dict[str, Any]] = []
    for result in results:
        lines = [result.content if result.ok else f"Error: {result.content}"]
        for attachment in result.attachments:
            label = f"{attachment.name or 'attachment'} ({attachment.media_type})"
            if attachment.media_type in _IMAGE_TYPES:
                lines.append(f"[{label} follows]")
                caption = {"type": "text", "text": f"{label} from {result.call.name}:"}
                images += [caption, _image(attachment)]
            else:
                lines.append(f"[{label}, {len(attachment.data):,} bytes, cannot be shown]")
        messages.append(
            {"role": "tool", "tool_call_id": result.call.id, "content": "\n".join(lines)}
        )
    return [*messages, {"role": "user", "content": images}] if images else messages


def _image(attachment: Attachment) -> dict[str, Any]:
    url = f"data:{attachment.media_type};base64,{base64.b64encode(attachment.data).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


def _field(record: Any, name: str) -> Any:
    """A field of a dict, or of an SDK's own object."""
    return record.get(name) if isinstance(record, Mapping) else getattr(record, name, None)
