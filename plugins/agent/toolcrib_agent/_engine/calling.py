"""Running a reply's calls: pausing where one must wait, and going on once it is decided."""

from collections.abc import Mapping, Sequence
from typing import Any

from toolcrib import ErrorKind, ToolCall, ToolResult, to_jsonable
from toolcrib_agent._decisions import Decision, Edit, Reject
from toolcrib_agent._engine.session import Halt, Session
from toolcrib_agent._history import unfinished
from toolcrib_agent._messages import as_text
from toolcrib_agent._renames import with_current_names
from toolcrib_agent._run import Place
from toolcrib_agent._values import ENDS_RUN, ends_run

_WAITING = "The call has not run. It waits for an earlier call, which waits for a decision."


def end_run(value: Any) -> ToolResult:
    """For a tool to return: the run ends with `value` as its output, and with no more turns."""
    return ToolResult(value, metadata={ENDS_RUN: True})


async def execute(
    session: Session, calls: Sequence[ToolCall], *, together: bool
) -> list[ToolResult]:
    calls = session.history.opened(calls)
    return await _settle(session, calls, calls, {}, together)


async def execute_pending(session: Session, *, together: bool) -> list[ToolResult]:
    """Run the calls that have not run. They pass through middleware as the model sent them."""
    assert session.place
    calls = session.place.calls
    due = []
    approvals: dict[str | None, Any] = {}
    await session.keep_pace()
    for call in calls:
        waiting = session.history.held[call.id]
        if waiting.error is not ErrorKind.PENDING:
            continue
        decision = session.decisions.get(call.id)
        due.append(_edited(call, waiting, decision) if isinstance(decision, Edit) else call)
        if decision is True:  # It holds for what was shown: these arguments and these permissions.
            approvals[call.id] = [
                await with_current_names(request, session.scope.executor)
                for request in waiting.requests
            ]
        elif decision is not None:
            approvals[call.id] = isinstance(decision, Edit)
    return await _settle(session, calls, due, approvals, together)


def _edited(call: ToolCall, waiting: ToolResult, edit: Edit) -> ToolCall:
    """The arguments are for the tool that was shown, to which another may have handed over."""
    shown = waiting.requests[-1].call.name
    name = call.name if shown == waiting.call.name else shown
    return ToolCall(name, to_jsonable(edit.arguments), call.id)


async def _settle(
    session: Session,
    calls: Sequence[ToolCall],
    due: Sequence[ToolCall],
    approvals: Mapping[Any, Any],
    together: bool,
) -> list[ToolResult]:
    history, decisions, ended = session.history, session.decisions, list[ToolResult]()
    session.place, session.decisions = Place((*session.nodes,), calls), {}
    try:
        await session.keep_pace()
        for batch in [due] if together else [[call] for call in due]:
            if ended and ended[-1].error is ErrorKind.PENDING:
                ended.append(unfinished(batch[0], _WAITING, ErrorKind.PENDING))
            else:
                await session.scope.executor.call_many(
                    batch, context=session.context, decisions=approvals, into=ended
                )
    finally:
        if len(ended) < len(due):
            history.hold(unfinished(c, "The call was interrupted before it started.") for c in due)
        names = {call.id: call.name for call in calls}
        history.hold(_with_decision(r, decisions.get(r.call.id), names[r.call.id]) for r in ended)
    if any(result.error is ErrorKind.PENDING for result in ended):
        raise Halt("paused")
    session.place, results = None, [history.held[call.id] for call in calls]
    for result in results:
        if ends_run(result):
            raise Halt("done", result.value)
    return results


def _with_decision(result: ToolResult, decision: Decision | None, name: str) -> ToolResult:
    if isinstance(decision, Reject):
        return result.replace(content=f"{result.content} Their reason: {decision.reason}")
    if isinstance(decision, Edit):
        note = f"[The user changed the arguments to {as_text(decision.arguments)}]"
        metadata = {**result.metadata, **({} if name == result.call.name else {"called_as": name})}
        return result.replace(content=f"{result.content}\n{note}", metadata=metadata)
    return result
