"""The messages of a conversation, in a form that does not depend on the provider."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import attrs

from toolcrib import Attachment, ToolCall, ToolcribError, ToolResult, to_jsonable


@attrs.frozen
class Usage:
    """Token counts, as the provider reports them. Add two with `+`.

    Attributes:
        input_tokens: All of the input, including what was read from or written to a cache.
        output_tokens: All of the output, including thinking.
        cached_tokens: The part of the input that was read from the provider's prompt cache.
        cache_write_tokens: The part of the input that was written to that cache.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
        )


ReplyStop = Literal["end", "length", "refusal", "pause"]


def _as_tuple(attachments: Sequence[Attachment]) -> tuple[Attachment, ...]:
    if type(attachments) is tuple and not attachments:  # as nearly every message has
        return attachments
    if not isinstance(attachments, Sequence) or not all(
        isinstance(each, Attachment) for each in attachments
    ):
        raise ToolcribError("A message's attachments must be a list of Attachment objects.")
    return tuple(attachments)


@attrs.frozen(slots=False)  # Without slots, an instance is faster to create.
class Message:
    """One message of a conversation.

    Attributes:
        role: Who the message is from: `"user"`, `"assistant"` or `"tool"`.
        content: The text. In a tool message, this is what the model reads as the result.
        calls: The tool calls in an assistant message.
        result: The result in a tool message.
        usage: The tokens of the turn that produced an assistant message.
        stop: Why an assistant message ended. `"end"` is normal, `"length"` is the token limit, and
            `"refusal"` is a refusal or a filter. After `"pause"`, the model is asked to continue.
        native: The provider's own JSON for the message, such as reasoning state. It is stored
            under a key that only that provider uses.
        attachments: The files in a user message. A tool's files are in its `result`.
    """

    role: Literal["user", "assistant", "tool"]
    content: str = ""
    calls: Sequence[ToolCall] = attrs.field(default=(), kw_only=True)
    result: ToolResult | None = attrs.field(default=None, kw_only=True, repr=False)
    usage: Usage = attrs.field(default=Usage(), kw_only=True, repr=False)
    stop: ReplyStop = attrs.field(default="end", kw_only=True, repr=False)
    native: Mapping[str, Any] = attrs.field(factory=dict, kw_only=True, repr=False)
    attachments: Sequence[Attachment] = attrs.field(
        default=(), converter=_as_tuple, kw_only=True, repr=False
    )


def as_message(item: Message | Mapping[str, Any]) -> Message:
    """Return an item of a history as a `Message`, or raise if it is not a valid one."""
    if isinstance(item, Message) and item.role in ("user", "assistant", "tool"):
        return item
    if (
        isinstance(item, Mapping)
        and item.keys() == {"role", "content"}
        and item["role"] in ("user", "assistant")
        and isinstance(item["content"], str)
    ):
        return Message(item["role"], item["content"])
    raise ToolcribError(
        "A history holds the messages of an earlier run, "
        'or dicts like {"role": "user" or "assistant", "content": text}.'
    )


def user_message(prompt: Any) -> Message | None:
    """Return a prompt as a user message, or None if it is empty.

    A prompt is text, a typed value, an attachment, or a list of those with at least one attachment.
    """
    parts = prompt if isinstance(prompt, list | tuple) else [prompt]
    if isinstance(prompt, Message):
        text, attachments = prompt.content, prompt.attachments
    elif attachments := tuple(part for part in parts if isinstance(part, Attachment)):
        text = "\n\n".join(as_text(part) for part in parts if not isinstance(part, Attachment))
    else:
        text = as_text(prompt)
    return Message("user", text, attachments=attachments) if text.strip() or attachments else None


def as_text(value: Any) -> str:
    """Return a value as text for a model. A typed value becomes JSON."""
    if value is None or isinstance(value, Message):
        return value.content if value else ""
    try:
        plain = value if type(value) is str else to_jsonable(value)
    except ValueError as error:
        kind = type(value).__name__
        raise ToolcribError(f"A {kind} cannot be sent to a model: {error}.") from None
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
