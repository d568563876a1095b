"""Running the calls of one turn in parallel, apart from those that must run alone."""

import asyncio
from collections.abc import Sequence

from toolcrib._calls import ErrorKind, ToolResult
from toolcrib._executor.authorization import run_callback
from toolcrib._executor.pipeline import interrupt_call, run_call
from toolcrib._executor.prepare import may_be_sequential, prepare, structure
from toolcrib._executor.records import PreparedCall
from toolcrib._executor.results import Refusal
from toolcrib._executor.tracker import CallTracker
from toolcrib._runtime.tasks import BRIEF_WAIT_SECONDS, start_task

_CALLS_STARTED_AT_ONCE = 50  # then the loop gets a turn, so a large batch holds up nothing else
_NO_NAME = object()
_WAITS_FOR_EARLIER = (
    "The call has not run. It waits for an earlier call, which waits for a decision."
)


async def run_batch(calls: Sequence[CallTracker], max_concurrency: int | None) -> list[ToolResult]:
    """Return a result for each call, in order. If this is cancelled, every call still ends."""
    if len(calls) == 1:
        return [await run_call(calls[0])]
    running = _RunningCalls(max_concurrency)
    try:
        await _run_in_order(calls, running)
    except asyncio.CancelledError:
        try:
            await running.cancel()
        finally:  # under anyio the wait above is cancelled too, at once
            for call in calls:
                interrupt_call(call)
        waits = (call.wait_for_handlers(BRIEF_WAIT_SECONDS) for call in calls)
        await asyncio.gather(*waits)
        raise
    # A call has no result yet only if something cancelled its own task.
    return [call.result or interrupt_call(call) for call in calls]


async def _run_in_order(calls: Sequence[CallTracker], running: "_RunningCalls") -> None:
    """Start each call in turn. A sequential call waits for the earlier ones, and later ones for it.

    If a call is pending, every call that must wait for it is also pending.
    """
    is_blocked = False
    parallel_name: object = _NO_NAME  # a large batch is mostly calls to one tool
    for call in calls:
        name = call.request.call.name
        if not is_blocked and (name == parallel_name or not may_be_sequential(call.request)):
            parallel_name = name
            await running.start(call, None)
            continue
        parallel_name = _NO_NAME
        prepared = await prepare(call.request)
        runs_alone = not is_blocked and await _must_run_alone(prepared)
        if runs_alone:
            is_blocked = await running.finish()
        if is_blocked:
            waiting = Refusal(ErrorKind.PENDING, _WAITS_FOR_EARLIER)
            await run_call(call, prepared._replace(error=waiting))
            continue
        await running.start(call, prepared)
        if runs_alone:
            is_blocked = await running.finish()
    await running.finish()


async def _must_run_alone(prepared: PreparedCall) -> bool:
    """Ask the tool's `sequential` function, if it has one. True if that fails."""
    if prepared.error is not None or "sequential" not in prepared.definition.callbacks:
        return True
    try:
        values, _ = await structure(prepared)
        return await run_callback("sequential", prepared, values, bool)
    except Exception:
        return True


class _RunningCalls:
    """The calls that may overlap, each in a task of its own."""

    def __init__(self, limit: int | None) -> None:
        self._slots = None if limit is None else asyncio.Semaphore(limit)
        self._tasks: dict[asyncio.Task[ToolResult], CallTracker] = {}

    async def start(self, call: CallTracker, prepared: PreparedCall | None) -> None:
        """Start a call as soon as the limit on concurrency allows."""
        if slots := self._slots:
            await slots.acquire()
        task = start_task(run_call(call, prepared))
        self._tasks[task] = call
        if slots:
            task.add_done_callback(lambda _: slots.release())
        if len(self._tasks) % _CALLS_STARTED_AT_ONCE == 0:
            await asyncio.sleep(0)

    async def finish(self) -> bool:
        """Wait for the calls that were started, and return whether any of them is pending."""
        await self._wait()
        results = [call.result for call in self._tasks.values()]
        self._tasks = {}
        return any(result and result.error is ErrorKind.PENDING for result in results)

    async def cancel(self) -> None:
        """Cancel the calls that were started, and wait for them to clean up."""
        for task in self._tasks:
            task.cancel()
        await self._wait()

    async def _wait(self) -> None:
        # Calls tend to end in order, so most have ended once the last has, and need no callback.
        for task in reversed(self._tasks):
            if not task.done():
                await asyncio.wait([task])
