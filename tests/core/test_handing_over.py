"""A tool that returns a `ToolCall`, and `sequential` as a function."""

import asyncio

import pytest

from toolcrib import Answer, Executor, Permissions, ToolCall, ToolContext, tool


@tool(approval=True, timeout=5)
async def refund(order: int, context: ToolContext) -> str:
    await asyncio.sleep(0.1)
    return f"{order} for {context.deps}, within {context.timeout}"


@tool(timeout=0.05)
async def old_refund(number: str) -> ToolCall:
    return ToolCall("Refund", {"order": number})


DEFERRING = Permissions(ask=lambda request: Answer.DEFER)


async def passing(call, next):
    return await next(call)


@pytest.mark.parametrize("middleware", [[], [passing]])
async def test_the_second_call_is_one_in_its_own_right(middleware):
    events, calls = [], [ToolCall("oldRefund", {"number": "7"}, id="c1")]
    executor = Executor([refund, old_refund], permissions=DEFERRING, middleware=middleware)
    [waiting] = await executor.call_many(calls)
    assert (waiting.error, waiting.requests[0].call) == (
        "pending",
        ToolCall("refund", {"order": 7}, "c1"),
    )
    context = ToolContext("ada", on_event=events.append)
    [result] = await executor.call_many(calls, context=context, decisions={"c1": waiting.requests})
    assert (result.content, result.call.name) == ("7 for ada, within 5", "old_refund")
    assert (result.metadata["called_as"], len(result.metadata["repairs"])) == ("oldRefund", 3)
    assert [e.call.name for e in events] == ["old_refund", "refund", "refund", "old_refund"]


async def test_when_both_need_approval_each_is_asked_once():
    executor = Executor([refund, old_refund.replace(approval=True)], permissions=DEFERRING)
    calls, decisions, shown = [ToolCall("old_refund", {"number": "7"}, id="c1")], {}, []
    for _ in range(3):
        [result] = await executor.call_many(calls, decisions=decisions)
        shown.append([request.call.name for request in result.requests])
        decisions = {"c1": result.requests}
    assert (shown, result.ok) == ([["old_refund"], ["old_refund", "refund"], []], True)


async def test_a_plain_yes_for_the_first_tool_is_none_for_the_second():
    calls = [ToolCall("old_refund", {"number": "7"}, id="c1")]
    for approval, error in [(False, None), (True, "pending")]:
        executor = Executor([refund, old_refund.replace(approval=approval)], permissions=DEFERRING)
        assert (await executor.call_many(calls, decisions={"c1": True}))[0].error == error


async def test_middleware_is_not_entered_twice_at_once():
    lock = asyncio.Lock()

    async def one_at_a_time(call, next):
        async with lock:
            result = await next(call)
        return result.replace(content=f"<{result.content}>")

    everything = Permissions.allow_all()
    executor = Executor([refund, old_refund], permissions=everything, middleware=[one_at_a_time])
    assert (await executor.call("old_refund", {"number": "7"})).content == "<7 for None, within 5>"


def test_a_circle_ends():
    result = Executor([tool(lambda: ToolCall("again"), name="again")]).call_sync("again")
    assert (result.error, result.content) == (
        "failed",
        "The call was handed over more than 10 times.",
    )


async def test_a_function_says_which_calls_keep_their_place():
    log = []

    @tool(sequential=lambda kind: {"read": False, "write": True}[kind])
    async def query(kind: str, seconds: float, context: ToolContext) -> None:
        await asyncio.sleep(seconds)
        context.progress(1)

    kinds = [("read", 0.1), ("read", 0), ("write", 0.05), ("raises", 0.02), ("read", 0)]
    calls = [ToolCall("query", {"kind": k, "seconds": s}, id=n) for n, (k, s) in enumerate(kinds)]
    await Executor([query], on_event=log.append).call_many(calls)
    assert [event.call.id for event in log if hasattr(event, "done")] == [1, 0, 2, 3, 4]
