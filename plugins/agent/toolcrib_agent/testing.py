"""A fake model for tests, which returns the replies that you give it."""

import itertools
from collections.abc import Callable, Iterable, Sequence

from toolcrib import ToolCall
from toolcrib_agent._errors import ModelError
from toolcrib_agent._messages import Message
from toolcrib_agent._model import ModelRequest

__all__ = ["ScriptedModel", "ScriptedTurn"]

_Reply = str | ToolCall | Sequence[ToolCall] | Message
ScriptedTurn = _Reply | Callable[[ModelRequest], _Reply]
"""One reply in a script, or a function that takes the `ModelRequest` and returns the reply."""


class ScriptedModel:
    """A model that returns the given replies in order. It needs no server and no API key.

    ```python
    model = ScriptedModel([ToolCall("get_tide", {"port": "Oban"}), "High tide is at two."])
    run = Agent(model, [get_tide]).run_sync("When is high tide?")
    ```

    Args:
        turns: The replies. Each is text, a `ToolCall`, a list of calls, a `Message`, or a function
            that takes the `ModelRequest` and returns one of those.
    """

    def __init__(self, turns: Iterable[ScriptedTurn]) -> None:
        self._turns = iter([turns] if isinstance(turns, str) else turns)
        self._ids = itertools.count(1)

    async def reply(self, request: ModelRequest) -> Message:
        """Return the next reply of the script.

        Raises:
            ModelError: The script has no more replies.
        """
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
