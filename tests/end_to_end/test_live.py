"""A real model. The calls and their results are asserted on, more than its prose."""

import os
import runpy
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

from toolcrib import Executor
from toolcrib_agent import Agent, ModelError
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


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    """The address of an Ollama server of our own, which has the same model as "smollm2"."""
    if not (program := shutil.which("ollama")):
        pytest.fail("These tests need ollama on the PATH. conda-forge has it.")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    home, address = tmp_path_factory.mktemp("ollama"), f"127.0.0.1:{port}"
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "OLLAMA_HOST": address}
    template = Path(__file__).with_name("smollm2.gotmpl").read_text()
    (home / "Modelfile").write_text(f'FROM {source_for("")()}\nTEMPLATE """{template}"""')
    options = {"env": env | {"OLLAMA_NO_CLOUD": "1"}, "stderr": subprocess.DEVNULL, "cwd": home}
    with subprocess.Popen([program, "serve"], **options) as server:
        try:
            while server.poll() is None and subprocess.run([program, "list"], **options).returncode:
                time.sleep(0.2)
            subprocess.run([program, "create", "smollm2"], check=True, **options)
            yield address
        finally:
            server.terminate()
    shutil.rmtree(home)  # it holds a copy of the model


@pytest.mark.parametrize("is_streamed", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("provider", ["openai-chat", "openai", "anthropic", "ollama"])
async def test_each_provider_carries_two_calls_and_their_results(request, provider, is_streamed):
    options = {
        "base_url": request.getfixturevalue("ollama" if provider == "ollama" else "llama_cpp")
    }
    if provider == "ollama":
        options |= {"context_size": 2048, "parameters": {"options": {"temperature": 0}}}
    elif provider != "anthropic":
        options["base_url"] += "/v1"
    tools = runpy.run_path(EXAMPLES / "assistant.py")["AssistantTools"]()
    agent = Agent(f"{provider}:smollm2", tools, model_options=options)
    question = "What is 12 times 7, and what is the weather in Tokyo?"
    if is_streamed:
        items = [item async for item in agent.stream(question)]
        run, pieces = items[-1].run, [item for item in items if isinstance(item, str)]
        assert ("".join(pieces), len(pieces) > 3) == (run.output, True)
    else:
        run = await agent.run(question)
    assert {result.call.name: result.content for result in run.results} == {
        "calculate": "Result: 84.0",
        "get_weather": "The weather in Tokyo is sunny and 22C.",
    }
    assert (run.stop, "84" in run.output, "22" in run.output) == ("done", True, True)
    assert (run.usage.input_tokens > 400, run.usage.output_tokens > 40) == (True, True)


def test_ollama_names_an_unknown_model(ollama):
    with pytest.raises(ModelError, match=r"answered 404: model .missing. not found"):
        Agent("ollama:missing", model_options={"base_url": ollama}).run_sync("hi")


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
