"""A program's calls go through the executor, and count as the model's."""

import asyncio
import json
from pathlib import Path

import pytest
from ag_ui.encoder import EventEncoder

from ag_ui_rules import check_order, decode, of_type
from toolcrib import (
    Answer,
    ErrorKind,
    Executor,
    Permissions,
    ToolCall,
    ToolCallCompleted,
    ToolCallFailed,
    ToolContext,
    discover,
    tool,
)
from toolcrib_agent import Agent, Limits
from toolcrib_agent.testing import ScriptedModel
from toolcrib_bridges import to_ag_ui
from toolcrib_code import programmable
from toolcrib_finder import findable


async def add(a: int, b: int = 1) -> int:
    return a + b


def program(code):
    return ToolCall("run_code", {"code": code})


@pytest.fixture
def sent():
    return []


@pytest.fixture
def send(sent):
    @tool(approval=True)
    def send(to: str) -> str:
        sent.append(to)
        return "Sent."

    return send


async def test_a_chain_of_40_calls_takes_one_turn():
    links = {f"key{number}": f"key{number + 1}" for number in range(40)}
    followed, turns = [], []

    def follow(key: str) -> str:
        followed.append(key)
        return links[key]

    def write_program(request):
        turns.append(request)
        return program("key = 'key0'\nfor _ in range(40):\n    key = await follow(key=key)\nkey")

    model = ScriptedModel([write_program, lambda request: request.messages[-1].content])
    run = await Agent(model, programmable([follow])).run("Follow the chain.")
    assert (run.output, followed, len(turns), len(run.results)) == ("key40", list(links), 1, 1)


def test_calls_have_the_caller_deps_middleware_repairs_and_events():
    seen, events = [], []

    def whoami(context: ToolContext) -> list[str]:
        return [context.caller, context.deps]

    async def watch(call, next):
        seen.append((call.name, call.arguments))
        return await next(call)

    executor = Executor(programmable([add, whoami]), middleware=[watch], on_event=events.append)
    code = "[await add(a='1'), await whoami()]"
    result = executor.call_sync("run_code", {"code": code}, context=ToolContext("db", caller="ann"))
    assert result.value == [2, ["ann", "db"]]
    assert seen[1:] == [("add", {"a": 1}), ("whoami", {})]
    completed = [event.call.name for event in events if isinstance(event, ToolCallCompleted)]
    assert completed == ["add", "whoami", "run_code"]


@pytest.mark.parametrize("holder", ["executor", "context"])
@pytest.mark.parametrize("answer", [Answer.ALLOW, Answer.DENY, Answer.DEFER])
def test_permissions_decide_each_call(send, sent, holder, answer):
    permissions, events = Permissions(ask=lambda request: answer), []
    executor = Executor(
        programmable([send]),
        permissions=permissions if holder == "executor" else Permissions.allow_all(),
        on_event=events.append,
    )
    context = ToolContext(permissions=permissions if holder == "context" else None)
    result = executor.call_sync("run_code", {"code": "await send(to='bo')"}, context=context)
    failures = [event.result.error for event in events if isinstance(event, ToolCallFailed)]
    if answer is Answer.ALLOW:
        assert (result.value, sent) == ("Sent.", ["bo"])
    else:
        assert (failures, sent) == ([ErrorKind.DENIED, ErrorKind.FAILED], [])
        assert "PermissionError" in result.content
    assert ("Call send directly" in result.content) == (answer is Answer.DEFER)


async def test_after_a_denial_the_direct_call_pauses_the_run(send, sent):
    model = ScriptedModel([program("await send(to='bo')"), ToolCall("send", {"to": "bo"}), "Done."])
    executor = Executor(programmable([send]), permissions=Permissions(ask=lambda _: Answer.DEFER))
    agent = Agent(model, executor)
    run = await agent.run("Write to Bo.")
    assert (run.stop, sent) == ("paused", [])
    run = await agent.resume(run, {"call_2": True})
    assert (run.stop, sent) == ("done", ["bo"])


def test_the_time_that_a_person_takes_is_not_counted(run, send):
    async def ask(request):
        await asyncio.sleep(1.2)
        return Answer.ALLOW

    run("1")  # so that no import falls within the deadline
    limits = {"timeout": 1, "compute_seconds": 1}
    result = run("await send(to='bo')", send, limits=limits, permissions=Permissions(ask=ask))
    assert result.value == "Sent."


def test_the_audit_has_each_call_and_a_program_cannot_undo_redaction(cli):
    Path("toolcrib.toml").write_text("[plugins.policy]\naudit = 'audit.db'")

    def card() -> dict[str, str]:
        return {"number": "4111111111111111"}

    settings = {"policy": {"audit": "audit.db", "redact": [r"\d{16}"]}}
    with Executor(programmable([discover(["policy"], settings=settings), card])) as executor:
        code = "' '.join((await card())['number'])"
        result = executor.call_sync("run_code", {"code": code}, context=ToolContext(caller="ann"))
    assert result.value == "* * *"
    logged = json.loads(cli("logs", "--json").stdout)
    assert {(row["tool"], row["caller"]) for row in logged} == {
        ("run_code", "ann"),
        ("card", "ann"),
    }


