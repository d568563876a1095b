"""OpenAI's Chat Completions, which most compatible servers speak too."""

import itertools
from collections.abc import Iterator
from typing import Any

from toolcrib._formats.common import (
    Answered,
    Offer,
    check_reply,
    cut_off,
    data_url,
    field,
    is_blank,
    items,
    label,
)
from toolcrib._formats.fitting import Fitter, Rules, UnfitError, add_note
from toolcrib._formats.restating import restated
from toolcrib._formats.strict import closed, is_common, takes_null
from toolcrib._schema import Schema

_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_ALSO_STRICT = (*_BOUNDS, "minItems", "maxItems", "default")  # the last only until _all_required
_LIMITS = {
    "properties": 5000,
    "levels": 10,
    "choices": 1000,
    "characters": 120_000,
    "long_enum": 15_000,
}


def _all_required(schema: Schema, fitter: Fitter) -> Schema:
    """Strict mode has no optional keys, so null stands for one that is left out."""
    if "properties" in schema:
        properties = {}
        for key, part in schema["properties"].items():
            if key not in schema.get("required", ()):
                part = _omittable(part, fitter)
            properties[key] = part
        schema = schema | {"properties": properties}
    if fitter.has_nulls_for_omissions and any(
        _may_pass_for(*pair) for pair in itertools.combinations(schema.get("anyOf", ()), 2)
    ):
        raise UnfitError
    if fitter.is_root:
        schema.pop("default", None)
    if "object" in schema.get("type", ()):
        schema = schema | {"required": [*schema.get("properties", ())]}
    return closed(_without_inner_defaults(schema), fitter)


def _omittable(schema: Schema, fitter: Fitter) -> Schema:
    if takes_null(schema):
        if schema.get("default", ...) is not None:
            raise UnfitError  # null and leaving it out may be two different things
        return schema
    fitter.has_nulls_for_omissions = True
    wording = {k: v for k, v in schema.items() if k in ("description", "default")}
    rest = {k: v for k, v in schema.items() if k not in wording}
    return {"anyOf": [*rest.get("anyOf", [rest]), {"type": "null"}]} | wording


def _may_pass_for(earlier: Schema, later: Schema) -> bool:
    """Whether a value of the later alternative, less its nulls, may fit the earlier one."""
    first, second = earlier.get("properties", {}), later.get("properties", {})
    tags = [(first[k].get("enum"), second[k].get("enum")) for k in first.keys() & second]
    others = [(first | second)[key] for key in first.keys() ^ second]
    is_tagged = any(a and b and {*a}.isdisjoint(b) for a, b in tags)
    return bool(first and second and others) and all(map(takes_null, others)) and not is_tagged


def _without_inner_defaults(schema: Schema) -> Schema:
    for part in (
        *schema.get("properties", {}).values(),
        *schema.get("anyOf", ()),
        schema.get("items", {}),
    ):
        if "default" in part:
            add_note(part, restated({"default": part.pop("default")}))
    return schema


RULES = Rules(
    keeps_references=True,
    strict=Rules(
        keeps=lambda keyword, value: keyword in _ALSO_STRICT or is_common(keyword, value),
        finish=_all_required,
        keeps_references=True,
        within_limits=lambda own, _: all(own[size] <= most for size, most in _LIMITS.items()),
    ),
)

_NORMAL_ENDINGS = (None, "", "stop", "eos", "tool_calls", "function_call")


def definition(offer: Offer) -> dict[str, Any]:
    function = {"name": offer.name, "description": offer.description, "parameters": offer.schema}
    return {"type": "function", "function": function | ({"strict": True} if offer.strict else {})}


def calls(reply: Any) -> Iterator[tuple[Any, Any, Any]]:
    choice = next(iter(items(field(reply, "choices"))), reply)
    message = field(choice, "message") or choice
    check_reply(message, ("role", "content", "tool_calls"), "response.choices[0].message")
    entries = items(field(message, "tool_calls"))
    for entry in entries:
        function = field(entry, "function")
        arguments = field(function, "arguments")
        was_stopped = field(choice, "finish_reason") not in _NORMAL_ENDINGS
        if was_stopped and entry is entries[-1] and is_blank(arguments):
            arguments = cut_off("")
        yield field(function, "name"), arguments, field(entry, "id")


def messages(answers: list[Answered]) -> list[dict[str, Any]]:
    """A tool message holds only text, so images follow in one user message."""
    replies: list[dict[str, Any]] = []
    images: list[dict[str, Any]] = []
    for answer in answers:
        lines = [answer.text(), *(f"[{label(image)} follows]" for image in answer.shown())]
        replies.append({"role": "tool", "tool_call_id": answer.id, "content": "\n".join(lines)})
        for image in answer.shown():
            images.append({"type": "text", "text": f"{label(image)} from {answer.name}:"})
            images.append({"type": "image_url", "image_url": {"url": data_url(image)}})
    return [*replies, {"role": "user", "content": images}] if images else replies
