"""With an `on_overflow` handler, a result stays whole through middleware and is cut last."""

import json
import logging

import pytest

from toolcrib import (
    Executor,
    ToolCall,
    ToolCallCompleted,
    ToolContext,
    ToolcribError,
    ToolError,
    ToolResult,
    after_permission,
    every_call,
    on_overflow,
    render,
    tool,
)

NUMBERS = list(range(2000))
TEXT = json.dumps(NUMBERS)


def returning(value, **options):
    def produce():
        if isinstance(value, Exception):
            raise value
        return value

    return tool(produce, description="Return a value.", **options)


@pytest.fixture
def received():
    return []


@pytest.fixture
def handler(received):
    @on_overflow
    async def handler(call, result):
        received.append(result.content)
        return result.replace(content="short")

    return handler


@pytest.mark.parametrize(
    "value",
    [
        NUMBERS,
        TEXT,
        TEXT.encode(),
        ToolResult(TEXT, value={"for the program": 1}),
        ToolResult(NUMBERS),
        ToolResult(render(NUMBERS, 500), value=NUMBERS),
        ToolError(TEXT),
    ],
    ids=["list", "text", "bytes", "result", "structure as content", "cut by the tool", "error"],
)
async def test_the_handler_receives_the_whole_text(value, handler, received):
    executor = Executor([returning(value)], max_output=500, middleware=[handler])
    assert (await executor.call("produce")).content == "short"
    assert received == [TEXT]


@pytest.mark.parametrize("options", [{"max_output": None}, {"max_output": len(TEXT)}])
async def test_a_result_within_the_tools_own_limit_is_left_alone(options, handler, received):
    executor = Executor([returning(NUMBERS, **options)], max_output=500, middleware=[handler])
    assert (await executor.call("produce")).content == TEXT
    assert not received


async def test_a_value_that_the_text_does_not_show_stays_hidden(handler, received):
    private = ToolResult("a [... 5 items cut ...] b", value=NUMBERS)
    executor = Executor([returning(private)], max_output=500, middleware=[handler])
    assert (await executor.call("produce")).content == private.content
    assert not received


@pytest.mark.parametrize("stage", [every_call, lambda layer: layer, after_permission])
async def test_middleware_can_redact_the_part_that_will_be_cut(stage, handler, received):
    async def hide(call, next):
        result = await next(call)
        return result.replace(content=result.content.replace("1000", "***"))

    executor = Executor([returning(NUMBERS)], max_output=500, middleware=[handler, stage(hide)])
    result = await executor.call("produce")
    assert received == [TEXT.replace("1000", "***")]
    assert result.metadata["toolcrib.stale_value"]


async def test_middleware_that_renders_a_new_value_loses_nothing(handler, received):
    async def reverse(call, next):
        value = (await next(call)).value[::-1]
        return ToolResult(render(value, call.context.max_output), value=value)

    await Executor([returning(NUMBERS)], max_output=500, middleware=[reverse, handler]).call(
        "produce"
    )
    assert received == [json.dumps(NUMBERS[::-1])]


async def test_listeners_receive_the_short_result_and_its_value_is_not_stale(handler):
    events = []
    executor = Executor(
        [returning(NUMBERS)], max_output=500, middleware=[handler], on_event=events.append
    )
    await executor.call("produce")
    [result] = [event.result for event in events if isinstance(event, ToolCallCompleted)]
    assert (result.content, result.value, result.metadata) == ("short", NUMBERS, {})


async def raises(call, result):
    raise OSError("disk full")


async def declines(call, result):
    return result


async def returns_text(call, result):
    return "short"


@pytest.mark.parametrize(
    ("faulty", "logged"), [(raises, "disk full"), (declines, ""), (returns_text, "returned str")]
)
async def test_the_result_survives_a_handler_that_does_not_shorten_it(faulty, logged, caplog):
    executor = Executor([returning(TEXT)], max_output=500, middleware=[on_overflow(faulty)])
    with caplog.at_level(logging.ERROR):
        result = await executor.call("produce")
    assert result.ok
    assert result.content == render(TEXT, 500)
    assert logged in caplog.text


async def test_a_value_that_is_too_large_to_write_out_is_cut_as_usual(handler, received):
    value = ["x" * 1_000_000] * 40
    result = await Executor([returning(value)], middleware=[handler]).call("produce")
    assert result.content == render(value, 20_000)
    assert not received


@pytest.mark.parametrize("has_handler", [True, False])
async def test_a_handed_over_result_has_the_second_tools_limit(has_handler, handler):
    @every_call
    async def copy(call, next):
        return (await next(call)).replace(metadata={"seen": True})

    first = returning(ToolCall("produce"), name="first")
    tools = [first, returning(TEXT, max_output=None)]
    executor = Executor(tools, max_output=500, middleware=[copy, handler][: 1 + has_handler])
    assert (await executor.call("first")).content == TEXT


def test_a_handler_must_be_a_function():
    with pytest.raises(ToolcribError, match="on_overflow takes"):
        on_overflow("keep")


@pytest.mark.parametrize("value", [NUMBERS, tuple(NUMBERS), TEXT])
def test_render_can_refuse_to_cut(value):
    assert render(value, len(TEXT), cut=False) == TEXT
    for limit in (len(TEXT) - 1, 10):
        with pytest.raises(ValueError, match="the value is over"):
            render(value, limit, cut=False)


@pytest.mark.parametrize("how", ["handover", "nested call"])
@pytest.mark.parametrize("value", [NUMBERS, ToolResult(TEXT, value=1)], ids=["value", "text"])
async def test_only_the_outer_result_reaches_the_handler(how, value, handler, received):
    async def outer(context: ToolContext):
        """Pass a result on."""
        return ToolCall("produce") if how == "handover" else await context.executor.call("produce")

    @every_call
    async def hide(call, next):
        result = await next(call)
        if call.name == "outer":
            return result.replace(content=result.content.replace("1000", "***"))
        return result

    tools = [outer, returning(value, max_output=300)]
    await Executor(tools, max_output=500, middleware=[handler, hide]).call("outer")
    assert received == [TEXT.replace("1000", "***")]


async def test_a_tool_receives_a_nested_result_as_it_would_without_a_handler(handler, received):
    async def outer(context: ToolContext):
        """Use a result."""
        return (await context.executor.call("produce")).content == render(NUMBERS, 500)

    executor = Executor([outer, returning(NUMBERS)], max_output=500, middleware=[handler])
    assert (await executor.call("outer")).value is True
    assert not received


async def test_after_a_handover_the_handler_is_given_the_second_tools_limit():
    @on_overflow
    async def name_the_limit(call, result):
        return result.replace(content=str(call.context.max_output))

    tools = [returning(ToolCall("produce"), name="first"), returning(TEXT, max_output=300)]
    executor = Executor(tools, max_output=None, middleware=[name_the_limit])
    assert (await executor.call("first")).content == "300"
