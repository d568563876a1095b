"""Turning the HTTP client's result into an operation's result."""

import asyncio
import contextlib
import json
import re
from collections.abc import Sequence
from typing import Any

from toolcrib import Attachment, ErrorKind, ToolResult
from toolcrib_openapi._spec.endpoints import Endpoint
from toolcrib_openapi._spec.parameters import is_json

# A model needs these for the next page or for a conditional request, and few specs list them.
_USEFUL_HEADER = re.compile(r"etag|x-total.*|x-next.*|x-has-?more|.*pagination.*|.*cursor.*")
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_NOT_MODIFIED = 304


async def operation_result(
    sent: ToolResult, endpoint: Endpoint, missing: Sequence[str]
) -> ToolResult:
    """Return a result whose value is the decoded body. It is never checked against the spec.

    Args:
        sent: What `ApiClient.send` returned.
        endpoint: The operation.
        missing: The security schemes to suggest to the user if the status is 401 or 403.
    """
    if not sent.ok:
        return sent
    status, headers, body = sent.value["status"], sent.value["headers"], sent.value["body"]
    heading, _, text = sent.content.partition("\n\n")
    lines = heading.split("\n")
    for name, value in headers.items():
        is_useful = name in endpoint.reply_headers or _USEFUL_HEADER.fullmatch(name)
        line = f"{name.title()}: {value}"
        if is_useful and line not in lines:
            lines.append(line)
    if status in (401, 403) and missing:
        lines.append(f"Note: ask the user to set credentials for one of: {', '.join(missing)}.")

    media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
    is_whole = not sent.value["truncated"]
    is_image = isinstance(body, bytes) and media_type in _IMAGES and is_whole
    return ToolResult(
        "\n\n".join(filter(None, ["\n".join(lines), text])),
        value=await asyncio.to_thread(_decoded, body, media_type) if is_whole else body,
        metadata={**sent.metadata, "headers": headers},
        attachments=[Attachment(body, media_type)] if is_image else (),
        error=None if 200 <= status < 300 or status == _NOT_MODIFIED else ErrorKind.FAILED,
    )


def _decoded(body: str | bytes, media_type: str) -> Any:
    if isinstance(body, str) and (is_json(media_type) or not media_type):
        with contextlib.suppress(ValueError, RecursionError):
            # The C parser holds the GIL throughout. Calling a Python hook lets other threads run.
            return json.loads(body, object_hook=lambda fields: fields)
    return body or None
