"""A real model. The calls and their results are asserted on, more than its prose."""

import runpy
from pathlib import Path

import pytest

from toolcrib import Executor
from toolcrib_local._sources import source_for

pytestmark = [pytest.mark.live, pytest.mark.timeout(3600)]
EXAMPLES = Path(__file__).parents[2] / "docs/examples"


@pytest.fixture(scope="module")
def llama_cpp():
    """The address of llama.cpp's server, which speaks OpenAI's and Anthropic's protocols."""
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(source_for("")())
    params.hostnames, params.offline, params.ui = ["127.0.0.1"], True, False
    params.n_ctx, params.sampling.temp, params.enable_reasoning = 4096, 0, 0
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = 2
    server = xllamacpp.Server(params)
    yield server.listening_address
    del server


def test_the_command_line_uses_the_calculator(cli):
    question = "What is 48213 times 917?"
    process = cli("run", "--model", "local", "--allow", "calculator", question, timeout=3600)
    assert process.returncode == 0, process.stderr
    assert "<- calculator: 44211321" in process.stderr
    assert "44211321" in process.stdout


def test_a_toolset_gets_both_calls():
    run = runpy.run_path(EXAMPLES / "assistant.py")["ask"]("local")
    assert {result.call.name: result.content for result in run.results} == {
        "calculate": "Result: 84.0",
        "get_weather": "The weather in Tokyo is sunny and 22C.",
    }
    assert (run.stop, "84" in run.output, run.usage.output_tokens > 0) == ("done", True, True)


@pytest.mark.parametrize(("sdk", "path"), [("openai", "/v1"), ("anthropic", "")])
def test_a_loop_on_an_official_sdk(llama_cpp, python, sdk, path):
    env = {f"{sdk.upper()}_BASE_URL": llama_cpp + path, f"{sdk.upper()}_API_KEY": "none"}
    process = python(str(EXAMPLES / f"{sdk}_loop.py"), "local", timeout=900, **env)
    assert "14:05" in process.stdout, process.stderr  # only the tool knows the time


async def test_a_loop_on_responses(llama_cpp):
    import openai

    executor = Executor([runpy.run_path(EXAMPLES / "openai_loop.py")["get_tide"]])
    history = [{"role": "user", "content": "When is high tide in Oban?"}]
    request = {"model": "local", "input": history, "tools": executor.schemas("openai-responses")}
    async with openai.AsyncOpenAI(base_url=f"{llama_cpp}/v1", api_key="none") as client:
        response = await client.responses.create(**request)
        history += [*response.output, *await executor.respond(response, "openai-responses")]
        assert "14:05" in (await client.responses.create(**request)).output_text
