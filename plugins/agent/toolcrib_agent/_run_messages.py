"""The object that tools see as `context.messages` during a run."""

from collections.abc import Mapping, MutableSequence
from typing import Any, NoReturn, overload

from toolcrib import ToolContext, ToolcribError
from toolcrib_agent._history import History
from toolcrib_agent._limits import Budget
from toolcrib_agent._messages import Message, Usage
from toolcrib_agent._prompts import history_message


class RunMessages(MutableSequence[Message]):
    """A run's messages, which tools can read and append to.

    A run that starts inside a tool also uses this object to find the run that encloses it.

    Attributes:
        history: The history that this object shows.
        outer: The same object of the enclosing run, if there is one.
        depth: How many runs enclose this one.
        budget: The run's budget, or None if neither this run nor an enclosing one has limits.
        usages: The usage of each turn. Inner runs append to it, from any thread.
    """

    def __init__(
        self, history: History, outer: "RunMessages | None", budget: Budget | None
    ) -> None:
        self.history = history
        self.outer = outer
        self.depth: int = 0 if outer is None else outer.depth + 1
        self.budget = budget
        self.usages: list[Usage] = []

    def add_usage(self, usage: Usage) -> None:
        """Add a turn's usage to this run and to the runs that enclose it."""
        self.usages.append(usage)
        if self.outer is not None:
            self.outer.add_usage(usage)

    def append(self, value: Message | Mapping[str, Any]) -> None:
        message = history_message(value)
        if message.calls or message.role == "tool":
            raise ToolcribError(
                "Only a message of text and attachments can be added to a run's history."
            )
        self.history.queued.append(message)

    @overload
    def __getitem__(self, index: int) -> Message: ...
    @overload
    def __getitem__(self, index: slice) -> list[Message]: ...
    def __getitem__(self, index: int | slice) -> Message | list[Message]:
        return self.history.messages[index]

    def __len__(self) -> int:
        return len(self.history.messages)

    def __repr__(self) -> str:
        return repr(self.history.messages)

    def insert(self, *_: object) -> NoReturn:
        raise ToolcribError("A run's history only grows. Use context.add_message(text).")

    __setitem__ = __delitem__ = insert


def run_messages_of(context: ToolContext | None) -> RunMessages | None:
    """Return the messages of the run that a context belongs to, or None outside a run."""
    return context.messages if context and isinstance(context.messages, RunMessages) else None


def enclosing_run_messages(context: ToolContext) -> RunMessages | None:
    """Return the messages of the run that encloses a new run with this context, if any."""
    messages = run_messages_of(context)
    return run_messages_of(ToolContext.current()) if messages is None else messages


def depth_of(context: ToolContext) -> int:
    """Return how many runs enclose the run that a context belongs to."""
    messages = run_messages_of(context)
    return 0 if messages is None else messages.depth
