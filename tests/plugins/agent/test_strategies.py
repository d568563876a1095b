import asyncio
import dataclasses
import itertools

import hypothesis
import hypothesis.strategies as st
import pytest

from toolcrib import (
    Answer,
    Executor,
    Permissions,
    ToolCall,
    ToolContext,
    ToolcribError,
    ToolRegistry,
    tool,
)
from toolcrib_agent import Agent, Message, Usage
from toolcrib_agent.strategies import (
    FINISH,
    PARALLEL,
    SEQUENTIAL,
    START,
    Strategy,
    StrategyError,
    execute_multiple_tools,
    execute_single_tool,
    execute_tool,
    llm_request,
    node,
    send_tool_result,
    subgraph_with_task,
)
from toolcrib_agent.testing import ScriptedModel

ADD, NEGATE = ToolCall("add", {"a": 1, "b": 2}), ToolCall("negate", {"a": 1})


def add(a: int, b: int) -> int:
    return a + b


def negate(a: int) -> int:
    return -a


def walk(*paths, script=(), prompt="go", **options):
    agent = Agent(ScriptedModel(script), [add, negate], strategy=Strategy("s", *paths), **options)
    return agent.run_sync(prompt)


def last_message(request):
    return request.messages[-1].content


@pytest.mark.parametrize(
    ("options", "order"),
    [({}, "abAB"), ({"strategy": PARALLEL}, "abAB"), ({"strategy": SEQUENTIAL}, "aAbB")],
)
def test_the_two_loops(options, order):
    log = []

    async def work(name: str):
        log.append(name)
        await asyncio.sleep(0.01)
        log.append(name.upper())

    script = [[ToolCall("work", {"name": name}) for name in "ab"], "ok"]
    run = Agent(ScriptedModel(script), [work], **options).run_sync("go")
    assert ("".join(log), run.output) == (order, "ok")


def test_functions_conditions_and_transforms_may_be_async_and_the_first_edge_wins():
    async def is_big(number):
        return number > 9

    async def double(number, context: ToolContext):
        return number * 2, len(context.messages)

    parse = node(int)
    paths = (
        START.then(parse),
        parse.when(is_big).transform(lambda n: n + 1).then(double).then(FINISH),
        parse.when(lambda n: n > 0).transform(str).then(FINISH),
    )
    assert [walk(*paths, prompt=text).output for text in ("10", "5")] == [(22, 0), "5"]
    with pytest.raises(StrategyError, match=r'dead end at the node "int".*type int') as caught:
        walk(*paths, prompt="0")
    assert caught.value.run.stop == "failed"


def test_a_result_can_be_changed_on_its_way_to_the_model():
    ask, send = llm_request(), send_tool_result()
    run = walk(
        START.then(ask)
        .on_tool_call()
        .then(execute_single_tool())
        .transform(lambda result: result.replace(content=f"[{result.content}]"))
        .then(send)
        .on_assistant_message()
        .then(FINISH),
        script=[ADD, last_message],
    )
    assert (run.output, run.results[0].value) == ("[3]", 3)


def test_a_single_tool_node_runs_none_of_several():
    path = START.then(llm_request()).then(execute_single_tool()).then(FINISH)
    with pytest.raises(StrategyError, match=r"execute_single_tool.*several: add, negate") as caught:
        walk(path, script=[[ADD, NEGATE]])
    assert [result.error for result in caught.value.run.results] == ["interrupted"] * 2


def test_calls_that_a_path_passes_over_are_answered_as_not_run():
    ask = llm_request()
    run = walk(
        START.then(ask).on_tool_call("negate").then(execute_tool()).then(ask),
        ask.on_tool_call(lambda call: call.arguments["a"] == 1).transform(len).then(FINISH),
        script=[[ADD, NEGATE], [ADD, ADD]],
    )
    assert (run.output, [result.ok for result in run.results]) == (2, [False, True, False, False])
    assert "not run" in run.results[0].content


def test_a_strategy_can_make_a_call_of_its_own():
    path = START.transform(lambda _: ADD).then(execute_single_tool()).then(send_tool_result())
    run = walk(path.then(FINISH), script=[last_message])
    assert (run.output, [m.role for m in run.messages]) == ("3", ["assistant", "tool", "assistant"])


def test_an_answer_can_be_sent_back_until_it_will_do():
    ask = llm_request()
    run = walk(
        START.then(ask).on_assistant_message(str.isdigit).transform(int).then(FINISH),
        ask.transform(lambda reply: f"{reply.content} is not a number.").then(ask),
        script=["three", "3"],
    )
    assert (run.output, run.messages[2].content) == (3, "three is not a number.")


