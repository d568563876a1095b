"""Agents as tools."""

import asyncio
import dataclasses
import itertools

import pytest

from toolcrib import (
    Answer,
    Executor,
    Permissions,
    ToolCall,
    ToolCallStarting,
    ToolContext,
    ToolRegistry,
    tool,
)
from toolcrib_agent import Agent, Message, Run, RunEnded, Usage
from toolcrib_agent.testing import ScriptedModel


def delegating(*inputs):
    return [ToolCall("helper", {"input": input}) for input in inputs]


def parent_of(child, *inputs, permissions=None, **options):
    executor = Executor([child.as_tool("helper", "Helps.", **options)], permissions=permissions)
    return Agent(ScriptedModel([delegating(*inputs), "ok"]), executor)


def refund():
    return "Refunded."


def test_parallel_calls_have_their_own_histories_and_their_usage_adds_up():
    barrier = asyncio.Barrier(3)

    class Echo:
        async def reply(self, request):
            await barrier.wait()
            said = "+".join(message.content for message in request.messages)
            return Message("assistant", said, usage=Usage(5, 1))

    run = parent_of(Agent(Echo()), "a", "b", "c").run_sync("go")
    assert ([result.content for result in run.results], run.usage) == ([*"abc"], Usage(15, 3))
    assert len(run.messages) == 6


def test_typed_input_and_output():
    @dataclasses.dataclass
    class Query:
        topic: str
        depth: int = 1

    model = ScriptedModel([lambda asked: asked.messages[0].content])
    child = Agent(model, output=Query)
    parent = parent_of(child, {"topic": "tides"}, {}, input_description="What.", input_type=Query)
    schema = parent.executor.registry["helper"].descriptor.schema["properties"]["input"]
    good, bad = parent.run_sync("go").results
    assert (schema["description"], good.value, bad.error) == (
        "What.",
        Query("tides"),
        "invalid_arguments",
    )


async def test_events_and_deps_pass_through_but_not_the_inner_text():
    def whoami(context: ToolContext):
        return context.deps

    child = Agent(ScriptedModel([ToolCall("whoami"), lambda r: r.messages[-1].content]), [whoami])
    parent, heard = parent_of(child, "a"), []
    parent.executor.on_event = heard.append
    items = [item async for item in parent.stream("go", context=ToolContext("ada"))]
    assert [item for item in items if isinstance(item, str)] == ["ok"]
    for events in (items, heard):
        started = [event.call.name for event in events if isinstance(event, ToolCallStarting)]
        ended = [(event.depth, event.run.output) for event in events if isinstance(event, RunEnded)]
        assert (started, ended) == (["helper", "whoami"], [(1, "ada"), (0, "ok")])


@pytest.mark.parametrize(
    ("outer", "inner", "error"),
    [
        (Permissions(ask=lambda _: Answer.ALLOW), None, None),
        (Permissions(), Permissions.allow_all(), "denied"),
        (Permissions.allow_all(), Permissions(deny=["*:tool:refund"]), "denied"),
        (Permissions(ask=lambda _: Answer.DEFER), None, "denied"),
    ],
)
def test_the_callers_permissions_decide_and_it_cannot_pause(outer, inner, error):
    executor = Executor([tool(refund, approval=True)], permissions=inner)
    model = ScriptedModel([ToolCall("refund"), lambda r: str(r.messages[-1].result.error)])
    run = parent_of(Agent(model, executor), "a", permissions=outer).run_sync("go")
    assert (run.stop, run.results[0].content) == ("done", str(error))


async def test_cancellation_reaches_the_inner_tool_and_no_deadline_does():
    has_started, cleaned = asyncio.Event(), []

    async def sleep():
        try:
            await asyncio.sleep(0.1)
            has_started.set()
            await asyncio.sleep(60)
        finally:
            cleaned.append(True)

    turn = Message("assistant", calls=[ToolCall("sleep")], usage=Usage(5, 1))
    parent = parent_of(Agent(ScriptedModel([turn]), [sleep]), "a")
    parent.executor.timeout = 0.01
    task = asyncio.create_task(parent.run("go"))
    await has_started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError) as caught:
        await task
    run = Run.from_error(caught.value)
    assert (cleaned, run.results[0].error, run.usage) == ([True], "interrupted", Usage(5, 1))


def test_depth_is_bounded():
    def reply(request):
        last = request.messages[-1]
        return f"<{last.content}" if last.result else delegating("deeper")

    registry = ToolRegistry()
    agent = Agent(ScriptedModel(itertools.repeat(reply)), registry)
    registry.add(agent.as_tool("helper", "Helps.", max_depth=3))
    assert agent.run_sync("go").output.startswith("<<<<Agents may be nested only 3 deep")


def test_an_inner_failure_is_a_result():
    endless = Agent(ScriptedModel(itertools.repeat(ToolCall("refund"))), [refund], max_iterations=2)
    for child, words in [(Agent(ScriptedModel([])), "no more turns"), (endless, "after 2 turns")]:
        [result] = parent_of(child, "a").run_sync("go").results
        assert (result.error, words in result.content) == ("failed", True)
