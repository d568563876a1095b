"""Running the calls of one turn together, around those that must keep their place."""

import asyncio
import collections

from toolcrib._calls import ErrorKind, ToolResult
from toolcrib._executor.gate import Questions
from toolcrib._executor.run import Run

_STARTED_AT_ONCE = 50  # so that the first calls of a large batch need not wait for the last


async def run_batch(runs: list[Run], max_concurrency: int | None) -> list[ToolResult]:
    if len(runs) == 1:
        return [await runs[0].result()]
    questions: Questions = collections.defaultdict(asyncio.Lock)
    for run in runs:
        run.questions = questions
    results: list[ToolResult] = []
    is_held = False
    try:
        for group in await _groups(runs):
            if is_held:
                results += [await run.hold() for run in group]
            else:
                ended = await _together(group, max_concurrency)
                is_held = any(result.error is ErrorKind.PENDING for result in ended)
                results += ended
    except asyncio.CancelledError:
        await asyncio.gather(*(run.interrupt() for run in runs))
        raise
    return results


async def _groups(runs: list[Run]) -> list[list[Run]]:
    """Stretches of calls that may overlap. A sequential call is a stretch of its own."""
    groups: list[list[Run]] = [[]]
    for run in runs:
        if getattr(run.attempt.tool, "sequential", False) and await run.attempt.is_sequential():
            groups += [run], []
        else:
            groups[-1].append(run)
    return [group for group in groups if group]


async def _together(group: list[Run], limit: int | None) -> list[ToolResult]:
    slots = asyncio.Semaphore(limit) if limit and len(group) > limit else None

    async def in_turn(run: Run, slots: asyncio.Semaphore) -> ToolResult:
        async with slots:
            return await run.result()

    start, tasks = asyncio.get_running_loop().create_task, list[asyncio.Task[ToolResult]]()
    try:
        for run in group:
            tasks.append(start(in_turn(run, slots) if slots else run.result()))
            if len(tasks) % _STARTED_AT_ONCE == 0:
                await asyncio.sleep(0)
    except asyncio.CancelledError:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise
    ended = await asyncio.gather(*tasks, return_exceptions=True)  # cancelled, it does the same
    return [
        result if isinstance(result, ToolResult) else await run.interrupt()
        for run, result in zip(group, ended, strict=True)
    ]
