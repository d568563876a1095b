"""The Model Context Protocol: `tools/list` entries, `tools/call` requests and their results."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

from toolcrib._calls import Attachment
from toolcrib._formats.common import Answered, Offer, check_reply, encoded, field
from toolcrib._formats.fitting import Rules
from toolcrib._formats.names import Alphabet
from toolcrib._schema import Schema
from toolcrib._schema.encoding import dumps, to_jsonable
from toolcrib._tools.base import Tool

RULES = Rules(takes_any_root=True, name=Alphabet("a-zA-Z0-9_.-", "a-zA-Z0-9_.-", 128))
_MISMATCH = "The tool has run, but this result does not match its output schema."


def definition(offer: Offer) -> dict[str, Any]:
    schema: Schema = offer.schema | {"type": "object"}
    schema["properties"] = {
        key: part if isinstance(part, dict) else {} if part else {"not": {}}
        for key, part in schema.get("properties", {}).items()
    }
    if "$schema" in offer.tool.descriptor.schema:  # whichever it named, it is now in this one
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema
    entry: dict[str, Any] = {"name": offer.name, "description": offer.description}
    entry |= {"inputSchema": schema, "annotations": {"readOnlyHint": bool(offer.tool.read_only)}}
    return (
        entry | {"outputSchema": to_jsonable(output)} if (output := _output(offer.tool)) else entry
    )


def calls(reply: Any) -> Iterator[tuple[Any, Any, Any]]:
    for request in reply if isinstance(reply, list | tuple) else [reply]:
        params = field(request, "params") or request
        check_reply(params, ("name",), "a tools/call request, or its params")
        arguments = field(params, "arguments")
        yield field(params, "name"), {} if arguments is None else arguments, field(request, "id")


def messages(answers: list[Answered]) -> list[dict[str, Any]]:
    return [*map(_result, answers)]


def _output(tool: Tool | None) -> Schema | None:
    """Until 2026-07-28, structured output had to be an object."""
    schema = tool.descriptor.output_schema if tool else None
    return schema if schema and schema.get("type") == "object" else None


def _result(answer: Answered) -> dict[str, Any]:
    result = answer.result
    content = [{"type": "text", "text": result.content}, *map(_block, result.attachments)]
    reply: dict[str, Any] = {"content": content, "isError": not result.ok}
    if not result.ok or not answer.tool or not _output(answer.tool):
        return reply
    if (structured := _structured(answer.tool, result.value)) is not None:
        return reply | {"structuredContent": structured}
    # Clients refuse a success that breaks its schema, and then its text would be lost as well.
    content.insert(1, {"type": "text", "text": _MISMATCH})
    return reply | {"isError": True}


def _structured(tool: Tool, value: Any) -> Any:
    with contextlib.suppress(ValueError):
        plain = json.loads(dumps(to_jsonable(value)).encode(errors="replace"))  # no lone surrogate
        if isinstance(plain, dict) and tool.descriptor._fits_output(plain):
            return plain
    return None


def _block(attachment: Attachment) -> dict[str, Any]:
    kind, media = attachment.media_type.partition("/")[0], {"mimeType": attachment.media_type}
    if kind in ("image", "audio"):
        return {"type": kind, "data": encoded(attachment)} | media
    uri = f"attachment:///{RULES.name.spelling(attachment.name or 'file')}"
    body = {"blob": encoded(attachment)}
    if kind == "text" or attachment.media_type.endswith(("/json", "+json")):
        with contextlib.suppress(UnicodeDecodeError):
            body = {"text": attachment.data.decode()}
    return {"type": "resource", "resource": {"uri": uri} | body | media}
