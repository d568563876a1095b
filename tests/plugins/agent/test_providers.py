"""What each provider sends and understands, against servers on loopback."""

import asyncio
import json
from pathlib import Path

import attrs
import pytest

from model_servers import FORMATS, SIGNATURE, Turn
from toolcrib import Attachment, ToolCall, ToolcribError, ToolResult, tool
from toolcrib_agent import Agent, Message, Run, Usage
from toolcrib_agent.strategies import FINISH, START, Strategy, subgraph_with_task

TIDES = Turn("Let me look.", [("tide", {"port": "Oban"}, "c1"), ("tide", {"port": "Å"}, "c2")])
SIGNED = TIDES._replace(is_signed=True)


def tide(port: str) -> str:
    """Get the time of high tide."""
    return f"14:05 at {port}"


def whole(body):
    return 200, {}, json.dumps(body).encode()


async def test_a_conversation(talk, provider, ask):
    agent, server = talk(provider, TIDES, "At 14:05.", tools=[tide], system_prompt="Be brief.")
    run = await ask(agent, "When?")
    assert (run.output, run.usage) == ("At 14:05.", Usage(20, 4))
    assert [(r.call.id, r.content) for r in run.results] == [
        ("c1", "14:05 at Oban"),
        ("c2", "14:05 at Å"),
    ]
    sent = json.dumps(server.bodies[1])
    assert all(text in sent for text in ("Be brief.", "When?", "Let m", "14:05 at Oban"))


@pytest.mark.parametrize(
    ("provider", "url", "key", "path", "header"),
    [
        ("openai-chat", "OPENAI_BASE_URL", "OPENAI_API_KEY", "/v1/chat/completions", None),
        ("openai", "OPENAI_BASE_URL", "OPENAI_API_KEY", "/v1/responses", None),
        ("anthropic", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "/v1/messages", None),
        ("ollama", "OLLAMA_HOST", "OLLAMA_API_KEY", "/api/chat", None),
        *(
            (
                "gemini",
                "GOOGLE_GEMINI_BASE_URL",
                key,
                "/v1beta/models/m:generateContent",
                "x-goog-api-key",
            )
            for key in ("GEMINI_API_KEY", "GOOGLE_API_KEY")
        ),
    ],
)
def test_the_vendors_variables(talk, monkeypatch, provider, url, key, path, header):
    _, server = talk(provider, "hi")
    monkeypatch.setenv(url, server.url.removeprefix("http://" * (provider == "ollama")) + "/")
    monkeypatch.setenv(key, "k3y\n")
    assert Agent(f"{provider}:m").run_sync("hi").output == "hi"
    [request] = server.requests
    assert request.path == path
    assert request.headers[header or "Authorization"] == ("k3y" if header else "Bearer k3y")
    assert ("anthropic-version" in request.headers) == (provider == "anthropic")
    assert "tools" not in server.bodies[0]


def test_no_key_and_no_proxy_for_a_local_server(talk, serve, monkeypatch):
    agent, server = talk("openai-chat", "hi")
    monkeypatch.setenv("HTTP_PROXY", serve(lambda request: (502, {}, b"proxy")))
    monkeypatch.setenv("NO_PROXY", "")
    history = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]
    agent.run_sync("c", history=history)
    assert server.bodies == [
        {"model": "m", "messages": [*history, {"role": "user", "content": "c"}]}
    ]
    assert "Authorization" not in server.requests[0].headers


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        ("openai:m", {}, "OPENAI_API_KEY"),
        ("openai-chat:m", {}, "OPENAI_API_KEY"),
        ("anthropic:m", {}, "ANTHROPIC_API_KEY"),
        ("gemini:m", {}, "GEMINI_API_KEY"),
        ("gemini:../m?x", {"api_key": "k"}, "not the name of a Gemini model"),
        ("ollama", {}, "ollama:NAME"),
        ("ollama:m", {"context_size": 0}, "context_size"),
        ("anthropic:m", {"api_key": "k", "cache": "yes"}, "cache must be a bool"),
        ("anthropic:m", {"cache": True, "parameters": {"cache_control": {}}}, "all four"),
        ("ollama:m", {"max_retries": -1}, "max_retries"),
        ("openai:m", {"base_url": "localhost:8080"}, "base URL"),
        ("openai:m", {"api_key": "a\nb"}, "cannot be sent"),
        ("openai:m", {"api_key": "k", "temperature": 1}, "'temperature'.*option parameters"),
        ("ollama:m", {"headers": {"X-N": 1}}, "headers must be text"),
        ("openai:m", {"api_key": 5}, "api_key must be a str"),
        ("openai:m", {"api_key": "k", "strict": "false"}, "strict must be a bool"),
    ],
)
def test_what_is_missing_or_wrong_raises_at_once(model, options, words):
    with pytest.raises(ToolcribError, match=words):
        Agent(model, model_options=options)


