"""Runs in one library's environment: `measure.py LIBRARY ROW`.

For each line on stdin it takes one sample, and prints its seconds. Every result is checked.
"""

import asyncio
import contextlib
import functools
import gc
import importlib
import json
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any

import workload
from cold_starts import PROGRAMS
from stdio_client import Client

LIBRARY, ROW = sys.argv[1:]
SCRIPTS = Path(sys.executable).parent
Samples = AsyncIterator[float]


@functools.cache
def adapter() -> Any:
    return importlib.import_module(f"adapters.{LIBRARY.replace('-', '_')}_")


def check(got: object, wanted: object) -> None:
    if got != wanted:
        sys.exit(f"Wrong result: {str(got)[:200]}")


async def timed(job: Callable[[], Awaitable[object]], wanted: object) -> float:
    gc.collect()
    start = time.perf_counter()
    got = await job()
    seconds = time.perf_counter() - start
    check(got, wanted)
    return seconds


async def calls(function: Callable[..., Any], arguments: str, wanted: str) -> Samples:
    call, name, count = await adapter().caller(adapter().define([function])), function.__name__, 100
    check(await call(name, arguments), wanted)

    async def job() -> list[str]:
        return [await call(name, arguments) for _ in range(count)]

    count = max(count, round(0.08 * count / await timed(job, [wanted] * count)))
    while True:
        yield await timed(job, [wanted] * count) / count


async def define() -> Samples:
    async def job(functions: list[Any]) -> int:
        return json.dumps(await adapter().schemas(adapter().define(functions))).count('"tags":')

    await job(workload.new_functions(1))
    while True:
        yield await timed(functools.partial(job, workload.new_functions(1000)), 1000)


async def first_calls() -> Samples:
    async def job(functions: list[Any]) -> list[str]:
        call = await adapter().caller(adapter().define(functions))
        return [await call(function.__name__, '{"query": "tides"}') for function in functions]

    await job(workload.new_functions(1))
    while True:
        yield await timed(functools.partial(job, workload.new_functions(1000)), ["tides"] * 1000)


async def gathered(count: int) -> Samples:
    call = await adapter().caller(adapter().define([workload.anap]))

    async def job() -> object:
        return await asyncio.gather(*(call("anap", f'{{"i": {i}}}') for i in range(count)))

    while True:
        yield await timed(job, ["slept"] * count)


async def parallel(function: Callable[..., Any], count: int, *, is_capped: bool = False) -> Samples:
    turn = [(function.__name__, f'{{"i": {i}}}') for i in range(count)]
    with contextlib.ExitStack() as stack:
        if hasattr(adapter(), "runner"):
            lifted = {"max_concurrency": None} if LIBRARY == "toolcrib" and not is_capped else {}
            run = adapter().runner(adapter().define([function]), **lifted)
            job = functools.partial(run, [turn])
        else:  # a server has no other way to run calls together
            client = stack.enter_context(_client())
            job = functools.partial(asyncio.to_thread, client.call_all, turn)
        while True:
            yield await timed(job, ["slept"] * count)


async def turns(count: int) -> Samples:
    function = workload.add if LIBRARY == "smolagents" else workload.aadd
    run = adapter().runner(adapter().define([function]))
    script = [[(function.__name__, workload.NUMBERS)]] * count
    await run(script[:2])
    while True:
        yield await timed(lambda: run(script), ["3"] * count) / count


async def stdio(name: str) -> Samples:
    async def job() -> list[str]:
        return [client.call(name, workload.NUMBERS) for _ in range(300)]

    with _client() as client:
        while True:
            yield await timed(job, ["3"] * 300) / 300


async def process(command: list[Any], words: list[str]) -> Samples:
    async def job() -> list[str]:
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return [word for word in words if word in output]

    while True:
        yield await timed(job, words)


def cold_start() -> Samples:
    program = f"{workload.ADD_SOURCE}\n{PROGRAMS[LIBRARY]}\nimport json\nprint(json.dumps(schema))"
    (file := Path(f"cold_{LIBRARY}.py")).write_text(program)
    return process([sys.executable, file], ['"a":', '"b":', '"integer"'])


def listing() -> Samples:
    if LIBRARY == "llm":
        return process([SCRIPTS / "llm", "tools", "list"], ["llm_time"])
    Path("toolcrib.toml").write_text('plugins.database.databases.shop = "shop.db"')
    tools = "calculator counter database_query read_file http_request web_search"
    return process([SCRIPTS / "toolcrib", "list"], tools.split())


def _client() -> Client:
    if LIBRARY != "toolcrib":
        return Client([sys.executable, __file__, LIBRARY, "serve"])
    Path("served.py").write_text(
        f"import sys, toolcrib\nsys.path.append({str(Path(__file__).parent)!r})\n"
        "import workload as w\ntools = toolcrib.ToolRegistry([w.aadd, w.add, w.anap, w.nap])"
    )
    return Client([sys.executable, "-m", "toolcrib", "serve", "--load", "served.py"])


ROWS: dict[str, Callable[[], Samples]] = {
    "awaiting": lambda: calls(workload.wait_and_add, workload.NUMBERS, "3"),
    "sync": lambda: calls(workload.add, workload.NUMBERS, "3"),
    "nested": lambda: calls(workload.place, workload.ORDER, "45 HIGH 2030"),
    "cold": cold_start,
    "define": define,
    "first": first_calls,
    "parallel": lambda: parallel(workload.anap, 1000),
    "gathered": lambda: gathered(1000),
    "threads": lambda: parallel(workload.nap, 200),
    "capped": lambda: parallel(workload.nap, 200, is_capped=True),
    "turn": lambda: turns(400),
    "list": listing,
    "stdio": lambda: stdio("aadd"),
    "stdio-sync": lambda: stdio("add"),
}


async def main() -> None:
    results, sys.stdout = sys.stdout, sys.stderr
    samples = ROWS[ROW]()
    while sys.stdin.readline():
        print(await anext(samples), file=results, flush=True)


if ROW == "serve":
    adapter().serve(adapter().define([workload.aadd, workload.add, workload.anap, workload.nap]))
else:
    asyncio.run(main())
