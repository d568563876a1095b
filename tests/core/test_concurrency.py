"""Threads, batches, deadlines and tools that misbehave. Barriers show overlap, never clocks."""

import asyncio
import contextvars
import gc
import os
import sqlite3
import threading
import time
import weakref

import pytest

from toolcrib import Executor, ToolCall, ToolCallFailed, ToolContext, tool

user = contextvars.ContextVar("user")


def fine():
    return "fine"


async def test_sync_tools_overlap_and_see_the_callers_variables():
    together = threading.Barrier(60)

    def who():
        together.wait(10)
        return user.get()

    user.set("caller")
    results = await Executor([who]).call_many([ToolCall("who")] * 60)
    assert [result.value for result in results] == ["caller"] * 60


async def test_a_tools_variables_do_not_leak_to_the_caller():
    async def change():
        user.set("tool")

    user.set("caller")
    assert (await Executor([change]).call("change")).ok
    assert user.get() == "caller"


async def test_an_inline_tool_runs_on_the_callers_thread():
    database = sqlite3.connect(":memory:")
    query = tool(lambda: database.execute("SELECT 1").fetchone()[0], name="query")
    assert (await Executor([query]).call("query")).error == "failed"
    executor = Executor([query.replace(inline=True)])
    assert (await executor.call("query")).value == 1
    assert executor.call_sync("query").value == 1
    database.close()


async def test_sync_calls_share_one_loop_and_may_nest():
    async def loop():
        return id(asyncio.get_running_loop())

    async def blocking(context: ToolContext):
        return context.executor.call_sync("fine").value

    executor = Executor([loop, blocking, fine])
    assert (
        executor.call_sync("loop").value
        == (await asyncio.to_thread(executor.call_sync, "loop")).value
    )
    assert executor.call_sync("blocking").value == "fine"


async def test_a_sequential_call_keeps_its_place():
    log = []

    async def step(name: str, pause: float):
        log.append(f"{name}(")
        await asyncio.sleep(pause)
        log.append(f"){name}")
        return name

    executor = Executor([step, tool(step, name="write", sequential=True)])
    plan = [
        ("step", "a", 0.05),
        ("step", "b", 0),
        ("write", "c", 0.02),
        ("write", "d", 0),
        ("step", "e", 0),
    ]
    results = await executor.call_many(ToolCall(t, {"name": n, "pause": p}) for t, n, p in plan)
    assert [result.value for result in results] == list("abcde")
    assert "".join(log) == "a(b()b)ac()cd()de()e"


async def test_concurrency_is_capped_for_each_batch():
    running, peak = set(), []

    async def slow(n: int):
        running.add(n)
        peak.append(len(running))
        await asyncio.sleep(0.01)
        running.remove(n)
        return n

    async def outer(context: ToolContext):
        return len(await context.executor.call_many([ToolCall("fine")] * 3))

    results = await Executor([slow]).call_many(ToolCall("slow", {"n": n}) for n in range(200))
    assert ([result.value for result in results], max(peak)) == (list(range(200)), 64)
    nested = await Executor([outer, fine], max_concurrency=1).call_many([ToolCall("outer")] * 2)
    assert [result.value for result in nested] == [3, 3]


async def test_contexts_do_not_mix_and_nested_calls_inherit_them():
    def inner(context: ToolContext):
        return context.deps

    async def outer(context: ToolContext):
        await asyncio.sleep(0)
        return (await context.executor.call("middle")).value

    def middle(context: ToolContext):
        return context.executor.call_sync("inner").value

    executor = Executor([inner, middle, outer])
    results = await asyncio.gather(
        *(executor.call("outer", context=ToolContext(n)) for n in range(20))
    )
    assert [result.value for result in results] == list(range(20))
    assert (await executor.call("inner")).value is None


class Odd(BaseException):
    def __str__(self):
        raise RuntimeError


ERRORS = [
    SystemExit,
    KeyboardInterrupt,
    GeneratorExit,
    StopIteration,
    asyncio.CancelledError,
    TimeoutError,
    Odd,
]


