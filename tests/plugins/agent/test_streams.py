"""Providers' streams: however they are split or bent, they give what a whole reply gives."""

import contextlib
import json

import httpx
import pytest

from model_servers import Server, Turn, framed, stream
from toolcrib import run_sync
from toolcrib_agent import Agent, TurnCompleted

TEXT = "Tide \u2028at \U0001f30a Å\n\ndata: x"
CALLS = [("tide", {"port": "Å\u0085"}, "c1"), ("tide", {"port": "B"}, "c2")]
TURN = Turn(TEXT, CALLS, is_signed=True)


def tide(port: str) -> str:
    return port


async def first_reply(agent):
    """The text as it came, and the message."""
    pieces = []
    async with contextlib.aclosing(agent.stream("go")) as items:
        async for item in items:
            if isinstance(item, TurnCompleted):
                return "".join(pieces), item.message
            pieces += [item] * isinstance(item, str)
    raise AssertionError("no reply")


@pytest.fixture
def arriving(monkeypatch):
    """Bytes reach the client in just these chunks, which a socket cannot promise."""
    chunks = []

    async def body():
        for chunk in chunks:
            yield chunk

    async def handle(transport, request):
        return httpx.Response(200, content=body())

    monkeypatch.setattr(httpx.AsyncHTTPTransport, "handle_async_request", handle)
    return chunks


async def test_a_stream_gives_the_message_of_a_whole_reply(talk, provider):
    agent, _ = talk(provider, TURN, TURN, tools=[tide], max_iterations=1)
    assert await first_reply(agent) == (TEXT, (await agent.run("go")).messages[1])


async def test_a_stream_may_be_split_anywhere(talk, provider, arriving):
    agent, _ = talk(provider, tools=[tide])
    arriving[:] = [data := stream(provider, TURN)]
    text, message = expected = await first_reply(agent)
    assert (text, len(message.calls)) == (TEXT, 2)
    for ending in (b"\n", b"\r\n", b"\r"):
        spelt = b"\xef\xbb\xbf" + data.replace(b"\r\n", b"\n").replace(b"\n", ending)
        for size in range(1, 8):  # between them, these cut at every byte with every neighbour
            for first in range(size):
                rest = (spelt[start : start + size] for start in range(first, len(spelt), size))
                arriving[:] = [spelt[:first], *rest]
                assert await first_reply(agent) == expected, (ending, size, first)


def fragment(index=None, id=None, name=None, arguments=None):
    function = {"name": name, "arguments": arguments}
    entry = {"index": index, "id": id, "function": {k: v for k, v in function.items() if v}}
    return {key: value for key, value in entry.items() if value is not None}


A, B = '{"port": "A"}', '{"port": "B"}'


@pytest.mark.parametrize(
    ("chunks", "ports"),
    [
        ([[(0, "c1", "tide", A)], [(0, "c2", "tide", B)]], "AB"),
        (
            [[(None, "c1", "tide", A)], [(None, "c2", "tide", B[:4])], [(None, None, None, B[4:])]],
            "AB",
        ),
        ([[(None, None, "tide", A)], [(None, None, "tide", B)]], "AB"),
        (
            [
                [(0, "c1", "tide", A[:4]), (1, "c2", "tide", B[:9])],
                [(0, None, None, A[4:])],
                [(1, None, None, B[9:])],
            ],
            "AB",
        ),
        ([[(0, "c1", "tide"), (0, None, None, A[:4])], [(0, None, None, A[4:])]], "A"),
        ([[(0, "c1", "tide", A[:4])], [(0, "c1", "tide", A[4:])]], "A"),
    ],
    ids=["one index", "no index", "no id", "interleaved", "two entries", "a repeated name"],
)
async def test_the_fragments_of_calls_in_chat(talk, chunks, ports):
    deltas = [{"tool_calls": [fragment(*entry) for entry in chunk]} for chunk in chunks]
    data = framed("openai-chat", [{"choices": [{"delta": delta}]} for delta in deltas])
    agent, server = talk("openai-chat", (200, {}, data), "ok", tools=[tide])
    run = [item async for item in agent.stream("go")][-1].run
    assert [result.content for result in run.results] == [*ports]
    assert len(server.bodies[1]["messages"][1]["tool_calls"]) == len(ports)


async def test_a_server_that_does_not_stream(talk):
    reply = json.dumps({"choices": [{"message": {"content": "hi"}}]}, indent=1).encode()
    assert (await first_reply(talk("openai-chat", (200, {}, reply))[0]))[0] == "hi"


def read_by_sdk(provider, url):
    """The text and the calls that the vendor's own client finds in a stream."""
    asking = {"model": "m", "messages": [{"role": "user", "content": "go"}]}
    if provider.startswith("openai"):
        import openai

        with openai.OpenAI(base_url=url, api_key="k") as client:
            if provider == "openai":
                with client.responses.stream(model="m", input="go") as events:
                    response = events.get_final_response()
                calls = [item for item in response.output if item.type == "function_call"]
                return response.output_text, [(c.name, json.loads(c.arguments)) for c in calls]
            with client.chat.completions.stream(**asking) as events:
                message = events.get_final_completion().choices[0].message
            functions = [call.function for call in message.tool_calls]
            return message.content, [(f.name, json.loads(f.arguments)) for f in functions]
    if provider == "anthropic":
        import anthropic

        with (
            anthropic.Anthropic(base_url=url, api_key="k") as client,
            client.messages.stream(max_tokens=9, **asking) as events,
        ):
            _, text, *calls = events.get_final_message().content
        return text.text, [(call.name, call.input) for call in calls]
    if provider == "gemini":
        from google import genai

        options = {"base_url": url, "api_version": "v1beta"}
        with genai.Client(api_key="k", http_options=options) as client:
            chunks = [*client.models.generate_content_stream(model="m", contents="go")]
        parts = [part for chunk in chunks for part in chunk.parts]
        calls = [part.function_call for part in parts if part.function_call]
        return "".join(part.text or "" for part in parts), [(c.name, c.args) for c in calls]
    import ollama

    with ollama.Client(url) as client:
        messages = [chunk.message for chunk in client.chat(stream=True, **asking)]
    functions = [call.function for message in messages for call in message.tool_calls or ()]
    return "".join(m.content for m in messages), [(f.name, f.arguments) for f in functions]


def test_the_vendors_sdk_reads_the_test_server_and_asks_at_the_same_path(serve, provider):
    turn = Turn("High tide", [("tide", {"port": "Å"}, "c1"), CALLS[1]], is_signed=True)
    server = Server(serve, provider, turn, turn)
    assert read_by_sdk(provider, server.url) == (turn.text, [call[:2] for call in turn.calls])
    run_sync(first_reply(Agent(f"{provider}:m", model_options={"base_url": server.url})))
    assert server.requests[0].path == server.requests[1].path
