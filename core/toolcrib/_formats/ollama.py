"""Ollama's own chat API."""

from collections.abc import Iterator
from typing import Any

from toolcrib._formats.common import Answered, Offer, check_reply, encoded, field, items
from toolcrib._formats.fitting import Fitter, Rules, add_note
from toolcrib._formats.restating import described
from toolcrib._schema import Schema, types_of
from toolcrib._text import shorten

# The server drops all else without a word. Its Python client drops anyOf too, so that goes below.
_KEYWORDS = ("type", "description", "enum", "items", "properties", "required", "anyOf")
_ANY = ["string", "number", "boolean", "array", "object"]
_LONGEST_CHOICE = 6000


def _plain(schema: Schema, fitter: Fitter) -> Schema:
    """With a type and no alternatives: all that any of them allows, and the choice in words."""
    arms = schema.pop("anyOf", [])
    kinds = types_of(schema) or [*dict.fromkeys(kind for arm in arms for kind in types_of(arm))]
    real = [arm for arm in arms if arm["type"] != "null"]
    if len(real) == 1:
        add_note(schema, real[0].get("description", ""))
        schema = real[0] | schema
    elif real:
        share = max(_LONGEST_CHOICE // len(real), 200)  # so that none is left out
        add_note(schema, f"One of: {'; or '.join(shorten(described(a), share) for a in real)}.")
        if all("enum" in arm for arm in real):
            schema.setdefault("enum", [choice for arm in real for choice in arm["enum"]])
        lists = [arm["items"] for arm in real if "items" in arm]
        schema |= {"items": lists[0]} if len(lists) == 1 and "items" not in schema else {}
    if "null" in kinds and len(kinds) > 1:
        kinds = [kind for kind in kinds if kind != "null"]
        add_note(schema, "May be null.")
    kinds = kinds or _ANY
    schema |= {"items": {}} if "array" in kinds and "items" not in schema else {}
    return schema | {"type": kinds[0] if len(kinds) == 1 else list(kinds)}


RULES = Rules(keeps=lambda keyword, _: keyword in _KEYWORDS, finish=_plain)


def definition(offer: Offer) -> dict[str, Any]:
    function = {"name": offer.name, "description": offer.description, "parameters": offer.schema}
    return {"type": "function", "function": function}


def calls(reply: Any) -> Iterator[tuple[Any, Any, Any]]:
    message = field(reply, "message") or reply
    check_reply(message, ("role", "content", "tool_calls"), "response.message")
    for entry in items(field(message, "tool_calls")):
        function = field(entry, "function")
        arguments = field(function, "arguments")
        yield field(function, "name"), {} if arguments is None else arguments, field(entry, "id")


def messages(answers: list[Answered]) -> list[dict[str, Any]]:
    return [*map(_message, answers)]


def _message(answer: Answered) -> dict[str, Any]:
    message = {"role": "tool", "tool_name": answer.name, "content": answer.text()}
    optional = {"tool_call_id": answer.given_id, "images": [*map(encoded, answer.shown())]}
    return message | {key: value for key, value in optional.items() if value}
