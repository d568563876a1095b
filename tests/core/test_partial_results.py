"""What a tool can tell the model about a call that is stopped."""

import asyncio

import pytest

from toolcrib import ErrorKind, Executor, ToolCall, ToolContext, tool


def working(describe, has_started=None):
    @tool
    async def work(context: ToolContext) -> None:
        context.set_partial_result(describe)
        if has_started:
            has_started.set()
        await asyncio.Event().wait()

    return work


async def test_it_is_added_at_the_deadline():
    result = await Executor([working(lambda: "3 of 9 copied")], timeout=0.01).call("work")
    assert result.error is ErrorKind.TIMEOUT
    assert result.content.endswith("another way.\n\n3 of 9 copied")


async def test_it_is_added_to_an_interrupted_call_redacted_and_within_the_limit():
    has_started, results = asyncio.Event(), []
    executor = Executor([working(lambda: "x" * 9000 + "swordfish", has_started)], max_output=300)
    context = ToolContext()
    context.add_redactor(lambda text: text.replace("swordfish", "***"))
    task = asyncio.create_task(
        executor.call_many([ToolCall("work")], context=context, into=results)
    )
    await has_started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert results[0].error is ErrorKind.INTERRUPTED
    assert results[0].content.endswith("x***")
    assert len(results[0].content) <= 300


async def test_a_function_that_fails_is_logged_and_the_call_still_ends(caplog):
    result = await Executor([working(lambda: 1 / 0)], timeout=0.01).call("work")
    assert result.content.endswith("another way.")
    assert "ZeroDivisionError" in caplog.text
