"""Calls behave as they would under plain asyncio, whichever loop or framework is the host."""

import asyncio
import collections
import contextlib
import gc
import os
import sys
import threading
import weakref

import anyio
import pytest
import trio

from toolcrib import Executor, ToolCall, ToolContext, ToolcribError, run_sync, tool

posix = pytest.mark.skipif(os.name != "posix", reason="sends a signal")


def can_start_eager_tasks(loop):
    loop.set_task_factory(asyncio.eager_task_factory)
    with contextlib.closing(loop), contextlib.closing(asyncio.sleep(0)) as coroutine:
        try:
            loop.run_until_complete(coroutine)
        except TypeError:
            return False
    return True


@pytest.fixture(params=["asyncio", "uvloop", "eager", "uvloop-eager"])
def run(request):
    """Run a coroutine as `asyncio.run` does, on each kind of loop."""
    factory = None
    if "uvloop" in request.param:
        factory = pytest.importorskip("uvloop").new_event_loop
    if "eager" in request.param and sys.version_info < (3, 12):
        pytest.skip("eager tasks need Python 3.12")
    if request.param == "uvloop-eager" and not can_start_eager_tasks(factory()):
        pytest.skip("uvloop passes `eager_start`, which this Python's eager factory does not take")

    def run(coroutine):
        with asyncio.Runner(loop_factory=factory) as runner:
            if "eager" in request.param:
                runner.get_loop().set_task_factory(asyncio.eager_task_factory)
            return runner.run(coroutine)

    return run


@pytest.fixture(params=["task.cancel", "asyncio.timeout", "anyio"])
def cancel_when(request):
    """Await `work`, and cancel it in one of three ways as soon as `event` is set."""

    async def cancel_when(event, work):
        async def trigger(cancel):
            await event.wait()
            cancel()

        if request.param == "task.cancel":
            task = asyncio.ensure_future(work)
            await trigger(task.cancel)
            await asyncio.wait([task])
            assert task.cancelled()
        elif request.param == "asyncio.timeout":
            with pytest.raises(TimeoutError):  # noqa: PT012
                async with asyncio.timeout(None) as timeout:
                    watcher = asyncio.create_task(trigger(lambda: timeout.reschedule(0)))
                    await work
            await watcher
        else:
            with anyio.CancelScope() as scope:
                watcher = asyncio.create_task(trigger(scope.cancel))
                await work
            assert scope.cancelled_caught
            await watcher

    return cancel_when


async def until(condition):
    async with asyncio.timeout(15):
        while not condition():
            await asyncio.sleep(0.005)


def kinds(events):
    return collections.Counter(type(event).__name__.removeprefix("ToolCall") for event in events)


def fine():
    return "fine"


def test_a_slow_rollback_runs_to_its_end_and_frees_the_lock(run):
    async def main():
        lock, may_finish, log = asyncio.Lock(), asyncio.Event(), []

        async def work(slow: bool):
            async with lock:
                try:
                    await asyncio.sleep(60 if slow else 0)
                finally:
                    await may_finish.wait()
                    log.append("rolled back")

        executor = Executor([work], timeout=0.05)
        assert (await executor.call("work", {"slow": True})).error == "timeout"
        await asyncio.sleep(2.3)  # the first release closed the coroutine after two seconds
        assert (lock.locked(), log) == (True, [])
        may_finish.set()
        assert (await executor.replace(timeout=15).call("work", {"slow": False})).ok
        assert log == ["rolled back"] * 2

    run(main())


def test_clean_up_finishes_though_the_loop_ends_right_after_the_call(run):
    log = []

    async def work():
        try:
            await asyncio.sleep(60)
        finally:
            await asyncio.sleep(0.6)
            log.append("rolled back")

    assert run(Executor([work], timeout=0.05).call("work")).error == "timeout"
    assert log == ["rolled back"]


