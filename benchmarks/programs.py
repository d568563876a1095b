"""What a call costs inside a program: `nox -s bench -- programs [CALLS]`.

Each figure is the median of many samples, which take turns so that the machine's ups and downs fall
on all cases alike. A program's start is measured on its own, and is not counted in its calls.
"""

import asyncio
import statistics
import sys
import time
from collections.abc import Awaitable, Callable

from toolcrib import Executor
from toolcrib_code import programmable

ROUNDS = 15
TARGET_SECONDS = 0.001
START, DIRECT, CHAINED = "a program with no calls", "a direct call", "an inner call, in a chain"

CHAIN = "total = 0\nfor _ in range({calls}):\n    total = await {tool}(a=total, b=1)\ntotal"
GATHER = "import asyncio\nsum(await asyncio.gather(*[add(a=0, b=1) for _ in range({calls})]))"


async def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def add_in_thread(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


async def measure(calls: int) -> dict[str, float]:
    executor = Executor(programmable([add, add_in_thread], max_calls=calls))

    async def direct() -> object:
        total = 0
        for _ in range(calls):
            total = (await executor.call("add", f'{{"a": {total}, "b": 1}}')).value
        return total

    def program(code: str) -> Callable[[], Awaitable[object]]:
        async def run() -> object:
            return (await executor.call("run_code", {"code": code})).value

        return run

    cases = {
        START: program(str(calls)),
        DIRECT: direct,
        CHAINED: program(CHAIN.format(calls=calls, tool="add")),
        "the same, of a sync tool": program(CHAIN.format(calls=calls, tool="add_in_thread")),
        "an inner call, gathered": program(GATHER.format(calls=calls)),
    }
    samples: dict[str, list[float]] = {name: [] for name in cases}
    for _ in range(ROUNDS):
        for name, case in cases.items():
            started = time.perf_counter()
            total = await case()
            samples[name].append(time.perf_counter() - started)
            assert total == calls, (name, total)
    medians = {name: statistics.median(values) for name, values in samples.items()}
    start, directly = medians.pop(START), medians.pop(DIRECT)
    inner = {name: (seconds - start) / calls for name, seconds in medians.items()}
    return {START: start, DIRECT: directly / calls, **inner}


def main(calls: int = 500) -> bool:
    figures = asyncio.run(measure(calls))
    for name, seconds in figures.items():
        print(f"{name:28} {seconds * 1e3:6.2f} ms {seconds / figures[DIRECT]:6.1f}×")
    return figures[CHAINED] < TARGET_SECONDS


if __name__ == "__main__":
    sys.exit(0 if main(*map(int, sys.argv[1:])) else "An inner call takes more than 1 ms.")
