"""What the audit log adds to a call: `nox -s bench -- audit [CALLS]`.

Calls are made one after another, so each waits for its own entries. Each figure is the median of
many samples, which take turns so that the machine's ups and downs fall on all cases alike.
"""

import asyncio
import contextlib
import sqlite3
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from toolcrib import Executor, Permissions, ToolContext, discover, tool

ROUNDS = 30
TARGET_SECONDS = 0.0005
BASE, AUDITED = "no policy", "audit"


async def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def executor(*, approval: bool = False, **policy: Any) -> Executor:
    plugins = discover(allow=["policy"], settings={"policy": policy}) if policy else []
    return Executor([plugins, tool(add, approval=approval)], permissions=Permissions.allow_all())


async def seconds_per_call(executor: Executor, calls: int) -> float:
    context = ToolContext(caller="ann")
    start = time.perf_counter()
    for number in range(calls):
        result = await executor.call("add", f'{{"a": {number}, "b": 1}}', context=context)
        assert result.value == number + 1
    return (time.perf_counter() - start) / calls


async def measure(log: Path, calls: int) -> dict[str, float]:
    executors = {
        BASE: executor(),
        AUDITED: executor(audit=log),
        "audit, with an approval": executor(audit=log, approval=True),
        "audit and a pattern": executor(audit=log, redact=[r"\b\d{16}\b"]),
    }
    samples: dict[str, list[float]] = {name: [] for name in executors}
    for _ in range(ROUNDS):
        for name, each in executors.items():
            samples[name].append(await seconds_per_call(each, calls))
    with contextlib.closing(sqlite3.connect(log)) as connection:
        [(finished,)] = connection.execute("SELECT count(*) FROM calls WHERE error IS NULL")
    assert finished == ROUNDS * calls * (len(executors) - 1)
    return {name: statistics.median(values) for name, values in samples.items()}


def main(calls: int = 500) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        medians = asyncio.run(measure(Path(folder, "audit.db"), calls))
    for name, median in medians.items():
        added, ratio = median - medians[BASE], median / medians[BASE]
        print(f"{name:24} {median * 1e6:5.0f} µs a call, {added * 1e6:+5.0f} µs, {ratio:4.1f}×")
    return medians[AUDITED] - medians[BASE] < TARGET_SECONDS


if __name__ == "__main__":
    sys.exit(0 if main(*map(int, sys.argv[1:])) else "The audit adds more than 0.5 ms.")
