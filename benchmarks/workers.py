"""A CPU-bound tool on one worker and on two. It needs Valkey or Redis, and two idle cores."""

import asyncio
import contextlib
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from toolcrib import Executor, ToolCall, tool
from toolcrib_celery import on_workers

ROUNDS, CALLS, SIZE, LEAST_RATIO = 5, 24, 3_000_000, 1.6


@tool
def sum_of_squares(below: int) -> int:
    """Add them up, slowly."""
    return sum(number * number for number in range(below))


@contextlib.contextmanager
def started(*command: str, **env: str) -> Iterator[None]:
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=folder,
            env=os.environ | env,
        ) as process,
    ):
        try:
            assert any(b"Ready to" in line for line in process.stdout or ()), command
            yield
        finally:
            process.terminate()


async def seconds_for(executor: Executor, calls: int, size: int) -> float:
    start = time.perf_counter()
    results = await executor.call_many([ToolCall("sum_of_squares", {"below": size})] * calls)
    seconds = time.perf_counter() - start
    assert [r.value for r in results] == [(size - 1) * size * (2 * size - 1) // 6] * calls
    return seconds


async def compare(one: Executor, two: Executor) -> bool:
    for executor in (one, two):
        await seconds_for(executor, 8, 1000)
    pairs = [[await seconds_for(e, CALLS, SIZE) for e in (one, two)] for _ in range(ROUNDS)]
    slow, fast = (statistics.median(pair[side] for pair in pairs) for side in (0, 1))
    trip = statistics.median([await seconds_for(one, 1, 1) for _ in range(200)])
    print(f"{CALLS} CPU-bound calls: {slow:.2f} s on one worker, {fast:.2f} s on two")
    print(f"That is {slow / fast:.2f}× (at least {LEAST_RATIO}).")
    print(f"A call that does nothing takes {trip * 1e3:.1f} ms.")
    return slow / fast >= LEAST_RATIO


def main() -> bool:
    server = shutil.which("valkey-server") or shutil.which("redis-server")
    if not server:
        sys.exit("Neither Valkey nor Redis is installed.")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, queues = f"redis://127.0.0.1:{port}", ("one", "two", "two")
    worker = (
        sys.executable,
        "-m",
        "toolcrib",
        "worker",
        "--concurrency=1",
        f"--load={os.path.abspath(__file__)}",
    )
    with contextlib.ExitStack() as stack:
        stack.enter_context(
            started(server, "--bind", "127.0.0.1", "--port", str(port), "--save", "")
        )
        for name in queues:
            stack.enter_context(
                started(*worker, TOOLCRIB_CELERY_BROKER=url, TOOLCRIB_CELERY_QUEUE=name)
            )
        one, two = (
            stack.enter_context(Executor(on_workers(sum_of_squares, url, queue=name)))
            for name in queues[:2]
        )
        return asyncio.run(compare(one, two))


if __name__ == "__main__":
    sys.exit(0 if main() else "Two workers are not fast enough.")
