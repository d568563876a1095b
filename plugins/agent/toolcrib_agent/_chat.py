"""A run's history as its tools see it."""

from collections.abc import Mapping, MutableSequence
from typing import Any, NoReturn, overload

from toolcrib import ToolContext, ToolcribError
from toolcrib_agent._history import History
from toolcrib_agent._messages import Message, Usage, as_message


class Chat(MutableSequence[Message]):
    """`context.messages`, which is also a run's link to an outer run."""

    def __init__(self, history: History, outer: "Chat | None") -> None:
        self._history, self.outer = history, outer
        self.depth: int = 0 if outer is None else outer.depth + 1
        self.spent: list[Usage] = []  # inner runs append to it, from any thread

    def spend(self, usage: Usage) -> None:
        self.spent.append(usage)
        if self.outer is not None:
            self.outer.spend(usage)

    def append(self, value: Message | Mapping[str, Any]) -> None:
        if (message := as_message(value)).calls or message.role == "tool":
            raise ToolcribError("Only a message of text can be added to a run's history.")
        self._history.added.append(message)

    @overload
    def __getitem__(self, index: int) -> Message: ...
    @overload
    def __getitem__(self, index: slice) -> list[Message]: ...
    def __getitem__(self, index: int | slice) -> Message | list[Message]:
        return self._history.messages[index]

    def __len__(self) -> int:
        return len(self._history.messages)

    def __repr__(self) -> str:
        return repr(self._history.messages)

    def insert(self, *_: object) -> NoReturn:
        raise ToolcribError("A run's history only grows. Use context.add_message(text).")

    __setitem__ = __delitem__ = insert


def chat_of(context: ToolContext | None) -> Chat | None:
    return context.messages if context and isinstance(context.messages, Chat) else None


def depth_of(context: ToolContext) -> int:
    return 0 if (chat := chat_of(context)) is None else chat.depth
