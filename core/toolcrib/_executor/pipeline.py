"""The call pipeline, from a model's `ToolCall` to its `ToolResult`.

    run_call:   prepare -> starting event -> every_call( middleware( attempt ) -> handover )
                -> on_overflow -> end event
    _attempt:   load a lazy tool -> structure -> authorize -> after_permission( execute and render )

- `prepare` finds the tool, and parses, validates and repairs the arguments. It returns a frozen
  `PreparedCall`, with any problem in `.error`. The later stages end a call early by raising.
- `structure` converts the valid JSON into the typed values that the tool takes.
- `invoke` runs the tool in a task or a thread. At the deadline, or if the caller is cancelled, a
  task is cancelled and left to clean up, and a thread is left to run on.
- A handover is a tool returning a `ToolCall`, which then runs in its place.

The `CallTracker` is the only thing that changes: it records how far the call has come.
Whatever is raised becomes an error result; only the caller's cancellation and Ctrl-C propagate.

Checking heavy arguments, executing and rendering share one deadline, which starts anew for each
execution. Middleware, event handlers and waiting for permission are outside it. A lazy factory and
each permission function get their own timeout of the same length.
"""

import asyncio
import functools
from typing import Any

from toolcrib._call_record import CallRecord
from toolcrib._calls import ErrorKind, ToolCall, ToolResult
from toolcrib._context import inherited_context
from toolcrib._executor.authorization import obtain_permissions, permission_requests
from toolcrib._executor.callers import CallingTool, calling_tool
from toolcrib._executor.events import emitter_for
from toolcrib._executor.layers import require_unchanged, through_layers
from toolcrib._executor.overflow import cut_to_limit, running_call, with_whole_text
from toolcrib._executor.prepare import (
    deep_copy,
    prepare,
    prepare_for_real_tool,
    prepare_without_waiting,
    structure,
)
from toolcrib._executor.records import IncomingCall, PreparedCall
from toolcrib._executor.results import (
    Refusal,
    error_result,
    partial_result,
    render_result,
    slow_arguments,
    with_repair_notes,
)
from toolcrib._executor.tracker import CallTracker
from toolcrib._middleware import Stage
from toolcrib._runtime.failures import must_propagate
from toolcrib._runtime.invoke import invoke
from toolcrib._runtime.jobs import Job, Mode
from toolcrib._runtime.tasks import BRIEF_WAIT_SECONDS
from toolcrib._tools.definition import Definition
from toolcrib._tools.listings import lists_tools

_MAX_HANDOVERS = 10


async def run_call(tracker: CallTracker, prepared: PreparedCall | None = None) -> ToolResult:
    """Take one call through the pipeline. A batch may pass one that it has already `prepared`."""
    request = tracker.request
    token = inherited_context.set(request.context)  # for the calls that the tool makes in turn
    caller_token = calling_tool.set(None)
    try:
        prepared = prepared or await prepare(request)
        tracker.start(prepared)
        if request.emitter:
            await tracker.wait_for_handlers()
        if request.has_overflow_handler:
            result = await _run_and_cut_last(prepared, tracker)
        elif tracker.middleware.every_call:
            result = await _through_every_call_middleware(prepared, tracker)
        else:
            result = await _run_middleware_and_tool(prepared, tracker)
    except asyncio.CancelledError:
        interrupt_call(tracker)
        await tracker.wait_for_handlers(BRIEF_WAIT_SECONDS)
        raise
    finally:
        calling_tool.reset(caller_token)
        inherited_context.reset(token)
    result = tracker.finish(with_repair_notes(result, prepared))
    if request.emitter:
        await tracker.wait_for_handlers()
    return result


async def validate_call(request: IncomingCall) -> ToolResult:
    """Take a call through only the stages that check it: prepare and structure."""
    prepared = await prepare(request)
    try:
        if prepared.error is not None:
            raise prepared.error
        await structure(prepared)
        result = ToolResult("The arguments are valid.", call=prepared.call)
    except Exception as error:
        result = error_result(prepared, error)
    return with_repair_notes(result, prepared)


