"""How long light calls are held up by one call with 1 MB of broken arguments: `delay.py`.

See docs/performance.md.
"""

import asyncio
import json
import statistics
import sys
import time
from dataclasses import dataclass

from toolcrib import Executor

SIZE, ROUNDS, LIGHT_CALLERS = 1_000_000, 7, 20
LIGHT_SECONDS = 0.005
MOST_SECONDS = 0.1


@dataclass
class Item:
    sku: str
    qty: int


async def light() -> str:
    await asyncio.sleep(LIGHT_SECONDS)
    return "ok"


async def heavy(items: list[Item]) -> int:
    return len(items)


def broken_arguments(size: int) -> dict[str, tuple[str, bool]]:
    """Return each kind of fault: about `size` characters of text, and whether it is repaired."""

    def items(quantity: object) -> str:
        record = json.dumps({"sku": "sku-1", "qty": quantity})
        return '{"items":[' + ",".join([record] * (size // (len(record) + 1))) + "]}"

    return {
        "single quotes": (items(1).replace('"', "'"), True),
        "a stray comma": (items(1).replace("]}", ",]}"), True),
        "each number as text": (items("1"), True),
        "each record invalid": (items("one"), False),
        "cut off": (items(1)[:-10], False),
        "nothing but `[`": ('{"items":' + "[" * size, False),
    }


async def worst_delay(executor: Executor, arguments: str, *, is_repaired: bool) -> float:
    """Return how much longer than its own sleep the slowest light call took."""
    durations: list[float] = []

    async def keep_calling() -> None:
        while not heavy_call.done():
            start = time.perf_counter()
            result = await executor.call("light")
            durations.append(time.perf_counter() - start)
            assert result.content == "ok", result.content

    callers = [asyncio.create_task(keep_calling()) for _ in range(LIGHT_CALLERS)]
    heavy_call = asyncio.create_task(executor.call("heavy", arguments))
    await asyncio.gather(*callers)
    result = heavy_call.result()
    assert result.error == (None if is_repaired else "invalid_arguments"), result.content
    return max(durations) - LIGHT_SECONDS


def main(size: int = SIZE, rounds: int = ROUNDS) -> bool:
    executor = Executor([light, heavy])
    executor.call_sync("light")  # so that imports and compiling the schemas do not count
    executor.call_sync("heavy", "{'items': []}")
    print("| the fault | median run | worst run |\n|---|---|---|")
    worst = 0.0
    for title, (arguments, is_repaired) in broken_arguments(size).items():
        delays = [
            asyncio.run(worst_delay(executor, arguments, is_repaired=is_repaired))
            for _ in range(rounds)
        ]
        print(
            f"| {title} | {statistics.median(delays) * 1e3:.0f} ms | {max(delays) * 1e3:.0f} ms |"
        )
        worst = max(worst, *delays)
    return worst < MOST_SECONDS


if __name__ == "__main__":
    sys.exit(0 if main() else "A light call was held up for too long.")
