"""The strategies and agents of Koog's tool documentation, in Python."""

import dataclasses
import datetime as dt

import pytest

from toolcrib import ToolCall, ToolRegistry, ToolSet, tool
from toolcrib_agent import Agent
from toolcrib_agent.strategies import (
    FINISH,
    START,
    Strategy,
    StrategyError,
    execute_multiple_tools,
    execute_single_tool,
    execute_tool,
    llm_request,
    send_multiple_tool_results,
    send_tool_result,
    subgraph_with_task,
)
from toolcrib_agent.testing import ScriptedModel

OBAN, SKYE = (ToolCall("forecast", {"place": place}) for place in ("Oban", "Skye"))


class WeatherTools(ToolSet):
    @tool
    def forecast(self, place: str) -> str:
        return f"Sun in {place}"


def summary(request):
    return "; ".join(message.content for message in request.messages if message.result)


def run(strategy, *script):
    return Agent(ScriptedModel(script), WeatherTools(), strategy=strategy).run_sync("Weather?")


@pytest.mark.parametrize("execution", [execute_tool, execute_multiple_tools])
def test_the_loop_and_converting_it_from_sequential_to_parallel(execution):
    llm, execute = llm_request(), execution()
    strategy = Strategy(
        "my-workflow",
        START.then(llm),
        llm.on_tool_call(lambda call: True).then(execute),
        execute.then(llm),
        llm.on_assistant_message().then(FINISH),  # the reference leaves this edge out
    )
    assert run(strategy, [OBAN, SKYE], summary).output == "Sun in Oban; Sun in Skye"


@pytest.mark.parametrize(
    ("execution", "sending"),
    [(execute_single_tool, send_tool_result), (execute_multiple_tools, send_multiple_tool_results)],
)
def test_sending_results_and_then_going_back_to_the_request(execution, sending):
    llm, execute, send = llm_request(), execution(), sending()
    strategy = Strategy(
        "parallel-tools",
        START.then(llm),
        llm.on_tool_call().then(execute),
        execute.then(send),
        send.then(llm),
        llm.on_assistant_message().then(FINISH),
    )
    assert run(strategy, OBAN, SKYE, summary).output == "Sun in Oban; Sun in Skye"
    if execution is execute_single_tool:
        with pytest.raises(StrategyError, match="several"):
            run(strategy, [OBAN, SKYE])
    else:
        assert run(strategy, [OBAN, SKYE], summary).output == "Sun in Oban; Sun in Skye"


def test_a_replys_calls_as_raw_parallel_calls():
    async def in_parallel(reply, context):
        return await context.executor.call_many(reply.calls)

    strategy = Strategy("raw", START.then(llm_request()).then(in_parallel).then(FINISH))
    outcome = run(strategy, [OBAN, SKYE])
    assert [result.content for result in outcome.output] == ["Sun in Oban", "Sun in Skye"]
    assert outcome.results == outcome.output


def test_a_coordinator_with_agents_as_tools():
    def specialist(system_prompt):
        script = [lambda asked: f"{asked.system_prompt} {asked.messages[0].content}"]
        return Agent(ScriptedModel(script), system_prompt=system_prompt)

    researcher = specialist("Facts on").as_tool(
        name="researcher",
        description="Finds and analyses information",
        input_description="The research question or topic",
        input_type=str,
    )
    writer = specialist("An essay from:").as_tool(name="writer", description="Writes")
    script = [
        ToolCall("researcher", {"input": "tides"}),
        lambda asked: ToolCall("writer", {"input": asked.messages[-1].content}),
        lambda asked: asked.messages[-1].content,
    ]
    coordinator = Agent(ScriptedModel(script), tools=ToolRegistry([researcher, writer]))
    assert coordinator.run_sync("Write on tides.").output == "An essay from: Facts on tides"


@dataclasses.dataclass
class UserInput:
    message: str
    today: dt.date


@dataclasses.dataclass
class Wish:
    place: str
    day: dt.date


@dataclasses.dataclass
class TripPlan:
    days: list[Wish]
    weather: str


def test_the_trip_planner_a_chain_of_subgraphs_from_typed_input_to_typed_output():
    def add_date(date: dt.date, days: int) -> dt.date:
        return date + dt.timedelta(days)

    class UserTools(ToolSet):
        def __init__(self, show_message):
            self.show_message = show_message

        @tool
        def ask_user(self, message: str) -> str:
            return self.show_message(message)

    weather, user = WeatherTools(), UserTools(lambda message: "Oban")
    maps = ToolRegistry([tool(lambda sent: "56N", name="maps_geocode", schema={"type": "object"})])

    clarify = subgraph_with_task("Find out the wish.", tools=[user, add_date], output=Wish)
    plan = subgraph_with_task(
        lambda wish: f"Plan {wish.place} on {wish.day:%d %B}.",
        tools=[weather, maps],
        output=TripPlan,
    )
    wish = {"place": "Oban", "day": "2030-02-01"}
    script = [
        [
            ToolCall("ask_user", {"message": "Where?"}),
            ToolCall("add_date", {"date": "2030-01-31", "days": 1}),
        ],
        ToolCall("final_answer", wish),
        [OBAN, ToolCall("maps_geocode"), ToolCall("ask_user", {"message": "Sure?"})],
        ToolCall("final_answer", {"days": [wish], "weather": "Sun"}),
    ]
    agent = Agent(
        ScriptedModel(script),
        tools=ToolRegistry([add_date, weather, user]) + maps,
        strategy=Strategy("planner", START.then(clarify).then(plan).then(FINISH)),
    )
    outcome = agent.run_sync(UserInput("A trip tomorrow", dt.date(2030, 1, 31)))
    assert outcome.output == TripPlan([Wish("Oban", dt.date(2030, 2, 1))], "Sun")
    assert [r.call.name for r in outcome.results if not r.ok] == ["ask_user"]
    assert [message.content for message in outcome.messages if message.role == "user"] == [
        'Find out the wish.\n\n{"message": "A trip tomorrow", "today": "2030-01-31"}',
        "Plan Oban on 01 February.",
    ]
