"""Converting an agent's stream to AG-UI 1.0, a protocol between agents and user interfaces.

This module handles the run as a whole. `_to_ag_ui_messages` handles the text and calls of one
agent, and `_to_ag_ui_content` decides what a browser may see.
"""

import logging
import uuid
from collections.abc import AsyncGenerator
from typing import Any

from ag_ui import core as ag_ui

from toolcrib import (
    ToolCallCompleted,
    ToolCallFailed,
    ToolCallProgress,
    ToolCallStarting,
    ToolContext,
    ToolcribError,
)
from toolcrib_agent import Run, RunEnded, RunStarting, RunStream, TurnCompleted, TurnStarting
from toolcrib_bridges._to_ag_ui_content import (
    encodable,
    error_event,
    interrupt_for,
    shareable_output,
)
from toolcrib_bridges._to_ag_ui_messages import AgentMessages, Events

_CallEvent = ToolCallStarting | ToolCallProgress | ToolCallCompleted | ToolCallFailed
_AgentEvent = _CallEvent | TurnStarting | TurnCompleted | RunEnded

_ALREADY_READ = "to_ag_ui needs a stream from which nothing has been read."


def to_ag_ui(
    stream: RunStream[Any], *, thread_id: str | None = None, run_id: str | None = None
) -> AsyncGenerator[ag_ui.BaseEvent, None]:
    """Convert an agent's stream to AG-UI events, which `ag_ui.encoder.EventEncoder` can encode.

    If an exception ends the run, it is logged to the `toolcrib` logger and not raised. The last
    event is then a `RUN_ERROR`, which does not contain the exception's text. It needs the agent
    plugin and the extra `ag-ui`.

    Args:
        stream: The return value of `agent.stream(...)`. Nothing may have been read from it.
        thread_id: The conversation's id, as the client sent it. The default is a new UUID.
        run_id: The run's id, as the client sent it. The default is a new UUID.

    Returns:
        An async iterator of events. Closing or cancelling it stops the run, and `stream.run` then
        has the run so far.

    Raises:
        ToolcribError: `stream` is not an agent's stream, or an id is not a string.
    """
    if not isinstance(stream, RunStream):
        raise ToolcribError(f"to_ag_ui takes agent.stream(...); got {type(stream).__name__}.")
    return _events(stream, _Translator(_given_or_new(thread_id), _given_or_new(run_id)))


def _given_or_new(identifier: str | None) -> str:
    if not isinstance(identifier, str | None):
        raise ToolcribError(f"thread_id and run_id must be text; got {identifier!r}.")
    return str(uuid.uuid4()) if identifier is None else encodable(identifier)


async def _events(
    stream: RunStream[Any], translator: "_Translator"
) -> AsyncGenerator[ag_ui.BaseEvent, None]:
    try:
        async with stream:
            async for item in stream:
                for event in translator.translate(item):
                    yield event
            # The last event waits until here, as a handler of `RunEnded` may be saving the run.
            for event in translator.finish(stream.run):
                yield event
    except Exception as error:
        logging.getLogger("toolcrib").exception("The AG-UI run %r failed", translator.run_id)
        yield error_event(error)


class _Translator:
    """Translates the items of one stream, which come from its agent and from agents in tools."""

    def __init__(self, thread_id: str, run_id: str) -> None:
        self.thread_id = thread_id
        self.run_id = run_id
        self._main: AgentMessages | None = None
        self._agents: dict[int, AgentMessages] = {}  # those that are running, by `_run_key`
        self._callers: dict[str | None, AgentMessages] = {}  # by the `call_uid` of their calls

    def translate(self, item: object) -> Events:
        if isinstance(item, RunStarting):
            yield from self._start(item) if self._main is None else self._start_subagent(item)
        elif self._main is None:
            raise ToolcribError(_ALREADY_READ)
        elif isinstance(item, str):
            yield from self._main.text(item)
        elif isinstance(item, _AgentEvent) and (agent := self._agents.get(_run_key(item.context))):
            yield from self._translate_event(item, agent)

    def finish(self, run: Run[Any]) -> Events:
        if self._main is None:
            raise ToolcribError(_ALREADY_READ)
        # A subagent can still be running, for example if the tool that started it has timed out.
        for agent in reversed(self._agents.values()):
            yield from agent.run_abandoned()
            yield _end_subagent(agent, None)
        stop = run.stop
        if stop == "done" and self._main.answer_stop in ("length", "refusal"):
            yield self._finished(self._main.answer_stop, ag_ui.RunFinishedCancelledOutcome())
        elif stop == "done":
            result = shareable_output(run, self._main.context)
            yield self._finished(stop, ag_ui.RunFinishedSuccessOutcome(), result)
        elif run.pending:
            interrupts = [interrupt_for(call, self._main.context) for call in run.pending]
            yield self._finished(stop, ag_ui.RunFinishedInterruptOutcome(interrupts=interrupts))
        else:  # The protocol calls it cancelled when a limit stops a run.
            yield self._finished(stop, ag_ui.RunFinishedCancelledOutcome())

    def _start(self, event: RunStarting) -> Events:
        self._main = self._agents[_run_key(event.context)] = AgentMessages(event.context)
        if event.prompt is None:
            self._main.resume()
        yield ag_ui.RunStartedEvent(
            thread_id=self.thread_id, run_id=self.run_id, protocol_version=ag_ui.PROTOCOL_VERSION
        )

    def _start_subagent(self, event: RunStarting) -> Events:
        context = event.context  # a copy of the calling tool's
        subagent_id = str(uuid.uuid4())
        self._agents[_run_key(context)] = AgentMessages(context, subagent_id)
        parent = self._callers.get(context.call_uid)
        yield ag_ui.SubagentStartedEvent(
            subagent_run_id=subagent_id,
            name=event.agent.name or (context.call.name if context.call else "agent"),
            parent_subagent_run_id=parent.subagent_id if parent else None,
            parent_tool_call_id=parent.sent_id(context.call.id) if parent else None,
        )

    def _translate_event(self, event: _AgentEvent, agent: AgentMessages) -> Events:
        match event:
            case TurnStarting():
                yield from agent.turn_starting()
            case TurnCompleted():
                yield from agent.turn_completed(event.message)
            case ToolCallStarting():
                self._callers[event.context.call_uid] = agent
                yield from agent.call_starting(event)
            case ToolCallProgress():
                yield from agent.call_progress(event)
            case ToolCallCompleted() | ToolCallFailed():
                yield from agent.call_ended(event)
            case RunEnded():
                del self._agents[_run_key(event.context)]
                yield from agent.run_ended(event.run)
                if agent is not self._main:
                    yield _end_subagent(agent, event.run)

    def _finished(
        self, stop: str, outcome: ag_ui.RunFinishedOutcome, result: Any = None
    ) -> ag_ui.RunFinishedEvent:
        return ag_ui.RunFinishedEvent(
            thread_id=self.thread_id,
            run_id=self.run_id,
            outcome=outcome,
            result=result,
            metadata={"toolcrib": {"stop": stop}},
        )


def _end_subagent(agent: AgentMessages, run: Run[Any] | None) -> ag_ui.BaseEvent:
    assert agent.subagent_id is not None
    stop = "interrupted" if run is None else run.stop
    if stop == "done":
        return ag_ui.SubagentFinishedEvent(subagent_run_id=agent.subagent_id)
    return ag_ui.SubagentErrorEvent(
        subagent_run_id=agent.subagent_id, message="The agent did not finish.", code=stop
    )


def _run_key(context: ToolContext) -> int:
    """Identify an event's run. Each call has a copy of the context, but they share its messages."""
    return id(context.messages)
