"""The Model Context Protocol: `tools/list` entries, `tools/call` requests and their results."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

from toolcrib._calls import STALE_VALUE, Attachment
from toolcrib._errors import ToolcribError
from toolcrib._formats.adapting import Rules, as_object_schema
from toolcrib._formats.common import (
    ExportedResult,
    ExportedTool,
    SentCall,
    check_reply,
    get_field,
    or_empty,
    to_base64,
)
from toolcrib._formats.names import Alphabet
from toolcrib._schema import Schema, follow, unquote
from toolcrib._schema.dialects import standard_form
from toolcrib._schema.encoding import dumps, encode_exactly, render
from toolcrib._tools.base import Tool
from toolcrib._tools.descriptor import ToolDescriptor, matches_output_schema

RULES = Rules(supports_any_schema=True, tool_alphabet=Alphabet("a-zA-Z0-9_.-", "a-zA-Z0-9_.-", 128))

_LOCAL_REFERENCE = re.compile(r'"\$ref": ?"(#/[^"\\]*)"')
_OUTPUT_MISMATCH = "The tool has run, but this result does not match its output schema."
_ONLY_TEXT = "The tool has run and succeeded, but its result is available only as the text above."


def write_tools(tools: list[ExportedTool]) -> list[dict[str, Any]]:
    return [_write_tool(tool) for tool in tools]


def _write_tool(exported: ExportedTool) -> dict[str, Any]:
    properties = {
        name: as_object_schema(subschema)
        for name, subschema in exported.schema.get("properties", {}).items()
    }
    schema = exported.schema | {"type": "object", "properties": properties}
    if "$schema" in exported.tool.descriptor.schema:  # Whichever draft that was, it is now 2020-12.
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema
    entry: dict[str, Any] = {
        "name": exported.name,
        "description": exported.description,
        "inputSchema": schema,
        "annotations": _annotations(exported.tool),
    }
    if title := entry["annotations"].get("title"):
        entry["title"] = title
    if meta := _meta(exported.tool.descriptor):
        entry["_meta"] = meta
    if output_schema := _output_schema(exported.tool):
        entry["outputSchema"] = _with_working_references(output_schema)
    return entry


def _annotations(tool: Tool) -> dict[str, Any]:
    """Return the hints. Without one, a client assumes a tool is destructive and not idempotent."""
    descriptor = tool.descriptor
    annotations: dict[str, Any] = {"readOnlyHint": bool(tool.read_only)}
    if descriptor.title:  # Revision 2025-03-26 of the protocol has a title only here.
        annotations["title"] = render(descriptor.title, None)
    if descriptor.idempotent:
        annotations["idempotentHint"] = True
    if descriptor.destructive is not None:
        annotations["destructiveHint"] = descriptor.destructive
    return annotations


def _meta(descriptor: ToolDescriptor) -> dict[str, Any]:
    """Return the options for which the protocol has no field of its own."""
    meta: dict[str, Any] = {}
    if descriptor.tags:
        meta["toolcrib/tags"] = [render(tag, None) for tag in descriptor.tags]
    if descriptor.deprecated is not None:
        meta["toolcrib/deprecated"] = render(descriptor.deprecated, None)
    return meta


def _output_schema(tool: Tool) -> Schema | None:
    """Return the tool's output schema if it describes an object.

    Versions of the protocol before 2026-07-28 allow no other structured output.
    """
    schema = tool.descriptor.output_schema
    return schema if schema and schema.get("type") == "object" else None


def _with_working_references(schema: Schema) -> Any:
    """Return a deep copy. It is normalised only if a client could not resolve a `$ref` in it."""
    references = _LOCAL_REFERENCE.findall(dumps(schema))
    if any(follow(schema, unquote(reference)) is None for reference in references):
        with contextlib.suppress(ToolcribError):
            return standard_form(encode_exactly(schema))
    return encode_exactly(schema)


def read_calls(reply: Any) -> Iterator[SentCall]:
    requests = reply if isinstance(reply, list | tuple) else [reply]
    for request in requests:
        params = get_field(request, "params") or request
        check_reply(params, ("name",), "a tools/call request, or its params")
        arguments = or_empty(get_field(params, "arguments"))
        yield SentCall(get_field(params, "name"), arguments, get_field(request, "id"))


def write_results(results: list[ExportedResult]) -> list[dict[str, Any]]:
    return [_write_result(result) for result in results]


def _write_result(exported: ExportedResult) -> dict[str, Any]:
    result = exported.result
    text = {"type": "text", "text": result.content}
    attachments = [_write_attachment(attachment) for attachment in result.attachments]
    if not result.ok or not exported.tool or not _output_schema(exported.tool):
        return {"content": [text, *attachments], "isError": not result.ok}
    is_stale = STALE_VALUE in result.metadata
    value = _parsed(result.content) if is_stale else result.value
    structured = _structured_content(exported.tool, value)
    if structured is None:
        # Clients refuse a success that breaks its schema, and its text would then be lost too.
        notice = {"type": "text", "text": _ONLY_TEXT if is_stale else _OUTPUT_MISMATCH}
        return {"content": [text, notice, *attachments], "isError": True}
    return {"content": [text, *attachments], "isError": False, "structuredContent": structured}


def _parsed(text: str) -> Any:
    """Return the JSON value of a text, or None. A notice may follow it, after a blank line."""
    with contextlib.suppress(ValueError, RecursionError):
        value, end = json.JSONDecoder().raw_decode(text := text.strip())
        if end == len(text) or text.startswith("\n\n", end):
            return value
    return None


def _structured_content(tool: Tool, value: Any) -> dict[str, Any] | None:
    """Return the value as a JSON object, or None if it does not match the output schema."""
    with contextlib.suppress(ValueError):
        # The round trip through bytes replaces lone surrogates, which cannot be sent.
        plain = json.loads(dumps(encode_exactly(value)).encode(errors="replace"))
        if isinstance(plain, dict) and matches_output_schema(tool.descriptor, plain):
            return plain
    return None


def _write_attachment(attachment: Attachment) -> dict[str, Any]:
    media_type = attachment.media_type
    category = media_type.partition("/")[0]
    if category in ("image", "audio"):
        return {"type": category, "data": to_base64(attachment), "mimeType": media_type}
    body = {"blob": to_base64(attachment)}
    if category == "text" or media_type.endswith(("/json", "+json")):
        with contextlib.suppress(UnicodeDecodeError):  # Text in another encoding stays a blob.
            body = {"text": attachment.data.decode()}
    uri = f"attachment:///{RULES.tool_alphabet.respell(attachment.name or 'file')}"
    return {"type": "resource", "resource": {"uri": uri, **body, "mimeType": media_type}}
