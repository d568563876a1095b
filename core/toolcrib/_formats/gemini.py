"""Gemini's generateContent API."""

from collections.abc import Iterator
from typing import Any

from toolcrib._errors import ToolcribError
from toolcrib._formats.adapting import AdapterState, Rules
from toolcrib._formats.common import (
    PDF,
    ExportedResult,
    ExportedTool,
    SentCall,
    as_list,
    check_reply,
    get_field,
    or_empty,
    to_base64,
)
from toolcrib._formats.names import Alphabet
from toolcrib._formats.restating import add_note
from toolcrib._formats.strict import split_types
from toolcrib._schema import Schema

_KEYWORDS = frozenset({
    "type", "description", "properties", "required", "additionalProperties", "items",
    "prefixItems", "minItems", "maxItems", "minimum", "maximum", "anyOf",
})  # fmt: skip
_MEDIA_TYPES = ("image/png", "image/jpeg", "image/webp", PDF)
# The fields of a response, a candidate and its content. A blocked reply may have only one of them.
_REPLY_FIELDS = (
    "candidates", "promptFeedback", "prompt_feedback",
    "content", "finishReason", "finish_reason",
    "parts", "role",
)  # fmt: skip


def _supports(keyword: str, value: Any) -> bool:
    if keyword == "enum":
        return bool(value) and not any(isinstance(choice, bool | dict | list) for choice in value)
    if keyword == "format":
        return value in ("date-time", "date", "time")
    return keyword in _KEYWORDS


def _finish(schema: Schema, _state: AdapterState) -> Schema:
    """Remove lists of types, and null from enums. Gemini accepts neither."""
    schema = split_types(schema)
    if isinstance(schema.get("type"), list):  # It was not split, as it already has an anyOf.
        add_note(schema, f"Of type {' or '.join(schema.pop('type'))}.")
    if choices := [choice for choice in schema.pop("enum", ()) if choice is not None]:
        schema["enum"] = choices
    return schema


RULES = Rules(
    supports=_supports, finish=_finish, key_alphabet=Alphabet("a-zA-Z_", "a-zA-Z0-9_", 64)
)


def write_tools(tools: list[ExportedTool]) -> list[dict[str, Any]]:
    """Return one group that holds the declarations of all of the tools."""
    declarations = [
        {
            "name": tool.name,
            "description": tool.description or tool.name,
            "parametersJsonSchema": tool.schema,
        }
        for tool in tools
    ]
    return [{"functionDeclarations": declarations}] if declarations else []


def read_calls(reply: Any) -> Iterator[SentCall]:
    for part in _parts_of(reply):
        call = get_field(part, "functionCall")
        if call is not None:
            arguments = or_empty(get_field(call, "args"))
            yield SentCall(get_field(call, "name"), arguments, get_field(call, "id"))
        elif get_field(part, "args") is not None or get_field(part, "content") is not None:
            # This is a list of function calls or of candidates, not of parts.
            raise ToolcribError("The reply must be the response, or candidates[0].content.")


def _parts_of(reply: Any) -> list[Any]:
    """Return the parts of a response, a candidate, a content or a list of parts."""
    if isinstance(reply, list | tuple | None):
        return as_list(reply)
    check_reply(reply, _REPLY_FIELDS, "response.candidates[0].content")
    candidates = as_list(get_field(reply, "candidates"))
    candidate = candidates[0] if candidates else reply
    content = get_field(candidate, "content") or candidate
    return as_list(get_field(content, "parts"))


def write_results(results: list[ExportedResult]) -> list[dict[str, Any]]:
    parts = [{"functionResponse": _write_result(result)} for result in results]
    return [{"role": "user", "parts": parts}]


def _write_result(exported: ExportedResult) -> dict[str, Any]:
    key = "output" if exported.result.ok else "error"
    text = exported.text(_MEDIA_TYPES, has_error_flag=True)
    response: dict[str, Any] = {"name": exported.name, "response": {key: text}}
    if exported.provider_id:
        response["id"] = exported.provider_id
    if attachments := exported.attachments(_MEDIA_TYPES):
        response["parts"] = [
            {"inlineData": {"mimeType": attachment.media_type, "data": to_base64(attachment)}}
            for attachment in attachments
        ]
    return response
