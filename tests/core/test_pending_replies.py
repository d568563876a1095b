"""`respond` shows which calls are pending, and resumes them without running any call twice."""

import asyncio
import json

import pytest

from toolcrib import (
    Answer,
    ErrorKind,
    Executor,
    Permissions,
    ToolCall,
    ToolcribError,
    ToolResult,
    tool,
)

DEFER = Permissions(ask=lambda request: Answer.DEFER)


def reply_with(format, *calls, id=None):
    """A reply whose calls are (name, amount). `id` is a template for their ids, or None."""
    calls = [(name, {"amount": n}, id and id.format(i)) for i, (name, n) in enumerate(calls)]
    match format:
        case "openai-chat" | "ollama":
            entries = [{"id": i, "function": {"name": n, "arguments": a}} for n, a, i in calls]
            return {"role": "assistant", "tool_calls": entries}
        case "openai-responses":
            return [
                {"type": "function_call", "call_id": i, "name": n, "arguments": json.dumps(a)}
                for n, a, i in calls
            ]
        case "anthropic":
            return [{"type": "tool_use", "id": i, "name": n, "input": a} for n, a, i in calls]
        case "gemini":
            return [{"functionCall": {"id": i, "name": n, "args": a}} for n, a, i in calls]


def approvals(results):
    return {result.call.id: result.requests for result in results if result.requests}


@pytest.fixture
def refunded():
    return []


@pytest.fixture
def executor(refunded):
    @tool(approval=lambda amount: amount > 50, aliases=["pay_back"])
    async def refund(amount: int) -> str:
        refunded.append(amount)
        await asyncio.sleep(0)
        return f"Refunded {amount}."

    return Executor([refund, refund.replace(name="last", sequential=True)], permissions=DEFER)


@pytest.mark.parametrize("id", ["c{}", None, "repeated"])
@pytest.mark.parametrize(
    "format", ["openai-chat", "openai-responses", "anthropic", "gemini", "ollama"]
)
async def test_each_call_runs_once(executor, refunded, format, id):
    reply = reply_with(format, ("refund", 20), ("refund", 80), ("refund", 90), id=id)
    results = []
    await executor.respond(reply, format, into=results)
    assert [result.error for result in results] == [None, ErrorKind.PENDING, ErrorKind.PENDING]
    ids = [result.call.id for result in results]
    decisions = {ids[1]: results[1].requests, ids[2]: False}

    messages = await executor.respond(reply, format, into=results, decisions=decisions)

    assert [result.error for result in results] == [None, None, ErrorKind.DENIED]
    assert [result.call.id for result in results] == ids
    assert messages == executor.render_results(results, format)
    assert await executor.respond(reply, format, into=results, decisions=decisions) == messages
    assert refunded == [20, 80]


async def test_calls_are_decided_one_at_a_time(executor, refunded):
    reply = reply_with("gemini", ("refund", 80), ("last", 90), ("refund", 1))
    results = []
    await executor.respond(reply, "gemini", into=results)
    assert [len(result.requests) for result in results] == [1, 0, 0]
    await executor.respond(reply, "gemini", into=results, decisions={})
    assert refunded == []
    await executor.respond(reply, "gemini", into=results, decisions=approvals(results))
    assert refunded == [80]
    await executor.respond(reply, "gemini", into=results, decisions=approvals(results))
    assert refunded == [80, 90, 1]


async def test_a_call_is_resumed_as_the_model_sent_it(executor, refunded):
    async def add_fee(call, next):
        return await next(call.replace(arguments={"amount": call.arguments["amount"] + 1}))

    executor = executor.replace(middleware=[add_fee])
    reply = reply_with("gemini", ("pay_back", "80"))
    results = []
    await executor.respond(reply, "gemini", into=results)
    [message] = await executor.respond(reply, "gemini", into=results, decisions=approvals(results))
    assert refunded == [81]
    assert message["parts"] == [
        {"functionResponse": {"name": "pay_back", "response": {"output": "Refunded 81."}}}
    ]