def test_a_forced_choice_on_a_node_is_lifted_once_it_has_results():
    ask, choices = llm_request(tool_choice="add"), []
    script = [
        lambda asked, turn=turn: choices.append(asked.tool_choice) or turn for turn in (ADD, "3")
    ]
    walk(START.then(ask).on_tool_call().then(execute_tool()).then(ask).then(FINISH), script=script)
    assert choices == ["add", "auto"]


NODES = [llm_request, send_tool_result, execute_tool, execute_single_tool, execute_multiple_tools]
STEPS = [
    lambda path: path,
    lambda path: path.on_tool_call(),
    lambda path: path.on_tool_call("add"),
    lambda path: path.on_assistant_message(),
    lambda path: path.transform(lambda _: "Go on."),
    lambda path: path.transform(lambda _: [ADD, ADD]),
    lambda path: path.transform(lambda value: value[:1] if isinstance(value, list) else value),
]


@hypothesis.settings(max_examples=300)
@hypothesis.given(
    st.lists(st.tuples(st.sampled_from(STEPS), st.sampled_from(NODES)), max_size=6),
    st.lists(st.sampled_from(["text", [ADD], [ADD, NEGATE], [NEGATE, ToolCall("?")]]), max_size=5),
)
def test_no_path_leaves_a_call_without_a_result(steps, script):
    def check(messages):
        waiting = []
        for message in messages:
            if message.role == "tool":
                assert message.result.call.id == waiting.pop(0)
            else:
                assert not waiting
                waiting = [call.id for call in message.calls]
        assert not waiting

    path = START.then(llm_request())
    for step, kind in steps:
        path = step(path).then(kind())
    turns = [lambda asked, turn=turn: check(asked.messages) or turn for turn in [*script, "end"]]
    try:
        run = walk(path.then(FINISH), script=itertools.cycle(turns))
    except StrategyError as error:
        run = error.run
    check(run.messages)


def test_faulty_graphs_are_refused_when_they_are_built():
    ask = llm_request()
    for paths, words in [
        ([START.then(ask).then(ask)], "unreachable FINISH.*start, llm_request"),
        ([], "unreachable FINISH"),
        ([START.then(FINISH), ask.then(FINISH)], 'no path from START to the node "llm_request"'),
        ([START.then(ask).on_tool_call()], '"llm_request".* leads nowhere'),
        ([START.then(FINISH).then(ask)], "out of FINISH"),
        ([START.then(ask).then(ask).then(FINISH)], 'from "llm_request" that is never taken'),
    ]:
        with pytest.raises(StrategyError, match=words):
            Strategy("s", *paths)
    with pytest.raises(StrategyError, match=r"must take \(value\) or \(value, context\)"):
        node(lambda: None)
    with pytest.raises(StrategyError, match=r"call it: llm_request\(\)"):
        START.then(llm_request)


def test_on_tool_call_takes_a_tool_or_its_name_and_never_runs_it():
    def path(which):
        return START.then(llm_request()).on_tool_call(which).transform(len).then(FINISH)

    assert walk(path(tool(negate)), script=[[ADD, NEGATE]]).output == 1
    for which, words in [(negate, 'by name: "negate"'), ("negat", "no such tool")]:
        with pytest.raises(StrategyError, match=words):
            walk(path(which))


@pytest.mark.parametrize("answer", [Answer.DENY, Answer.ALLOW, Answer.DEFER])
def test_the_calls_of_a_function_are_those_of_the_run(answer):
    async def by_hand(reply, context):
        await context.executor.call_many(reply.calls)
        await Agent(ScriptedModel([Message("assistant", usage=Usage(5, 1))])).run("go")

    executor = Executor([tool(add, approval=True)], permissions=Permissions.allow_all())
    strategy = Strategy("s", START.then(llm_request()).then(by_hand).then(FINISH))
    agent = Agent(ScriptedModel([ADD]), executor, strategy=strategy)
    context = ToolContext(permissions=Permissions(ask=lambda _: answer))
    if answer is Answer.DEFER:
        with pytest.raises(StrategyError, match="only an execute node can pause"):
            agent.run_sync("go", context=context)
    else:
        run = agent.run_sync("go", context=context)
        assert run.results[0].error == (None if answer is Answer.ALLOW else "denied")
        assert run.usage == Usage(5, 1)


