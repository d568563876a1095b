"""From a server's result to ours."""

import base64
import json
from typing import Any

import jsonschema_rs
from mcp_types import CallToolResult

from toolcrib import Attachment, ErrorKind, ToolResult

_BLOCKS_KEY = "toolcrib/blocks"
_MISMATCH = "[This result does not match the tool's output schema.]"


def with_blocks_set_aside(raw: dict[str, Any]) -> dict[str, Any]:
    """Move a raw result's blocks into its `_meta`, where the SDK does not read them.

    The SDK would refuse a whole result for one faulty block, though the tool has run. And it would
    hold up every server while it validates thousands of blocks.
    """
    if raw.get("resultType", "complete") != "complete":
        return raw
    content = raw.get("content") or []
    meta = {_BLOCKS_KEY: content if isinstance(content, list) else [content]}
    return raw | {"content": [], "isError": bool(raw.get("isError")), "_meta": meta}


def blocks_of(reply: CallToolResult) -> list[Any]:
    """Return the blocks that `with_blocks_set_aside` has moved."""
    return list((reply.meta or {}).get(_BLOCKS_KEY, ()))


def to_result(reply: CallToolResult, validator: jsonschema_rs.Validator | None) -> ToolResult:
    """Text blocks are joined, binary ones are attached, and structured content is the value.

    Args:
        validator: Checks the structured content, if the tool has an output schema.
    """
    blocks = blocks_of(reply)
    parts = [_part(block) for block in blocks]
    texts = [part for part in parts if isinstance(part, str)]
    attachments = [part for part in parts if isinstance(part, Attachment)]
    value = reply.structured_content
    if value is not None and not any(map(_is_text, blocks)):
        texts.insert(0, json.dumps(value, ensure_ascii=False))
    content = "\n".join(filter(None, texts))
    if reply.is_error:
        content = content or "The tool failed, and its server did not say why."
        return ToolResult(content, value=value, attachments=attachments, error=ErrorKind.FAILED)
    if attachments and not content:
        content = "Attached: " + ", ".join(each.name or each.media_type for each in attachments)
    if validator and not _is_valid(value, validator):  # the tool has run, so its text is kept
        return ToolResult(f"{content}\n{_MISMATCH}", attachments=attachments)
    return ToolResult(content, value=value, attachments=attachments)


def _is_valid(value: Any, validator: jsonschema_rs.Validator) -> bool:
    try:
        return validator.is_valid(value)
    except ValueError:  # it cannot be checked, as when it has half of a surrogate pair
        return True


def _is_text(block: Any) -> bool:
    match block:
        case {"type": "text", "text": str(text)} | str(text):
            return bool(text)
    return False


def _part(block: Any) -> str | Attachment:
    """A block that is faulty, or of an unknown type, is kept as its JSON."""
    match block:
        case {"type": "text", "text": str(text)} | str(text):
            return text
        case {"type": "image" | "audio", "data": str(data), "mimeType": str(media_type)}:
            return _attachment(data, media_type, None)
        case {"type": "resource_link", "uri": str(uri), "name": str(name)}:
            return f"[{name}]({uri}) {block.get('description') or ''}".rstrip()
        case {"type": "resource", "resource": {"uri": str(uri), "text": str(text)}}:
            return f"[{uri}]\n{text}"
        case {"type": "resource", "resource": {"uri": str(uri), "blob": str(data)} as resource}:
            media_type = str(resource.get("mimeType") or "application/octet-stream")
            return _attachment(data, media_type, uri.rstrip("/").rpartition("/")[2])
    return json.dumps(block)


def _attachment(data: str, media_type: str, name: str | None) -> str | Attachment:
    try:
        return Attachment(base64.b64decode(data + "==", b"-_"), media_type, name)
    except ValueError:
        return f"[{name or media_type} is not valid base64]"
