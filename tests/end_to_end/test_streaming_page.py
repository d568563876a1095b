"""docs/streaming.md and its examples, with the providers' own SDKs and servers on loopback."""

import asyncio
import json
import re
import runpy
from pathlib import Path

import anthropic
import ollama
import openai
import pytest
from google import genai

from model_servers import SIGNATURE, Server, Turn, stream
from toolcrib import Executor, ToolCallStarting

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "streaming.md").read_text("utf-8")
QUESTION = "When is high tide?"
CALLING = Turn("Let me look.", [("get_tide", {"port": "Oban"}, "c1")], is_signed=True)
EVENT_STREAM = {"Content-Type": "text/event-stream"}
# Text that first appears in the event that gives the finish reason.
LAST_EVENT = {
    "openai-chat": b"finish_reason",
    "openai": b"response.completed",
    "anthropic": b"message_delta",
    "gemini": b"finishReason",
    "ollama": b"done_reason",
}


def cut_before(provider, turn, marker):
    """A raw reply that ends, without an error, before the first line that has the marker."""
    body = stream(provider, turn)
    end = body.rfind(b"\n", 0, body.index(marker)) + 1
    return 200, EVENT_STREAM, body[:end]


def openai_client(server):
    return openai.AsyncOpenAI(base_url=server.url, api_key="none", max_retries=0)


def anthropic_client(server):
    return anthropic.AsyncAnthropic(base_url=server.url, api_key="none", max_retries=0)


async def run_page(server, monkeypatch):
    page = {}
    exec("\n".join(re.findall(r"(?ms)^```python\n(.*?)^```", PAGE)), page)
    print("[the loop starts]")
    if server.provider == "openai-chat":
        async with openai_client(server) as client:
            await page["stream_openai"](client, "model", QUESTION)
    elif server.provider == "anthropic":
        async with anthropic_client(server) as client:
            await page["stream_anthropic"](client, "model", QUESTION)
    elif server.provider == "gemini":
        client = genai.Client(api_key="none", http_options={"base_url": server.url})
        contents = [{"role": "user", "parts": [{"text": QUESTION}]}]
        async with client.aio:
            while await page["gemini_turn"](client, "model", contents):
                pass
    else:
        messages = [{"role": "user", "content": QUESTION}]
        async with ollama.AsyncClient(server.url) as client:
            while await page["ollama_turn"](client, "model", messages):
                pass


async def run_example(server, monkeypatch):
    sdk = server.provider.removesuffix("-chat")
    monkeypatch.setenv(f"{sdk.upper()}_BASE_URL", server.url)
    monkeypatch.setenv(f"{sdk.upper()}_API_KEY", "none")
    ask = runpy.run_path(DOCS / f"examples/{sdk}_streaming.py")["ask"]
    assert await ask("model", QUESTION) == "At five past two."


def printed(capsys):
    return capsys.readouterr().out.rpartition("[the loop starts]")[2]


every_loop = pytest.mark.parametrize(
    ("run", "provider"),
    [
        (run_page, "openai-chat"),
        (run_page, "anthropic"),
        (run_page, "gemini"),
        (run_page, "ollama"),
        (run_example, "openai-chat"),
        (run_example, "anthropic"),
    ],
)


@every_loop
async def test_a_loop_prints_text_and_progress(serve, monkeypatch, capsys, run, provider):
    server = Server(serve, provider, CALLING, "At five past two.")
    await run(server, monkeypatch)

    in_order = "Let me look.*started.*reading the tide table.*done.*At five past two"
    assert re.search(in_order, printed(capsys), re.DOTALL)
    # Gemini's SDK writes the schema's key in snake case, which the server's checks do not expect.
    body = server.requests[-1].body if provider == "gemini" else server.bodies[-1]
    history = json.dumps(body)
    assert "High tide in Oban is at 14:05." in history
    assert not re.search('"(parsed|parsed_arguments|parsed_output|index)"', history)
    assert provider == "openai-chat" or SIGNATURE in history


