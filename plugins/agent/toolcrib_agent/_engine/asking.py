"""Asking the model for its next reply."""

import asyncio
import logging
from typing import Any

import attrs

from toolcrib import ErrorKind, ToolcribError
from toolcrib_agent._callbacks import run_callback
from toolcrib_agent._engine import answers
from toolcrib_agent._engine.answers import TypedReply, Verdict
from toolcrib_agent._engine.checking import NOT_CHECKED, ask_to_answer_again, validated
from toolcrib_agent._engine.session import Session, StopRun
from toolcrib_agent._errors import ModelError
from toolcrib_agent._events import TurnCompleted, TurnFailed, TurnStarting
from toolcrib_agent._history import placeholder_result
from toolcrib_agent._messages import Message
from toolcrib_agent._model import CHOICES, ModelRequest
from toolcrib_agent._run import Place
from toolcrib_agent._text_calls.recovery import with_recovered_calls
from toolcrib_agent._text_calls.text_filter import TextFilter

_MAX_REMINDERS = 2
_REMINDER = f"Give your answer by calling {answers.NAME}."
_TOO_EARLY = f"Call {answers.NAME} on its own, once you have the results of the other calls."
_LAST_TURN = "You have no more turns for tools. Answer now, from what you have."


async def ask(session: Session, tool_choice: str = "auto") -> Message:
    """Return the model's next calls, or its answer. A typed answer may take several turns."""
    history = session.history
    nodes = tuple(session.nodes)
    tool_choice = _initial_choice(session, tool_choice)
    reminders = 0
    while True:
        has_results = bool(history.open_calls) or any(m.result for m in history.messages[-1:])
        if has_results and session.last_model_node in (None, nodes) and tool_choice != "none":
            tool_choice = "auto"  # A forced choice applies once, or the model could never answer.
        history.flush()
        session.place = Place(nodes)
        session.last_model_node = nodes
        await _prepare_turn(session)
        reply = await _turn(session, tool_choice)
        if reply.stop == "pause" and not reply.calls:
            continue
        if reply.stop == "refusal" or tool_choice == "none":
            # Drop the calls. The history gives each a result that says it did not run.
            calls = [call for call in reply.calls if call.name == answers.NAME]
            reply = attrs.evolve(reply, calls=calls if session.scope.answer_tool else ())
        usable = await _typed_reply(session, reply) if session.scope.answer_tool else reply
        if isinstance(usable, Message):
            session.reply = usable
            return usable
        if not reply.calls:
            history.add(Message("user", f"{usable.problem}\n{_REMINDER}".lstrip()))
            reminders += 1
            tool_choice = "required"
            if reminders > _MAX_REMINDERS:
                session.place = Place(nodes)
                said = " ".join(reply.content.split())[:200]
                raise ModelError(f"The model will not call {answers.NAME}. It says: {said!r}")


def _initial_choice(session: Session, node_choice: str) -> str:
    """Return the tool choice for a node's first turn, from the node's and the agent's options."""
    agent_choice = session.options.tool_choice
    agent_decides = node_choice == "auto" and (session.turns == 0 or agent_choice == "none")
    choice = agent_choice if agent_decides else node_choice
    if choice in CHOICES:
        return choice
    # A subgraph may not have the tool. If it does, the model knows only its real name.
    chosen = session.scope.executor.registry.get(choice)
    return "auto" if chosen is None else chosen.name


async def _prepare_turn(session: Session) -> None:
    """Stop the run if it may take no more turns. Before the first, make the system prompt."""
    if not session.history.messages:
        raise ToolcribError("The prompt is empty, and there is no history to continue.")
    if session.budget and (limit := session.budget.check()):
        raise StopRun("limit", limit=limit)
    if callable(session.system_prompt):
        text = await run_callback(session.system_prompt, session.context, within=session.context)
        if not isinstance(text, str | None):
            raise ToolcribError(
                f"The system_prompt function must return text or None; got {type(text).__name__}."
            )
        session.system_prompt = text
    if session.turns >= session.options.max_iterations:
        output = await _answer_at_limit(session) if session.options.answer_at_limit else None
        raise StopRun("max_iterations", output)


