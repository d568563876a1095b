"""Passing a call through a sequence of middleware, so that no fault in it goes unnoticed."""

from collections.abc import Sequence

from toolcrib._calls import STALE_VALUE, ToolCall, ToolResult
from toolcrib._context import with_identity_of
from toolcrib._errors import ToolcribError
from toolcrib._executor.overflow import with_whole_text
from toolcrib._executor.results import error_result, render_result
from toolcrib._executor.tracker import CallTracker
from toolcrib._middleware import Middleware, Next, Stage
from toolcrib._runtime.failures import CALLBACK_FAILURES, must_propagate


async def through_layers(
    layers: Sequence[Middleware], call: ToolCall, innermost: Next, tracker: CallTracker
) -> ToolResult:
    """Pass `call` to the first layer, whose `next` leads through the rest to `innermost`."""
    if not layers:
        return await innermost(call)
    received: list[ToolResult] = []

    async def call_next(passed: ToolCall) -> ToolResult:
        if not isinstance(passed, ToolCall):
            raise TypeError(f"middleware passed {type(passed).__name__} on, not a ToolCall")
        if passed is not call:
            tool = tracker.request.executor.registry.get(passed.name)
            context = with_identity_of(call.context, passed.context or call.context)
            passed = passed.replace(tool=tool, context=context)
        received.append(await through_layers(layers[1:], passed, innermost, tracker))
        return received[-1]

    try:
        result = await layers[0](call, call_next)
        if not isinstance(result, ToolResult):
            raise TypeError(f"middleware returned {type(result).__name__}, not a ToolResult")
        if received and result is received[-1]:
            return result  # it is rendered already
        result = await with_whole_text(result, tracker.current)
        if any(_keeps_stale_value(result, inner) for inner in received):
            result = result.replace(metadata={**(result.metadata or {}), STALE_VALUE: True})
        return render_result(tracker.current, result)
    except CALLBACK_FAILURES as error:
        if must_propagate(error):
            raise
        return error_result(tracker.current, error)


def require_unchanged(passed: ToolCall, original: ToolCall, stage: Stage) -> None:
    """Raise if middleware of a stage that cannot change the call has tried to."""
    is_unchanged = (
        passed.name == original.name
        and passed.context is original.context
        and (passed.arguments is original.arguments or passed.arguments == original.arguments)
    )
    if not is_unchanged:
        raise ToolcribError(
            f"{stage} middleware cannot change a call's name, arguments or context. "
            "Plain middleware can."
        )


def _keeps_stale_value(returned: ToolResult, inner: ToolResult) -> bool:
    """Return whether middleware has taken something out of the text, but left it in the value."""
    if inner.value is None or returned.value is not inner.value:
        return False
    return STALE_VALUE in inner.metadata or inner.content not in str(returned.content)
