"""What a lexical search of 10,000 tools costs.

The tools are made up, with words that are as unevenly common as in real text. So each query has
words that thousands of tools share, which is the costly case.
"""

import itertools
import random
import statistics
import sys
import time

from toolcrib import Tool, tool
from toolcrib_finder import ToolIndex

TOOLS, QUERIES, LIMIT_SECONDS = 10_000, 500, 0.010
CHANCE = random.Random(0)
WORDS = ["".join(CHANCE.choices("bcdfgklmnprtvz", k=7)) for _ in range(20_000)]
ZIPF = [*itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1))]


def words(count: int) -> list[str]:
    return CHANCE.choices(WORDS, cum_weights=ZIPF, k=count)


def made_up(number: int) -> Tool:
    fields = {name: {"type": "string", "description": " ".join(words(6))} for name in words(3)}
    return tool(
        lambda _: None,
        name="_".join([*words(2), str(number)]),
        description=" ".join(words(20)),
        schema={"type": "object", "properties": fields},
    )


def main() -> bool:
    tools = [*map(made_up, range(TOOLS))]
    start = time.perf_counter()
    index = ToolIndex(tools)
    indexing, times, hits = time.perf_counter() - start, [], 0
    for wanted in CHANCE.sample(tools, QUERIES):
        query = " ".join(CHANCE.sample(wanted.description.split(), 10))
        start = time.perf_counter()
        found = index.search(query)
        times.append(time.perf_counter() - start)
        hits += wanted in found
    assert hits > 0.95 * QUERIES, hits
    median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    print(
        f"{TOOLS:,} tools: indexed in {indexing:.2f} s; a search of ten words takes "
        f"{median * 1e3:.1f} ms, and {slow * 1e3:.1f} ms at the 95th percentile (at most 10)"
    )
    return slow < LIMIT_SECONDS


if __name__ == "__main__":
    sys.exit(0 if main() else "A search takes too long.")
