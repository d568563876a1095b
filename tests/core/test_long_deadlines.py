"""Deadlines of a minute or more, on an event loop whose clock can be moved forward."""

import asyncio
import gc
import threading
import weakref

import pytest

from toolcrib import Executor, ToolCall, tool


class Loop(asyncio.SelectorEventLoop):
    skipped = 0

    def time(self):
        return super().time() + self.skipped


async def skip(seconds):
    await asyncio.sleep(0.01)
    asyncio.get_running_loop().skipped += seconds
    await asyncio.sleep(0.01)


def run(coroutine):
    with asyncio.Runner(loop_factory=Loop) as runner:
        return runner.run(asyncio.wait_for(coroutine, 10_000))


async def hang():
    await asyncio.Event().wait()


async def quick():
    await asyncio.sleep(0)


def returns_a_hanging_awaitable():
    return hang()


@pytest.fixture
def executor():
    released = threading.Event()

    def block():
        released.wait()

    yield Executor([hang, quick, block, returns_a_hanging_awaitable])
    released.set()


@pytest.mark.parametrize("name", ["hang", "block", "returns_a_hanging_awaitable"])
@pytest.mark.parametrize("earlier_seconds", [0, 0.5, 5])
def test_a_call_ends_at_its_own_deadline(executor, name, earlier_seconds):
    async def main():
        await executor.call("quick")
        await skip(earlier_seconds)
        call = asyncio.create_task(executor.call(name))
        await skip(55)
        assert not call.done()
        await skip(6)
        return await call

    assert run(main()).error == "timeout"


def test_calls_that_start_together_keep_their_own_timeouts():
    tools = [tool(hang, name=f"t{seconds}", timeout=seconds) for seconds in (300, 100, 200)]
    ended = []

    def note(event):
        if hasattr(event, "result"):
            ended.append(event.call.name)

    async def main():
        calls = [ToolCall(each.name) for each in tools]
        batch = asyncio.create_task(Executor(tools, on_event=note).call_many(calls))
        for expected in (["t100"], ["t100", "t200"], ["t100", "t200", "t300"]):
            await skip(101)
            while len(ended) < len(expected):
                await asyncio.sleep(0.01)
            assert ended == expected
        await batch

    run(main())


def test_a_closed_loop_is_not_kept(executor):
    async def main():
        await executor.call("quick")
        return weakref.ref(asyncio.get_running_loop())

    loop = run(main())
    gc.collect()
    assert loop() is None