def test_ollama_gets_a_context_size_and_parameters_are_merged(talk):
    options = {"context_size": 9000, "parameters": {"options": {"seed": 1}, "think": False}}
    agent, server = talk("ollama", "hi", model_options=options)
    agent.run_sync("hi")
    assert {key: server.bodies[0][key] for key in ("options", "think", "truncate", "stream")} == {
        "options": {"num_ctx": 9000, "seed": 1},
        "think": False,
        "truncate": False,
        "stream": False,
    }


@pytest.mark.parametrize("context_size", [None, False])
def test_ollamas_context_size_can_be_left_to_the_server(talk, context_size):
    agent, server = talk("ollama", "hi", model_options={"context_size": context_size})
    agent.run_sync("hi")
    assert "options" not in server.bodies[0]


def gemini_choice(**config):
    return {"functionCallingConfig": config}


@pytest.mark.parametrize(
    ("provider", "choice", "expected"),
    [
        ("openai-chat", "required", "required"),
        ("openai-chat", "sea.tide", {"type": "function", "function": {"name": "sea_tide"}}),
        ("openai", "required", "required"),
        ("openai", "sea.tide", {"type": "function", "name": "sea_tide"}),
        ("anthropic", "required", {"type": "any"}),
        ("anthropic", "sea.tide", {"type": "tool", "name": "sea_tide"}),
        ("gemini", "required", gemini_choice(mode="ANY")),
        ("gemini", "sea.tide", gemini_choice(mode="ANY", allowedFunctionNames=["sea_tide"])),
        ("ollama", "required", None),
    ],
)
def test_a_forced_choice_holds_for_one_turn(talk, provider, choice, expected):
    turn = Turn(calls=[("sea_tide", {"port": "Oban"}, "c1")])
    agent, server = talk(
        provider, turn, "ok", tools=[tool(tide, name="sea.tide")], tool_choice=choice
    )
    assert agent.run_sync("go").results[0].ok
    assert [b.get("tool_choice", b.get("toolConfig")) for b in server.bodies] == [expected, None]


def test_no_tool_may_be_chosen(talk, provider):
    agent, server = talk(provider, "ok", tools=[tide], tool_choice="none")
    agent.run_sync("go")
    [body] = server.bodies
    expected = {"anthropic": {"type": "none"}, "gemini": gemini_choice(mode="NONE"), "ollama": None}
    assert body.get("tool_choice", body.get("toolConfig")) == expected.get(provider, "none")
    assert ("tools" in body) == (provider != "ollama")


def test_a_model_that_refuses_a_forced_choice_is_asked_without(talk):
    refusal = 400, {}, b'{"error": {"message": "tool_choice: any is not supported"}}'
    agent, server = talk("anthropic", refusal, TIDES, "ok", tools=[tide], tool_choice="required")
    assert agent.run_sync("go").output == "ok"
    assert ["tool_choice" in body for body in server.bodies] == [True, False, False]


@pytest.mark.parametrize(
    ("provider", "place", "expected"),
    [
        ("openai-chat", lambda body: body["messages"][1]["reasoning_content"], SIGNATURE),
        ("openai", lambda body: body["input"][1]["encrypted_content"], SIGNATURE),
        (
            "anthropic",
            lambda body: body["messages"][1]["content"][0],
            {"type": "thinking", "thinking": "", "signature": SIGNATURE},
        ),
        (
            "gemini",
            lambda body: [part.get("thoughtSignature") for part in body["contents"][1]["parts"]],
            [None, None, None, SIGNATURE, None],
        ),
        ("ollama", lambda body: body["messages"][1]["thinking"], SIGNATURE),
    ],
)
async def test_reasoning_state_is_echoed_in_place_after_saving(
    talk, ask, provider, place, expected
):
    agent, server = talk(provider, SIGNED, "ok", "again", tools=[tide])
    saved = (await ask(agent)).to_json()
    await ask(agent, "more", history=Run.from_json(saved).messages)
    assert [*map(place, server.bodies[1:])] == [expected, expected]


