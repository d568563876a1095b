"""A conversation, in no provider's terms."""

import collections
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import attrs

from toolcrib import ToolCall, ToolcribError, ToolResult


@attrs.frozen
class Usage:
    """Tokens, as the provider counts them."""

    input_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens
        )


@attrs.frozen
class Message:
    """One message of a conversation.

    Attributes:
        calls: The calls that an assistant message asks for.
        result: The result that a tool message carries.
        usage: What an assistant message cost.
        native: The provider's own form of the message by format, to be sent back to it unchanged.
    """

    role: Literal["user", "assistant", "tool"]
    content: str = ""
    calls: Sequence[ToolCall] = attrs.field(default=(), kw_only=True)
    result: ToolResult | None = attrs.field(default=None, kw_only=True, repr=False)
    usage: Usage = attrs.field(default=Usage(), kw_only=True, repr=False)
    native: Mapping[str, Any] = attrs.field(factory=dict, kw_only=True, repr=False)


def as_message(item: Message | Mapping[str, Any]) -> Message:
    if isinstance(item, Message):
        return item
    if (
        isinstance(item, Mapping)
        and item.keys() == {"role", "content"}
        and item["role"] in ("user", "assistant")
    ):
        return Message(item["role"], str(item["content"]))
    raise ToolcribError(
        "A history holds the messages of an earlier run, "
        'or dicts like {"role": "user" or "assistant", "content": text}.'
    )


class Chat(collections.UserList[Message]):
    """The history as tools see it. What they add is held back until every call has its result."""

    def __init__(self, messages: Iterable[Message] = ()) -> None:
        super().__init__(messages)
        self.added = collections.deque[Message]()

    def append(self, item: Message | Mapping[str, Any]) -> None:
        self.added.append(as_message(item))
