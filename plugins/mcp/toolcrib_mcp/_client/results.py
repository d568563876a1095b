"""From a server's result to ours."""

import base64
import json
from typing import Any

from toolcrib import Attachment, ErrorKind, ToolResult

_TEXTS_OF = {
    "text": ("text",),
    "image": ("data", "mimeType"),
    "audio": ("data", "mimeType"),
    "resource_link": ("uri", "name"),
}


def mended(raw: dict[str, Any]) -> dict[str, Any]:
    """The SDK would refuse a whole result for one faulty block, though the tool has run."""
    if raw.get("resultType", "complete") != "complete":
        return raw
    blocks = raw.get("content") or []
    content = [*map(_mended_block, blocks if isinstance(blocks, list) else [blocks])]
    return raw | {"content": content, "isError": bool(raw.get("isError"))}


def _mended_block(block: Any) -> dict[str, Any]:
    match block:
        case {
            "type": "resource",
            "resource": {"uri": str(), "text": str()} | {"uri": str(), "blob": str()},
        }:
            return {"type": "resource", "resource": block["resource"]}
        case {"type": str(kind)} if kind in _TEXTS_OF:
            if all(isinstance(block.get(key), str) for key in _TEXTS_OF[kind]):
                return {key: value for key, value in block.items() if key != "annotations"}
    return {"type": "text", "text": block if isinstance(block, str) else json.dumps(block)}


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