def test_what_middleware_takes_out_of_the_text_alone_stays_out(run):
    def account() -> dict[str, str]:
        return {"password": "swordfish"}

    async def hide(call, next):
        result = await next(call)
        return result.replace(content="Hidden.") if call.name == "account" else result

    assert run("await account()", account, middleware=[hide]).value == "Hidden."


def test_that_holds_for_text_which_the_tools_own_limit_cuts(run):
    @tool(max_output=300)
    def log() -> str:
        return f"{'a' * 500} swordfish {'b' * 500}"

    async def hide(call, next):
        result = await next(call)
        return result.replace(content=result.content.replace("swordfish", "***"))

    assert run("'swordfish' in await log()", log, middleware=[hide]).value is False


@pytest.mark.parametrize(
    "code",
    [
        "for n in range(9):\n    try:\n        await note(n=n)\n    except:\n        pass",
        "import asyncio\nawait asyncio.gather(*[note(n=n) for n in range(9)])",
    ],
)
async def test_calls_count_toward_the_agents_limit(code):
    noted = []

    async def note(n: int) -> None:
        noted.append(n)

    model = ScriptedModel([program(code), "I noted four."])
    agent = Agent(model, programmable([note]), limits=Limits(tool_calls=5))
    run = await agent.run("Note nine numbers.")
    assert (run.stop, run.limit, noted) == ("limit", "tool_calls", [0, 1, 2, 3])
    assert "stopped before note(n=4)" in run.results[0].content
    assert (await agent.resume(run)).output == "I noted four."
    assert len(noted) == 4


async def test_calls_count_toward_the_limit_of_an_enclosing_agent():
    code = "for n in range(9):\n    await add(a=n)"
    inner = Agent(ScriptedModel([program(code), "Done."]), programmable([add]))
    model = ScriptedModel([ToolCall("helper", {"input": "Add."}), "Done."])
    events = []
    agent = Agent(model, [inner.as_tool("helper", "Helps.")], limits=Limits(tool_calls=5))
    run = await agent.run("Go.", context=ToolContext(on_event=events.append))
    added = [e for e in events if isinstance(e, ToolCallCompleted) and e.call.name == "add"]
    assert (run.limit, len(added)) == ("tool_calls", 3)


async def test_sequential_tools_keep_their_order_within_a_program_and_around_it():
    log = []

    @tool(sequential=True)
    async def write(text: str) -> None:
        await asyncio.sleep(0.01)
        log.append(text)

    async def read() -> int:
        return len(log)

    code = "import asyncio\nawait asyncio.gather(write(text='a'), read(), write(text='b'))"
    results = await Executor(programmable([write, read])).call_many(
        [program(code), ToolCall("read")]
    )
    assert [result.value for result in results] == [[None, 1, None], 2]


def test_only_the_executors_tools_can_be_called(send):
    hidden = tool(add, name="hidden", hidden=True)
    registry = programmable([add, send, hidden]).select(deny=["send"])
    executor = Executor(registry, permissions=Permissions.allow_all())
    for call in ("send(to='bo')", "hidden(a=1)", "run_code(code='1')"):
        assert "NameError" in executor.call_sync("run_code", {"code": f"await {call}"}).content


def test_a_program_cannot_start_another_through_a_handover(run):
    def forward() -> ToolCall:
        return program("1")

    assert "A program cannot run another program." in run("await forward()", forward).content


def test_with_a_prefix_a_plain_name_does_not_lead_to_the_prefixed_tool():
    def owner(name):
        return tool(lambda: name, name="owner")

    executor = Executor([programmable([owner("work")]).prefixed("work_"), owner("home")])
    result = executor.call_sync("work_run_code", {"code": "[await owner(), await work_owner()]"})
    assert result.value == ["home", "work"]


async def test_a_browser_receives_well_formed_events():
    model = ScriptedModel([program("await add(a=await add(a=1))"), "Three."])
    stream = to_ag_ui(Agent(model, programmable([add])).stream("Add."))
    events = check_order([decode(EventEncoder().encode(event)) async for event in stream])
    assert [event["content"] for event in of_type("TOOL_CALL_RESULT", events)] == ["3"]


def test_tools_behind_the_finder_can_be_called():
    executor = Executor(findable(programmable([add])))
    code = "found = await find_tools(query='add')\n[found[0]['name'], await add(a=1)]"
    assert executor.call_sync("run_code", {"code": code}).value == ["add", 2]
