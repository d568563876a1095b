"""How a run ends: typed answers, a tool's own result, and the limit on turns."""

import dataclasses
import datetime as dt
import itertools
from typing import Literal

import attrs
import pydantic
import pytest

from toolcrib import Executor, ToolCall, ToolcribError, ToolResult, tool
from toolcrib_agent import Agent, Message, ModelError, end_run
from toolcrib_agent.testing import ScriptedModel

LOOKUP = ToolCall("lookup", {"q": "x"})
FIELDS = {"port": "Oban", "day": "2030-01-31"}


def lookup(q: str) -> str:
    return "nothing"


def answer(**fields):
    return ToolCall("final_answer", fields)


@dataclasses.dataclass
class Tide:
    port: str
    day: dt.date


@attrs.frozen
class AttrsTide:
    port: str
    day: dt.date


class PydanticTide(pydantic.BaseModel):
    port: str
    day: dt.date


@pytest.mark.parametrize("kind", [Tide, AttrsTide, PydanticTide])
@pytest.mark.parametrize(
    "turn", [answer(**FIELDS), '```json\n{"port": "Oban", "day": "2030-01-31"}\n```']
)
def test_a_record_as_the_answer(kind, turn):
    run = Agent(ScriptedModel([LOOKUP, turn]), [lookup], output=kind).run_sync("go")
    assert (run.output, run.stop) == (kind(port="Oban", day=dt.date(2030, 1, 31)), "done")


@pytest.mark.parametrize(
    ("kind", "turn", "value"),
    [
        (list[int], answer(answer=[1, "2"]), [1, 2]),
        (int | None, answer(answer=None), None),
        (bool, "false", False),
        (Literal["yes", "no"], "no", "no"),
    ],
)
def test_any_other_type_as_the_answer(kind, turn, value):
    run = Agent(ScriptedModel([turn]), output=kind).run_sync("go")
    assert (run.output, run.stop) == (value, "done")


def test_a_wrong_early_or_missing_answer_is_asked_for_again():
    script = [answer(port="Oban"), [LOOKUP, answer(**FIELDS)], "It is Oban.", answer(**FIELDS)]
    run = Agent(ScriptedModel(script), [lookup], output=Tide).run_sync("go")
    told = [message.content for message in run.messages[1:] if message.role != "assistant"]
    assert ("day: required" in told[0], told[1], "on its own" in told[2]) == (True, "nothing", True)
    assert (told[3], run.output.port) == ("Give your answer by calling final_answer.", "Oban")


def test_a_model_that_will_not_give_a_typed_answer():
    with pytest.raises(ModelError, match=r"will not call final_answer.*I refuse") as caught:
        Agent(ScriptedModel(["I refuse"] * 3), output=Tide).run_sync("go")
    assert caught.value.run.output is None


def test_the_name_of_the_answer_must_be_free():
    with pytest.raises(ToolcribError, match="Rename that tool"):
        Agent(ScriptedModel([]), [tool(lookup, name="final_answer")], output=Tide)


def test_a_tool_ends_the_run_once_its_batch_is_done():
    def hand_over():
        return end_run(Tide("Oban", dt.date(2030, 1, 31)))

    run = Agent(ScriptedModel([[ToolCall("hand_over"), LOOKUP]]), [hand_over, lookup]).run_sync(
        "go"
    )
    assert (run.stop, run.output.port, run.results[1].content) == ("done", "Oban", "nothing")


def test_one_last_turn_without_tools_and_a_forced_choice_that_is_used_up():
    choices = []

    def reply(request):
        choices.append(request.tool_choice)
        return "I found nothing." if request.tool_choice == "none" else LOOKUP

    options = {"max_iterations": 5, "answer_at_limit": True, "tool_choice": "required"}
    run = Agent(ScriptedModel(itertools.repeat(reply)), [lookup], **options).run_sync("go")
    assert (run.stop, run.output, len(run.results)) == ("max_iterations", "I found nothing.", 5)
    assert choices == ["required", *["auto"] * 4, "none"]


def test_a_run_at_its_limit_can_be_resumed_for_as_many_turns_again():
    agent = Agent(ScriptedModel([LOOKUP] * 3 + ["ok"]), [lookup], max_iterations=2)
    run = agent.resume_sync(agent.run_sync("go"))
    assert (run.stop, run.output, len(run.results)) == ("done", "ok", 3)
    with pytest.raises(ToolcribError, match=r"history=run\.messages"):
        agent.resume_sync(run)


def test_only_a_call_with_the_same_arguments_and_result_is_flagged_as_a_repeat():
    ticks = itertools.count()

    def clock():
        return next(ticks)

    script = [[LOOKUP, ToolCall("clock"), ToolCall("lookup", {"q": str(n)})] for n in range(3)]
    run = Agent(ScriptedModel([*script, "ok"]), [lookup, clock]).run_sync("go")
    assert [r.metadata.get("repeats", 0) for r in run.results] == [0, 0, 0, 1, 0, 0, 2, 0, 0]
    assert [number for number, m in enumerate(run.messages) if "in a row" in m.content] == [10]


def test_middleware_that_rewrites_results_does_not_lose_the_answer():
    async def redact(call, next):
        return ToolResult((await next(call)).content)

    agent = Agent(ScriptedModel([answer(**FIELDS)]), Executor([], middleware=[redact]), output=Tide)
    assert agent.run_sync("go").output.port == "Oban"


@pytest.mark.parametrize(("choice", "stop"), [("none", "end"), ("auto", "refusal")])
def test_calls_that_were_ruled_out_or_come_with_a_refusal_do_not_run(choice, stop):
    model = ScriptedModel([Message("assistant", "No.", calls=[LOOKUP], stop=stop)])
    run = Agent(model, [lookup], tool_choice=choice).run_sync("go")
    assert (run.output, "not run" in run.results[0].content) == ("No.", True)
