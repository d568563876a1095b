import asyncio
import json
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from mcp_types import ElicitResult

from toolcrib import (
    Answer,
    Executor,
    Permissions,
    ToolCall,
    ToolcribError,
    ToolSet,
    discover,
    load,
    tool,
)
from toolcrib_agent import Agent, Edit, Run
from toolcrib_agent.strategies import (
    FINISH,
    START,
    Strategy,
    StrategyError,
    execute_tool,
    llm_request,
    subgraph_with_task,
)
from toolcrib_agent.testing import ScriptedModel
from toolcrib_finder import findable

ALLOW = ["finder", "calculator", "counter", "files"]
WRITE = {"name": "write_file", "arguments": {"path": "a.txt", "content": "hi"}}


def enabled(allow=ALLOW, deny=(), **settings):
    return discover(allow, deny, {"finder": {"enabled": True, **settings}})


def offered(tools):
    executor = tools if isinstance(tools, Executor) else Executor(tools)
    return [entry["name"] for entry in executor.schemas("anthropic")]


def found(executor, query, prefix=""):
    return [e["name"] for e in executor.call_sync(f"{prefix}find_tools", {"query": query}).value]


def through(executor, name, **arguments):
    return executor.call_sync("call_tool", {"name": name, "arguments": arguments})


def test_installing_it_changes_nothing():
    assert offered(discover(ALLOW)) == offered(discover(ALLOW[1:]))


def test_the_offer_is_fixed(install, caplog):
    late = "@hookimpl\ndef toolcrib_registry(registry): registry.add(tool(lambda: 1, name='x'))"
    install("late", late)
    executor = Executor(enabled([*ALLOW, "late"], always=["calculator", "files:read_*", "nope"]))
    before = executor.schemas("openai-chat")
    assert offered(executor) == ["calculator", "read_file", "find_tools", "call_tool"]
    assert '"nope"' in caplog.text
    [entry] = json.loads(executor.call_sync("find_tools", {"query": "decrement"}).content)
    assert entry["parameters"] == executor.registry["counter"].descriptor.schema
    assert through(executor, entry["name"], action="increment").content == "Counter is now 1"
    assert executor.schemas("openai-chat") == before


@pytest.mark.parametrize(
    "narrowed",
    [
        lambda: enabled(deny=["files:write_file"]),
        lambda: enabled().select(deny=["write_file"]),
        lambda: findable(t.replace(hidden=t.name == "write_file") for t in discover(["files"])),
        lambda: load("toolcrib.toml").registry,
    ],
)
def test_what_is_not_allowed_is_neither_found_nor_called(narrowed):
    Path("toolcrib.toml").write_text("read_only = true\nplugins.finder.enabled = true")
    executor = Executor(narrowed(), permissions=Permissions.allow_all())
    names = found(executor, "write_file")
    assert ("read_file" in names, "write_file" in names) == (True, False)
    for spelling in ("write_file", "WriteFile"):
        assert through(executor, spelling, **WRITE["arguments"]).error == "unknown_tool"
    assert not Path("a.txt").exists()
    assert through(executor, "list_files").ok


def test_each_user_searches_their_own_subset_under_any_prefix():
    registry = enabled()
    assert found(Executor(registry), "decrement") == ["counter"]
    assert found(Executor(registry.select(deny=["counter"])), "decrement") == []
    assert found(Executor(registry.prefixed("x_")), "decrement", "x_") == ["x_counter"]
    assert not registry["call_tool"].read_only


async def test_an_inner_call_keeps_its_own_rules():
    @tool(timeout=0.2, max_output=None)
    async def nap(seconds: float) -> str:
        await asyncio.sleep(seconds)
        return "z" * 500

    seen, events = [], []

    async def audit(call, next):
        seen.append(call.name)
        return await next(call)

    tools = findable([nap, discover(["files"])])
    executor = Executor(tools, 0.05, 200, middleware=[audit], on_event=events.append)
    assert through(executor, "nap", seconds="0.1").content == "z" * 500
    assert seen == ["call_tool", "nap"]
    assert [event.call.name for event in events] == ["call_tool", "nap", "nap", "call_tool"]
    assert through(executor, "nap", seconds=9).error == "timeout"
    assert "seconds: required" in through(executor, "nap").content
    executor.timeout = 30
    assert executor.call_sync("call_tool", WRITE).error == "denied"
    as_text = {"name": "nap", "arguments": '{"seconds": 0}'}
    assert executor.call_sync("call_tool", as_text).ok


async def test_calls_overlap_unless_their_tool_is_sequential():
    barrier, log = asyncio.Barrier(2), []

    async def meet() -> None:
        await barrier.wait()

    @tool(sequential=True)
    async def step(seconds: float) -> None:
        await asyncio.sleep(seconds)
        log.append(seconds)

    inner = [("meet", {}), ("meet", {}), ("step", {"seconds": 0.1}), ("step", {"seconds": 0})]
    calls = [ToolCall("call_tool", {"name": name, "arguments": a}) for name, a in inner]
    results = await Executor(findable([meet, step]), timeout=5).call_many(calls)
    assert ([result.ok for result in results], log) == ([True] * 4, [0.1, 0])