@pytest.mark.parametrize("error", ERRORS)
@pytest.mark.parametrize("name", ["threaded", "inline", "direct", "waiting"])
async def test_whatever_a_tool_raises_is_a_result(error, name):
    def threaded():
        raise error

    async def direct():
        raise error

    async def waiting():
        await asyncio.sleep(0)
        raise error

    executor = Executor(
        [fine, threaded, direct, waiting, tool(threaded, name="inline", inline=True)]
    )
    results = await executor.call_many(map(ToolCall, ["fine", name, "fine"]))
    assert [result.error for result in results] == [None, "failed", None]
    assert error.__name__ in results[1].content
    assert (await executor.call(name)).error == "failed"


async def test_a_tool_that_cancels_its_own_task_harms_no_other():
    async def quit():
        asyncio.current_task().cancel()
        await asyncio.sleep(1)

    results = await Executor([quit, fine]).call_many(map(ToolCall, ["quit", "fine"]))
    assert [result.error for result in results] == ["failed", None]


async def test_deadlines():
    release, cleaned = threading.Event(), []

    async def hang_later():
        try:
            await asyncio.sleep(60)
        finally:
            cleaned.append(True)

    class Endless:
        def __str__(self):
            release.wait()
            return ""

    tools = [
        tool(lambda: release.wait(), name="hang"),
        hang_later,
        tool(lambda: hang_later(), name="wrapped"),
        tool(lambda: Endless(), name="unprintable"),
        tool(lambda: asyncio.sleep(0.2, "done"), name="patient", timeout=None),
    ]
    executor = Executor(tools, timeout=0.1)
    results = await executor.call_many(map(ToolCall, executor.registry.names))
    release.set()
    assert [result.error for result in results] == ["timeout"] * 4 + [None]
    assert "within 0.1 seconds" in results[0].content
    assert cleaned == [True, True]


@pytest.mark.parametrize("face", ["asyncio.run(executor.call(name))", "executor.call_sync(name)"])
def test_hung_tools_do_not_hold_up_later_calls_or_the_exit(python, face):
    process = python(f"""
        import asyncio, time
        from toolcrib import Executor, tool

        def sleep():
            time.sleep(1000)

        async def swallow():
            while True:
                try:
                    await asyncio.sleep(1000)
                except asyncio.CancelledError:
                    pass

        async def swallow_all():
            while True:
                try:
                    await asyncio.sleep(1000)
                except BaseException:
                    pass

        fine = tool(lambda: 1, name="fine", timeout=30)
        executor = Executor([sleep, swallow, swallow_all, fine], timeout=0.01)
        for name in ["sleep"] * 70 + ["swallow", "swallow_all", "fine"]:
            print({face}.error)
    """)
    assert (process.stdout.split(), process.returncode) == (["timeout"] * 72 + ["None"], 0)


async def test_cancellation_propagates_and_every_call_gets_its_event():
    events, started = [], asyncio.Event()

    async def swallow():
        started.set()
        try:
            await asyncio.sleep(60)
        except asyncio.CancelledError:
            return "swallowed"

    executor = Executor(
        [swallow, tool(fine, sequential=True)], max_concurrency=1, on_event=events.append
    )
    calls = [ToolCall(name, id=str(n)) for n, name in enumerate(["swallow", "swallow", "fine"])]
    task = asyncio.create_task(executor.call_many(calls))
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    ended = [(e.call.id, e.result.error) for e in events if isinstance(e, ToolCallFailed)]
    assert ended == [(call.id, "interrupted") for call in calls]


def test_calls_work_in_a_forked_child(python):
    process = python("""
        import os, warnings
        from toolcrib import Executor, tool

        warnings.simplefilter("ignore")
        executor = Executor([tool(lambda: 1, name="one")], timeout=5)
        executor.call_sync("one")
        if hasattr(os, "fork") and os.fork():
            os.wait()
        else:
            print(executor.call_sync("one").value)
    """)
    assert process.stdout == "1\n"


def test_sync_calls_nest_through_a_blocked_loop():
    def middle(context: ToolContext):
        return context.executor.call_sync("fine").value

    async def top(context: ToolContext):
        return context.executor.call_sync("middle").value

    assert Executor([top, middle, fine], timeout=10).call_sync("top").value == "fine"


