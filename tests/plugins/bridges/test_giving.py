"""Our tools in each framework's own agent loop, with that framework's fake model."""

import asyncio
import copy
import json
from typing import NamedTuple

import agents
import agents.testing
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_function
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

from toolcrib import (
    Answer,
    Attachment,
    Executor,
    Permission,
    Permissions,
    ToolCallCompleted,
    ToolContext,
    ToolResult,
    discover,
    tool,
)
from toolcrib_bridges import to_langchain, to_openai_agents, to_pydantic_ai


class Seen(NamedTuple):
    """What the model was shown."""

    schemas: dict
    results: list


def pydantic_agent(tools, calls, seen, **options):
    def model(messages, info):
        seen.schemas.update({t.name: t.parameters_json_schema for t in info.function_tools})
        if len(messages) == 1:
            return ModelResponse([ToolCallPart(n, a, f"c{i}") for i, (n, a) in enumerate(calls)])
        seen.results.extend(p.content for p in messages[-1].parts if isinstance(p, ToolReturnPart))
        return ModelResponse([TextPart("done")])

    return pydantic_ai.Agent(FunctionModel(model), toolsets=[to_pydantic_ai(tools)], **options)


async def through_pydantic_ai(tools, calls, deps=None):
    seen = Seen({}, [])
    assert (await pydantic_agent(tools, calls, seen).run("Go.", deps=deps)).output == "done"
    return seen


async def through_langchain(tools, calls, deps=None, *, sync=False):
    schemas = {}

    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **_):
            schemas.update({t.name: convert_to_openai_function(t)["parameters"] for t in tools})
            return self

    asked = [{"name": n, "args": json.loads(a), "id": f"c{i}"} for i, (n, a) in enumerate(calls)]
    agent = create_agent(
        Model(messages=iter([AIMessage("", tool_calls=asked), "done"])), to_langchain(tools)
    )
    state = {"messages": ["Go."]}
    state = agent.invoke(state, context=deps) if sync else await agent.ainvoke(state, context=deps)
    assert state["messages"][-1].content == "done"
    return Seen(schemas, [m.content for m in state["messages"] if isinstance(m, ToolMessage)])


async def through_langchain_sync(*arguments):
    return await through_langchain(*arguments, sync=True)


async def through_openai_agents(tools, calls, deps=None):
    asked = [agents.testing.function_call(n, a, call_id=f"c{i}") for i, (n, a) in enumerate(calls)]
    model = agents.testing.ScriptedModel([asked, [agents.testing.assistant_message("done")]])
    agent = agents.Agent("test", model=model, tools=to_openai_agents(tools))
    config = agents.RunConfig(tracing_disabled=True)
    assert (
        await agents.Runner.run(agent, "Go.", context=deps, run_config=config)
    ).final_output == "done"
    last = model.calls[-1]
    outputs = [item["output"] for item in last.input if item.get("type") == "function_call_output"]
    return Seen({t.name: t.params_json_schema for t in last.tools}, outputs)


every_loop = pytest.mark.parametrize(
    "loop", [through_pydantic_ai, through_langchain, through_langchain_sync, through_openai_agents]
)


@tool(name="shop.add")
def add(a: int, config: int = 1) -> int:
    """Add."""
    return a + config


@tool(approval=True)
def refund(amount: int, context: ToolContext) -> str:
    return f"{amount} to {context.deps} in {context.call.id}"


@tool(timeout=0.05)
async def hang() -> None:
    await asyncio.sleep(100)


@every_loop
async def test_calls_go_through_our_executor(loop):
    events, hidden = [], tool(lambda: 0, name="hidden", hidden=True)
    long = tool(lambda: "x" * 5000, name="long", max_output=100)
    tools = [add, refund, hang, long, hidden, discover(["calculator"])]
    calls = [
        ("shop_add", '{"a": "2", "config": 3}'),
        ("shop_add", '{"a": "two"}'),
        ("shop_add", "{}"),
        ("refund", '{"amount": 5}'),
        ("hang", "{}"),
        ("long", "{}"),
        ("calculator", '{"expression": "0.1 + 0.2"}'),
    ]
    seen = await loop(Executor(tools, on_event=events.append), calls)
    assert list(seen.schemas) == ["shop_add", "refund", "hang", "long", "calculator"]
    assert seen.schemas["shop_add"] == add.descriptor.schema
    words = ["5", "expected integer", "a: ", "Permission denied", "0.05 seconds", "cut", "0.3"]
    assert [w in r for w, r in zip(words, seen.results, strict=True)] == [True] * 7
    assert sorted(e.call.id for e in events if isinstance(e, ToolCallCompleted)) == [
        "c0",
        "c5",
        "c6",
    ]


@every_loop
async def test_the_runs_own_object_is_deps_or_the_whole_context(loop):
    calls, allowed = [("refund", '{"amount": 5}')], Permissions.allow_all()
    assert (await loop(Executor([refund], permissions=allowed), calls, "ada")).results == [
        "5 to ada in c0"
    ]
    assert (await loop([refund], calls, ToolContext("bo", permissions=allowed))).results == [
        "5 to bo in c0"
    ]


@every_loop
async def test_a_run_inside_a_call_keeps_that_calls_permissions(loop):
    inner = Executor([refund], permissions=Permissions.allow_all())
    with ToolContext(permissions=Permissions(deny=["*"])).as_current():
        assert "deny rule" in (await loop(inner, [("refund", '{"amount": 5}')], "ada")).results[0]


