"""`ToolContext.caller` reaches every call and event of a run."""

import asyncio

import pytest

from toolcrib import Answer, Executor, Permissions, ToolCall, ToolContext, tool
from toolcrib_agent import Agent, Run
from toolcrib_agent.strategies import FINISH, START, Strategy, node, subgraph_with_task
from toolcrib_agent.testing import ScriptedModel


def whoami(context: ToolContext) -> str:
    """Name the caller."""
    return str(context.caller)


def calling(name, tools, arguments=None, **options):
    """Return an agent that makes one call."""
    return Agent(ScriptedModel([ToolCall(name, arguments or {}), "Done."]), tools, **options)


async def streamed(agent, prompt, **options):
    async with agent.stream(prompt, **options) as stream:
        async for _ in stream:
            pass
    return stream.run


@pytest.mark.parametrize("start", [Agent.run, streamed])
async def test_concurrent_runs_keep_their_callers_in_agents_used_as_tools(start):
    async def callers_seen(name):
        events = []
        helper = calling("whoami", [whoami]).as_tool("helper", "Help.")
        agent = calling("helper", [helper], {"input": "Who?"}, on_event=events.append)
        await start(agent, "Go.", context=ToolContext(caller=name))
        assert any(getattr(event, "depth", 0) for event in events)
        return {event.context.caller for event in events}

    assert await asyncio.gather(callers_seen("ann"), callers_seen("bob")) == [{"ann"}, {"bob"}]


@pytest.mark.parametrize(("given", "expected"), [(None, "ann"), ("robot", "robot")])
def test_a_run_within_a_tool_inherits_the_caller_unless_it_names_one(given, expected):
    events = []

    def research() -> str:
        """Run an agent with a context of its own."""
        context = ToolContext("other deps", caller=given)
        calling("whoami", [whoami], on_event=events.append).run_sync("Go.", context=context)
        assert context.caller == given
        return "Done."

    assert Executor([research]).call_sync("research", context=ToolContext(caller="ann")).ok
    assert {event.context.caller for event in events} == {expected}


def test_function_nodes_and_subgraphs_have_the_caller():
    first = node(lambda value, context: context.executor.call_sync("whoami").content, name="first")
    second = subgraph_with_task("Ask who calls.")
    events = []
    strategy = Strategy("two steps", START.then(first).then(second).then(FINISH))
    agent = calling("whoami", [whoami], strategy=strategy, on_event=events.append)
    run = agent.run_sync("Go.", context=ToolContext(caller="ann"))
    assert run.results[0].content == "ann"
    assert {event.context.caller for event in events} == {"ann"}


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize("resumer", ["bob", None])
async def test_the_resuming_context_decides_who_calls(resumer, is_streamed):
    permissions = Permissions(ask=lambda request: Answer.DEFER)
    executor = Executor([tool(whoami, approval=True)], permissions=permissions)
    paused = await calling("whoami", executor).run("Go.", context=ToolContext(caller="annabel"))
    assert "annabel" not in paused.to_json()

    run = Run.from_json(paused.to_json())
    agent = Agent(ScriptedModel(["Done."]), executor)
    options = {"decisions": {run.pending[0].id: True}, "context": ToolContext(caller=resumer)}
    run = await (streamed(agent, run, **options) if is_streamed else agent.resume(run, **options))
    assert run.results[0].content == str(resumer)
