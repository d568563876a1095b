"""Tasks on two loops, and threads, that share one executor: `callers.py CALLS`."""

import asyncio
import logging
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import mix
from toolcrib import Executor, Tool, ToolCall, ToolContext, ToolResult, run_sync

LOOPS, TASKS_EACH, THREADS = 2, 100, 16
executor = Executor([value for value in vars(mix).values() if isinstance(value, Tool)])


async def cancelled(case: mix.Case, context: ToolContext | None, steps: int) -> ToolResult:
    results: list[ToolResult] = []
    calls = [ToolCall(case.name, case.arguments)]
    task = asyncio.create_task(executor.call_many(calls, context=context, into=results))
    for _ in range(steps):
        await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()
    [result] = results
    return result


async def call(number: int) -> None:
    case, events = mix.case(number), list[object]()
    context = ToolContext(on_event=events.append) if number % 3 == 0 else None
    if case.error == "interrupted":
        result = await cancelled(case, context, steps=1 + number % 4)
    else:
        result = await executor.call(case.name, case.arguments, context=context)
    case.check(result.error == case.error, result.content)
    if context:
        assert [event.result for event in events if hasattr(event, "result")] == [result]


async def in_tasks(numbers: Iterator[int]) -> int:
    async def one_by_one() -> int:
        count = 0
        for number in numbers:
            await call(number)
            count += 1
        return count

    return sum(await asyncio.gather(*(one_by_one() for _ in range(TASKS_EACH))))


def in_a_thread(numbers: Iterator[int]) -> int:
    return sum(run_sync(call(number)) is None for number in numbers)


def main(calls: int) -> None:
    logging.getLogger("toolcrib").disabled = True  # all else on stderr is a fault
    numbers = iter(range(calls))
    with ThreadPoolExecutor(LOOPS + THREADS) as pool:
        callers = [pool.submit(asyncio.run, in_tasks(numbers)) for _ in range(LOOPS)]
        callers += [pool.submit(in_a_thread, numbers) for _ in range(THREADS)]
    assert sum(caller.result() for caller in callers) == calls
    assert mix.count_hanging() == 0
    last = mix.STILL_RUNNING_AT_THE_EXIT
    assert executor.call_sync(last.name, last.arguments).error == last.error
    print("done", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