@pytest.mark.parametrize("second", FORMATS)
def test_a_history_moves_to_another_provider_without_its_signatures(talk, provider, second):
    agent, _ = talk(provider, SIGNED, "ok", tools=[tide])
    other, server = talk(second, "fine", tools=[tide])
    other.run_sync("more", history=agent.run_sync("go").messages)
    sent = json.dumps(server.bodies[0])
    assert (SIGNATURE in sent, "14:05 at Oban" in sent) == (provider == second, True)
    assert ("skip_thought_signature_validator" in sent) == (provider != second == "gemini")


def test_anthropics_thinking_is_left_out_where_the_tools_have_changed(talk):
    first, second = subgraph_with_task("a", tools=["tide"]), subgraph_with_task("b", tools=[])
    strategy = Strategy("two", START.then(first).then(second).then(FINISH))
    agent, server = talk("anthropic", SIGNED, "ok", "fine", tools=[tide], strategy=strategy)
    agent.run_sync("go")
    assert [SIGNATURE in json.dumps(body) for body in server.bodies] == [False, True, False]


def test_unknown_keys_of_a_compatible_server_go_back(talk):
    function = {"name": "tide", "arguments": '{"port": "Oban"}'}
    call = {"id": "c1", "type": "function", "function": function, "extra_content": {"a": "sig"}}
    message = {"role": "assistant", "content": None, "tool_calls": [call]}
    agent, server = talk(
        "openai-chat", whole({"choices": [{"message": message}]}), "ok", tools=[tide]
    )
    agent.run_sync("go")
    assert server.bodies[1]["messages"][1] == message


@pytest.mark.parametrize("id", ["", "c1"])
async def test_calls_without_ids_of_their_own_each_get_a_result(talk, provider, ask, id):
    turn = Turn(calls=[("tide", {"port": port}, id) for port in "AB"])
    agent, server = talk(provider, turn, turn, "ok", tools=[tide])
    run = await ask(agent)
    assert [result.content[-1] for result in run.results] == [*"ABAB"]
    assert len({result.call.id for result in run.results}) == 4
    assert ("toolcrib_" in json.dumps(server.bodies)) == (provider in ("openai", "anthropic"))


@pytest.mark.parametrize("is_cut", [True, False])
@pytest.mark.parametrize("provider", ["openai-chat", "openai", "anthropic"])
async def test_a_call_that_was_cut_off_never_runs(talk, ask, provider, is_cut):
    def write(path: str, text: str = ""):
        Path(path).write_text(text)

    turn = Turn(calls=[("write", '{"path":"memo.txt","text":"Dear te', "c1")], is_cut=is_cut)
    agent, server = talk(provider, turn, "ok", tools=[write])
    run = await ask(agent)
    assert (run.results[0].error, Path("memo.txt").exists()) == ("invalid_arguments", False)
    assert "cut off" in json.dumps(server.bodies[1])
    assert run.messages[1].stop == ("length" if is_cut else "end")


async def test_an_answer_that_was_cut_off_says_so(talk, provider, ask, caplog):
    run = await ask(talk(provider, Turn("It was the best of", is_cut=True))[0])
    assert (run.output, run.messages[-1].stop) == ("It was the best of", "length")
    assert "cut off" in caplog.text


def test_a_paused_turn_is_sent_back_and_cached_tokens_count(talk):
    usage = {"input_tokens": 1, "cache_read_input_tokens": 7, "output_tokens": 1}
    search = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {}}
    paused = whole({"content": [search], "stop_reason": "pause_turn", "usage": usage})
    agent, server = talk("anthropic", paused, "ok")
    run = agent.run_sync("go")
    assert (run.output, run.usage, run.results) == ("ok", Usage(18, 3, 7), [])
    assert server.bodies[1]["messages"][-1] == {"role": "assistant", "content": [search]}


def test_a_reply_that_anthropic_has_disowned_runs_nothing(talk):
    call = {"type": "tool_use", "id": "c1", "name": "tide", "input": {"port": "Oban"}}
    reply = whole({"content": [call], "stop_reason": "schema_enforcement_failed"})
    agent, server = talk("anthropic", reply, "ok", tools=[tide])
    run = agent.run_sync("go")
    assert (run.output, run.results, len(server.bodies)) == ("ok", [], 2)


