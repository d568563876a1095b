"""Time, memory, output and calls are limited, and a program never outlives its call."""

import asyncio
import os
import textwrap

import pytest

from toolcrib import ErrorKind, Executor, ToolCall, ToolcribError, discover
from toolcrib_code import programmable

ENDLESS = {
    "computing": "while True:\n    pass",
    "sleeping": "import time\ntime.sleep(500)",
    "sleeping in a task": "import asyncio\nawait asyncio.sleep(500)",
    "waiting for a call": "await hang()",
}


async def add(a: int, b: int = 1) -> int:
    return a + b


@pytest.mark.parametrize(
    ("code", "limits", "words"),
    [
        ("while True:\n    pass", {"compute_seconds": 0.05}, "computed for over 0.05 seconds"),
        ("'x' * 10**9", {}, "memory limit exceeded"),
        ("kept = [str(n) * 999 for n in range(10**5)]", {"max_memory": 10**7}, "memory limit"),
        ("while True:\n    print('x' * 999)", {}, "printed over 1,000,000 characters"),
        ("import time\ntime.sleep(601)", {}, "over its limit of 600 seconds"),
        ("while True:\n    await add(a=1)", {"max_calls": 3}, "over its limit of 3 calls"),
        ("while True:\n    add(a=1)", {}, "over its limit of 1,000 calls"),
        ("x = 'x' * 10**6\nwhile True:\n    add(a=x)", {"max_memory": 10**7}, "its memory limit"),
    ],
)
def test_a_limit_ends_a_program_that_catches_everything(run, code, limits, words, sandboxes):
    guarded = f"try:\n{textwrap.indent(code, '    ')}\nexcept BaseException:\n    pass"
    result = run(guarded, add, limits=limits, timeout=None)
    assert not result.ok
    assert words in result.content
    assert not sandboxes()


def test_results_count_toward_the_memory_limit(run):
    def megabyte() -> str:
        return "x" * 10**6

    code = "await asyncio.gather(*[megabyte() for _ in range(11)])"
    assert "are over its memory limit" in run(code, megabyte, limits={"max_memory": 10**7}).content


def test_no_call_over_the_limit_runs(run):
    result = run("while True:\n    await add(a=1)", add, limits={"max_calls": 3})
    assert result.content.count("add(a=1) at line 2: ok") == 3


@pytest.mark.parametrize("limit", ["timeout", "compute_seconds", "max_memory", "max_calls"])
@pytest.mark.parametrize("value", [0, -1, True, "1", float("nan")])
def test_a_wrong_limit_is_refused(limit, value):
    with pytest.raises(ToolcribError, match=f"{limit} must be"):
        programmable([], **{limit: value})


def test_a_wrong_setting_is_refused():
    with pytest.raises(ToolcribError, match="max_calls must be"):
        discover(["code"], settings={"code": {"enabled": True, "max_calls": 0}})


@pytest.mark.parametrize("state", ENDLESS)
async def test_cancelling_ends_the_program_and_its_calls(state, sandboxes):
    has_started, cleaned_up = asyncio.Event(), []

    async def start() -> None:
        if state != "waiting for a call":
            asyncio.get_running_loop().call_later(0.1, has_started.set)

    async def hang() -> None:
        has_started.set()
        try:
            await asyncio.Event().wait()
        finally:
            cleaned_up.append(True)

    executor = Executor(programmable([start, hang], compute_seconds=500), timeout=None)
    call = ToolCall("run_code", {"code": f"print('begun')\nawait start()\n{ENDLESS[state]}"})
    results = []
    task = asyncio.create_task(executor.call_many([call], into=results))
    await has_started.wait()
    assert len(sandboxes()) == 1
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not sandboxes()
    assert results[0].error is ErrorKind.INTERRUPTED
    assert "start() at line 2: ok" in results[0].content
    assert results[0].content.endswith("begun")
    if state == "waiting for a call":
        assert cleaned_up
        assert "hang() at line 3: interrupted" in results[0].content


async def test_cancelling_at_any_early_moment_leaves_no_process(sandboxes):
    executor = Executor(programmable([], compute_seconds=500))
    for step in range(20):
        task = asyncio.create_task(executor.call("run_code", {"code": ENDLESS["computing"]}))
        await asyncio.sleep(step / 2000)
        task.cancel()
        await asyncio.wait([task])
        assert not sandboxes()


def test_at_the_deadline_the_model_learns_which_calls_ran(run, sandboxes, until):
    run("1")  # so that no import falls within the deadline
    result = run(f"await add(a=1)\n{ENDLESS['sleeping']}", add, limits={"timeout": 1})
    assert result.error is ErrorKind.TIMEOUT
    assert "add(a=1) at line 1: ok" in result.content
    until(lambda: not sandboxes())


async def test_busy_programs_hold_up_no_other_call(sandboxes):
    executor = Executor(programmable([add], compute_seconds=500), timeout=None)
    code = {"code": "import time\ntime.sleep(500)"}
    busy = [asyncio.create_task(executor.call("run_code", code)) for _ in range(40)]
    assert (await executor.call("run_code", {"code": "await add(a=1)"})).value == 2
    assert not any(task.done() for task in busy)
    for task in busy:
        task.cancel()
    await asyncio.wait(busy)
    assert not sandboxes()


async def test_a_crash_of_the_sandbox_is_a_result(sandboxes):
    async def crash() -> None:
        [process] = sandboxes()
        process.kill()

    executor = Executor(programmable([crash]))
    result = await executor.call("run_code", {"code": "await crash()\nwhile True:\n    pass"})
    assert "The program could not be run" in result.content
    assert "crash() at line 1: ok" in result.content
    assert (await executor.call("run_code", {"code": "1"})).value == 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize(("has_run", "words"), [("", "1"), ("yes", "No program can run here")])
def test_a_forked_process_never_hangs(python, has_run, words):
    source = """
        import os, sys
        from toolcrib import Executor
        from toolcrib_code import programmable

        executor = Executor(programmable([]))
        if sys.argv[1]:
            executor.call_sync("run_code", {"code": "2"})
        if os.fork():
            os.wait()
        else:
            print(executor.call_sync("run_code", {"code": "1"}).content)
    """
    assert python(source, has_run).stdout.startswith(words)
