"""The client and `toolcrib run`, against a server on loopback."""

import json
import socket

import pytest

from toolcrib import ToolcribError, discover
from toolcrib_agent import Agent, ModelError, OpenAIChat, Usage


def asking(*arguments):
    function = [{"name": "calculator", "arguments": text} for text in arguments]
    calls = [
        {"id": "c1", "type": "function", "function": f, "extra_content": "sig"} for f in function
    ]
    return {"role": "assistant", "content": None, "reasoning_content": "hm", "tool_calls": calls}


@pytest.fixture
def server(serve):
    def start(*messages):
        requests, remaining = [], list(messages)

        def answer(request):
            requests.append(
                (request.path, request.headers["Authorization"], json.loads(request.body))
            )
            usage = {"prompt_tokens": 10, "completion_tokens": 2}
            return (
                200,
                {},
                json.dumps({"choices": [{"message": remaining.pop(0)}], "usage": usage}).encode(),
            )

        return serve(answer) + "/v1", requests

    return start


def test_a_conversation_on_the_wire(server, monkeypatch):
    url, requests = server(
        asking('{"expression": "6*7"}', '{"expr'), {"content": "42", "tool_calls": []}
    )
    monkeypatch.setenv("OPENAI_BASE_URL", url + "/")
    monkeypatch.setenv("OPENAI_API_KEY", "key\n")
    run = Agent("openai-chat:m", discover(["calculator"]), system_prompt="Be brief.").run_sync(
        "6*7?"
    )
    assert (run.output, run.usage) == ("42", Usage(20, 4))

    path, authorization, body = requests[1]
    assert (path, authorization, body["model"]) == ("/v1/chat/completions", "Bearer key", "m")
    assert body["tools"][0]["function"]["parameters"]["required"] == ["expression"]
    system, user, assistant, good, bad = body["messages"]
    assert [system, user] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "6*7?"},
    ]
    first, second = assistant["tool_calls"]
    assert (assistant["reasoning_content"], first["extra_content"]) == ("hm", "sig")
    assert good == {"role": "tool", "tool_call_id": "c1", "content": "42"}
    assert bad["tool_call_id"] == second["id"] != "c1"
    assert (second["function"]["arguments"], "not valid JSON" in bad["content"]) == ("{}", True)


def test_no_tools_no_key_and_no_proxy_for_a_local_server(server, serve, monkeypatch):
    url, requests = server({"content": "hi"})
    monkeypatch.setenv("HTTP_PROXY", serve(lambda request: (502, {}, b"proxy")))
    monkeypatch.setenv("NO_PROXY", "")
    history = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]
    Agent(OpenAIChat("m", base_url=url)).run_sync("c", history=history)
    assert requests[0][1:] == (
        None,
        {"model": "m", "messages": [*history, {"role": "user", "content": "c"}]},
    )


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [
        (401, b'{"error": {"message": "Bad key\\nsk-s3cret"}}', "answered 401: Bad key ***"),
        (502, b"<html>Bad gateway</html>", "answered 502: <html>"),
        (200, b'{"error": "overloaded"}', "overloaded"),
        (200, b'{"choices": []}', "a reply of another form"),
        (200, b"", "no body"),
    ],
)
def test_a_failure_is_one_line_without_the_key(serve, status, body, words):
    model = OpenAIChat("m", base_url=serve(lambda request: (status, {}, body)), api_key="sk-s3cret")
    with pytest.raises(ModelError) as caught:
        Agent(model).run_sync("hi")
    assert words in str(caught.value)


def test_a_missing_key_or_a_bad_url_raises_at_once():
    with pytest.raises(ToolcribError, match="OPENAI_API_KEY"):
        OpenAIChat("m")
    with pytest.raises(ToolcribError, match="base URL"):
        OpenAIChat("m", base_url="localhost:8080")


def test_run_shows_calls_on_stderr_and_the_answer_on_stdout(server, cli):
    url, _ = server(asking('{"expression": "6*7"}'), {"content": "It is 42."})
    process = cli(
        "run", "6*7?", "--model", "openai-chat:m", "--base-url", url, "--allow", "calculator"
    )
    assert (process.stdout, process.returncode) == ("It is 42.\n", 0)
    assert process.stderr == '-> calculator({"expression": "6*7"})\n<- calculator: 42\n'


def test_run_fails_in_one_line(server, cli):
    url, _ = server(asking("{}"))
    process = cli("run", "hi", "-m", "openai-chat:m", "--base-url", url, "--max-iterations", "1")
    assert (process.returncode, "--max-iterations" in process.stderr) == (1, True)
    with socket.socket() as closed:  # bound but not listening, so that the port is ours
        closed.bind(("127.0.0.1", 0))
        url = f"http://me:s3cret@127.0.0.1:{closed.getsockname()[1]}"
        process = cli("run", "hi", "-m", "openai-chat:m", "--base-url", url)
    [line] = process.stderr.splitlines()
    assert (process.returncode, "cannot be reached" in line, "s3cret" in line) == (1, True, False)