def test_clean_up_finishes_before_a_sync_program_exits(python):
    process = python("""
        import asyncio
        from toolcrib import Executor

        async def work():
            try:
                await asyncio.sleep(60)
            finally:
                await asyncio.sleep(0.6)
                print("rolled back")

        print(Executor([work], timeout=0.05).call_sync("work").error)
    """)
    assert (process.stdout, process.stderr) == ("timeout\nrolled back\n", "")


def test_a_cancelled_call_is_cancelled_once_and_cleans_up(run, cancel_when):
    async def main():
        started, log = asyncio.Event(), []

        async def work():
            try:
                started.set()
                await asyncio.sleep(60)
            finally:
                await asyncio.sleep(0.05)
                log.append("rolled back")

        await cancel_when(started, Executor([work]).call("work"))
        await until(lambda: log)

    run(main())


def test_a_failure_after_the_deadline_is_logged_without_its_text(run, caplog):
    async def work():
        try:
            await asyncio.sleep(60)
        finally:
            raise OSError("hunter2")

    assert run(Executor([work], timeout=0.01).call("work")).error == "timeout"
    assert caplog.messages == ['"work" raised OSError after its call had ended.']


@pytest.mark.parametrize("sequential", [True, False])
@pytest.mark.parametrize("max_concurrency", [1, None])
def test_a_cancelled_batch_has_every_result_and_event(
    run, cancel_when, sequential, max_concurrency
):
    async def main():
        hanging, results, heard, heard_later = asyncio.Event(), [], [], []

        @tool(sequential=sequential)
        async def step(hangs: bool):
            if hangs:
                await asyncio.sleep(0.05)
                hanging.set()
                await asyncio.sleep(60)

        async def listen(event):
            await asyncio.sleep(0)
            heard_later.append(event)

        executor = Executor(
            [step], max_concurrency=max_concurrency, on_event=[heard.append, listen]
        )
        calls = [ToolCall("step", f'{{"hangs": {"true" if n else "false"}}}', n) for n in range(4)]
        await cancel_when(hanging, executor.call_many(calls, into=results))
        assert [(result.call.id, result.error) for result in results] == [
            (0, None),
            *((n, "interrupted") for n in (1, 2, 3)),
        ]
        assert results[3].call.arguments == {"hangs": True}
        await until(lambda: len(heard_later) == 8)
        await asyncio.sleep(0.02)
        assert kinds(heard) == kinds(heard_later) == {"Starting": 4, "Completed": 1, "Failed": 3}

    run(main())


@pytest.mark.parametrize("handler_awaits", [True, False])
def test_an_async_handler_gets_every_event_in_order(run, handler_awaits):
    events = []

    async def listen(event):
        if handler_awaits:
            await asyncio.sleep(0)
        events.append(type(event).__name__.removeprefix("ToolCall"))

    def threaded(context: ToolContext):
        context.progress(1)

    async def direct(context: ToolContext):
        context.progress(1)

    for name in ("threaded", "direct"):
        run(Executor([threaded, direct], on_event=listen).call(name))
    assert events == ["Starting", "Progress", "Completed"] * 2


def test_a_tool_that_cancels_its_task_fails_alone_whatever_its_code(run):
    async def plain():
        asyncio.current_task().cancel()

    async def with_unreachable_await():
        asyncio.current_task().cancel()
        if len(sys.argv) < 0:
            await asyncio.sleep(0)

    async def main():
        executor = Executor([plain, with_unreachable_await])
        errors = [(await executor.call(name)).error for name in executor.registry.names]
        await asyncio.sleep(0)
        return errors, asyncio.current_task().cancelling()

    assert run(main()) == (["failed", "failed"], 0)


def test_a_tool_may_use_timeouts_and_task_groups_of_its_own(run):
    async def work():
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(0.01):
                await asyncio.sleep(60)
        with anyio.move_on_after(0.01):
            async with anyio.create_task_group() as group:
                group.start_soon(anyio.sleep, 60)
        return "done"

    assert run(Executor([work]).call("work")).value == "done"


