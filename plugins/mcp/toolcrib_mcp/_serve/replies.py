"""The last checks on a tool's result before it goes to the client."""

import json
from collections.abc import Sequence
from typing import Any

from toolcrib import redact

Reply = dict[str, Any]

_SHORTEST_MASKED_TOKEN = 8  # a shorter one may be an ordinary word


def limit_structured_content(reply: Reply, max_bytes: int | None) -> Reply:
    """Return the reply without its structured content if that is too large.

    It is then marked as an error, because clients reject a success that lacks the structured
    content which the tool's output schema promises. Its text is kept.
    """
    if max_bytes is None or "structuredContent" not in reply:
        return reply
    encoded = json.dumps(reply["structuredContent"], ensure_ascii=False, separators=(",", ":"))
    size = len(encoded.encode())
    if size <= max_bytes:
        return reply
    notice = (
        f"The tool has run, but its structured content is left out: it has {size:,} bytes, and "
        f"this server sends at most {max_bytes:,}. Use the text above, or ask for less."
    )
    return {"content": [*reply["content"], {"type": "text", "text": notice}], "isError": True}


def mask_tokens(reply: Reply, tokens: Sequence[str]) -> Reply:
    """Return the reply with the server's tokens hidden, in case a tool has read one."""
    if not tokens:
        return reply
    encoded = json.dumps(reply)  # searching this once is much faster than redacting every string
    found = [
        token
        for token in tokens
        if len(token) >= _SHORTEST_MASKED_TOKEN and json.dumps(token)[1:-1] in encoded
    ]
    if not found:
        return reply
    masked = reply | {"content": [_mask_block(block, found) for block in reply["content"]]}
    if "structuredContent" in reply:
        masked["structuredContent"] = _mask_value(reply["structuredContent"], found)
    return masked


def _mask_block(block: dict[str, Any], tokens: Sequence[str]) -> dict[str, Any]:
    if "resource" in block:
        return block | {"resource": _mask_block(block["resource"], tokens)}
    if "text" in block:
        return block | {"text": redact(block["text"], tokens)}
    return block


def _mask_value(value: Any, tokens: Sequence[str]) -> Any:
    if isinstance(value, dict):
        return {redact(key, tokens): _mask_value(item, tokens) for key, item in value.items()}
    if isinstance(value, list):
        return [_mask_value(item, tokens) for item in value]
    return redact(value, tokens) if isinstance(value, str) else value
