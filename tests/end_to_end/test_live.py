"""A real model. The calls and their results are asserted on, more than its prose."""

import runpy
from pathlib import Path

import pytest

pytestmark = [pytest.mark.live, pytest.mark.timeout(3600)]


def test_the_command_line_uses_the_calculator(cli):
    question = "What is 48213 times 917?"
    process = cli("run", "--model", "local", "--allow", "calculator", question, timeout=3600)
    assert process.returncode == 0, process.stderr
    assert "<- calculator: 44211321" in process.stderr
    assert "44211321" in process.stdout


def test_a_toolset_gets_both_calls():
    run = runpy.run_path(Path(__file__).parents[2] / "docs/examples/assistant.py")["ask"]("local")
    assert {result.call.name: result.content for result in run.results} == {
        "calculate": "Result: 84.0",
        "get_weather": "The weather in Tokyo is sunny and 22C.",
    }
    assert (run.stop, "84" in run.output, run.usage.output_tokens > 0) == ("done", True, True)
