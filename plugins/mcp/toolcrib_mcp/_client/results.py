"""Converting a server's result to a `ToolResult`."""

import base64
import json
from typing import Any

import jsonschema_rs
from mcp_types import CallToolResult

from toolcrib import Attachment, ErrorKind, ToolResult

_BLOCKS_KEY = "toolcrib/blocks"
_MISMATCH = "[This result does not match the tool's output schema.]"


def move_blocks_to_meta(raw: dict[str, Any]) -> dict[str, Any]:
    """Move the content blocks of a raw result into its `_meta`, where the SDK does not check them.

    The SDK would reject the whole result for one malformed block, although the tool has run. It
    would also block every other server while it validates thousands of blocks.
    """
    if raw.get("resultType", "complete") != "complete":
        return raw
    content = raw.get("content") or []
    meta = {_BLOCKS_KEY: content if isinstance(content, list) else [content]}
    return raw | {"content": [], "isError": bool(raw.get("isError")), "_meta": meta}


def blocks_of(reply: CallToolResult) -> list[Any]:
    """Return the blocks that `move_blocks_to_meta` has moved."""
    return list((reply.meta or {}).get(_BLOCKS_KEY, ()))


def to_result(reply: CallToolResult, validator: jsonschema_rs.Validator | None) -> ToolResult:
    """Join the text blocks, attach the binary ones, and use the structured content as the value.

    Args:
        validator: Checks the structured content, if the tool has an output schema.
    """
    blocks = blocks_of(reply)
    parts = [_read_block(block) for block in blocks]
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
    if validator and not _is_valid(value, validator):  # The tool has run, so keep its text.
        return ToolResult(f"{content}\n{_MISMATCH}", attachments=attachments)
    return ToolResult(content, value=value, attachments=attachments)


def _is_valid(value: Any, validator: jsonschema_rs.Validator) -> bool:
    try:
        return validator.is_valid(value)
    except ValueError:  # The value cannot be checked. It may have a lone surrogate, for example.
        return True


def _is_text(block: Any) -> bool:
    match block:
        case {"type": "text", "text": str(text)} | str(text):
            return bool(text)
    return False


def _read_block(block: Any) -> str | Attachment:
    """Return a block's text or attachment. A malformed or unknown block becomes its JSON text."""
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
