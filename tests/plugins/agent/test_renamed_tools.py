"""Agents, strategies and saved runs that were made before a tool was renamed."""

import json
from typing import Annotated

import pytest

from model_servers import Turn
from toolcrib import Alias, Answer, Executor, Permission, Permissions, ToolCall, tool
from toolcrib_agent import Agent, Edit, Run
from toolcrib_agent.strategies import (
    FINISH,
    START,
    Strategy,
    StrategyError,
    llm_request,
    subgraph_with_task,
)
from toolcrib_agent.testing import ScriptedModel


@tool(name="refund")
def first_version(sum: int) -> str:
    return f"Refunded {sum}."


@tool(name="pay_back", aliases=["refund", "shop.refund"], examples=[{"amount": 5}])
def second_version(amount: Annotated[int, Alias("sum")]) -> str:
    return f"Paid back {amount}."


OLD_CALL = ToolCall("refund", {"sum": 80})
NEW_CALL = ToolCall("pay_back", {"amount": 80})


def deferring(*tools, **rules):
    return Executor(tools, permissions=Permissions(ask=lambda request: Answer.DEFER, **rules))


def saved_before_the_rename(*tools, call=OLD_CALL):
    tools = tools or [first_version.replace(approval=True)]
    Agent(ScriptedModel([call]), deferring(*tools)).run_sync("Go.").save("run.json")
    return Run.load("run.json")


def resume(run, decision, executor):
    return Agent(ScriptedModel(["Done."]), executor).resume_sync(run, {run.pending[0].id: decision})


@pytest.mark.parametrize("name", ["refund", "shop_refund"])
async def test_a_provider_gets_its_call_back_as_it_made_it(talk, provider, ask, name):
    turn = Turn(calls=[(name, {"sum": 80}, "c1")], is_signed=True)
    agent, server = talk(provider, turn, "Done.", tools=[second_version])
    [result] = (await ask(agent)).results
    assert (result.call.name, result.content) == ("pay_back", "Paid back 80.")
    body = server.bodies[1]
    offered = json.dumps(body.pop("tools"))
    assert ("refund" in offered, "input_examples" in offered) == (False, provider == "anthropic")
    assert (f'"{name}"' in json.dumps(body), "pay_back" in json.dumps(body)) == (True, False)


async def test_a_history_from_elsewhere_shows_the_name_that_is_offered(talk, provider):
    earlier = await Agent(ScriptedModel([OLD_CALL, "Done."]), [first_version]).run("Go.")
    agent, server = talk(provider, "Hello.", tools=[second_version])
    await agent.run("Again.", history=earlier.messages)
    assert '"refund"' not in json.dumps(server.bodies[0])


@pytest.mark.parametrize("name", ["refund", "shop_refund"])
def test_a_call_written_as_text(name):
    text = json.dumps({"name": name, "arguments": {"sum": 80}})
    run = Agent(ScriptedModel([text, "Done."]), [second_version]).run_sync("Go.")
    assert [result.content for result in run.results] == ["Paid back 80."]
    hidden = second_version.replace(hidden=True)
    assert Agent(ScriptedModel([text]), [hidden]).run_sync("Go.").output == text


def test_tool_choice():
    model = ScriptedModel([lambda request: request.tool_choice])
    assert Agent(model, [second_version], tool_choice="refund").run_sync("Go.").output == "pay_back"
    with pytest.raises(StrategyError, match="tool_choice"):
        Agent(model, [second_version.replace(hidden=True)], tool_choice="refund")


@pytest.mark.parametrize("call", [OLD_CALL, NEW_CALL])
@pytest.mark.parametrize(
    "which", ["refund", "pay_back", second_version, lambda call: call.name == "pay_back"]
)
def test_an_edge_is_taken_under_either_name(call, which):
    model = llm_request()
    strategy = Strategy(
        "guarded",
        START.then(model).on_tool_call(which).transform(len).then(FINISH),
        model.transform(lambda reply: "missed").then(FINISH),
    )
    tools = [second_version, tool(lambda: 0, name="other")]
    agent = Agent(ScriptedModel([[call, ToolCall("other")]]), tools, strategy=strategy)
    assert agent.run_sync("Go.").output == 1


def test_a_subgraph_lists_an_old_name():
    strategy = Strategy("s", START.then(subgraph_with_task("Pay.", tools=["refund"])).then(FINISH))
    model = ScriptedModel([OLD_CALL, lambda request: str(request.executor.registry.names)])
    run = Agent(model, [second_version, tool(lambda: 0, name="x")], strategy=strategy).run_sync(
        "Go"
    )
    assert (run.results[0].content, run.output) == ("Paid back 80.", "['pay_back']")


def test_an_alias_gives_way_to_the_typed_answer():
    tools = [second_version.replace(aliases=["final_answer"])]
    model = ScriptedModel([ToolCall("final_answer", {"answer": 3})])
    assert Agent(model, tools, output=int).run_sync("Go.").output == 3


@pytest.mark.parametrize(
    ("decision", "content"),
    [(True, "Paid back 80."), (Edit({"sum": 6}), "Paid back 6."), (False, "Permission denied")],
)
def test_a_run_that_paused_before_the_rename(decision, content):
    executor = deferring(second_version.replace(approval=True))
    run = resume(saved_before_the_rename(), decision, executor)
    assert run.stop == "done"
    assert run.results[0].content.startswith(content)


def test_a_paused_call_that_was_handed_over():
    forward = tool(lambda: OLD_CALL, name="forward")
    tools = [forward, first_version.replace(approval=True)]
    run = saved_before_the_rename(*tools, call=ToolCall("forward"))
    run = resume(run, True, deferring(forward, second_version.replace(approval=True)))
    assert run.results[0].content == "Paid back 80."


def test_an_old_approval_does_not_cover_a_new_permission():
    def needs():
        yield Permission("write", "ledger:main")

    executor = deferring(second_version.replace(approval=True, permissions=needs))
    run = resume(saved_before_the_rename(), True, executor)
    assert run.stop == "paused"
    assert "write:ledger:main" in [str(each.permission) for each in run.results[0].requests]


@pytest.mark.parametrize("name", ["refund", "pay_back"])
def test_a_deny_rule_under_either_name_beats_an_old_approval(name):
    executor = deferring(second_version.replace(approval=True), deny=[f"execute:tool:{name}"])
    assert resume(saved_before_the_rename(), True, executor).results[0].error == "denied"


def test_an_inner_agents_deny_rule_follows_the_rename():
    rules = Permissions(deny=["execute:tool:refund"])
    inner = Agent(
        ScriptedModel([NEW_CALL, lambda request: request.messages[-1].content]),
        Executor([second_version.replace(approval=True)], permissions=rules),
    )
    outer = Executor(
        [inner.as_tool("clerk", "")], permissions=Permissions(allow=["execute:tool:*"])
    )
    assert outer.call_sync("clerk", {"input": "Go."}).content.startswith("Permission denied")
