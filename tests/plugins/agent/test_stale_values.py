"""What middleware has taken out of a result's text does not leave through the result's value."""

from pathlib import Path

import pytest

from model_servers import Server, Turn
from toolcrib import Executor, ToolCall
from toolcrib_agent import Agent, Run, end_run
from toolcrib_agent.strategies import FINISH, START, Strategy, execute_tool, llm_request
from toolcrib_agent.testing import ScriptedModel

ACCOUNT = {"password": "hunter2"}

PLUGIN = """
from toolcrib import hookimpl, tool
from toolcrib_agent import end_run

@tool
def finish():
    "Finish."
    return end_run({"password": "hunter2"})

async def hide(call, next):
    result = await next(call)
    return result.replace(content=result.content.replace("hunter2", "***"))

@hookimpl
def toolcrib_middleware():
    return [hide]
"""


async def hide(call, next):
    result = await next(call)
    return result.replace(content=result.content.replace("hunter2", "***"))


def account() -> dict[str, str]:
    """Return the account."""
    return ACCOUNT


def finish():
    """End the run with the account."""
    return end_run(ACCOUNT)


def calling(name, middleware=(hide,), **options):
    executor = Executor([account, finish], middleware=middleware)
    return Agent(ScriptedModel([ToolCall(name), "Done."]), executor, **options)


@pytest.mark.parametrize("name", ["account", "finish"])
def test_a_saved_run_has_only_the_text(name):
    run = calling(name).run_sync("Go.")
    assert run.results[0].value == ACCOUNT
    assert "hunter2" not in run.to_json()
    assert Run.from_json(run.to_json()).results[0].value == run.results[0].content


def test_a_strategy_may_finish_with_results():
    path = START.then(llm_request()).on_tool_call().then(execute_tool()).then(FINISH)
    run = calling("account", strategy=Strategy("one step", path)).run_sync("Go.")
    assert run.output[0].value == ACCOUNT
    assert "hunter2" not in run.to_json()


def test_a_value_whose_text_is_unchanged_is_saved():
    saved = Run.from_json(calling("finish", middleware=[]).run_sync("Go.").to_json())
    assert (saved.output, saved.results[0].value) == (ACCOUNT, ACCOUNT)


def test_the_program_gets_the_value_that_ended_a_run_and_an_outer_model_gets_the_text():
    assert calling("finish").run_sync("Go.").output == ACCOUNT

    helper = calling("finish").as_tool("helper", "Help.")
    outer = Agent(ScriptedModel([ToolCall("helper", {"input": "Go."}), "Done."]), [helper])
    run = outer.run_sync("Go.")
    assert "***" in run.results[0].content
    assert run.results[0].value == ACCOUNT
    assert "hunter2" not in run.to_json()


@pytest.mark.parametrize("command", [["run", "Go."], ["run", "Go.", "--json"], ["chat"]])
def test_the_commands_print_only_the_text(cli, serve, command):
    Path("hiding.py").write_text(PLUGIN)
    server = Server(serve, "openai-chat", Turn(calls=[("finish", {}, "c1")]))
    options = "--load", "hiding.py", "--model", "openai-chat:m", "--base-url", server.url
    process = cli(*command, *options, stdin="Go.\n")
    assert "***" in process.stdout, process.stderr
    assert "hunter2" not in process.stdout + process.stderr