def test_a_task_factory_sees_the_tools_task(run):
    created = []

    def factory(loop, coroutine, **options):
        created.append(asyncio.Task(coroutine, loop=loop, **options))
        return created[-1]

    async def which():
        return [asyncio.current_task() in created]

    async def main():
        asyncio.get_running_loop().set_task_factory(factory)
        return await Executor([which]).call("which")

    assert run(main()).value == [True]


def test_a_stalled_loop_does_not_time_out_a_thread_that_ended_in_time(run):
    async def main():
        may_end, has_ended = threading.Event(), threading.Event()

        def work():
            may_end.wait()
            has_ended.set()

        call = asyncio.create_task(Executor([work], timeout=0.2).call("work"))
        await asyncio.sleep(0.01)
        may_end.set()
        has_ended.wait()
        threading.Event().wait(0.4)
        return await call

    assert run(main()).ok


@posix
@pytest.mark.parametrize("name", ["direct", "inline"])
@pytest.mark.parametrize("host", ["asyncio.run", "uvloop.run"])
@pytest.mark.parametrize(("signal_name", "ending"), [("SIGINT", "Keyboard"), ("SIGTERM", "Exit")])
def test_a_signal_stops_the_program_and_is_no_tool_failure(python, name, host, signal_name, ending):
    process = python(f"""
        import asyncio, signal, sys, uvloop
        from toolcrib import Executor, tool

        def work():
            signal.raise_signal(signal.{signal_name})
            signal.raise_signal(signal.{signal_name})  # asyncio.run raises at the second Ctrl-C

        async def direct():
            work()

        async def main():
            executor = Executor([direct, tool(work, name="inline", inline=True)])
            for _ in range(5):
                print((await executor.call("{name}")).content)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(3))
        try:
            {host}(main())
        except KeyboardInterrupt:
            print("Keyboard")
        except SystemExit:
            print("Exit")
    """)
    assert process.stdout == f"{ending}\n"


@posix
@pytest.mark.parametrize("option", ["middleware=[wrap]", "on_event=stop"])
def test_a_signal_in_middleware_or_a_handler_stops_the_program(python, option):
    process = python(f"""
        import asyncio, signal, sys
        from toolcrib import Executor, tool

        def stop(event):
            signal.raise_signal(signal.SIGTERM)

        async def wrap(call, next):
            stop(call)

        signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(3))
        print(asyncio.run(Executor([tool(lambda: 1, name="one")], {option}).call("one")))
    """)
    assert (process.returncode, process.stdout) == (3, "")


@pytest.mark.parametrize("order", ["patch(); executor = load()", "executor = load(); patch()"])
def test_gevent_works_or_says_what_is_unsupported(python, order):
    process = python(f"""
        from gevent.monkey import patch_all as patch

        def load():
            import asyncio, time
            from toolcrib import Executor, ToolContext, ToolDescriptor, lazy, tool

            def nap(seconds: float):
                time.sleep(seconds)
                return "slept"

            def nested(context: ToolContext):
                return context.executor.call_sync("nap", {{"seconds": 0}}).value

            async def blocking(context: ToolContext):
                return context.executor.call_sync("nap", {{"seconds": 0}}).value

            later = lazy(ToolDescriptor("later"), lambda: lambda: "made")
            here = tool(lambda: "inline", name="here", inline=True)
            return Executor([nap, nested, blocking, later, here], timeout=1)

        {order}
        import gevent

        jobs = [gevent.spawn(executor.call_sync, "nap", {{"seconds": s}}) for s in (0, 0.01, 60)]
        print(*(job.get().error for job in jobs))
        for name in "nested", "later", "here", "blocking":
            print(executor.call_sync(name).content)
    """)
    *working, refused = process.stdout.splitlines()
    assert working == ["None None timeout", "slept", "made", "inline"]
    assert "Under gevent" in refused


def test_under_trio_the_error_names_a_way_that_works():
    executor = Executor([fine])

    async def main():
        for work in (executor.call("fine"), executor.call_many([]), executor.validate("fine")):
            with pytest.raises(ToolcribError, match="Under trio"):
                await work
        return await trio.to_thread.run_sync(executor.call_sync, "fine")

    assert trio.run(main).value == "fine"


