"""One sample in a new process: `sizes.py CASE SIZE` prints two times and a memory.

The second time leaves out the passes of Python's garbage collector, which runs as usual.
Memory is how far the resident set rises, so it counts the validator's, which Python cannot trace.
"""

import asyncio
import ctypes
import functools
import gc
import json
import re
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import workload
from toolcrib import Executor

Job = Callable[[], Awaitable[None]]


async def length(text: str) -> int:
    return len(text)


async def total(items: list[workload.Item]) -> int:
    return sum(item.qty for item in items)


EXECUTOR = Executor([length, total])


def tools(count: int) -> Job:
    functions = workload.new_functions(count)

    async def job() -> None:
        executor = Executor(functions)
        assert len(executor.schemas("openai-chat")) == count
        for name in executor.registry.names:
            assert (await executor.call(name, '{"query": "tides"}')).value == "tides"

    return job


def text(size: int) -> Job:
    arguments = json.dumps({"text": "x" * (size - 12)})

    async def job() -> None:
        assert (await EXECUTOR.call("length", arguments)).value == size - 12

    return job


def records(quantity: object, ending: str, size: int) -> Job:
    record = json.dumps({"sku": "sku-1", "qty": quantity, "price": 1.5})
    count = (size - 14) // (len(record) + 1)
    arguments = '{"items":[' + ",".join([record] * count) + ending

    async def job() -> None:
        result = await EXECUTOR.call("total", arguments)
        is_refused = result.error == "invalid_arguments" and "items[0].qty" in result.content
        assert is_refused if quantity == "one" else result.value == count, result.content

    return job


CASES: dict[str, Callable[[int], Job]] = {
    "tools": tools,
    "text": text,
    "records": functools.partial(records, 1, "]}"),
    "repaired": functools.partial(records, 1, ",]}"),
    "invalid": functools.partial(records, "one", "]}"),
}


def kilobytes(key: str) -> int:
    [found] = re.findall(rf"{key}:\s+(\d+)", Path("/proc/self/status").read_text())
    return int(found)


async def main(case: str, size: str) -> None:
    await CASES[case](100)()  # so that imports and first compilations do not count
    job = CASES[case](int(size))
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # or the job could hide in what making its input has freed
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts anew
    marks: list[float] = []
    gc.callbacks.append(lambda *_: marks.append(time.perf_counter()))
    before, start = kilobytes("VmRSS"), time.perf_counter()
    await job()
    seconds = time.perf_counter() - start
    collecting = sum(marks[1::2]) - sum(marks[::2])
    print(seconds * 1e3, (seconds - collecting) * 1e3, (kilobytes("VmHWM") - before) / 1e3)


asyncio.run(main(*sys.argv[1:]))