@every_loop
async def test_images_reach_the_model(loop):
    files = [Attachment(b"png", "image/png"), Attachment(b"zip", "application/zip")]
    draw = tool(lambda: ToolResult("A dot.", attachments=files), name="draw")
    [[text, image]] = (await loop([draw], [("draw", "{}")])).results
    assert ("A dot." in str(text), "application/zip" in str(text)) == (True, True)
    assert "data:image/png;base64,cG5n" in str(getattr(image, "data_uri", image))


@pytest.mark.parametrize("loop", [through_pydantic_ai, through_openai_agents])
async def test_malformed_json_reaches_our_repair(loop):
    seen = await loop([add], [("shop_add", "{'a': 2,}"), ("shop_add", '{"a": 2')])
    assert (seen.results[0], "Invalid arguments" in seen.results[1]) == ("3", True)


async def test_pydantic_ai_keeps_the_order_of_sequential_tools():
    order = []

    @tool(sequential=True)
    async def step(n: int) -> None:
        await asyncio.sleep(0.05 - n / 50)
        order.append(n)

    await through_pydantic_ai([step], [("step", {"n": n}) for n in range(3)])
    assert order == [0, 1, 2]


async def test_a_deferred_call_is_an_approval_in_pydantic_ai():
    seen, executor = (
        Seen({}, []),
        Executor([refund], permissions=Permissions(ask=lambda _: Answer.DEFER)),
    )
    output_type = [str, pydantic_ai.DeferredToolRequests]
    agent = pydantic_agent(executor, [("refund", {"amount": 5})], seen, output_type=output_type)
    paused = await agent.run("Go.")
    assert paused.output.metadata == {"c0": {"permissions": ["execute:tool:refund"]}}
    yes = pydantic_ai.DeferredToolResults(approvals={"c0": True})
    await agent.run(message_history=paused.all_messages(), deferred_tool_results=yes, deps="ada")
    assert seen.results == ["5 to ada in c0"]


async def test_an_approval_in_pydantic_ai_grants_nothing_that_was_not_shown():
    targets, ran = ["a", "b", "b"], []
    save = tool(
        lambda: ran.append(1),
        name="save",
        permissions=lambda: [Permission("write", f"db:{targets[0]}")],
    )
    yes = {"deferred_tool_results": pydantic_ai.DeferredToolResults(approvals={"c0": True})}
    options = {"output_type": [str, pydantic_ai.DeferredToolRequests]}

    executor = Executor([save], permissions=Permissions(ask=lambda _: Answer.DEFER))
    agent = pydantic_agent(executor, [("save", {})], Seen({}, []), **options)
    history = (await agent.run("Go.")).all_messages()
    targets.pop(0)
    again = await agent.run(message_history=history, **yes)
    assert (again.output.metadata["c0"], ran) == ({"permissions": ["write:db:b"]}, [])

    seen = Seen({}, [])  # nothing is deferred here, so an approval of pydantic-ai's own is not ours
    await pydantic_agent([save], [], seen, **options).run(message_history=history, **yes)
    assert ("has not been granted" in seen.results[0], ran) == (True, [])


def test_a_copied_langchain_tool_shares_its_state_and_gives_what_a_checkpoint_holds():
    [theirs] = to_langchain(discover(["counter"]))
    copy.deepcopy(theirs).invoke({"action": "increment"})
    assert theirs.invoke({"action": "get"}) == "Counter value: 1"
    call = {"type": "tool_call", "name": "", "args": {"a": 2**70}, "id": "1"}
    message = to_langchain([add])[0].invoke(call)
    assert (message.content, message.artifact) == (str(2**70 + 1), None)


def test_a_langchain_tool_outside_an_agent():
    [theirs] = to_langchain([add])
    assert theirs.invoke({"a": 1}) == "2"
    good, bad = (
        theirs.invoke({"type": "tool_call", "name": "", "args": a, "id": "1"})
        for a in ({"a": 1}, {})
    )
    assert (good.status, good.artifact, bad.status) == ("success", 2, "error")


def whoami(context: ToolContext) -> str:
    """Name the caller."""
    return str(context.caller)


@every_loop
async def test_the_caller_is_that_of_the_runs_context(loop):
    seen = await loop([whoami], [("whoami", "{}")], ToolContext(caller="ann"))
    assert seen.results == ["ann"]


@every_loop
@pytest.mark.parametrize("deps", [None, "the run's own", ToolContext("the run's own")])
async def test_a_run_within_a_tool_inherits_the_caller(loop, deps):
    async def research() -> str:
        """Run the other framework's agent."""
        return (await loop([whoami], [("whoami", "{}")], deps)).results[0]

    result = await Executor([research]).call("research", context=ToolContext(caller="ann"))
    assert result.content == "ann"


def test_what_middleware_took_out_of_the_text_is_not_in_the_artifact():
    async def hide(call, next):
        result = await next(call)
        return result.replace(content=result.content.replace("hunter2", "***"))

    account = tool(lambda: {"password": "hunter2"}, name="account")
    [bridged] = to_langchain(Executor([account], middleware=[hide]))
    message = bridged.invoke({"type": "tool_call", "name": "account", "args": {}, "id": "1"})
    assert ("***" in message.content, message.artifact) == (True, None)
