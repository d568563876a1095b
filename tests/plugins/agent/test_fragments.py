"""Streamed arguments, however a gateway splits, repeats or restarts them."""

import asyncio
import itertools
import json

import httpx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from model_servers import Turn, framed
from toolcrib import Executor, tool
from toolcrib_agent import AnthropicMessages, Message, ModelRequest, OpenAIChat, OpenAIResponses

MODELS = {"openai-chat": OpenAIChat, "anthropic": AnthropicMessages, "openai": OpenAIResponses}
STYLES = [*MODELS, "openai-chat with the id and name in each chunk"]
NOTE = tool(lambda arguments: arguments, name="note", schema={"type": "object"})
HI, HO = '{"text": "hi"}', '{"text": "ho"}'


def chunk(arguments, name=None, id=None, index=0):
    entry = {"index": index, "id": id, "function": {"name": name, "arguments": arguments}}
    return {"choices": [{"delta": {"tool_calls": [entry]}}]}


def block(pieces, id="c1", input=None):
    start = {"type": "tool_use", "id": id, "name": "note", "input": input or {}}
    yield {"type": "content_block_start", "index": 0, "content_block": start}
    for piece in pieces:
        delta = {"type": "input_json_delta", "partial_json": piece}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}


def item_done(arguments):
    item = {"type": "function_call", "id": "f", "call_id": "c1", "name": "note"}
    return {"type": "response.output_item.done", "item": item | {"arguments": arguments}}


def events(style, pieces):
    if style == "anthropic":
        return [*block(pieces)]
    if style == "openai":
        kind = "response.function_call_arguments.delta"
        deltas = [{"type": kind, "item_id": "f", "delta": piece} for piece in pieces]
        return [*deltas, item_done("".join(pieces))]
    repeated = () if style == "openai-chat" else ("note", "c1")
    return [chunk("", "note", "c1"), *(chunk(piece, *repeated) for piece in pieces)]


def ending(provider, is_cut):
    if provider == "anthropic":
        reason = "max_tokens" if is_cut else "tool_use"
        return {"type": "message_delta", "delta": {"stop_reason": reason}}
    if provider == "openai":
        status = "incomplete" if is_cut else "completed"
        return {"type": f"response.{status}", "response": {"status": status}}
    return {"choices": [{"finish_reason": "length" if is_cut else "tool_calls"}]}


@pytest.fixture
def received(monkeypatch):
    """Return what the tool gets from each call in a stream, or None where a call is refused."""
    bodies = []
    executor = Executor([NOTE])

    async def handle(transport, request):
        return httpx.Response(200, content=bodies.pop())

    async def ignore(text):
        pass

    async def received(style, sent, *, is_cut=False):
        provider = style.split()[0]
        bodies.append(framed(provider, [*sent, ending(provider, is_cut)]))
        model = MODELS[provider]("m", base_url="http://127.0.0.1:1")
        request = ModelRequest(None, [Message("user", "go")], executor, on_text=ignore)
        results = await executor.call_many((await model.reply(request)).calls)
        return [result.value if result.ok else None for result in results]

    monkeypatch.setattr(httpx.AsyncHTTPTransport, "handle_async_request", handle)
    return received


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(
    "pieces",
    [
        ["{}", '{"text":', '"hi"}'],
        ["{", "}", '{"text":', '"hi"}'],
        ["null", "{}", " ", HI],
        ['{"text":', '"hi"}', "{}"],
        ['{"text":', '"hi"}', HI],
        [HI, HI, HI],
        [HI, '{"text":', '"hi"}'],
        ['{"te', '{"text": "h', HI],
        ["{}", '{"text":', '{"text":', '"hi"}', "{}"],
        ['{"text":', '"h', '{"text": ', '"hi"}'],
        ['{"text":', '{"text":', '"hi"}', '"hi"}'],
    ],
    ids="|".join,
)
async def test_repeats_and_restarts_give_one_call(received, style, pieces):
    assert await received(style, events(style, pieces)) == [{"text": "hi"}]


