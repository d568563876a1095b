"""Knowing how far a streamed run has come, without waiting for it.

A web server may abandon a response's generator at a `yield`. When that generator's `finally` block
runs, nothing has stopped the run yet, and `stream.run` cannot wait for it.
"""

from typing import Any

from toolcrib import ErrorKind, ToolCallCompleted, ToolCallFailed, ToolCallStarting, ToolResult
from toolcrib_agent._events import RunEnded, RunStarting
from toolcrib_agent._history import MAY_HAVE_RUN, placeholder_result, result_message
from toolcrib_agent._messages import Usage
from toolcrib_agent._run import Bookmark, Run
from toolcrib_agent._run_messages import RunMessages, run_messages_of


class RunObserver:
    """Follows the events of one run, and ignores those of the agents within its tools."""

    def __init__(self) -> None:
        self._run_messages: RunMessages | None = None
        self._call_uids: dict[str | None, str | None] = {}  # by call id
        self._results: dict[str | None, ToolResult] = {}  # by call id; the history gets them later
        self._snapshot: Run[Any] | None = None  # kept until the next event
        self._final: Run[Any] | None = None

    @property
    def has_ended(self) -> bool:
        return self._final is not None

    def observe(self, event: object) -> None:
        self._snapshot = None
        match event:
            case RunStarting(context=context) if self._run_messages is None:
                self._run_messages = run_messages_of(context)
            case RunEnded(context=context) if context.messages is self._run_messages:
                self._final = event.run
            case ToolCallStarting(context=context) if context.messages is self._run_messages:
                # A call that a tool makes in turn, or hands over to, may have the same id.
                self._call_uids.setdefault(event.call.id, context.call_uid)
            case ToolCallCompleted(context=context) | ToolCallFailed(context=context):
                if self._call_uids.get(event.call.id) == context.call_uid:
                    self._results[event.call.id] = event.result

    def run_so_far(self) -> Run[Any] | None:
        """Return the run if it has ended, a snapshot if it is under way, and otherwise None."""
        if self._final is not None or self._run_messages is None:
            return self._final
        if self._snapshot is None:
            self._snapshot = self._take_snapshot(self._run_messages)
        return self._snapshot

    def _take_snapshot(self, run_messages: RunMessages) -> Run[Any]:
        """Return the run as it stands. It may still continue, so the copy cannot be resumed."""
        history = run_messages.history
        messages = list(history.messages)
        for call_id, call in history.open_calls.items():
            result = history.open_results.get(call_id)
            if result is None or result.error is ErrorKind.PENDING:
                result = self._results.get(call_id) or placeholder_result(call, MAY_HAVE_RUN)
            messages.append(result_message(result))
        messages.extend(history.queued)
        bookmark = Bookmark(first_message=history.first_message)
        return Run(
            None, "interrupted", sum(run_messages.usages, Usage()), messages, _bookmark=bookmark
        )
