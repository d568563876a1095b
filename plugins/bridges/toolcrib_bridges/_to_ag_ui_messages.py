"""The text, calls and results of one agent's run, as AG-UI events."""

import uuid
from collections.abc import Iterable, Iterator
from typing import Any

from ag_ui import core as ag_ui

from toolcrib import (
    ErrorKind,
    ToolCall,
    ToolCallCompleted,
    ToolCallFailed,
    ToolCallProgress,
    ToolCallStarting,
    ToolContext,
    ToolResult,
)
from toolcrib_agent import Message, Run
from toolcrib_bridges._to_ag_ui_content import arguments_text, encodable, result_content

Events = Iterator[ag_ui.BaseEvent]


class AgentMessages:
    """Sends each call of a run's conversation once, and then its result.

    Calls that one tool makes to another are not part of the conversation, and are not sent.

    Attributes:
        context: The run's context.
        subagent_id: Identifies the run if it is within a tool, and is None for the main run.
        answer_stop: The `stop` of the latest reply, or None if that has calls.
    """

    def __init__(self, context: ToolContext, subagent_id: str | None = None) -> None:
        self.subagent_id = subagent_id
        self.answer_stop: str | None = None
        self.context = context
        self._text_id: str | None = None  # of the text message that is open
        self._sent: set[str | None] = set()  # the ids of the calls that the client has
        self._unanswered: set[str | None] = set()  # those sent in this stream, with no result yet
        self._call_uids: dict[str | None, str | None] = {}  # by id, for the calls that have started

    def resume(self) -> None:
        """Mark the earlier calls as sent, so that a resumed call sends only its result."""
        self._sent.update(call.id for message in self.context.messages for call in message.calls)

    def sent_id(self, call_id: str | None) -> str | None:
        """Return the id by which the client knows a call, or None if it was not sent."""
        return self._unique_id(call_id) if call_id in self._sent else None

    def text(self, text: str) -> Events:
        if self._text_id is None:
            self._text_id = str(uuid.uuid4())
            yield ag_ui.TextMessageStartEvent(message_id=self._text_id, role="assistant")
        yield ag_ui.TextMessageContentEvent(message_id=self._text_id, delta=encodable(text))

    def turn_starting(self) -> Events:
        yield from self._end_text("interrupted")
        yield from self._missing_results(self.context.messages)

    def turn_completed(self, message: Message) -> Events:
        self.answer_stop = None if message.calls else message.stop
        message_id = self._text_id or str(uuid.uuid4())
        yield from self._end_text(message.stop)
        yield from self._calls(message.calls, message_id)

    def call_starting(self, event: ToolCallStarting) -> Events:
        call_id = event.call.id
        if call_id is None or call_id in self._call_uids:  # a nested call, or a handover
            return
        if call_id not in self._sent:  # A strategy can add calls that no model has asked for.
            for message in self.context.messages:
                if any(call.id == call_id for call in message.calls):
                    yield from self._calls(message.calls, str(uuid.uuid4()))
        if call_id in self._sent:
            self._call_uids[call_id] = event.context.call_uid

    def call_progress(self, event: ToolCallProgress) -> Events:
        if event.call.id in self._call_uids:
            progress = {
                "toolCallId": self._unique_id(event.call.id),
                "done": float(event.done),
                "total": None if event.total is None else float(event.total),
                "message": None if event.message is None else encodable(str(event.message)),
            }
            yield ag_ui.CustomEvent(
                name="toolcrib.progress", value=progress, subagent_run_id=self.subagent_id
            )

    def call_ended(self, event: ToolCallCompleted | ToolCallFailed) -> Events:
        if self._call_uids.get(event.call.id) == event.context.call_uid:
            yield from self._result(event.call.id, event.result)

    def run_ended(self, run: Run[Any]) -> Events:
        yield from self._end_text("interrupted")
        yield from self._missing_results(run.messages)

    def run_abandoned(self) -> Events:
        """Give a result to each call that is still running when the main run ends."""
        for call_id in sorted(self._unanswered, key=str):
            result = ToolResult("The call had not finished.", error=ErrorKind.INTERRUPTED)
            yield from self._result(call_id, result)

    def _end_text(self, stop: str) -> Events:
        if self._text_id is not None:
            metadata = None if stop == "end" else {"toolcrib": {"stop": stop}}
            yield ag_ui.TextMessageEndEvent(message_id=self._text_id, metadata=metadata)
            self._text_id = None

    def _calls(self, calls: Iterable[ToolCall], message_id: str) -> Events:
        for call in calls:
            self._sent.add(call.id)
            self._unanswered.add(call.id)
            call_id = self._unique_id(call.id)
            arguments = self.context.apply_redactors(arguments_text(call))
            yield ag_ui.ToolCallStartEvent(
                tool_call_id=call_id,
                tool_call_name=encodable(call.name),
                parent_message_id=message_id,
                subagent_run_id=self.subagent_id,
            )
            yield ag_ui.ToolCallArgsEvent(
                tool_call_id=call_id, delta=arguments, subagent_run_id=self.subagent_id
            )
            yield ag_ui.ToolCallEndEvent(tool_call_id=call_id, subagent_run_id=self.subagent_id)

    def _missing_results(self, messages: Iterable[Message]) -> Events:
        """Send the results that had no event, such as those of calls that were never run."""
        if self._unanswered:
            for message in list(messages):
                if message.result is not None and message.result.call.id in self._unanswered:
                    yield from self._result(message.result.call.id, message.result)

    def _result(self, call_id: str | None, result: ToolResult) -> Events:
        if result.error is ErrorKind.PENDING:  # The result comes when the run is resumed.
            return
        self._unanswered.discard(call_id)
        yield ag_ui.ToolCallResultEvent(
            message_id=f"{self._unique_id(call_id)}-result",
            tool_call_id=self._unique_id(call_id),
            content=result_content(result, self.context),
            role="tool",
            metadata=None if result.ok else {"toolcrib": {"error": str(result.error)}},
            subagent_run_id=self.subagent_id,
        )

    def _unique_id(self, call_id: str | None) -> str:
        """Return an id that is unique in the stream. A call's id is unique only to its agent."""
        return str(call_id) if self.subagent_id is None else f"{self.subagent_id}-{call_id}"
