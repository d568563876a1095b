"""Running a reply's calls, stopping if some must wait, and running those when the run is resumed.

A call waits either for a decision, or because the run has reached a limit. In both cases its result
has the error PENDING.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from toolcrib import ErrorKind, ToolCall, ToolResult, to_jsonable
from toolcrib_agent._decisions import Decision, Decisions, Edit, Reject, Respond
from toolcrib_agent._engine.checking import end_with_first_accepted
from toolcrib_agent._engine.responding import supply_result
from toolcrib_agent._engine.session import Session, StopRun
from toolcrib_agent._history import awaits_decision, over_limit_result, placeholder_result
from toolcrib_agent._messages import as_text
from toolcrib_agent._renames import with_current_names
from toolcrib_agent._run import Place
from toolcrib_agent._values import ENDS_RUN, ends_run

_WAITING = "The call has not run. It waits for an earlier call, which waits for a decision."
_NOT_STARTED = "The call was interrupted before it started."  # the executor's own wording


def end_run(value: Any) -> ToolResult:
    """Return a result that ends the agent's run. A tool returns it in place of its usual value.

    The run ends after the current batch of calls, without another model turn.

    ```python
    def escalate(reason: str) -> ToolResult:
        return end_run(f"Escalated: {reason}")
    ```

    Args:
        value: The run's output. It must pass the agent's `output` type and `validate` function. If
            it does not, the model is told why, and the run continues.
    """
    return ToolResult(value, metadata={ENDS_RUN: True})


async def execute(
    session: Session, calls: Sequence[ToolCall], *, parallel: bool
) -> list[ToolResult]:
    """Run calls in parallel or one at a time, and return their results."""
    calls = session.history.ensure_open(calls)
    session.place = Place(tuple(session.nodes), calls)
    await _run_calls(session, calls, {}, parallel=parallel)
    return await _finish(session, calls)


async def execute_pending(session: Session, *, parallel: bool) -> list[ToolResult]:
    """Run the calls that have not run. They pass through middleware as the model sent them."""
    assert session.place
    calls = session.place.calls
    due = []
    approvals: dict[str | None, Any] = {}
    await session.wait_for_reader()
    for call in calls:
        waiting = session.history.open_results[call.id]
        if waiting.error is not ErrorKind.PENDING:
            continue
        decision = session.decisions.get(call.id)
        due.append(_as_decided(call, waiting, decision))
        if decision is True or isinstance(decision, Respond):
            # The approval covers only the arguments and permissions that were shown.
            approvals[call.id] = [
                await with_current_names(request, session.scope.executor)
                for request in waiting.requests
            ]
        elif decision is not None:
            approvals[call.id] = isinstance(decision, Edit)
    await _run_calls(session, due, approvals, parallel=parallel)
    return await _finish(session, calls)


def _as_decided(call: ToolCall, waiting: ToolResult, decision: Decision | None) -> ToolCall:
    """Return the call to run. An edit or a response applies to the call that was shown."""
    if not isinstance(decision, Edit | Respond):
        return call
    shown = waiting.requests[-1].call  # After a handover, this is the inner call.
    was_handed_over = shown.name != waiting.call.name
    if isinstance(decision, Edit):
        name = shown.name if was_handed_over else call.name
        return ToolCall(name, to_jsonable(decision.arguments), call.id)
    return ToolCall(shown.name, shown.arguments, call.id) if was_handed_over else call


async def _run_calls(
    session: Session, due: Sequence[ToolCall], approvals: Mapping[Any, Any], *, parallel: bool
) -> None:
    """Run as many calls as the limits allow. However this ends, the history has their results."""
    executor = session.scope.executor
    context = session.context
    decisions = session.decisions
    session.decisions = {}
    allowed = _within_limits(session, due)
    ended: list[ToolResult] = []
    try:
        await session.wait_for_reader()
        to_run = []
        for call in allowed:
            decision = decisions.get(call.id)
            if not isinstance(decision, Respond):
                to_run.append(call)
            elif not session.is_out_of_time():
                requests = approvals[call.id]
                await supply_result(executor, call, requests, decision.value, context, into=ended)
        for batch in [to_run] if parallel else [[call] for call in to_run]:
            if session.is_out_of_time():
                break
            if ended and ended[-1].error is ErrorKind.PENDING:
                ended += [placeholder_result(call, _WAITING, ErrorKind.PENDING) for call in batch]
            else:
                await executor.call_many(batch, context=context, decisions=approvals, into=ended)
    finally:
        _hold_results(session, allowed, ended, decisions)


def _within_limits(session: Session, due: Sequence[ToolCall]) -> Sequence[ToolCall]:
    """Count the calls that may run, and return them. The others wait for the run to be resumed."""
    budget = session.budget
    results_by_id = session.history.open_results
    if budget is None:
        return due
    new = [call for call in due if not awaits_decision(results_by_id.get(call.id))]
    granted = budget.take_calls(len(new)) if new and not budget.check() else 0
    refused = {call.id: call for call in new[granted:]}
    session.history.set_results(map(over_limit_result, refused.values()))
    return [call for call in due if call.id not in refused]


def _hold_results(
    session: Session, calls: Sequence[ToolCall], ended: Sequence[ToolResult], decisions: Decisions
) -> None:
    """Give each call its result.

    A call that was pending, and has not started, stays pending. A call that the deadline has kept
    from starting becomes pending, and runs on resuming.
    """
    history = session.history
    results = {result.call.id: result for result in ended}
    for call in calls:
        result = results.get(call.id) or placeholder_result(call, _NOT_STARTED)
        has_started = result.error is not ErrorKind.INTERRUPTED or result.content != _NOT_STARTED
        earlier = history.open_results.get(call.id)
        was_waiting = earlier is not None and earlier.error is ErrorKind.PENDING
        if not has_started and session.is_out_of_time() and call.id not in decisions:
            history.set_results([over_limit_result(call)])
        elif has_started or not was_waiting:
            model_call = history.open_calls[call.id]
            history.set_results([_with_decision(result, decisions.get(call.id), model_call.name)])


def _with_decision(result: ToolResult, decision: Decision | None, called_as: str) -> ToolResult:
    """Tell the model what a person has decided about its call."""
    if isinstance(decision, Reject):
        return result.replace(content=f"{result.content} Their reason: {decision.reason}")
    if isinstance(decision, Edit | Respond) and result.call.name != called_as:
        result = result.replace(metadata={**result.metadata, "called_as": called_as})
    if isinstance(decision, Edit):
        note = f"[The user changed the arguments to {as_text(decision.arguments)}]"
        return result.replace(content=f"{result.content}\n{note}")
    return result


async def _finish(session: Session, calls: Sequence[ToolCall]) -> list[ToolResult]:
    """Return the results, unless a call still waits or a tool has ended the run."""
    results_by_id = session.history.open_results
    results = [results_by_id[call.id] for call in calls]
    if waiting := [result for result in results if result.error is ErrorKind.PENDING]:
        if session.is_out_of_time():
            raise StopRun("limit", limit="seconds")
        if session.budget is None or any(map(awaits_decision, waiting)):
            raise StopRun("paused")
        raise StopRun("limit", limit=session.budget.blocked_by)
    if final_results := [result for result in results if ends_run(result)]:
        await end_with_first_accepted(session, final_results)
        results = [results_by_id[call.id] for call in calls]  # Rejected ones have been replaced.
    session.place = None
    return results
