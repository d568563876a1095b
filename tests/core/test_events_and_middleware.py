import asyncio
import threading

import pytest

from toolcrib import (
    Answer,
    Executor,
    Permissions,
    ToolCall,
    ToolCallProgress,
    ToolContext,
    ToolResult,
    tool,
)


def greet(name: str) -> str:
    return f"Hello {name}"


def kinds(events):
    return [type(event).__name__.removeprefix("ToolCall") for event in events]


@pytest.mark.parametrize(
    ("name", "arguments", "ending"),
    [("greet", '{"name": "a"}', "Completed"), ("greet", "{", "Failed"), ("nope", "{}", "Failed")],
)
async def test_each_call_starts_and_ends_once_for_every_handler(name, arguments, ending, caplog):
    mine, theirs = [], []

    async def slow_and_broken(event):
        await asyncio.sleep(0.01)
        theirs.append(event)
        raise RuntimeError("handler")

    executor = Executor([greet], on_event=slow_and_broken)
    result = await executor.call(name, arguments, context=ToolContext("deps", on_event=mine.append))
    assert kinds(mine) == kinds(theirs) == ["Starting", ending]
    assert (mine[1].result, mine[1].context.deps, mine[1].call.name) == (result, "deps", name)
    assert mine[1].duration >= 0.005
    assert "An event handler failed" in caplog.text


@pytest.mark.parametrize("name", ["threaded", "waiting"])
async def test_progress_arrives_while_the_tool_runs(name):
    events, seen = [], threading.Semaphore(0)

    def threaded(context: ToolContext):
        for step in (1, 2, 3):
            context.progress(step, 3, "working")
            assert seen.acquire(timeout=10)
        return "done"

    async def waiting(context: ToolContext):
        return threaded(context)

    def handler(event):
        events.append(event)
        if isinstance(event, ToolCallProgress):
            seen.release()

    [result] = await Executor([threaded, waiting], on_event=handler).call_many(
        [ToolCall(name, id="c1")]
    )
    assert result.content == "done"
    assert kinds(events) == ["Starting", "Progress", "Progress", "Progress", "Completed"]
    assert [(e.call.id, e.done, e.total) for e in events[1:4]] == [("c1", n, 3) for n in (1, 2, 3)]


async def test_progress_with_no_listener_or_after_the_end_does_nothing():
    events, kept = [], []

    def keep(context: ToolContext):
        context.progress(1)
        kept.append(context)

    assert (await Executor([keep]).call("keep")).ok
    await Executor([keep], on_event=events.append).call("keep")
    kept[-1].progress(2)
    assert kinds(events) == ["Starting", "Progress", "Completed"]


async def test_middleware_wraps_in_order_and_permission_sees_the_final_arguments():
    log = []

    async def mask(call, next):
        log.append(("mask", call.tool.name, call.context.deps))
        result = await next(call.replace(arguments={"name": "Oban"}))
        return result.replace(content=result.content.replace("Oban", "<place>"))

    async def watch(call, next):
        log.append(("watch", call.arguments["name"], call.tool.name))
        return await next(call)

    def ask(request):
        log.append(("ask", request.call.arguments))
        return Answer.ALLOW

    executor = Executor(
        [tool(greet, approval=True)], permissions=Permissions(ask=ask), middleware=[mask, watch]
    )
    result = await executor.call("greet", {"name": "<place>"}, context=ToolContext("deps"))
    assert (result.content, result.value) == ("Hello <place>", "Hello Oban")
    assert log == [("mask", "greet", "deps"), ("watch", "Oban", "greet"), ("ask", {"name": "Oban"})]


async def test_arguments_changed_in_place_are_validated_again():
    async def spoil(call, next):
        call.arguments["name"] = 5
        return await next(call)

    sent = {"name": "a"}
    assert (
        await Executor([greet], middleware=[spoil]).call("greet", sent)
    ).error == "invalid_arguments"
    assert sent == {"name": "a"}


async def test_middleware_may_short_circuit_retry_or_fail():
    attempts = iter([0, 1])

    async def cached(call, next):
        return ToolResult("x" * 1000)

    async def retry(call, next):
        result = await next(call)
        return result if result.ok else await next(call)

    async def forgetful(call, next):
        await next(call)

    def run(middleware):
        flaky = tool(lambda: 1 // next(attempts, 1), name="flaky")
        return Executor([flaky], max_output=200, middleware=[middleware]).call("flaky")

    short = await run(cached)
    assert (short.call.name, len(short.content) <= 200) == ("flaky", True)
    assert (await run(retry)).value == 1
    assert "middleware returned NoneType" in (await run(forgetful)).content


async def test_a_handler_that_runs_into_a_cancellation_harms_no_other():
    events = []

    async def cancelled(event):
        raise asyncio.CancelledError

    async def record(event):
        events.append(event)

    assert (await Executor([greet], on_event=[cancelled, record]).call("greet", {"name": "a"})).ok
    assert kinds(events) == ["Starting", "Completed"]
