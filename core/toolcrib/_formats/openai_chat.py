"""OpenAI's Chat Completions API, which most compatible servers implement too."""

import itertools
from collections.abc import Iterator
from typing import Any

from toolcrib._calls import Attachment
from toolcrib._formats.adapting import AdapterState, NotStrictError, Rules
from toolcrib._formats.common import (
    IMAGES_AND_PDF,
    PDF,
    ExportedResult,
    ExportedTool,
    SentCall,
    as_list,
    check_reply,
    data_url,
    get_field,
    is_blank,
    label,
    pdf_file_name,
)
from toolcrib._formats.restating import add_note, restate
from toolcrib._formats.strict import (
    NUMBER_KEYWORDS,
    annotations_in,
    is_supported_in_strict_mode,
    make_strict,
)
from toolcrib._schema import Schema, types_of

_NORMAL_FINISH_REASONS = (None, "", "stop", "eos", "tool_calls", "function_call")


def _supports_in_strict_mode(keyword: str, value: Any) -> bool:
    # Strict mode refuses `default`, but `_finish_strict` needs to see it before it removes it.
    if keyword in (*NUMBER_KEYWORDS, "minItems", "maxItems", "default"):
        return True
    return is_supported_in_strict_mode(keyword, value)


def _finish_strict(schema: Schema, state: AdapterState) -> Schema:
    """Make every property required, as strict mode demands. Null stands for an omitted one."""
    if "properties" in schema:
        required = schema.get("required", ())
        schema["properties"] = {
            name: subschema if name in required else _allow_null_for_omitted(subschema, state)
            for name, subschema in schema["properties"].items()
        }
    if state.uses_null_for_omitted:
        for earlier, later in itertools.combinations(schema.get("anyOf", ()), 2):
            if _are_ambiguous_without_nulls(earlier, later):
                raise NotStrictError
    if "object" in types_of(schema):
        schema["required"] = list(schema.get("properties", ()))
    if state.is_root:
        schema.pop("default", None)
    _move_defaults_to_descriptions(schema)
    return make_strict(schema, state)


def _allow_null_for_omitted(schema: Schema, state: AdapterState) -> Schema:
    if _accepts_null(schema):
        if "default" in schema and schema["default"] is None:
            return schema
        raise NotStrictError  # Sending null and omitting the parameter may mean different things.
    state.uses_null_for_omitted = True
    annotations = annotations_in(schema)
    constraints = {key: value for key, value in schema.items() if key not in annotations}
    alternatives = constraints.get("anyOf", [constraints])
    return {"anyOf": [*alternatives, {"type": "null"}]} | annotations


def _accepts_null(schema: Schema) -> bool:
    return schema.get("type") == "null" or any(map(_accepts_null, schema.get("anyOf", ())))


def _are_ambiguous_without_nulls(earlier: Schema, later: Schema) -> bool:
    """Return whether two objects in a union may look alike once their nulls are dropped."""
    first = earlier.get("properties", {})
    second = later.get("properties", {})
    if not first or not second:
        return False
    for name in first.keys() & second.keys():
        first_choices = first[name].get("enum")
        second_choices = second[name].get("enum")
        if first_choices and second_choices and set(first_choices).isdisjoint(second_choices):
            return False  # This property is a tag that tells them apart.
    both = first | second
    unshared = first.keys() ^ second.keys()
    return bool(unshared) and all(_accepts_null(both[name]) for name in unshared)


def _move_defaults_to_descriptions(schema: Schema) -> None:
    """Replace the `default` of each direct subschema with a sentence."""
    subschemas = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    if "items" in schema:
        subschemas.append(schema["items"])
    for subschema in subschemas:
        if "default" in subschema:
            add_note(subschema, restate({"default": subschema.pop("default")}))


RULES = Rules(
    supports_references=True,
    strict=Rules(
        is_strict=True,
        supports=_supports_in_strict_mode,
        finish=_finish_strict,
        supports_references=True,
        tool_limits={
            "properties": 5000,
            "levels": 10,
            "choices": 1000,
            "characters": 120_000,
            "long_enum": 15_000,
        },
    ),
)


def write_tools(tools: list[ExportedTool]) -> list[dict[str, Any]]:
    return [_write_tool(tool) for tool in tools]


def _write_tool(tool: ExportedTool) -> dict[str, Any]:
    function: dict[str, Any] = {
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.schema,
    }
    if tool.is_strict:
        function["strict"] = True
    return {"type": "function", "function": function}


def read_calls(reply: Any) -> Iterator[SentCall]:
    choices = as_list(get_field(reply, "choices"))
    choice = choices[0] if choices else reply
    message = get_field(choice, "message") or choice
    check_reply(message, ("role", "content", "tool_calls"), "response.choices[0].message")
    was_stopped = get_field(choice, "finish_reason") not in _NORMAL_FINISH_REASONS
    entries = as_list(get_field(message, "tool_calls"))
    for entry in entries:
        function = get_field(entry, "function")
        arguments = get_field(function, "arguments")
        yield SentCall(
            name=get_field(function, "name"),
            arguments=arguments,
            id=get_field(entry, "id"),
            is_cut_off=was_stopped and entry is entries[-1] and is_blank(arguments),
        )


def write_results(results: list[ExportedResult]) -> list[dict[str, Any]]:
    """Return one tool message for each result. They hold only text, so files follow after them."""
    messages: list[dict[str, Any]] = []
    parts: list[dict[str, Any]] = []
    for exported in results:
        lines = [exported.text(IMAGES_AND_PDF)]
        for attachment in exported.attachments(IMAGES_AND_PDF):
            lines.append(f"[{label(attachment)} follows]")
            parts.append({"type": "text", "text": f"{label(attachment)} from {exported.name}:"})
            parts.append(_write_attachment(attachment))
        messages.append({"role": "tool", "tool_call_id": exported.id, "content": "\n".join(lines)})
    if parts:
        messages.append({"role": "user", "content": parts})
    return messages


def _write_attachment(attachment: Attachment) -> dict[str, Any]:
    url = data_url(attachment)
    if attachment.media_type == PDF:
        return {"type": "file", "file": {"filename": pdf_file_name(attachment), "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}