def test_no_schema_is_cut_in_half():
    executor = Executor(enabled(), max_output=2_000)
    first, *_, last = json.loads(executor.call_sync("find_tools", {"query": "file"}).content)
    assert first["parameters"] == executor.registry[first["name"]].descriptor.schema
    assert last.keys() == {"name", "description", "note"}


def test_a_shortened_entry_says_how_to_get_the_rest():
    description = "Predict the tide. " * 30 + "Never use it for navigation."
    tools = [tool(lambda: None, name=name, description=description) for name in ("one", "two")]
    executor = Executor(findable(tools), max_output=600)
    _, short = json.loads(executor.call_sync("find_tools", {"query": "tide"}).content)
    assert short["description"].endswith("...")
    assert "whole description" in short["note"]

    whole, *_ = json.loads(executor.call_sync("find_tools", {"query": short["name"]}).content)
    assert whole["description"] == description


def test_what_is_always_offered_is_found_too_and_slips_are_explained():
    settings = {"finder": {"enabled": True, "always": ["files:read_file", "list_*"]}}
    executor = Executor(
        [discover(ALLOW, settings=settings, prefixes={"files": "f_"}), tool(lambda: 1, name="own")]
    )
    assert offered(executor)[:2] == ["f_read_file", "f_list_files"]
    assert found(executor, "read a file")[0] == "f_read_file"
    assert 'Did you mean "calculator"?' in through(executor, "Calculater").content
    assert "Call it directly" in through(executor, "own").content


def test_one_lock_holds_however_the_tools_are_narrowed(cli):
    Path("toolcrib.toml").write_text(f"allow = {ALLOW}\nplugins.finder.enabled = true")
    assert cli("lock").returncode == 0
    for options, wanted in [(["--read-only"], "call_tool"), (["--allow", "counter"], "counter")]:
        process = cli("list", "--locked", *options)
        assert (wanted in process.stdout, process.stderr) == (True, "")


async def test_strategies_that_name_a_hidden_tool():
    ask, run = llm_request(), execute_tool()
    guarded = [START.then(ask), ask.on_tool_call("counter").then(run), ask.then(FINISH)]
    with pytest.raises(StrategyError, match='"always"'):
        Agent(ScriptedModel([]), enabled(), strategy=Strategy("s", *guarded, run.then(FINISH)))
    part = subgraph_with_task("Count.", tools=["counter"])
    model = ScriptedModel([lambda request: " ".join(offered(request.executor))])
    agent = Agent(model, enabled(), strategy=Strategy("s", START.then(part).then(FINISH)))
    assert (await agent.run("go")).output == "counter"


def test_closing_and_taken_names():
    class Things(ToolSet):
        is_closed = False

        def close(self):
            self.is_closed = True

    with findable(things := Things()) as registry, pytest.raises(ToolcribError, match="find_tools"):
        findable(registry)
    assert things.is_closed


@pytest.mark.parametrize(
    ("decision", "text"), [(True, "hi"), (Edit({"path": "a.txt", "content": "ho"}), "ho")]
)
async def test_an_agent_pauses_for_an_inner_call(decision, text):
    turns = [ToolCall("find_tools", {"query": "write a file"}), ToolCall("call_tool", WRITE), "ok"]
    executor = Executor(enabled(), permissions=Permissions(ask=lambda request: Answer.DEFER))
    agent = Agent(ScriptedModel(turns), executor)
    run = await agent.run("go")
    assert (run.stop, run.results[0].value[0]["name"]) == ("paused", "write_file")
    run = Run.from_json(run.to_json())
    assert run.pending == [ToolCall(**WRITE, id="call_2")]
    run = await agent.resume(run, {"call_2": decision})
    assert (run.output, Path("a.txt").read_text()) == ("ok", text)
    [message] = executor.render_results(run.results[1:], "gemini")
    assert message["parts"][0]["functionResponse"]["name"] == "call_tool"


async def test_in_an_sdk_loop_the_result_answers_the_outer_call():
    call = {"name": "call_tool", "args": {"name": "calculator", "arguments": {"expression": "6*7"}}}
    reply = {"role": "model", "parts": [{"functionCall": call}]}
    [message] = await Executor(enabled()).respond(reply, "gemini")
    answer = message["parts"][0]["functionResponse"]
    assert (answer["name"], answer["response"]) == ("call_tool", {"output": "42"})


async def test_over_mcp():
    Path("toolcrib.toml").write_text(f"allow = {ALLOW}\nplugins.finder.enabled = true")
    server = StdioServerParameters(command=sys.executable, args=["-m", "toolcrib", "serve"])
    questions = []

    async def agree(context, params):
        questions.append(params.message)
        return ElicitResult(action="accept")

    async with Client(server, elicitation_callback=agree) as client:
        assert [t.name for t in (await client.list_tools()).tools] == ["find_tools", "call_tool"]
        assert (
            "write_file"
            in (await client.call_tool("find_tools", {"query": "write"})).content[0].text
        )
        assert (await client.call_tool("call_tool", {"name": "nope"})).is_error
        assert not (await client.call_tool("call_tool", WRITE)).is_error
    assert [question.split()[0] for question in questions] == ["write_file"]
    assert Path("a.txt").read_text() == "hi"
