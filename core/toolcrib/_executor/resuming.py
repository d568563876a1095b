"""Running the calls of a reply that were pending, once the application has decided them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from toolcrib._calls import ErrorKind, ToolCall, ToolResult
from toolcrib._context import ToolContext
from toolcrib._errors import ToolcribError
from toolcrib._executor.records import Decision
from toolcrib._formats.common import is_generated_id

if TYPE_CHECKING:
    from toolcrib._executor.executor import Executor


async def resume_pending(
    executor: "Executor",
    calls: Sequence[ToolCall],
    results: list[ToolResult],
    decisions: Mapping[Any, Decision],
    context: ToolContext | None,
) -> None:
    """Run the calls whose results are pending, and replace those results in the list.

    Args:
        executor: Runs the calls.
        calls: All calls of the reply, as the model sent them. The calls in `results` would not
            do, because middleware may have changed them already.
        results: The earlier result of each call.
        decisions: The application's answers, by the ids in `results`.
        context: The state of this request.
    """
    _check_same_reply(calls, results)
    _check_ids(decisions, results)
    _check_approvals_have_requests(decisions, results)
    earlier = results.copy()
    pending = [
        call.replace(id=result.call.id)  # A generated id is different each time a reply is parsed.
        for call, result in zip(calls, earlier, strict=True)
        if result.error is ErrorKind.PENDING
    ]
    # Ids and names may repeat in another reply, so True approves only the call that was shown.
    shown = {result.call.id: result.requests for result in earlier if result.requests}
    decisions = {
        call_id: shown.get(call_id, ()) if decision is True else decision
        for call_id, decision in decisions.items()
    }
    ended: list[ToolResult] = []
    results.clear()  # Another task that resumes with this list now raises, and runs nothing twice.
    try:
        await executor.call_many(pending, context=context, decisions=decisions, into=ended)
    finally:
        ended_by_id = {result.call.id: result for result in ended}
        results[:] = [ended_by_id.get(result.call.id, result) for result in earlier]


def _check_same_reply(calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> None:
    if len(calls) != len(results) or not all(map(_is_result_of, calls, results)):
        raise ToolcribError(
            "With decisions, into must be the list that respond filled for this reply, with no "
            "other results in it. It cannot be used while another respond is using it."
        )


def _is_result_of(call: ToolCall, result: ToolResult) -> bool:
    if result.call is None:
        return False
    if is_generated_id(call.id) and is_generated_id(result.call.id):
        return call.name in (result.call.name, result.metadata.get("called_as"))
    return call.id == result.call.id


def _check_ids(decisions: Mapping[Any, Decision], results: Sequence[ToolResult]) -> None:
    known = {result.call.id for result in results}
    for call_id in decisions:
        if call_id not in known:
            raise ToolcribError(
                f'There is a decision for "{call_id}", but no result in into has that call.id.'
            )


def _check_approvals_have_requests(
    decisions: Mapping[Any, Decision], results: Sequence[ToolResult]
) -> None:
    """Raise if True would approve nothing, as with results that were rebuilt from storage."""
    for result in results:
        if result.error is not ErrorKind.PENDING:
            continue
        if result.requests:
            return  # A later call may have no requests because it waits for this one.
        if decisions.get(result.call.id) is True:
            raise ToolcribError(
                f'Cannot approve "{result.call.id}": its result in into has no requests, so '
                "respond cannot tell what was approved. If the results were rebuilt from storage, "
                "pass the pending calls and the decisions to call_many, and then use "
                "render_results."
            )
