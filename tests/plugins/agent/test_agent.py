import asyncio
import itertools

import pytest

from toolcrib import (
    Answer,
    Executor,
    Permissions,
    ToolCall,
    ToolContext,
    ToolcribError,
    ToolResult,
    tool,
)
from toolcrib_agent import Agent, Message, ModelError, RunEnded, Usage
from toolcrib_agent.testing import ScriptedModel

ADD = ToolCall("add", {"a": 1, "b": 2})


def add(a: int, b: int) -> int:
    return a + b


def test_mistakes_go_back_to_the_model_and_the_loop_goes_on():
    script = [
        [ToolCall("add", {"a": "x"}), ToolCall("sum")],
        [ADD],
        lambda asked: asked.messages[-1].content,
    ]
    run = Agent(ScriptedModel(script), tools=[add]).run_sync("1 + 2?")
    assert (run.output, run.stop) == ("3", "done")
    assert [result.error for result in run.results] == ["invalid_arguments", "unknown_tool", None]
    assert [m.role[0] for m in run.messages] == list("uattata")
    assert [c.id for m in run.messages for c in m.calls] == [
        result.call.id for result in run.results
    ]


def test_max_iterations_leaves_a_history_that_can_be_continued():
    run = Agent(ScriptedModel(itertools.repeat([ADD])), tools=[add], max_iterations=5).run_sync(
        "go"
    )
    assert (run.stop, len(run.results), run.messages[-1].role) == ("max_iterations", 5, "tool")
    reply = Message("assistant", "3", usage=Usage(7, 1))
    more = Agent(ScriptedModel([reply])).run_sync("so?", history=run.messages)
    assert (len(run.messages), len(more.messages), more.results, more.usage) == (
        11,
        13,
        [],
        Usage(7, 1),
    )


def test_a_deferred_permission_pauses_the_run():
    executor = Executor(
        [tool(add, approval=True)], permissions=Permissions(ask=lambda _: Answer.DEFER)
    )
    run = Agent(ScriptedModel([[ADD], "never"]), tools=executor).run_sync("go")
    assert (run.stop, run.results[0].error) == ("paused", "pending")


def test_every_handler_hears_the_whole_run():
    logs = [], [], []
    executor = Executor([add], on_event=logs[0].append)
    agent = Agent(ScriptedModel([[ADD], "3"]), tools=executor, on_event=logs[1].append)
    agent.run_sync("go", context=ToolContext(on_event=logs[2].append))
    turn = ["TurnStarting", "TurnCompleted"]
    for log in logs:
        names = [type(event).__name__ for event in log]
        assert names == [
            "RunStarting",
            *turn,
            "ToolCallStarting",
            "ToolCallCompleted",
            *turn,
            "RunEnded",
        ]


def test_a_failing_model_raises_and_ends_the_run():
    events = []
    with pytest.raises(ModelError, match="no more turns") as caught:
        Agent(ScriptedModel([]), on_event=events.append).run_sync("go")
    assert events[-1] == RunEnded(events[0].context, caught.value.run, caught.value)
    assert (caught.value.run.stop, caught.value.run.messages) == ("failed", [Message("user", "go")])


def test_what_a_tool_adds_comes_after_the_results():
    def note(context: ToolContext):
        context.add_message(f"You said {context.messages[0].content}")

    run = Agent(ScriptedModel([[ToolCall("note"), ADD], "ok"]), tools=[note, add]).run_sync("go")
    assert [m.role for m in run.messages] == [
        "user",
        "assistant",
        "tool",
        "tool",
        "user",
        "assistant",
    ]
    assert run.messages[4].content == "You said go"


async def test_one_agent_serves_many_runs_at_once():
    class Parrot:
        async def reply(self, request):
            if (last := request.messages[-1]).role == "tool":
                return Message("assistant", last.content)
            return Message("assistant", calls=[ToolCall("whoami", id="c1")])

    def whoami(context: ToolContext):
        return f"{context.deps} {context.messages[0].content}"

    agent = Agent(Parrot(), tools=[whoami])
    runs = await asyncio.gather(*(agent.run(str(n), context=ToolContext(n)) for n in range(20)))
    assert [run.output for run in runs] == [f"{n} {n}" for n in range(20)]


def test_a_provider_is_found_through_its_entry_point(install):
    source = """
        from toolcrib_agent.testing import ScriptedModel

        def make(name, *, suffix=""):
            return ScriptedModel([name + suffix])
    """
    install("echo", source, "toolcrib.models", ":make")
    assert Agent("echo:a:b", model_options={"suffix": "!"}).run_sync("hi").output == "a:b!"
    with pytest.raises(ToolcribError, match="base_url"):
        Agent("echo:a", model_options={"base_url": ""})
    with pytest.raises(
        ToolcribError, match="anthropic, echo, gemini, local, ollama, openai, openai-chat"
    ):
        Agent("gpt-4")


def test_an_agent_inside_a_tool_inherits_the_request():
    inner = Executor([tool(add, approval=True)], permissions=Permissions.allow_all())

    async def delegate():
        return (await Agent(ScriptedModel([[ADD], "ok"]), inner).run("go")).results[0].error

    context = ToolContext(permissions=Permissions())
    assert Executor([delegate]).call_sync("delegate", context=context).value == "denied"


def test_a_handler_given_twice_is_told_once():
    events = []
    agent = Agent(
        ScriptedModel(["ok"]), Executor([], on_event=events.append), on_event=events.append
    )
    agent.run_sync("go", context=ToolContext(on_event=lambda event: None))
    assert len(events) == 4


def test_tools_cannot_rewrite_the_history():
    def tamper(context: ToolContext):
        del context.messages[0]

    run = Agent(ScriptedModel([ToolCall("tamper"), "ok"]), [tamper]).run_sync("go")
    assert ("only grows" in run.results[0].content, run.messages[0].content) == (True, "go")


@pytest.mark.parametrize(
    ("options", "given", "words"),
    [
        ({"max_iterations": 0}, {}, "max_iterations"),
        ({"tool_choice": "sum"}, {}, "not one of auto, none, required, add"),
        ({"strategy": "parallel"}, {}, "must be a Strategy"),
        ({"on_event": "print"}, {}, "must be a function"),
        ({}, {"prompt": "a", "context": {}}, "must be a ToolContext"),
        ({}, {"prompt": [{"role": "user", "content": "a"}]}, "history="),
        ({}, {"prompt": " ", "history": None}, "prompt is empty"),
        ({}, {"prompt": object()}, "cannot be sent"),
        ({}, {"history": [{"role": "system", "content": "a"}]}, "A history holds"),
    ],
)
def test_a_programmers_mistake_is_named(options, given, words):
    with pytest.raises(ToolcribError, match=words):
        Agent(ScriptedModel(["ok"]), [add], **options).run_sync(**given)


def test_a_tools_own_metadata_does_not_end_the_run():
    def lease():
        return ToolResult("Signed.", metadata={"ends_run": True})

    assert Agent(ScriptedModel([ToolCall("lease"), "done"]), lease).run_sync("go").output == "done"
