"""A history that only grows, and in which every call has its result."""

import collections
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs

from toolcrib import ErrorKind, ToolCall, ToolResult
from toolcrib_agent._messages import Message
from toolcrib_agent._prompts import history_message

# The core uses the same prefix. Its formats do not send such ids to Gemini or Ollama.
GENERATED_ID_PREFIX = "toolcrib_"
NOT_RUN = "The call was not run. Ask again if you still need it."
MAY_HAVE_RUN = "The call was interrupted. It may have had some of its effects."
OVER_LIMIT = "The call was not run, because the run reached a limit."

_OVER_LIMIT_KEY = "toolcrib.over_limit"
_REPEATS_BEFORE_A_NOTE = 2


def new_call_id() -> str:
    return GENERATED_ID_PREFIX + os.urandom(8).hex()


def placeholder_result(
    call: ToolCall, text: str, error: ErrorKind = ErrorKind.INTERRUPTED
) -> ToolResult:
    """Return a result for a call that got no result from its tool."""
    return ToolResult(text, error=error, call=call)


def over_limit_result(call: ToolCall) -> ToolResult:
    """Return the result of a call that a limit has kept from running. It runs on resuming."""
    text = f"{OVER_LIMIT} Ask again if you still need it."
    return ToolResult(text, error=ErrorKind.PENDING, metadata={_OVER_LIMIT_KEY: True}, call=call)


def awaits_decision(result: ToolResult | None) -> bool:
    """Return whether a call is pending because of a decision, rather than because of a limit."""
    if result is None or result.error is not ErrorKind.PENDING:
        return False
    return _OVER_LIMIT_KEY not in result.metadata


def result_message(result: ToolResult) -> Message:
    """Return the tool message that carries a result."""
    return Message("tool", result.content, result=result)


class History:
    """A run's messages.

    The calls of the latest reply are "open" until `flush` adds their results to `messages`. Until
    then, a strategy can still change those results.

    Attributes:
        messages: The conversation so far, without the results of open calls.
        open_calls: The open calls, by id.
        open_results: The results that the open calls have so far, by call id.
        queued: Messages that tools have added, from any thread. They go after the results.
        first_message: The index of the run's first message. Earlier ones were passed as `history`.
    """

    def __init__(self, earlier: Iterable[Message | Mapping[str, Any]]) -> None:
        self.messages: list[Message] = []
        self.open_calls: dict[str | None, ToolCall] = {}
        self.open_results: dict[str | None, ToolResult] = {}
        self.queued = collections.deque[Message]()
        self._ids: set[str | None] = {None, ""}
        self._last_results: dict[tuple[str, str], list[ToolResult]] = {}
        self._pair_up([*map(history_message, earlier)])
        self.first_message = len(self.messages)

    def add(self, message: Message) -> Message:
        """Add a message, after the results of any open calls."""
        self.flush()
        return self.add_without_flush(message)

    def add_without_flush(self, message: Message) -> Message:
        """Add a message and open its calls. The history must have no open calls."""
        if message.calls:
            message = self._with_unique_ids(message)
            self.open_calls = {call.id: call for call in message.calls}
        self.messages.append(message)
        return message

    def ensure_open(self, calls: Sequence[ToolCall]) -> Sequence[ToolCall]:
        """Return the calls as open calls. If a strategy made them, add a reply that has them."""
        if len({call.id for call in calls} & self.open_calls.keys()) == len(calls):
            return calls
        return self.add(Message("assistant", calls=calls)).calls

    def set_results(self, results: Iterable[ToolResult]) -> None:
        """Set or replace the results of open calls."""
        for result in results:
            self.open_results[result.call.id] = result

    def flush(self) -> None:
        """Add a result for each open call, in call order, and then the queued messages."""
        if self.open_calls:
            earlier = self._last_results
            self._last_results = {}
            for key, call in self.open_calls.items():
                result = self.open_results.get(key)
                self.messages.append(
                    self._message_with_repeat_note(result, earlier)
                    if result
                    else result_message(placeholder_result(call, NOT_RUN))
                )
            self.open_calls = {}
            self.open_results = {}
        while self.queued:
            self.messages.append(self.queued.popleft())

    def reopen(self) -> None:
        """Undo the last `flush`, to resume a run that stopped in a batch of calls."""
        last_reply = max(index for index, message in enumerate(self.messages) if message.calls)
        self.open_calls = {call.id: call for call in self.messages[last_reply].calls}
        later = self.messages[last_reply + 1 :]
        del self.messages[last_reply + 1 :]
        self.set_results(message.result for message in later if message.result)
        self.queued.extend(message for message in later if not message.result)

    def _message_with_repeat_note(
        self, result: ToolResult, earlier: Mapping[tuple[str, str], list[ToolResult]]
    ) -> Message:
        """Return a result's message, with a note if the call and its result keep repeating."""
        key = (result.call.name, result.content)
        note = ""
        for previous in earlier.get(key, ()):
            is_same = previous.call.arguments == result.call.arguments
            if is_same and previous.attachments == result.attachments and not result.requests:
                repeats = previous.metadata.get("repeats", 0) + 1
                result = result.replace(metadata={**result.metadata, "repeats": repeats})
                if repeats >= _REPEATS_BEFORE_A_NOTE:
                    note = f"\n[The same call has given this result {repeats + 1} times in a row.]"
                break
        self._last_results.setdefault(key, []).append(result)
        return Message("tool", result.content + note, result=result)

    def _with_unique_ids(self, message: Message) -> Message:
        calls = []
        for call in message.calls:
            if call.id in self._ids:
                call = call.replace(id=new_call_id())
            self._ids.add(call.id)
            calls.append(call)
        return message if calls == [*message.calls] else attrs.evolve(message, calls=calls)

    def _pair_up(self, earlier: list[Message]) -> None:
        """Add the given history so that each call is directly followed by its result.

        Providers refuse a call without a result, and a result without a call.
        """
        answers = collections.defaultdict[object, list[Message]](list)  # by reply index and call id
        last_reply = None
        for number, message in enumerate(earlier):
            if message.calls:
                last_reply = number
            if message.role == "tool":
                call = message.result and message.result.call
                answers[(last_reply, call.id) if call else None].append(message)
        for number, message in enumerate(earlier):
            if message.role != "tool":
                added = self.add_without_flush(message)  # Its calls may have new ids.
                for given, call in zip(message.calls, added.calls, strict=True):
                    found = answers[number, given.id]
                    self.messages.append(_paired(call, found.pop(0) if found else None))
        self.open_calls = {}
        if unmatched := sum(map(len, answers.values())):
            logging.getLogger("toolcrib").warning(
                "Left out of the history, because no call matches: %d tool result(s).", unmatched
            )


def _paired(call: ToolCall, answer: Message | None) -> Message:
    """Return a call's tool message with the call's current id, or a placeholder if it has none."""
    if answer is None or answer.result is None:
        return result_message(placeholder_result(call, MAY_HAVE_RUN))
    if (result := answer.result).call.id == call.id:
        return answer
    return attrs.evolve(answer, result=result.replace(call=result.call.replace(id=call.id)))
