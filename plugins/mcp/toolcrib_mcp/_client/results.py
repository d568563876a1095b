"""From a server's result to ours."""

import base64
import json
from typing import Any

from toolcrib import Attachment, ErrorKind, ToolResult


def mended(raw: dict[str, Any]) -> dict[str, Any]:
    """The SDK would refuse a result that has no content, or a block of a kind that is new."""
    if raw.get("resultType", "complete") != "complete":
        return raw
    blocks = raw.get("content") or []
    kinds = ("text", "image", "audio", "resource", "resource_link")
    return raw | {
        "content": [
            block
            if isinstance(block, dict) and block.get("type") in kinds
            else {"type": "text", "text": block if isinstance(block, str) else json.dumps(block)}
            for block in (blocks if isinstance(blocks, list) else [blocks])
        ]
    }


def to_result(reply: Any) -> ToolResult:
    """Text blocks are joined, binary ones are attached, and structured content is the value."""
    parts = [*map(_part, reply.content)]
    texts = [part for part in parts if isinstance(part, str)]
    attachments = [part for part in parts if isinstance(part, Attachment)]
    value = reply.structured_content
    if value is not None and not any(b.type == "text" and b.text for b in reply.content):
        texts.insert(0, json.dumps(value, ensure_ascii=False))
    content = "\n".join(filter(None, texts))
    if reply.is_error:
        content = content or "The tool failed, and its server did not say why."
    elif attachments and not content:
        content = "Attached: " + ", ".join(a.name or a.media_type for a in attachments)
    error = ErrorKind.FAILED if reply.is_error else None
    return ToolResult(content, value=value, attachments=attachments, error=error)


def _part(block: Any) -> str | Attachment:
    if block.type == "text":
        return str(block.text)
    if block.type == "resource_link":
        return " ".join(filter(None, (f"[{block.name}]({block.uri})", block.description)))
    if block.type != "resource":
        return _attachment(block.data, block.mime_type, None)
    resource = block.resource
    if hasattr(resource, "text"):
        return f"[{resource.uri}]\n{resource.text}"
    name = str(resource.uri).rstrip("/").rpartition("/")[2]
    return _attachment(resource.blob, resource.mime_type or "application/octet-stream", name)


def _attachment(data: str, media_type: str, name: str | None) -> str | Attachment:
    try:
        return Attachment(base64.b64decode(data + "==", b"-_"), media_type, name)
    except ValueError:
        return f"[{name or media_type} is not valid base64]"
