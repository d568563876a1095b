"""Keeping calls out of the text that a streamed run shows."""

import enum
from collections.abc import Awaitable, Callable, Collection

from toolcrib_agent._messages import Message
from toolcrib_agent._text_calls import parsing, syntaxes
from toolcrib_agent._text_calls.cursor import Cursor

_OPENING_BRACKETS = ("<", "[", "{", "]")
# Text is held back until it is clear whether it starts a call, but only up to these lengths.
_MAX_OPENING_CHARACTERS = 150  # counted from the end of any leading white space and markers
_MAX_UNDECIDED_CHARACTERS = 1000  # counted from the start of the held text


class _State(enum.Enum):
    UNDECIDED = enum.auto()  # The text so far may be the start of a call.
    HOLDING = enum.auto()  # The text is the start of a call.
    THINKING = enum.auto()  # The text is thinking, and calls may follow it.
    OPEN = enum.auto()  # The rest of the text cannot contain calls.


class TextFilter:
    """Passes a reply's text on as it arrives, and holds back what may turn out to be calls.

    Args:
        show: Receives the text.
        holds_calls: Whether calls are recovered from this reply's text.
        tool_names: The tools on offer. In some syntaxes a message starts with the tool's name.
    """

    def __init__(
        self,
        show: Callable[[str], Awaitable[None]],
        *,
        holds_calls: bool,
        tool_names: Collection[str],
    ) -> None:
        self._show = show
        self._tool_names = tool_names
        self._state = _State.UNDECIDED if holds_calls else _State.OPEN
        self._held: list[str] = []
        self._shown: list[str] = []
        self._thinking_end: str | None = None  # the closing token, once thinking has started
        self._recent = ""  # the end of the thinking so far, which may hold a part of that token

    async def feed(self, text: str) -> None:
        """Receive the next piece of the reply."""
        if self._state is _State.OPEN:
            await self._pass_on(text)
        elif self._state is _State.THINKING:
            await self._pass_on_thinking(text)
        else:
            self._held.append(text)
            if self._state is _State.UNDECIDED:
                await self._decide()

    async def finish(self, reply: Message) -> None:
        """Show the text that has not been shown yet: all of it, if the model does not stream."""
        shown = "".join(self._shown)
        if reply.content.startswith(shown):
            await self._pass_on(reply.content[len(shown) :])
        elif not reply.calls:
            await self._pass_on("".join(self._held))

    async def _decide(self) -> None:
        text = "".join(self._held)
        cursor = Cursor(text, parsing.end_of_empty_thinking(text))
        start = cursor.position
        if parsing.starts_with_call(cursor):
            self._state = _State.HOLDING
            return
        follows_marker = bool(text[start : cursor.position].strip())
        rest = text[cursor.position :]
        is_short = len(rest) < _MAX_OPENING_CHARACTERS and len(text) < _MAX_UNDECIDED_CHARACTERS
        if is_short and (follows_marker or self._may_become_opening(rest)):
            return
        self._held.clear()
        if self._thinking_end is None and (token := parsing.thinking_end_token(text)):
            self._thinking_end = token
            self._state = _State.THINKING
        else:
            self._state = _State.OPEN
        await self.feed(text)

    def _may_become_opening(self, text: str) -> bool:
        if not text or text.startswith(_OPENING_BRACKETS):
            return True
        words = [*syntaxes.OPENING_WORDS, *(f"{name}<" for name in self._tool_names)]
        return any(word.startswith(text) or text.startswith(word) for word in words)

    async def _pass_on_thinking(self, text: str) -> None:
        assert self._thinking_end is not None
        window = self._recent + text
        _, token, after = window.partition(self._thinking_end)
        if not token:
            self._recent = window[-len(self._thinking_end) :]
            await self._pass_on(text)
            return
        await self._pass_on(text.removesuffix(after))
        self._state = _State.UNDECIDED
        await self.feed(after)

    async def _pass_on(self, text: str) -> None:
        if text:
            self._shown.append(text)
            await self._show(text)