@pytest.mark.parametrize("style", MODELS)
@pytest.mark.parametrize(
    ("pieces", "is_cut"),
    [
        ([HI, HO], False),
        (['{"inner":', HI], False),
        (['{"inner":', "{}"], False),
        (['{"text":', HI], True),
        (["{}", '{"text":'], True),
        (['{"text": "ho', HI], False),
    ],
)
async def test_what_is_in_doubt_does_not_run(received, style, pieces, is_cut):
    assert await received(style, events(style, pieces), is_cut=is_cut) == [None]


async def test_a_placeholder_alone_does_not_run_at_the_token_limit(received):
    assert await received("openai-chat", [chunk("{}", "note", "c1")], is_cut=True) == [None]


def split(text, cuts):
    return [text[start:end] for start, end in itertools.pairwise([0, *sorted(cuts), len(text)])]


@pytest.mark.parametrize("style", STYLES)
async def test_every_way_to_split_an_object_that_looks_like_a_restart(received, style):
    tokens = ['{"a":', '{"a":', "{}", "}", ',"b":"', "{}", '"}']
    ends = [*itertools.accumulate(map(len, tokens[:-1]))]
    text = "".join(tokens)
    for count in range(len(ends) + 1):
        for cuts in itertools.combinations(ends, count):
            assert await received(style, events(style, split(text, cuts))) == [json.loads(text)]


TEXTS = st.text('{}"\\a: \n', max_size=4)
VALUES = st.recursive(
    st.none() | st.integers(0, 11) | TEXTS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXTS, inner, max_size=2),
    max_leaves=5,
)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dictionaries(TEXTS, VALUES, max_size=2), st.sampled_from(STYLES), st.data())
def test_any_object_in_any_fragments(received, value, style, data):
    text = json.dumps(value)
    pieces = split(text, data.draw(st.lists(st.integers(0, len(text)))))

    async def check():
        for sent in (pieces, ["{}", *pieces], [*pieces, text], [*itertools.accumulate(pieces)]):
            assert await received(style, events(style, sent)) == [value], sent

    asyncio.run(check())


@pytest.mark.parametrize(
    ("style", "sent", "texts"),
    [
        ("openai-chat", [chunk(HI, "note", "c1"), chunk(HO, "note", "c1")], [HI, HO]),
        ("openai-chat", [chunk(HI, "note", "c1"), chunk(HI, "note", "c2")], [HI, HI]),
        ("openai-chat", [chunk(HI, "note", "c1"), chunk(HI, "note", "c1", 1)], [HI, HI]),
        ("openai-chat", [chunk(HI, "note"), chunk("", "note"), chunk(HI)], [HI, HI]),
        ("openai-chat", [chunk("{}", "note"), chunk(HI, "note")], ["{}", HI]),
        ("openai-chat", [chunk(HI[:4], "note", "c1"), chunk(HI[4:], None, "c2")], [HI]),
        ("openai-chat", [chunk(HI[:4], "note", "c1"), chunk(HI[4:], None, "c1", 1)], [HI]),
        ("openai-chat", [chunk({}, "note", "c1"), chunk(HI)], [HI]),
        ("anthropic", [*block([HI]), *block([HO], "c2")], [HI, HO]),
        ("anthropic", [*block([HI[:4]]), *block([HI])], [HI]),
        ("anthropic", [*block(["{}"], input={"text": "hi"})], [HI]),
        ("openai", [item_done(HI), item_done(HI)], [HI]),
        ("openai", [*events("openai", [HI])[:-1], item_done("{}")], [HI]),
    ],
)
async def test_calls_are_neither_merged_nor_doubled(received, style, sent, texts):
    assert await received(style, sent) == [*map(json.loads, texts)]


@pytest.mark.parametrize("sent", ['{"text": "a\n\tb"}', '{}{"text": "a\n\tb"}'])
@pytest.mark.parametrize("provider", MODELS)
async def test_the_history_has_the_arguments_as_strict_json(talk, ask, provider, sent):
    turn = Turn(calls=[("note<|channel|>commentary", sent, "c1")])
    agent, server = talk(provider, turn, "ok", tools=[NOTE])
    assert (await ask(agent)).results[0].value == {"text": "a\n\tb"}
    replayed = json.dumps(server.bodies[1])
    arguments = json.dumps({"text": "a\n\tb"})
    assert (arguments if provider == "anthropic" else json.dumps(arguments)) in replayed
    assert "commentary" not in replayed