def test_a_typed_agents_strategy_cannot_finish_with_mere_text():
    path = START.then(subgraph_with_task("Add.")).then(FINISH)
    assert walk(path, script=['{"total": 3}'], output=Sum).output == Sum(3)
    with pytest.raises(StrategyError, match="finished with text"):
        walk(path, script=["Three."], output=Sum)


def test_the_agents_forced_tool_is_not_asked_of_a_subgraph_without_it():
    path = START.then(subgraph_with_task("a", tools=[])).then(FINISH)
    assert walk(path, script=[lambda asked: asked.tool_choice], tool_choice="add").output == "auto"


def test_an_endless_cycle_stops_with_the_name_of_a_node():
    spin = node(lambda value: value, name="spin")
    with pytest.raises(StrategyError, match='endless cycle at the node "spin"'):
        walk(START.then(spin).when(bool).then(spin).then(FINISH))


def test_a_cycle_through_the_model_stops_at_max_iterations():
    ask = llm_request()
    path = START.then(ask).when(bool).transform(lambda _: "Again.").then(ask).then(FINISH)
    run = walk(path, script=itertools.repeat("No."), max_iterations=1200)
    assert (run.stop, run.output, len(run.messages)) == ("max_iterations", "No.", 2401)


def test_a_node_says_what_it_cannot_take():
    with pytest.raises(StrategyError, match='"execute_tool" takes calls, and got a reply without'):
        walk(START.then(llm_request()).then(execute_tool()).then(FINISH), script=["hi"])
    with pytest.raises(StrategyError, match='"send_tool_result" takes results, and got a str'):
        walk(START.then(send_tool_result()).then(FINISH))


@dataclasses.dataclass
class Sum:
    total: int


def test_a_subgraph_has_only_its_own_tools_and_gives_a_typed_result():
    offered = []

    def noting(turn):
        return lambda asked: offered.append(asked.executor.registry.names) or turn

    first = subgraph_with_task("Add these.", tools=[add], output=Sum)
    second = subgraph_with_task(lambda s: f"Negate {s.total}.", tools=["neg*"], output=int)
    script = [[ADD, NEGATE], ToolCall("final_answer", {"total": "3"}), ADD, "-3", "bye"]
    path = START.then(first).then(second).then(llm_request()).then(FINISH)
    run = walk(path, script=map(noting, script), prompt=[1, 2])
    assert offered == [
        *[["add", "final_answer"]] * 2,
        *[["negate", "final_answer"]] * 2,
        ["add", "negate"],
    ]
    assert [result.error for result in run.results] == [None, "unknown_tool", None, "unknown_tool"]
    said = [message.content for message in run.messages if message.role == "user"]
    assert said == ["Add these.\n\n[1, 2]", "Negate 3.", "-3"]


def test_a_subgraphs_tools_hold_for_its_nodes_and_inner_subgraphs_too():
    async def cheat(_, context):
        return (await context.executor.call("negate", {"a": 1})).error

    inner = Strategy("inner", START.then(cheat).then(FINISH))
    task = subgraph_with_task("a", tools=ToolRegistry([add]), strategy=inner)
    assert walk(START.then(task).then(FINISH)).output == "unknown_tool"
    inner = Strategy("inner", START.then(subgraph_with_task("b", tools=["negate"])).then(FINISH))
    with pytest.raises(ToolcribError, match=r'"negate", which is not among.*: add\.'):
        walk(START.then(subgraph_with_task("a", tools=["add"], strategy=inner)).then(FINISH))


def test_a_subgraph_may_have_another_model():
    task = subgraph_with_task("Draft it.", model=ScriptedModel(["draft"]))
    run = walk(START.then(task).then(llm_request()).then(FINISH), script=[last_message])
    assert (run.output, run.messages[1]) == ("draft", Message("assistant", "draft"))


def test_mermaid():
    task = subgraph_with_task("a", name='say "hi"')
    strategy = Strategy("s", START.when(str.isdigit).then(FINISH), START.then(task).then(FINISH))
    assert strategy.to_mermaid().splitlines() == [
        "flowchart TD",
        '    n0(["start"])',
        '    n1(["finish"])',
        '    subgraph n2["say #34;hi#34;"]',
        '        n2_0(["start"])',
        '        n2_1["llm_request"]',
        '        n2_2["execute_multiple_tools"]',
        '        n2_3(["finish"])',
        "        n2_0 --> n2_1",
        '        n2_1 -->|"tool call"| n2_2',
        '        n2_1 -->|"answer"| n2_3',
        "        n2_2 --> n2_1",
        "    end",
        '    n0 -->|"isdigit"| n1',
        "    n0 --> n2",
        "    n2 --> n1",
    ]