def test_run_sync_refuses_what_is_no_coroutine():
    with pytest.raises(TypeError, match=r"run_sync\(function\(\)\)"):
        run_sync(asyncio.sleep)
    with pytest.raises(TypeError, match="got int"):
        run_sync(5)


def test_only_the_tool_with_too_many_abandoned_threads_is_refused(run):
    release = threading.Event()

    def hang():
        release.wait()

    async def main():
        executor = Executor([hang, tool(fine, timeout=15)], timeout=0.02, max_concurrency=None)
        results = await executor.call_many([ToolCall("hang")] * 200)
        while (refused := await executor.call("hang")).error == "timeout":
            results.append(refused)  # a call that timed out before its thread began left none
            assert len(results) < 400
        assert {result.error for result in results} == {"timeout"}
        assert "200 earlier calls" in refused.content
        assert "200 earlier calls" in (await Executor([hang]).call("hang")).content
        assert (await executor.call("fine")).ok
        release.set()
        async with asyncio.timeout(15):
            while not (await Executor([hang]).call("hang")).ok:
                await asyncio.sleep(0.01)

    try:
        run(main())
    finally:
        release.set()


def test_the_cap_on_threads_holds_for_a_tool_that_each_request_makes_anew():
    release = threading.Event()

    def request():
        return Executor([tool(lambda: release.wait(), name="query")], timeout=0.005)

    try:
        assert "failed" in (request().call_sync("query").error for _ in range(400))
    finally:
        release.set()


@pytest.mark.parametrize("batch", [True, False])
def test_calls_that_still_run_when_the_loop_ends_finish_their_clean_up(run, batch):
    started, cleaned, kept = [], [], []

    async def work():
        try:
            started.append(1)
            await asyncio.sleep(60)
        finally:
            await asyncio.sleep(0.05)
            cleaned.append(1)

    async def main():
        executor = Executor([work])
        if batch:
            kept.append(asyncio.create_task(executor.call_many([ToolCall("work")] * 40)))
        else:
            kept.extend(asyncio.create_task(executor.call("work")) for _ in range(40))
        await until(lambda: len(started) == 40)

    run(main())
    assert len(cleaned) == 40


def test_a_running_tool_that_ignores_cancellation_does_not_hang_the_exit(python):
    process = python("""
        import asyncio
        from toolcrib import Executor

        async def stubborn():
            while True:
                try:
                    await asyncio.sleep(1000)
                except BaseException:
                    pass

        async def main():
            call = asyncio.create_task(Executor([stubborn]).call("stubborn"))
            await asyncio.wait([call], timeout=0.2)

        asyncio.run(main())
    """)
    assert (process.returncode, "still running" in process.stderr) == (0, True)


def test_calls_nest_deeply(run):
    async def down(levels: int, context: ToolContext):
        return levels and (await context.executor.call("down", {"levels": levels - 1})).value + 1

    assert run(Executor([down]).call("down", {"levels": 300})).value == 300


async def test_a_batch_reads_each_mapping_as_it_was_when_it_was_passed():
    def calls(shared):
        for letter in "abc":
            shared["inner"]["letter"] = letter
            yield ToolCall("echo", shared)

    executor = Executor([tool(lambda inner: inner["letter"], name="echo")])
    assert [r.value for r in await executor.call_many(calls({"inner": {}}))] == ["a", "b", "c"]


@pytest.mark.parametrize("batch", [True, False])
def test_a_result_is_freed_without_the_garbage_collector(run, batch):
    class Large: ...

    made = []

    async def make():
        await asyncio.sleep(0)
        made.append(weakref.ref(value := Large()))
        return value

    async def main():
        executor = Executor([make])
        await (executor.call_many([ToolCall("make")] * 2) if batch else executor.call("make"))
        await asyncio.sleep(0.01)
        return {reference() for reference in made}

    gc.disable()
    try:
        assert run(main()) == {None}
    finally:
        gc.enable()