@every_loop
async def test_no_call_runs_if_the_stream_ends_early(serve, monkeypatch, capsys, run, provider):
    two_calls = CALLING._replace(calls=[*CALLING.calls, ("get_tide", {"port": "Wick"}, "c2")])
    server = Server(serve, provider, cut_before(provider, two_calls, LAST_EVENT[provider]))
    with pytest.raises(
        (ConnectionError, RuntimeError), match=r"reply (was complete|is incomplete)"
    ):
        await run(server, monkeypatch)
    assert printed(capsys).strip() == "Let me look."


@pytest.mark.parametrize(
    ("provider", "sdk"),
    [("openai-chat", openai), ("anthropic", anthropic)],
    ids=["openai", "anthropic"],
)
async def test_a_broken_connection_raises(serve, monkeypatch, provider, sdk):
    _, _, body = cut_before(provider, CALLING, LAST_EVENT[provider])
    promises_more = EVENT_STREAM | {"Content-Length": len(body) + 100}
    with pytest.raises(sdk.APIConnectionError):
        await run_page(Server(serve, provider, (200, promises_more, body)), monkeypatch)


@pytest.mark.parametrize(
    ("provider", "error"),
    [
        ("openai-chat", openai.LengthFinishReasonError),
        ("gemini", RuntimeError),
        ("ollama", RuntimeError),
    ],
)
async def test_the_token_limit_raises(serve, monkeypatch, capsys, provider, error):
    with pytest.raises(error):
        await run_page(Server(serve, provider, CALLING._replace(is_cut=True)), monkeypatch)
    assert printed(capsys).strip() == "Let me look."


async def test_anthropics_token_limit_refuses_only_the_unfinished_call(serve, monkeypatch):
    calls = [*CALLING.calls, ("get_tide", '{"port": "Wick", ', "c2")]
    server = Server(serve, "anthropic", Turn(calls=calls, is_cut=True), "At two.")
    await run_page(server, monkeypatch)
    complete, unfinished = server.bodies[-1]["messages"][-1]["content"]
    assert not complete["is_error"]
    assert "Send the call again" in unfinished["content"]


async def test_partial_arguments_that_anthropics_sdk_has_completed_are_refused(serve):
    turn = Turn(calls=[("pay", '{"amount":   1250, "dry_run": true}', "c1")])
    server = Server(serve, "anthropic", cut_before("anthropic", turn, b'"50, '))
    async with (
        anthropic_client(server) as client,
        client.messages.stream(model="model", max_tokens=9, messages=[]) as events,
    ):
        reply = await events.get_final_message()
    assert (reply.stop_reason, reply.content[0].input) == (None, {"amount": 12})

    payments = []

    def pay(amount: int, dry_run: bool = False):
        payments.append(amount)

    [message] = await Executor([pay]).respond(reply, "anthropic")
    assert "cut off" in message["content"][0]["content"]
    assert payments == []


async def test_the_responses_api_returns_only_a_completed_response(serve):
    def get_tide(port: str) -> str:
        return "14:05"

    executor = Executor([get_tide])
    ends_early = cut_before("openai", CALLING, LAST_EVENT["openai"])
    server = Server(serve, "openai", CALLING, CALLING._replace(is_cut=True), ends_early)

    async def take_turn(client):
        async with client.responses.stream(model="model", input=QUESTION) as events:
            text = [e.delta async for e in events if e.type == "response.output_text.delta"]
            response = await events.get_final_response()
        [result] = await executor.respond(response, "openai-responses")
        return "".join(text), result["output"]

    async with openai_client(server) as client:
        assert await take_turn(client) == ("Let me look.", "14:05")
        for _ in range(2):
            with pytest.raises(RuntimeError, match="completed"):
                await take_turn(client)


async def test_a_cancelled_turn_still_has_a_result_for_the_history():
    async def wait() -> None:
        await asyncio.Event().wait()

    def cancel_the_turn(event):
        if isinstance(event, ToolCallStarting):
            turn.cancel()

    executor = Executor([wait], on_event=cancel_the_turn)
    reply = {"content": [{"type": "tool_use", "id": "c1", "name": "wait", "input": {}}]}
    results = []
    turn = asyncio.create_task(executor.respond(reply, "anthropic", into=results))
    with pytest.raises(asyncio.CancelledError):
        await turn
    [message] = executor.render_results(results, "anthropic")
    assert "interrupted" in message["content"][0]["content"]
