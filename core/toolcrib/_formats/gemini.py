"""Gemini's generateContent."""

from collections.abc import Iterator
from typing import Any

from toolcrib._errors import ToolcribError
from toolcrib._formats.common import Answered, Offer, check_reply, encoded, field, items
from toolcrib._formats.fitting import Fitter, Rules, add_note
from toolcrib._formats.names import Alphabet
from toolcrib._formats.strict import one_type_each
from toolcrib._schema import Schema

_KEYWORDS = frozenset({
    "type", "description", "properties", "required", "additionalProperties", "items",
    "prefixItems", "minItems", "maxItems", "minimum", "maximum", "anyOf",
})  # fmt: skip
_IMAGES = ("image/png", "image/jpeg", "image/webp")


def _keeps(keyword: str, value: Any) -> bool:
    if keyword == "enum":
        return bool(value) and all(type(c) in (str, int, float) or c is None for c in value)
    return keyword in _KEYWORDS or (keyword == "format" and value in ("date-time", "date", "time"))


def _finish(schema: Schema, fitter: Fitter) -> Schema:
    schema = one_type_each(schema)
    if isinstance(schema.get("type"), list):  # beside an anyOf of its own
        add_note(schema, f"Of type {' or '.join(schema.pop('type'))}.")
    choices = [choice for choice in schema.pop("enum", ()) if choice is not None]
    return schema | {"enum": choices} if choices else schema


RULES = Rules(keeps=_keeps, finish=_finish, key=Alphabet("a-zA-Z_", "a-zA-Z0-9_", 64))


def tools(definitions: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"functionDeclarations": definitions}] if definitions else []


def definition(offer: Offer) -> dict[str, Any]:
    return {
        "name": offer.name,
        "description": offer.description or offer.name,
        "parametersJsonSchema": offer.schema,
    }


def calls(reply: Any) -> Iterator[tuple[Any, Any, Any]]:
    if not isinstance(reply, list | tuple | None):
        # A reply that was blocked may lack any of these levels.
        levels: tuple[str, ...] = (
            "parts",
            "role",
            "content",
            "candidates",
            "promptFeedback",
            "finishReason",
        )
        levels += "prompt_feedback", "finish_reason"
        check_reply(reply, levels, "response.candidates[0].content")
        candidate = next(iter(items(field(reply, "candidates"))), reply)
        reply = field(field(candidate, "content") or candidate, "parts")
    for part in items(reply):
        if (call := field(part, "functionCall")) is not None:
            arguments = field(call, "args")
            yield field(call, "name"), {} if arguments is None else arguments, field(call, "id")
        elif any(field(part, name) is not None for name in ("args", "content")):
            raise ToolcribError("The reply must be the response, or candidates[0].content.")


def messages(answers: list[Answered]) -> list[dict[str, Any]]:
    return [{"role": "user", "parts": [{"functionResponse": _response(a)} for a in answers]}]


def _response(answer: Answered) -> dict[str, Any]:
    text = answer.text(_IMAGES, has_error_flag=True)
    images = [
        {"inlineData": {"mimeType": image.media_type, "data": encoded(image)}}
        for image in answer.shown(_IMAGES)
    ]
    response = {"name": answer.name, "response": {"output" if answer.result.ok else "error": text}}
    optional = {"id": answer.given_id, "parts": images}
    return response | {key: value for key, value in optional.items() if value}