async def test_neither_a_hung_handler_nor_a_flood_of_progress_holds_a_call():
    release = threading.Event()

    def flood(context: ToolContext):
        while not release.is_set():
            context.progress(1)

    executor = Executor([flood, fine], timeout=0.1, on_event=lambda event: time.sleep(0.001))
    assert (await executor.call("flood")).error == "timeout"
    release.set()
    executor.on_event = lambda event: asyncio.sleep(1000)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(executor.call_many([ToolCall("fine")] * 1000), 0.1)


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_lets_an_async_tool_clean_up(python):
    process = python("""
        import asyncio, os, signal
        from toolcrib import Executor

        async def work():
            try:
                os.kill(os.getpid(), signal.SIGINT)
                await asyncio.sleep(1000)
            finally:
                await asyncio.sleep(0.5)
                print("cleaned")

        signal.signal(signal.SIGINT, signal.default_int_handler)
        Executor([work]).call_sync("work")
    """)
    assert (process.stdout, "KeyboardInterrupt" in process.stderr) == ("cleaned\n", True)


async def test_a_cancelled_batch_leaves_its_results_in_the_list_that_was_given():
    async def quick():
        return 1

    async def stop():
        await asyncio.sleep(0.01)
        batch.cancel()
        await asyncio.sleep(60)

    calls, results = [ToolCall("stop"), ToolCall("quick")], []
    batch = asyncio.create_task(Executor([stop, quick]).call_many(calls, into=results))
    with pytest.raises(asyncio.CancelledError):
        await batch
    assert [result.error for result in results] == ["interrupted", None]


async def test_a_run_of_quick_sync_calls_can_be_cancelled():
    executor, ran = Executor([fine]), []

    async def many():
        for count in range(200):
            if count == 100:  # by now the tool is known to be quick
                asyncio.current_task().cancel()
            ran.append(await executor.call("fine"))

    task = asyncio.create_task(many())
    await asyncio.wait([task])
    assert (task.cancelled(), len(ran)) == (True, 100)


async def test_quick_sync_calls_lose_no_progress():
    def report(context: ToolContext):
        context.progress(1)

    events = []
    executor = Executor([report], on_event=events.append)
    for _ in range(500):
        await executor.call("report")
    assert [hasattr(event, "done") for event in events] == [False, True, False] * 500


async def test_a_stalled_loop_does_not_time_out_a_call_that_ended_in_time():
    @tool(timeout=0.3)
    async def early():
        await asyncio.sleep(0)

    @tool(timeout=1)
    def later():
        time.sleep(0.35)

    executor = Executor([early, later])
    await executor.call("early")
    call = asyncio.create_task(executor.call("later"))
    await asyncio.sleep(0.05)
    asyncio.get_running_loop().call_later(0.001, time.sleep, 0.4)
    asyncio.get_running_loop().call_later(0.1, time.sleep, 0.8)
    assert (await call).ok


def test_a_closed_loop_is_let_go():
    async def call():
        await Executor([fine]).call("fine")
        return weakref.ref(asyncio.get_running_loop())

    loop = asyncio.run(call())
    time.sleep(0.1)  # for the worker to drop its job
    gc.collect()
    assert loop() is None


@pytest.mark.parametrize("steps", [1, 2, 4, 30])
async def test_a_large_batch_that_is_cancelled_as_it_starts(steps):
    running, events, results = set(), [], []

    async def hang(number: int):
        running.add(number)
        try:
            await asyncio.Future()
        finally:
            running.remove(number)

    executor = Executor([hang], max_concurrency=None, on_event=events.append)
    calls = [ToolCall("hang", {"number": number}, str(number)) for number in range(400)]
    batch = asyncio.create_task(executor.call_many(calls, into=results))
    for _ in range(steps):
        await asyncio.sleep(0)
    batch.cancel()
    await asyncio.wait([batch])
    assert (batch.cancelled(), running) == (True, set())
    assert [(r.call.id, r.error) for r in results] == [(c.id, "interrupted") for c in calls]
    assert sum(isinstance(event, ToolCallFailed) for event in events) == 400