def test_an_image_reaches_the_model(talk, provider):
    def chart():
        return ToolResult("A chart.", attachments=[Attachment(b"PNG", "image/png")])

    calls = [("chart", {}, "c1"), ("tide", {"port": "Oban"}, "c2")]
    agent, server = talk(provider, Turn(calls=calls), "ok", tools=[chart, tide])
    agent.run_sync("go")
    bodies = (
        [request.body for request in server.requests] if provider == "ollama" else server.bodies
    )
    assert "UE5H" in json.dumps(bodies[1])


async def test_a_cancelled_run_can_be_continued(talk, provider):
    has_started, cleaned = asyncio.Event(), []

    async def sleep():
        try:
            await asyncio.sleep(0.05)
            has_started.set()
            await asyncio.sleep(60)
        finally:
            cleaned.append(True)

    async def quick():
        return "finished"

    turn = Turn(calls=[("sleep", {}, "c1"), ("quick", {}, "c2")])
    agent, server = talk(provider, turn, "ok", tools=[sleep, quick])
    task = asyncio.create_task(agent.run("go"))
    await has_started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError) as caught:
        await task
    run = Run.from_error(caught.value)
    assert (run.stop, cleaned) == ("interrupted", [True])
    assert [result.error for result in run.results] == ["interrupted", None]
    assert (await agent.run("And now?", history=run.messages)).output == "ok"
    assert "finished" in json.dumps(server.bodies[1])


def test_a_broken_history_is_paired_up(talk, provider, caplog):
    stray = ToolResult("stray", call=ToolCall("tide", id="gone"))
    history = [
        Message("user", "a"),
        Message("tool", "stray", result=stray),
        Message("assistant", calls=[ToolCall("tide", "{not json", "an id/with odd: signs")]),
        Message("user", "b"),
        Message("assistant", ""),
    ]
    agent, server = talk(provider, "ok", tools=[tide])
    agent.run_sync("go", history=history)
    sent = json.dumps(server.bodies[0])
    assert ("stray" in sent, "interrupted" in sent, "odd" in sent) == (False, True, False)
    assert "because no call matches" in caplog.text


def test_an_edited_message_is_sent_as_it_is_now(talk, provider):
    agent, server = talk(provider, Turn("4111", is_signed=True), "ok")
    question, answer = agent.run_sync("go").messages
    agent.run_sync("more", history=[question, attrs.evolve(answer, content="redacted")])
    assert ["4111" in (sent := json.dumps(server.bodies[1])), "redacted" in sent] == [False, True]


def test_anthropics_thinking_is_left_out_of_a_trimmed_history(talk):
    agent, server = talk("anthropic", "one", Turn("two", is_signed=True), "ok", "ok")
    messages = agent.run_sync("b", history=agent.run_sync("a").messages).messages
    for history in (messages, messages[2:]):
        agent.run_sync("c", history=history)
    assert [SIGNATURE in json.dumps(body) for body in server.bodies[2:]] == [True, False]


@pytest.mark.parametrize("provider", ["openai-chat", "ollama"])
def test_a_recovered_call_keeps_its_reasoning(talk, provider):
    leak = Turn('{"name": "tide", "arguments": {"port": "Oban"}}', is_signed=True)
    agent, server = talk(provider, leak, "ok", tools=[tide])
    agent.run_sync("go")
    message = server.bodies[1]["messages"][1]
    assert (SIGNATURE in message.values(), message["content"], len(message["tool_calls"])) == (
        True,
        "",
        1,
    )


def test_commentary_is_no_part_of_the_answer(talk):
    items = [
        {"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]}
        for phase, text in (("commentary", "Let me see."), ("final_answer", "84"))
    ]
    assert talk("openai", whole({"output": items}))[0].run_sync("go").output == "84"


def test_a_password_in_the_base_url_is_sent_and_not_logged(talk, caplog):
    _, server = talk("openai", "hi")
    with caplog.at_level("INFO"):
        url = server.url.replace("//", "//me:s3cret@")
        Agent("openai:m", model_options={"base_url": url}).run_sync("go")
    assert server.requests[0].headers["Authorization"] == "Basic bWU6czNjcmV0"
    assert ("POST" in caplog.text, "s3cret" in caplog.text) == (True, False)
