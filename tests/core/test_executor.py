"""Arguments in, results out."""

import dataclasses
import datetime as dt
import enum
import json
import uuid
from decimal import Decimal
from pathlib import PurePosixPath
from types import SimpleNamespace
from typing import Any, Literal

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolcrib import (
    Attachment,
    Executor,
    ToolCall,
    ToolContext,
    ToolcribError,
    ToolError,
    ToolResult,
    tool,
)


def add(a: int, b: int = 0) -> int:
    return a + b


def echo(x: Any = None):
    return x


def giving(value, **options):
    return Executor([tool(lambda: value, name="give")], **options).call_sync("give")


def raising(error, **options):
    def fail():
        raise error

    return Executor([fail], **options).call_sync("fail")


def test_all_faults_come_at_once():
    assert Executor([add]).call_sync("add", '{"b": "x", "aa": 1}').content == (
        "Invalid arguments for add:\n"
        "- a: required but missing, expected integer\n"
        '- b: expected integer, got "x"\n'
        '- aa: unknown key. Did you mean "a"? Valid keys: a, b.'
    )


def test_an_unknown_tool_lists_close_names_but_no_hidden_one():
    executor = Executor([add, tool(echo, name="adder", hidden=True)])
    result = executor.call_sync("addd")
    assert (result.error, result.ok) == ("unknown_tool", False)
    assert result.content == 'There is no tool named "addd". Did you mean "add"? Tools: add.'
    assert [entry["function"]["name"] for entry in executor.schemas("openai-chat")] == ["add"]
    assert executor.call_sync("adder").ok


