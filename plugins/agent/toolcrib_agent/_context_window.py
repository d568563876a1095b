"""Keeping requests within a model's context window, by sending notes in place of old results.

Only what is sent changes. The run's history stays whole, and every call keeps its result message,
because providers refuse a call that has no result.
"""

import json
import logging
from collections.abc import Sequence

import attrs

from toolcrib import Attachment, Executor
from toolcrib_agent._errors import ContextOverflowError
from toolcrib_agent._messages import Message
from toolcrib_agent._model import Model, ModelRequest

_log = logging.getLogger("toolcrib")

_BYTES_PER_TOKEN = 4
_BYTES_PER_FILE = 1_600 * _BYTES_PER_TOKEN  # about what providers count for an image or a page
_NEARLY_FULL = 0.9
_STEPS_PER_WINDOW = 3
_SMALLEST_WORTH_CLEARING = 300  # in bytes; a note is shorter
_RESULT_ID = "toolcrib.result_id"
_READER = "read_result"


class ContextWindow:
    """Sends the requests of one run to one model, and clears results from them as needed.

    Each clearing changes the start of the request, which invalidates the provider's prompt cache.
    So results are cleared in large steps, and stay cleared.

    Args:
        tokens: The agent's `context_tokens`. If it is None, nothing is measured or cleared until
            the provider reports an overflow.
    """

    def __init__(self, tokens: int | None) -> None:
        self._tokens = tokens
        self._limit = tokens  # lowered to the size of a request that the provider has refused
        self._messages: list[Message] = []  # the history as it is sent
        self._bytes = 0  # of the request
        self._cleared_bytes = 0
        self._cleared_up_to = 0  # an index into the messages
        self._last_count: _Count | None = None

    async def reply(self, model: Model, request: ModelRequest, first_message: int) -> Message:
        """Return the model's reply. Messages before `first_message` are from earlier runs.

        Raises:
            ContextOverflowError: The request is too large, and nothing more can be cleared.
        """
        while True:
            is_measuring = self._tokens is not None or bool(self._messages)
            fitted = self._fit(request, first_message) if is_measuring else request
            try:
                reply = await model.reply(fitted)
            except ContextOverflowError as error:
                self._add_new_messages(request)
                self._learn_limit()
                if not self._clear_anything(self._bytes // 2, request.executor, first_message):
                    raise
                _log.info("%s; asking again with less.", error)
            else:
                if is_measuring and isinstance(reply, Message):
                    self._last_count = _Count(reply.usage.input_tokens, self._bytes)
                return reply

    def _fit(self, request: ModelRequest, first_message: int) -> ModelRequest:
        """Return the request as it is to be sent."""
        self._add_new_messages(request)
        while self._limit and self._estimate() > self._limit * _NEARLY_FULL:
            # Up to a whole multiple of the step, so that a chat's next run clears the same results.
            step = _step(self._limit)
            amount = step - self._cleared_bytes % step
            if not self._clear(amount, self._first_unread(first_message), request.executor):
                break
        while self._tokens and self._estimate() > self._tokens:
            if not self._clear_anything(_step(self._tokens), request.executor, first_message):
                raise ContextOverflowError(
                    f"The request has about {self._estimate():,} tokens even without older tool "
                    f"results, and context_tokens is {self._tokens:,}."
                )
        return attrs.evolve(request, messages=list(self._messages))

    def _add_new_messages(self, request: ModelRequest) -> None:
        """Copy and measure the messages that were added since the last request."""
        if not self._messages:
            tools = json.dumps(request.executor.schemas("openai-chat"), ensure_ascii=False)
            self._bytes = _text_bytes(tools) + _text_bytes(request.system_prompt or "")
        added = request.messages[len(self._messages) :]
        self._messages += added
        self._bytes += sum(map(_message_bytes, added))

    def _estimate(self) -> int:
        """Estimate tokens from bytes, and add the amount by which the last estimate was too low."""
        guess = self._bytes / _BYTES_PER_TOKEN
        if (count := self._last_count) is None:
            return round(guess)
        missed = max(0, count.tokens - count.bytes / _BYTES_PER_TOKEN)
        return round(guess + missed * min(1, self._bytes / count.bytes))

    def _learn_limit(self) -> None:
        """Stay under a refused size, unless a file makes the estimate of that size unreliable."""
        if not any(map(_files_in, self._messages)):
            self._limit = min(self._estimate(), self._limit or self._estimate())

    def _clear_anything(self, amount: int, executor: Executor, first_message: int) -> bool:
        """Clear what the model needs least. Return whether anything could be cleared."""
        return (
            self._clear(amount, self._first_unread(first_message), executor)
            or self._clear(amount, self._newest_result(first_message), executor, is_unread=True)
            or self._leave_out_files(first_message)
        )

    def _clear(self, amount: int, end: int, executor: Executor, *, is_unread: bool = False) -> bool:
        """Clear about `amount` bytes of results, oldest first, before the index `end`."""
        before = self._cleared_bytes
        while self._cleared_up_to < end and self._cleared_bytes - before < amount:
            message = self._messages[self._cleared_up_to]
            if message.result and _message_bytes(message) >= _SMALLEST_WORTH_CLEARING:
                self._replace(self._cleared_up_to, _cleared(message, executor, is_unread))
            self._cleared_up_to += 1
        if cleared := self._cleared_bytes - before:
            level = logging.WARNING if is_unread else logging.INFO
            kind = "results that the model has not read" if is_unread else "old results"
            _log.log(level, "Left %d bytes of %s out of the request.", cleared, kind)
        return cleared > 0

    def _leave_out_files(self, first_message: int) -> bool:
        """Leave out files from tools and earlier runs, or a large one would fail every turn."""
        count = 0
        for index, message in enumerate(self._messages):
            files = _files_in(message)
            if files and (message.result or index < first_message):
                self._replace(index, _without_files(message))
                count += len(files)
        if count:
            _log.warning("Left %d file(s) out of a request that was too large.", count)
        return count > 0

    def _replace(self, index: int, message: Message) -> None:
        if _files_in(self._messages[index]):
            self._last_count = None  # Most of it may have been for these files.
        saved = _message_bytes(self._messages[index]) - _message_bytes(message)
        self._messages[index] = message
        self._bytes -= saved
        self._cleared_bytes += saved

    def _first_unread(self, first_message: int) -> int:
        """Return the index after the model's latest message in this run."""
        after_reply = _last_index(self._messages, "assistant") + 1
        return max(after_reply, first_message)

    def _newest_result(self, first_message: int) -> int:
        """Return the index of this run's newest result, which is never cleared."""
        return max(_last_index(self._messages, "tool"), first_message)


@attrs.frozen
class _Count:
    """The input tokens that the provider has counted for a request of this many bytes."""

    tokens: int
    bytes: int


def _step(tokens: int) -> int:
    """Return how many bytes to clear at once from a window of this many tokens."""
    return tokens * _BYTES_PER_TOKEN // _STEPS_PER_WINDOW


def _last_index(messages: Sequence[Message], role: str) -> int:
    indexes = reversed(range(len(messages)))
    return next((index for index in indexes if messages[index].role == role), -1)


def _text_bytes(text: str) -> int:
    return len(text.encode(errors="replace"))


def _message_bytes(message: Message) -> int:
    calls = sum(_text_bytes(f"{call.id} {call.name} {call.arguments}") for call in message.calls)
    return _text_bytes(message.content) + calls + sum(map(_file_bytes, _files_in(message)))


def _file_bytes(file: Attachment) -> int:
    return len(file.data) if file.media_type.startswith("text/") else _BYTES_PER_FILE


def _files_in(message: Message) -> Sequence[Attachment]:
    return message.result.attachments if message.result else message.attachments


def _cleared(message: Message, executor: Executor, is_unread: bool) -> Message:
    """Return a tool message with a note in place of its result."""
    assert message.result
    if is_unread:
        note = "This result did not fit beside the others. Make fewer calls at once."
    else:
        note = "This result was removed to save space."
    if result_id := message.result.metadata.get(_RESULT_ID):
        names = (name for name in executor.registry.names if name.endswith(_READER))
        note += f' To read it, call {next(names, _READER)} with id="{result_id}".'
    return _with_only_text(message, f"[{note}]")


def _without_files(message: Message) -> Message:
    notes = [
        f"[{file.name or 'A file'} ({file.media_type}) was removed to save space.]"
        for file in _files_in(message)
    ]
    return _with_only_text(message, "\n".join(filter(None, [message.content, *notes])))


def _with_only_text(message: Message, text: str) -> Message:
    result = message.result and message.result.replace(content=text, value=text, attachments=())
    return attrs.evolve(message, content=text, result=result, attachments=())