async def _turn(session: Session, tool_choice: str) -> Message:
    """Ask the model once, with the turn's events, and add its reply to the history."""
    emit = session.emit
    number = session.turns + 1
    may_recover_calls = session.options.recover_calls and tool_choice != "none"
    text_filter = _text_filter(session, holds_calls=may_recover_calls)
    try:
        if emit:
            await emit(TurnStarting(session.context, number, session.scope.model))
            await session.wait_for_reader()
        reply = await _request_reply(session, tool_choice, text_filter)
        with session.deadline_suspended():
            if may_recover_calls:
                messages = session.history.messages
                reply = await with_recovered_calls(reply, messages, session.scope.executor)
            reply = _record_reply(session, reply)
            if text_filter:
                await text_filter.finish(reply)
    except BaseException as error:
        if emit and not isinstance(error, GeneratorExit):
            await emit(TurnFailed(session.context, number, error))
        raise
    if emit:
        with session.deadline_suspended():
            await emit(TurnCompleted(session.context, number, reply))
    return reply


def _text_filter(session: Session, *, holds_calls: bool) -> TextFilter | None:
    """Return the filter that passes text on to the stream, or None if the run is not streamed."""
    queue = session.queue
    if queue is None:
        return None

    async def send(text: str) -> None:
        queue.put_nowait(text)
        await session.wait_for_reader()

    tool_names = session.scope.executor.registry.names
    return TextFilter(send, holds_calls=holds_calls, tool_names=tool_names)


async def _request_reply(
    session: Session, tool_choice: str, text_filter: TextFilter | None
) -> Message:
    scope = session.scope
    assert not callable(session.system_prompt)
    request = ModelRequest(
        session.system_prompt,
        session.history.messages,
        scope.executor,
        tool_choice,
        text_filter.feed if text_filter else None,
        context=session.context,
        _replayed=scope.replayed,
    )
    reply = await scope.window.reply(scope.model, request, session.history.first_message)
    if not isinstance(reply, Message) or reply.role != "assistant":
        raise ModelError(f"{type(scope.model).__name__}.reply must return an assistant's Message.")
    if reply.attachments:
        raise ModelError(
            f"{type(scope.model).__name__}.reply returned attachments, which only a user can send."
        )
    return reply


def _record_reply(session: Session, reply: Message) -> Message:
    reply = session.history.add_without_flush(reply)
    session.turns += 1
    session.place = None
    session.add_usage(reply.usage)
    if reply.stop == "length":
        logging.getLogger("toolcrib").warning("The model's reply was cut off at its token limit.")
    return reply


async def _typed_reply(session: Session, reply: Message) -> Message | Verdict:
    """Return the reply's other calls, or its typed answer, or the reason why it has neither."""
    scope, history = session.scope, session.history
    assert scope.answer_tool
    attempts = [call for call in reply.calls if call.name == answers.NAME]
    if others := [call for call in reply.calls if call.name != answers.NAME]:
        history.set_results(
            placeholder_result(call, _TOO_EARLY, ErrorKind.FAILED) for call in attempts
        )
        return attrs.evolve(reply, calls=others)
    verdict = None
    try:
        if attempts:
            results = await scope.executor.call_many(attempts, context=session.context)
            history.set_results(results)
            verdict = await scope.answer_tool.from_results(results)
        elif reply.stop == "end":
            verdict = await scope.answer_tool.from_text(
                reply.content, scope.executor, session.context
            )
    except asyncio.CancelledError:
        ask_to_answer_again(session, NOT_CHECKED)
        raise
    if verdict is None or verdict.problem is not None:
        return verdict or Verdict(problem="")
    return TypedReply("assistant", reply.content, value=verdict.value)


async def _answer_at_limit(session: Session) -> Any:
    """Take one more turn without tools. Return its answer, or None if that is not acceptable."""
    session.scope = session.outermost
    session.history.add(Message("user", _LAST_TURN))
    if session.scope.answer_tool:
        reply = await _typed_reply(session, await _turn(session, answers.NAME))
        if not isinstance(reply, TypedReply):
            return None
    else:
        reply = await _turn(session, "none")
    try:
        verdict = await validated(session, Verdict(answers.answer_of(reply)))
    except (asyncio.CancelledError, StopRun):
        ask_to_answer_again(session, NOT_CHECKED)
        raise
    return verdict.value