def nested(depth):
    return '{"x":' + "[" * (depth - 1) + "]" * (depth - 1) + "}"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ('{"x": 5', "not valid JSON"),
        ("[1]", "must be a JSON object, got [1]"),
        ('{"x": NaN}', "NaN is not a finite number"),
        ('{"x": 1e999}', "1e999 is not a finite number"),
        ({"x": float("nan")}, "nan cannot be written as JSON"),
        ({"x": object()}, "type object cannot be written as JSON"),
        (nested(101), "100 levels"),
        (nested(100_000), "100 levels"),
        (json.loads(nested(101)), "100 levels"),
        ('{"x": "' + "a" * 11_000_000 + '"}', "10 MB"),
        ('{"x": "' + "é" * 6_000_000 + '"}', "10 MB"),
        ({"x": "a" * 11_000_000}, "10 MB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unreadable_arguments(arguments, words):
    result = Executor([echo]).call_sync("echo", arguments)
    assert result.error == "invalid_arguments"
    assert words in result.content


def test_arguments_just_within_the_limits():
    for arguments in (nested(100), json.loads(nested(100)), {"x": "[" * 9_000_000}):
        assert Executor([echo]).call_sync("echo", arguments).ok


@pytest.mark.parametrize("blank", ["", " ", "null", None])
def test_empty_arguments_are_a_repair(blank):
    assert Executor([echo]).call_sync("echo", blank).metadata["repairs"]
    assert Executor([echo], repair=False).call_sync("echo", blank).error == "invalid_arguments"


@dataclasses.dataclass
class Sum:
    op: Literal["+"]
    of: "Sum | Product | int"


@dataclasses.dataclass
class Product:
    op: Literal["*"]
    of: "Sum | Product | int"


def test_faults_are_found_in_deep_unions_and_long_lists():
    def work(tree: Sum | Product, words: list[str]): ...

    tree = "oops"
    for _ in range(90):
        tree = {"op": "*", "of": tree}
    result = Executor([work]).call_sync(
        "work", json.dumps({"tree": tree, "words": [1] * 2_000_000})
    )
    lines = result.content.splitlines()
    assert lines[1].startswith("- tree" + ".of" * 90 + ": expected")
    assert (len(lines), lines[-1]) == (52, "- and more faults, not listed")


@pytest.mark.parametrize(
    ("schema", "sent", "words"),
    [
        ({"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}, {}, '"required": ["b"]'),
        ({"allOf": [{"required": ["a"]}]}, {}, "a: required but missing"),
        ({"properties": {"a/b~": False}}, {"a/b~": 1}, "a/b~: no value is allowed here"),
        ({"patternProperties": {"^n": {"type": "integer"}}}, {"n1": "x"}, "n1: expected integer"),
        ({"properties": {"a": {"not": {"const": 1}}}}, {"a": 1}, 'a: expected to satisfy {"not"'),
        ({"properties": {"a": {"type": ["string", "null"]}}}, {"a": []}, "expected string or null"),
        ({"properties": {"a": {"pattern": "x+y"}}}, '{"a": "\\ud800"}', "surrogate"),
    ],
)
def test_faults_against_raw_schemas(schema, sent, words):
    result = Executor([tool(lambda sent: sent, name="t", schema=schema)]).call_sync("t", sent)
    assert result.error == "invalid_arguments"
    assert words in result.content


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
)


@given(st.text() | JSON.map(json.dumps) | JSON.map(lambda value: json.dumps({"a": value})))
def test_no_text_makes_a_call_raise(text):
    assert Executor([add]).call_sync("add", text).error in (None, "invalid_arguments")


@given(st.lists(JSON), st.integers(100, 2000))
def test_structured_results_are_valid_json_within_the_limit(value, limit):
    content = giving(value, max_output=limit).content
    assert len(content) <= limit
    assert json.loads(content) == value or len(json.dumps(value, ensure_ascii=False)) > limit


class Stubborn:
    def __repr__(self):
        raise RuntimeError


class Model(pydantic.BaseModel):
    day: dt.date


def circular():
    items = [1]
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("value", "content"),
    [
        ("größe", "größe"),
        (None, "null"),
        (True, "true"),
        (dt.date(2030, 1, 2), "2030-01-02"),
        (b"text", "text"),
        (b"\xff\0", "[2 bytes of binary data]"),
        ("a\ud800", "a\\ud800"),
        ({"é": {2, 1}, 1: (Decimal("1.10"),)}, '{"é": [1, 2], "1": ["1.10"]}'),
        ([uuid.UUID(int=0).int, PurePosixPath("a"), enum.Enum("E", "A").A], '[0, "a", 1]'),
        ([Sum("+", 1), Model(day="2030-01-02")], '[{"op": "+", "of": 1}, {"day": "2030-01-02"}]'),
        ([float("nan"), float("inf")], '["nan", "inf"]'),
        (circular(), '[1, "[circular]"]'),
        (object(), "<object object>"),
        ([Stubborn(), 1j], '["<Stubborn object>", "1j"]'),
        ([10**5000], '["[an integer of about 5,000 digits]"]'),
    ],
    ids=lambda value: type(value).__name__,
)
def test_rendering(value, content):
    result = giving(value)
    assert (result.ok, result.content) == (True, content)
    assert result.value is value


def test_a_long_text_keeps_its_head_and_tail():
    text = "".join(f"line {n}\n" for n in range(450_000)) + "the key fact"
    result = giving(text)
    assert len(result.content) <= 20_000
    assert result.content.startswith("line 0\n")
    assert result.content.endswith("the key fact")
    assert f"{len(text) - 19_960:,} characters cut" in result.content
    assert result.value == text
    for limit, length in ((500, 500), (None, len(text))):
        own = Executor([tool(lambda: text, name="t", max_output=limit)]).call_sync("t")
        assert length - 10 < len(own.content) <= length


def test_a_huge_structure_is_abridged_to_valid_json():
    rows = json.loads(giving({"rows": [{"n": n} for n in range(1_000_000)]}).content)["rows"]
    assert (rows[0], rows[-1], len(rows) > 500) == ({"n": 0}, {"n": 999_999}, True)
    assert f"[... {1_000_000 - len(rows) + 1:,} items cut ...]" in rows
    doubled = []
    for _ in range(80):
        doubled = [doubled, doubled]
    assert "too large to show" in json.loads(giving(doubled).content)


def test_a_tool_error_goes_to_the_model_as_it_stands(caplog):
    result = raising(ToolError("No such city: try another."), mask_errors=True)
    assert (result.error, result.content, caplog.text) == (
        "failed",
        "No such city: try another.",
        "",
    )


def test_an_unexpected_error_is_logged_capped_and_can_be_masked(caplog):
    error = OSError("password=hunter2")
    assert raising(error).content == "fail failed with OSError: password=hunter2"
    assert "Traceback" in caplog.text
    masked = raising(error, mask_errors=True)
    assert ("hunter2" in masked.content, masked.exception) == (False, error)
    assert len(raising(ValueError("x" * 1_000_000)).content) <= 20_000


def test_calls_are_never_cached():
    numbers = iter(range(1, 4))
    executor = Executor([tool(lambda: next(numbers), name="next")])
    assert [executor.call_sync("next").value for _ in range(3)] == [1, 2, 3]


def test_the_model_cannot_choose_the_context():
    def my_orders(status: str, context: ToolContext):
        return context.deps

    result = Executor([my_orders]).call_sync("my_orders", {"status": "", "context": "acct-2"})
    assert "context: unknown key" in result.content
    assert tool(my_orders)("open", ToolContext()) is None


@pytest.mark.parametrize("option", ["timeout", "max_output", "max_concurrency", "permissions"])
def test_a_wrong_option_raises(option):
    with pytest.raises(ToolcribError, match=option):
        Executor([add], **{option: 0})


async def test_respond_answers_each_call_in_order_with_images_after():
    def chart():
        files = [Attachment(b"png", "image/png", "a.png"), Attachment(b"pdf", "application/pdf")]
        return ToolResult("Drawn.", metadata={"rows": 2}, attachments=files)

    def entry(name, arguments, call_id):
        return SimpleNamespace(id=call_id, function=SimpleNamespace(name=name, arguments=arguments))

    executor = Executor([add, chart])
    calls = [entry("chart", "{}", "c1"), entry("add", '{"a": 1}', "c1"), entry("add", "{", None)]
    drawn, added, failed, images = await executor.respond(
        SimpleNamespace(tool_calls=calls), "openai-chat"
    )
    assert drawn["tool_call_id"] == "c1"
    assert "application/pdf" in drawn["content"]
    assert len({message["tool_call_id"] for message in (drawn, added, failed)}) == 3
    assert (added["content"], failed["content"][:6]) == ("1", "Error:")
    assert images["content"][1]["image_url"] == {"url": "data:image/png;base64,cG5n"}
    assert await executor.respond({"role": "assistant", "content": "hi"}, "openai-chat") == []
    [result] = await executor.call_many([ToolCall("chart", id="c9")])
    assert (result.value, result.metadata, result.call.id) == ("Drawn.", {"rows": 2}, "c9")


def test_exported_schemas_are_copies():
    executor = Executor([add])
    executor.schemas("openai-chat")[0]["function"]["parameters"]["properties"].clear()
    assert executor.call_sync("add", {"a": 1}).ok
    with pytest.raises(ToolcribError, match='Did you mean "openai-chat"'):
        executor.schemas("openai")
