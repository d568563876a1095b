"""Ollama's own chat API."""

from collections.abc import Iterator
from typing import Any

from toolcrib._formats.adapting import AdapterState, Rules
from toolcrib._formats.common import (
    IMAGE_TYPES,
    ExportedResult,
    ExportedTool,
    SentCall,
    as_list,
    check_reply,
    get_field,
    or_empty,
    to_base64,
)
from toolcrib._formats.restating import add_note, describe
from toolcrib._schema import Schema, types_of
from toolcrib._text import shorten

# The server silently drops every other keyword. Ollama's Python client drops `anyOf` too, so
# `_finish` replaces it.
_KEYWORDS = ("type", "description", "enum", "items", "properties", "required", "anyOf")
_ALL_TYPES = ("string", "number", "boolean", "array", "object")
# The alternatives of a union share this many characters of its description. Each gets a minimum.
_UNION_NOTE_LENGTH = 6000
_MIN_ALTERNATIVE_LENGTH = 200


def _finish(schema: Schema, _state: AdapterState) -> Schema:
    """Return a subschema that has a `type` and no `anyOf`.

    The provider does not support unions. A union becomes a schema that allows the types of all
    of its alternatives, and the alternatives move into the description.
    """
    alternatives = schema.pop("anyOf", [])
    types = types_of(schema) or _types_of_any(alternatives)
    non_null = [alternative for alternative in alternatives if alternative["type"] != "null"]
    if len(non_null) == 1:
        add_note(schema, non_null[0].get("description", ""))
        schema = non_null[0] | schema
    elif non_null:
        _describe_union(schema, non_null)

    if "null" in types and len(types) > 1:
        types = [name for name in types if name != "null"]
        add_note(schema, "May be null.")
    types = list(types or _ALL_TYPES)
    if "array" in types:
        schema.setdefault("items", {})
    schema["type"] = types[0] if len(types) == 1 else types
    return schema


def _types_of_any(alternatives: list[Schema]) -> list[str]:
    names = [name for alternative in alternatives for name in types_of(alternative)]
    return list(dict.fromkeys(names))


def _describe_union(schema: Schema, alternatives: list[Schema]) -> None:
    """Add the alternatives to the description, and keep their choices and items if possible."""
    length = max(_UNION_NOTE_LENGTH // len(alternatives), _MIN_ALTERNATIVE_LENGTH)
    summaries = [shorten(describe(alternative), length) for alternative in alternatives]
    add_note(schema, f"One of: {'; or '.join(summaries)}.")
    if all("enum" in alternative for alternative in alternatives):
        choices = [choice for alternative in alternatives for choice in alternative["enum"]]
        schema.setdefault("enum", choices)
    item_schemas = [alternative["items"] for alternative in alternatives if "items" in alternative]
    if len(item_schemas) == 1:
        schema.setdefault("items", item_schemas[0])


RULES = Rules(supports=lambda keyword, _value: keyword in _KEYWORDS, finish=_finish)


def write_tools(tools: list[ExportedTool]) -> list[dict[str, Any]]:
    return [_write_tool(tool) for tool in tools]


def _write_tool(tool: ExportedTool) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    return {"type": "function", "function": function}


def read_calls(reply: Any) -> Iterator[SentCall]:
    message = get_field(reply, "message") or reply
    check_reply(message, ("role", "content", "tool_calls"), "response.message")
    for entry in as_list(get_field(message, "tool_calls")):
        function = get_field(entry, "function")
        arguments = or_empty(get_field(function, "arguments"))
        yield SentCall(get_field(function, "name"), arguments, get_field(entry, "id"))


def write_results(results: list[ExportedResult]) -> list[dict[str, Any]]:
    return [_write_result(result) for result in results]


def _write_result(exported: ExportedResult) -> dict[str, Any]:
    message: dict[str, Any] = {
        "role": "tool",
        "tool_name": exported.name,
        "content": exported.text(IMAGE_TYPES),
    }
    if exported.provider_id:
        message["tool_call_id"] = exported.provider_id
    if images := exported.attachments(IMAGE_TYPES):
        message["images"] = [to_base64(image) for image in images]
    return message