def interrupt_call(tracker: CallTracker) -> ToolResult:
    """End a call as interrupted, unless it has ended already, and return its result.

    This never awaits, because under anyio every `await` in a cancelled scope raises again.
    """
    request = tracker.request
    if tracker.result is not None:
        return tracker.result
    if tracker.initial is None:
        tracker.start(prepare_without_waiting(request))
    assert tracker.initial is not None
    message = "The call was interrupted before it started."
    if tracker.may_have_effects:
        message = "The call was interrupted. It may have had some of its effects."
        message += partial_result(tracker.current)
    result = error_result(tracker.current, Refusal(ErrorKind.INTERRUPTED, message))
    return tracker.finish(with_repair_notes(result, tracker.initial))


async def _run_and_cut_last(prepared: PreparedCall, tracker: CallTracker) -> ToolResult:
    enclosing = running_call.get()
    token = running_call.set(tracker)
    try:
        result = await _through_every_call_middleware(prepared, tracker)
        return await cut_to_limit(result, tracker, enclosing)
    finally:
        running_call.reset(token)


async def _through_every_call_middleware(
    prepared: PreparedCall, tracker: CallTracker
) -> ToolResult:
    if not tracker.middleware.every_call:
        return await _run_middleware_and_tool(prepared, tracker)
    call = prepared.context.call

    async def run(passed: ToolCall) -> ToolResult:
        require_unchanged(passed, call, Stage.EVERY_CALL)
        with call.context.as_current():
            return await _run_middleware_and_tool(prepared, tracker)

    return await through_layers(tracker.middleware.every_call, call, run, tracker)


async def _run_middleware_and_tool(prepared: PreparedCall, tracker: CallTracker) -> ToolResult:
    if prepared.error is not None:  # plain middleware sees only valid calls
        return error_result(prepared, prepared.error)
    if layers := tracker.middleware.before_permission:
        tracker.may_have_effects = True
        attempt = functools.partial(_attempt_after_middleware, original=prepared, tracker=tracker)
        result = await through_layers(layers, prepared.context.call, attempt, tracker)
    else:
        result = await _attempt(prepared, tracker)
    if isinstance(result.value, ToolCall) and result.ok:
        return await _follow_handover(result.value, tracker)
    return result


async def _attempt_after_middleware(
    call: ToolCall, original: PreparedCall, tracker: CallTracker
) -> ToolResult:
    """Validate the call again, without repair, because middleware may have changed anything."""
    passed_on = ToolCall(call.name, call.arguments, original.call.id)
    request = original.request._replace(call=passed_on, context=call.context, calling_tool=None)
    prepared = await prepare(request, repair=False, seconds_used=original.seconds_used)
    tracker.current = prepared
    if prepared.error is not None:
        return error_result(prepared, prepared.error)
    with call.context.as_current():
        return await _attempt(prepared, tracker)


async def _attempt(prepared: PreparedCall, tracker: CallTracker) -> ToolResult:
    """Run a valid call once. Middleware may do this several times, or not at all."""
    try:
        if prepared.request.decision is False:
            raise Refusal(ErrorKind.DENIED, "Permission denied: the user rejected this call.")
        while prepared.definition.load is not None:  # a factory may return another lazy tool
            prepared = tracker.current = await _load_real_tool(prepared)
        if tracker.middleware.after_permission:
            return await _attempt_with_after_permission_middleware(prepared, tracker)
        values, prepared = await structure(prepared)
        await _authorize(prepared, values, tracker)
        tracker.may_have_effects = True
        return await _execute(prepared, values)
    except (Exception, SystemExit) as error:
        if must_propagate(error):
            raise
        return error_result(prepared, error)


async def _load_real_tool(prepared: PreparedCall) -> PreparedCall:
    """Create the tool behind a lazy one, and check the arguments against its own schema."""
    load = prepared.definition.load
    assert load is not None
    arguments, prepared = await structure(prepared)  # fills in the lazy descriptor's defaults
    job = Job(prepared.call.name, functools.partial(load), Mode.TASK)
    real: Definition = await invoke(job, prepared.timeout)
    return await prepare_for_real_tool(prepared, real, arguments)


async def _authorize(prepared: PreparedCall, values: dict[str, Any], tracker: CallTracker) -> None:
    """Return if the call may run. Raise a `Refusal` if it is denied or must wait for a decision."""
    options = prepared.definition.options
    if options.permissions or options.approval:
        requests = await permission_requests(prepared, values)
        tracker.permission_requests = requests
        await obtain_permissions(requests, prepared)