@pytest.mark.parametrize(
    ("id", "other"),
    [
        ("c{}", reply_with("gemini", ("refund", 80), id="other")),
        (None, reply_with("gemini", ("last", 80))),
        (None, reply_with("gemini", ("refund", 80), ("refund", 1))),
    ],
)
async def test_the_results_of_another_reply_are_refused(executor, refunded, id, other):
    results = []
    await executor.respond(reply_with("gemini", ("refund", 80), id=id), "gemini", into=results)
    with pytest.raises(ToolcribError, match="the list that respond filled for this reply"):
        await executor.respond(other, "gemini", into=results, decisions=approvals(results))
    assert refunded == []


async def test_wrong_decisions_run_nothing_and_lose_nothing(executor, refunded):
    reply = reply_with("anthropic", ("refund", 20), ("refund", 80), id="c{}")
    results = []
    await executor.respond(reply, "anthropic", into=results)
    before = results.copy()
    with pytest.raises(ToolcribError, match="into must be the list"):
        await executor.respond(reply, "anthropic", decisions={"c1": True})
    with pytest.raises(ToolcribError, match='a decision for "c9"'):
        await executor.respond(reply, "anthropic", into=results, decisions={"c9": True})
    with pytest.raises(ToolcribError, match="must be True or False"):
        await executor.respond(reply, "anthropic", into=results, decisions={"c1": "no"})
    assert (refunded, results) == ([20], before)


async def test_two_tasks_cannot_resume_the_same_call(executor, refunded):
    reply = reply_with("anthropic", ("refund", 80), id="c{}")
    results = []
    await executor.respond(reply, "anthropic", into=results)
    tasks = [
        executor.respond(reply, "anthropic", into=results, decisions={"c0": True}) for _ in "ab"
    ]
    _, second = await asyncio.gather(*tasks, return_exceptions=True)
    assert isinstance(second, ToolcribError)
    assert (refunded, [result.content for result in results]) == ([80], ["Refunded 80."])


async def test_a_cancelled_call_is_no_longer_pending():
    started = asyncio.Event()

    @tool(approval=True)
    async def refund(amount: int) -> None:
        started.set()
        await asyncio.Event().wait()

    executor = Executor([refund], permissions=DEFER)
    reply = reply_with("anthropic", ("refund", 80), id="c{}")
    results = []
    await executor.respond(reply, "anthropic", into=results)
    resuming = executor.respond(reply, "anthropic", into=results, decisions={"c0": True})
    task = asyncio.create_task(resuming)
    await started.wait()
    task.cancel()
    await asyncio.wait([task])
    assert [result.error for result in results] == [ErrorKind.INTERRUPTED]


@pytest.mark.parametrize("id", [None, "call_{}"])
async def test_an_approval_does_not_pass_to_a_reply_with_other_arguments(executor, refunded, id):
    results = []
    await executor.respond(reply_with("ollama", ("refund", 80), id=id), "ollama", into=results)
    other = reply_with("ollama", ("refund", 9999), id=id)
    await executor.respond(other, "ollama", into=results, decisions={results[0].call.id: True})
    assert (refunded, results[0].requests[0].call.arguments) == ([], {"amount": 9999})


async def test_approving_a_rebuilt_result_says_what_to_do(executor, refunded):
    reply = reply_with("anthropic", ("refund", 20), ("refund", 80), id="c{}")
    results = []
    await executor.respond(reply, "anthropic", into=results)
    rebuilt = [ToolResult(each.content, error=each.error, call=each.call) for each in results]
    with pytest.raises(ToolcribError, match=r'Cannot approve "c1".*call_many'):
        await executor.respond(reply, "anthropic", into=rebuilt, decisions={"c1": True})
    assert (refunded, len(rebuilt)) == ([20], 2)


async def test_true_does_not_approve_a_call_that_only_waited(executor, refunded):
    reply = reply_with("anthropic", ("refund", 80), ("last", 90), id="c{}")
    results = []
    await executor.respond(reply, "anthropic", into=results)
    await executor.respond(reply, "anthropic", into=results, decisions={"c0": True, "c1": True})
    assert (refunded, len(results[1].requests)) == ([80], 1)


async def test_call_many_ignores_a_decision_for_another_id(executor, refunded):
    calls = [ToolCall("refund", {"amount": 80}, "c0")]
    [result] = await executor.call_many(calls, decisions={"c9": True})
    assert (result.error, refunded) == (ErrorKind.PENDING, [])
