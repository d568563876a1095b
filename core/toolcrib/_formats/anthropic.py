"""Anthropic's Messages."""

from collections.abc import Iterator
from typing import Any

from toolcrib._formats.common import Answered, Offer, check_reply, cut_off, encoded, field, items
from toolcrib._formats.fitting import Rules
from toolcrib._formats.names import Alphabet
from toolcrib._formats.strict import closed, is_common

_KEY = Alphabet("a-zA-Z0-9_.-", "a-zA-Z0-9_.-", 64)
_LIMITS = {"tools": 20, "optional": 24, "unions": 16}  # over all strict tools of a request


def _is_strict(keyword: str, value: Any) -> bool:
    is_own = (keyword, value) in (("format", "uri"), ("minItems", 0), ("minItems", 1))
    return is_own or keyword == "default" or is_common(keyword, value)


RULES = Rules(
    keeps_references=True,
    key=_KEY,
    strict=Rules(
        keeps=_is_strict,
        finish=closed,
        keeps_references=True,
        key=_KEY,
        within_limits=lambda _, total: all(total[size] <= most for size, most in _LIMITS.items()),
    ),
)


def definition(offer: Offer) -> dict[str, Any]:
    tool = {"name": offer.name, "description": offer.description, "input_schema": offer.schema}
    return tool | ({"strict": True} if offer.strict else {})


def calls(reply: Any) -> Iterator[tuple[Any, Any, Any]]:
    if not isinstance(reply, list | tuple):
        check_reply(reply, ("content",), "the assistant's message, or its content")
    blocks, stop = items(field(reply, "content") or reply), field(reply, "stop_reason")
    for block in blocks:
        if field(block, "type") == "tool_use":
            # An unfinished call arrives as a whole object, and only the stop reason tells.
            is_cut = stop in ("max_tokens", "model_context_window_exceeded") and block is blocks[-1]
            arguments = field(block, "input")
            if is_cut or stop in ("schema_enforcement_failed", "refusal"):
                arguments = cut_off(arguments)
            yield field(block, "name"), arguments, field(block, "id")


def messages(answers: list[Answered]) -> list[dict[str, Any]]:
    return [{"role": "user", "content": [_result(answer) for answer in answers]}]


def _result(answer: Answered) -> dict[str, Any]:
    text = answer.text(has_error_flag=True)
    images = [
        {
            "type": "image",
            "source": {"type": "base64", "media_type": a.media_type, "data": encoded(a)},
        }
        for a in answer.shown()
    ]
    blocks = [{"type": "text", "text": text}] if text.strip() else []  # a blank one is refused
    return {
        "type": "tool_result",
        "tool_use_id": answer.id,
        "content": [*blocks, *images] if images else text,
        "is_error": not answer.result.ok,
    }
