"""OpenAI's Responses."""

from collections.abc import Iterator
from typing import Any

from toolcrib._formats import openai_chat
from toolcrib._formats.common import (
    Answered,
    Offer,
    check_reply,
    cut_off,
    data_url,
    field,
    is_blank,
    items,
)

RULES = openai_chat.RULES


def definition(offer: Offer) -> dict[str, Any]:
    return {
        "type": "function",
        "name": offer.name,
        "description": offer.description,
        "parameters": offer.schema,
        "strict": bool(offer.strict),  # left out, the server would try strict mode by itself
    }


def calls(reply: Any) -> Iterator[tuple[Any, Any, Any]]:
    is_incomplete = field(reply, "status") == "incomplete"
    if not isinstance(reply, list | tuple):
        check_reply(reply, ("output", "call_id"), "response.output")
        reply = [reply] if field(reply, "call_id") else field(reply, "output")
    for item in items(reply):
        if field(item, "type") == "function_call":
            arguments = field(item, "arguments")
            is_at_the_limit = is_incomplete and item is reply[-1] and is_blank(arguments)
            if is_at_the_limit or field(item, "status") == "incomplete":
                arguments = cut_off(arguments)
            yield field(item, "name"), arguments, field(item, "call_id")


def messages(answers: list[Answered]) -> list[dict[str, Any]]:
    return [
        {"type": "function_call_output", "call_id": answer.id, "output": _output(answer)}
        for answer in answers
    ]


def _output(answer: Answered) -> str | list[dict[str, Any]]:
    images = [{"type": "input_image", "image_url": data_url(image)} for image in answer.shown()]
    return [{"type": "input_text", "text": answer.text()}, *images] if images else answer.text()
