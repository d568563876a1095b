"""What an agent's turn costs as its history and its tools grow: `nox -s bench`.

A turn is one scripted reply and one call of an async tool. Each figure is the median of many runs,
which take turns so that the machine's ups and downs fall on all alike.
"""

import asyncio
import statistics
import sys
import time

from toolcrib import ToolCall, ToolRegistry, tool
from toolcrib_agent import Agent
from toolcrib_agent.testing import ScriptedModel

ROUNDS = 60
BASE = "10 turns, 1 tool"
CASES = {  # turns, more tools, and the highest ratio to the first case that will do
    BASE: (10, 0, 1),
    "400 turns, 1 tool": (400, 0, 1.3),
    "10 turns, 101 tools": (10, 100, 1.2),
}


async def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


async def seconds_per_turn(tools: ToolRegistry, turns: int) -> float:
    calls = [ToolCall("add", f'{{"a": {number}, "b": 1}}') for number in range(turns - 1)]
    start = time.perf_counter()
    run = await Agent(ScriptedModel([*calls, "done"]), tools, max_iterations=turns).run("go")
    seconds = time.perf_counter() - start
    assert (run.output, [result.value for result in run.results]) == ("done", [*range(1, turns)])
    return seconds / turns


async def main() -> bool:
    registries = {
        name: ToolRegistry([add, *(tool(add, name=f"add_{n}") for n in range(more))])
        for name, (_, more, _) in CASES.items()
    }
    samples: dict[str, list[float]] = {name: [] for name in CASES}
    for _ in range(ROUNDS):
        for name, (turns, _, _) in CASES.items():
            # As many turns in each sample, so that each pays its share of garbage collection.
            runs = [await seconds_per_turn(registries[name], turns) for _ in range(400 // turns)]
            samples[name].append(statistics.mean(runs))
    medians = {name: statistics.median(values) for name, values in samples.items()}
    ratios = {name: median / medians[BASE] for name, median in medians.items()}
    for name, (_, _, limit) in CASES.items():
        print(
            f"{name:20} {medians[name] * 1e6:5.0f} µs a turn {ratios[name]:5.2f}× (at most {limit})"
        )
    return all(ratios[name] <= limit for name, (_, _, limit) in CASES.items())


if __name__ == "__main__":
    sys.exit(0 if asyncio.run(main()) else "A ratio is over its limit.")