async def _attempt_with_after_permission_middleware(
    prepared: PreparedCall, tracker: CallTracker
) -> ToolResult:
    """Authorize the call once, and let the middleware execute it as often as it likes.

    The middleware and each execution get their own copy of the arguments, so that neither can
    change what was permitted.
    """

    async def structure_a_copy() -> tuple[dict[str, Any], PreparedCall]:
        return await structure(
            prepared._replace(arguments=await deep_copy(prepared.arguments, prepared))
        )

    async def execute(passed: ToolCall) -> ToolResult:
        require_unchanged(passed, permitted, Stage.AFTER_PERMISSION)
        try:
            values, execution = unused.pop() if unused else await structure_a_copy()
            return await _execute(execution, values)
        except (Exception, SystemExit) as error:
            if must_propagate(error):
                raise
            return error_result(prepared, error)

    values, first = await structure_a_copy()
    await _authorize(first, values, tracker)
    tracker.may_have_effects = True
    unused = [(values, first)]  # the first execution gets the very values that were authorized
    permitted = prepared.context.call
    shown = permitted.replace(arguments=await deep_copy(permitted.arguments, prepared))
    return await through_layers(tracker.middleware.after_permission, shown, execute, tracker)


async def _execute(prepared: PreparedCall, values: dict[str, Any]) -> ToolResult:
    """Call the tool's function, and render what it returns, in the time that is left."""
    definition = prepared.definition
    body = definition.body
    if definition.handler is not None:
        body = definition.handler
        values = body.structure(prepared.arguments)
    seconds_left = prepared.seconds_left
    if seconds_left is not None and seconds_left <= 0:
        raise slow_arguments(definition.name, prepared.timeout)
    context = prepared.context if body.signature.context_names else None
    job = Job(definition.name, body.bind(values, context), definition.mode)
    calling_tool.set(_as_calling_tool(prepared))
    try:
        result = await invoke(job, seconds_left, functools.partial(render_result, prepared))
    finally:
        calling_tool.set(None)
    if result.error is ErrorKind.PENDING:
        # The tool returned a nested call's pending result. Resuming would rerun the tool: deny it.
        raise Refusal(
            ErrorKind.DENIED,
            "Permission denied: a step of this call needs a decision, and cannot wait for one.",
        )
    if prepared.request.has_overflow_handler:
        return await with_whole_text(result, prepared)
    return result


def _as_calling_tool(prepared: PreparedCall) -> CallingTool | None:
    definition = prepared.definition_or_none
    if definition is None or not definition.siblings:
        return None
    if lists_tools(definition.tool):  # it calls them by the names that the model knows
        return None
    return CallingTool(definition, prepared.request.executor.registry)


async def _follow_handover(target: ToolCall, tracker: CallTracker) -> ToolResult:
    """Run the call that a tool returned in place of a result, as a call in its own right.

    Unlike a nested call, it can be pending. Middleware has already returned, so middleware that
    holds a lock cannot deadlock.
    """
    request = tracker.request
    first = tracker.current
    first_requests = tracker.permission_requests
    if request.handovers == _MAX_HANDOVERS:
        message = f"The call was handed over more than {_MAX_HANDOVERS} times."
        return error_result(first, Refusal(ErrorKind.FAILED, message))
    # Don't reuse a plain approval that may have been given for the first call.
    decision = None if request.decision is True and first_requests else request.decision
    second = request._replace(
        call=ToolCall(target.name, target.arguments, first.call.id),
        record=CallRecord(),
        emitter=emitter_for(request.executor.handlers(request.context)),
        decision=decision,
        calling_tool=_as_calling_tool(first),
        handovers=request.handovers + 1,
    )
    second_tracker = CallTracker(second)
    result = await run_call(second_tracker)
    # The result is the second tool's, and so is the output limit.
    tracker.current = first._replace(max_output=second_tracker.current.max_output)
    first.context.max_output = tracker.current.max_output
    result = await with_whole_text(result, tracker.current)
    requests = tuple(result.requests)
    if requests and request.decision:  # resuming repeats the first call, which needs its approval
        requests = (*first_requests, *requests)
    # "called_as" would name the target, not the tool that the model called.
    metadata = {key: value for key, value in result.metadata.items() if key != "called_as"}
    return result.replace(call=first.call, metadata=metadata, requests=requests)
