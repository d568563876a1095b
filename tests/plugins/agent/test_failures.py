"""A provider that fails: one clear line, retries as in its SDK, and the run so far."""

import asyncio
import json
import socket
import threading

import pytest

from model_servers import Turn, framed, stream
from toolcrib_agent import Agent, ModelError

ADD = Turn(calls=[("add", {"a": 1, "b": 2}, "c1")])


def add(a: int, b: int) -> int:
    return a + b


def refusal(status, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return status, headers, b'{"error": {"message": "Not now."}}'


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The seconds that were asked for between attempts. None is waited."""
    asked, sleep = [], asyncio.sleep

    async def note(seconds):
        asked.extend([seconds] if seconds else [])
        await sleep(0)

    monkeypatch.setattr(asyncio, "sleep", note)
    return asked


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [
        (401, b'{"error": {"message": "Bad key\\nsk-s3cret"}}', "answered 401: Bad key ***"),
        (404, b"<html>No such page</html>", "answered 404: <html>"),
        (307, b"", "a redirect, which is not followed"),
        (200, b'{"error": "overloaded"}', "overloaded"),
        (200, b'{"choices": [], "candidates": [1]}', "a reply in an unexpected format"),
        (200, b"", "no body"),
    ],
)
async def test_a_failure_is_one_line_without_the_key(talk, provider, status, body, words):
    agent, _ = talk(provider, (status, {}, body), model_options={"api_key": "sk-s3cret"})
    with pytest.raises(ModelError) as caught:
        await agent.run("hi")
    assert words in str(caught.value)
    assert caught.value.status == (None if status == 200 else status)


async def test_an_unreachable_server(provider, pauses, caplog):
    with socket.socket() as closed:  # bound but not listening, so that the port is ours
        closed.bind(("127.0.0.1", 0))
        url = f"http://me:s3cret@127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(ModelError, match=r"^The model at http://127\S+ cannot be reached"):
            await Agent(f"{provider}:m", model_options={"base_url": url}).run("hi")
    assert (len(pauses), caplog.text) == (0 if provider == "ollama" else 2, "")


async def test_the_run_so_far_is_kept_and_can_be_resumed(talk, provider, ask):
    agent, server = talk(provider, ADD, refusal(400), "3", tools=[add])
    with pytest.raises(ModelError) as caught:
        await ask(agent)
    run = caught.value.run
    assert (run.stop, run.results[0].content, run.usage.input_tokens) == ("failed", "3", 10)
    run = await agent.resume(run)
    assert (run.output, len(run.results), run.usage.input_tokens) == ("3", 1, 20)
    assert len(server.bodies) == 3


@pytest.mark.parametrize(
    ("provider", "status", "longest"),
    [
        *(("openai", status, [0.5, 1]) for status in (408, 409, 429, 500, 503)),
        ("openai", 400, []),
        ("openai-chat", 502, [0.5, 1]),
        ("anthropic", 529, [0.5, 1]),
        ("gemini", 503, [1, 2, 4, 8]),
        ("gemini", 409, []),
        ("ollama", 503, []),
    ],
)
async def test_retries_and_their_pauses(talk, pauses, provider, status, longest):
    agent, server = talk(provider, *[refusal(status)] * 6)
    with pytest.raises(ModelError, match=f"answered {status}: Not now"):
        await agent.run("hi")
    assert len(server.requests) == len(longest) + 1
    assert all(0.75 * most <= pause <= most for pause, most in zip(pauses, longest, strict=True))


@pytest.mark.parametrize(
    ("provider", "first", "expected"),
    [
        ("openai", refusal(429, retry_after="7"), [7]),
        ("openai", refusal(429, retry_after="7", retry_after_ms="250"), [0.25]),
        ("openai", refusal(429, retry_after="121"), []),
        ("anthropic", refusal(429, retry_after="121"), [121]),
        ("anthropic", refusal(400, x_should_retry="true", retry_after="1"), [1]),
        ("anthropic", refusal(500, x_should_retry="false"), []),
    ],
)
async def test_the_servers_advice_is_followed(talk, pauses, provider, first, expected):
    agent, _ = talk(provider, first, "ok")
    [outcome] = await asyncio.gather(agent.run("hi"), return_exceptions=True)
    assert (pauses, isinstance(outcome, ModelError)) == (expected, not expected)


async def test_max_retries(talk):
    agent, _ = talk("ollama", *[refusal(503)] * 3, "ok", model_options={"max_retries": 3})
    assert (await agent.run("hi")).output == "ok"


@pytest.mark.parametrize(
    ("provider", "garbled"),
    [
        ("ollama", (500, {}, b'{"error": "error parsing tool call: unexpected end of JSON"}')),
        ("gemini", (200, {}, b'{"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}')),
    ],
)
async def test_a_call_that_the_server_cannot_parse_is_asked_for_twice_more(talk, provider, garbled):
    agent, server = talk(provider, garbled, garbled, "ok", garbled, garbled, garbled, tools=[add])
    assert (await agent.run("hi")).output == "ok"
    assert [json.dumps(body).count("cut off") for body in server.bodies] == [0, 1, 1]
    with pytest.raises(ModelError, match=r"parsing tool|MALFORMED"):
        await agent.run("hi")


async def test_a_blocked_prompt(talk, ask):
    agent, _ = talk("gemini", (200, {}, b'{"promptFeedback": {"blockReason": "SAFETY"}}'))
    with pytest.raises(ModelError, match="blocked the prompt: SAFETY"):
        await ask(agent)


def without_its_end(provider, turn):
    data, end = stream(provider, turn), b"\n" if provider == "ollama" else b"\ndata:"
    for _ in range({"openai-chat": 3, "anthropic": 2, "ollama": 2}.get(provider, 1)):
        data = data[: data.rindex(end)]
    return data + b"\n"


async def test_the_calls_of_a_stream_that_breaks_off_do_not_run(talk, provider):
    broken = 200, {}, without_its_end(provider, Turn(calls=[*ADD.calls, ("add", {}, "c2")]))
    agent, _ = talk(provider, broken, "ok", tools=[add], model_options={"max_retries": 1})
    run = [item async for item in agent.stream("hi")][-1].run
    assert (run.output, run.results) == ("ok", [])


@pytest.mark.parametrize("has_error", [False, True])
async def test_text_that_was_shown_is_not_asked_for_again(talk, provider, has_error):
    error = framed(provider, [{"type": "error", "error": {"message": "Overloaded"}}])
    data = without_its_end(provider, Turn("One two three")) + b"\n" + error * has_error
    agent, server = talk(provider, (200, {}, data), model_options={"max_retries": 1})
    with pytest.raises(ModelError, match="Overloaded" if has_error else "broke off"):
        _ = [item async for item in agent.stream("hi")]
    assert len(server.requests) == 1


async def test_a_silent_server(serve):
    is_over = threading.Event()
    url = serve(lambda request: (is_over.wait(), (200, {}, b""))[1])
    agent = Agent("ollama:m", model_options={"base_url": url, "timeout": 0.1})
    with pytest.raises(ModelError, match=r"silent for 0\.1 seconds"):
        await agent.run("hi")
    is_over.set()


async def test_a_stream_that_breaks_within_a_line_is_asked_for_again(talk, provider):
    broken = 200, {}, stream(provider, ADD)[:50]
    agent, _ = talk(provider, broken, "ok", model_options={"max_retries": 1})
    assert [item async for item in agent.stream("hi")][-1].run.output == "ok"


async def test_a_garbled_call_is_asked_for_again_after_text_too(talk):
    lines = [{"message": {"content": "I will."}}, {"error": "error parsing tool call"}]
    agent, _ = talk("ollama", (200, {}, framed("ollama", lines)), "ok")
    assert [item async for item in agent.stream("hi")][-1].run.output == "ok"


@pytest.mark.parametrize("reason", [None, "error", "content_filter"])
async def test_a_call_whose_arguments_never_came_does_not_run_on_its_defaults(talk, reason):
    def purge(days: int = 0):
        return "Purged."

    delta = {"tool_calls": [{"index": 0, "id": "c1", "function": {"name": "purge"}}]}
    data = framed("openai-chat", [{"choices": [{"delta": delta, "finish_reason": reason}]}])
    agent, _ = talk("openai-chat", (200, {}, data), "ok", tools=[purge])
    run = [item async for item in agent.stream("hi")][-1].run
    # After an error, the whole reply is discarded and asked for again.
    assert [result.ok for result in run.results] == ([] if reason == "error" else [False])


def in_body(provider, error, *, is_streamed=True):
    """An error inside a reply with status 200."""
    event = {"type": "error", "error": error}
    return 200, {}, framed(provider, [event]) if is_streamed else json.dumps(event).encode()


@pytest.mark.parametrize(
    ("provider", "error"),
    [
        ("anthropic", {"type": "overloaded_error", "message": "Overloaded"}),
        ("openai-chat", {"code": 502, "message": "Provider returned error"}),
        ("openai", {"code": "rate_limit_exceeded", "message": "Slow down."}),
        ("gemini", {"code": 503, "status": "UNAVAILABLE", "message": "Overloaded."}),
    ],
)
async def test_a_temporary_error_within_a_200_is_retried(talk, pauses, provider, error):
    whole = in_body(provider, error, is_streamed=False)
    agent, _ = talk(provider, whole, "one", in_body(provider, error), "two")
    assert (await agent.run("hi")).output == "one"
    assert [item async for item in agent.stream("hi")][-1].run.output == "two"
    assert len(pauses) == 2


async def test_errors_in_a_choice_and_in_a_failed_response_are_retried(talk):
    choice = {"message": {"content": "Half"}, "error": {"code": 502, "message": "Gone."}}
    agent, _ = talk("openai-chat", (200, {}, json.dumps({"choices": [choice]}).encode()), "ok")
    assert (await agent.run("hi")).output == "ok"

    failed = {"type": "response.failed", "response": {"error": {"code": "server_error"}}}
    agent, _ = talk("openai", (200, {}, framed("openai", [failed])), "ok")
    assert [item async for item in agent.stream("hi")][-1].run.output == "ok"


@pytest.mark.parametrize(
    ("text", "error"),
    [("", {"type": "authentication_error"}), ("One two", {"type": "overloaded_error"})],
)
async def test_an_error_within_a_200_that_is_final_or_follows_text(talk, text, error):
    data = without_its_end("anthropic", Turn(text)) + b"\n" + in_body("anthropic", error)[2]
    agent, server = talk("anthropic", (200, {}, data))
    with pytest.raises(ModelError, match=error["type"]):
        _ = [item async for item in agent.stream("hi")]
    assert len(server.requests) == 1


@pytest.mark.parametrize(("delay", "expected"), [("37s", [37]), ("0.5s", [0.5]), ("40000s", [])])
async def test_geminis_retry_delay_is_waited_for(talk, pauses, delay, expected):
    info = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}
    error = {"code": 429, "message": "Quota exceeded.", "details": [{"violations": []}, info]}
    agent, _ = talk("gemini", (429, {}, json.dumps([{"error": error}]).encode()), "ok")
    [outcome] = await asyncio.gather(agent.run("hi"), return_exceptions=True)
    assert (pauses, isinstance(outcome, ModelError)) == (expected, not expected)
