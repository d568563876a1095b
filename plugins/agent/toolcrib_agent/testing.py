"""A model that says what it is told to, for tests."""

import itertools
from collections.abc import Callable, Iterable, Sequence

from toolcrib import ToolCall
from toolcrib_agent._errors import ModelError
from toolcrib_agent._messages import Message
from toolcrib_agent._model import ModelRequest

__all__ = ["ScriptedModel", "ScriptedTurn"]

_Reply = str | ToolCall | Sequence[ToolCall] | Message
ScriptedTurn = _Reply | Callable[[ModelRequest], _Reply]


class ScriptedModel:
    """Replies with each turn in order: text, calls, a `Message`, or a function of the request."""

    def __init__(self, turns: Iterable[ScriptedTurn]) -> None:
        self._turns = iter([turns] if isinstance(turns, str) else turns)
        self._ids = itertools.count(1)

    async def reply(self, request: ModelRequest) -> Message:
        if (turn := next(self._turns, None)) is None:
            raise ModelError("The script has no more turns. End it with the final text.")
        if callable(turn):
            turn = turn(request)
        if isinstance(turn, Message):
            return turn
        if isinstance(turn, str):
            return Message("assistant", turn)
        calls = [
            ToolCall(call.name, call.arguments, call.id or f"call_{next(self._ids)}")
            for call in ([turn] if isinstance(turn, ToolCall) else turn)
        ]
        return Message("assistant", calls=calls)
