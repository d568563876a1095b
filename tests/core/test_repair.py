"""What models really send."""

import dataclasses
import enum
import json
from typing import Annotated, Any, Literal

import pytest
from annotated_types import Le

from toolcrib import Answer, Executor, Permissions, tool


@dataclasses.dataclass
class Box:
    w: int
    max_load: float = 1.0


@dataclasses.dataclass
class Bag:
    kind: Literal["bag"]
    litres: int


class Speed(enum.Enum):
    NEXT_DAY = "next_day"
    SLOW = "slow"


def taking(hint, **options):
    def take(x):
        return x

    take.__annotations__ = {"x": hint}
    return Executor([take], **options)


def raw(schema, **options):
    return Executor([tool(lambda arguments: arguments, name="take", schema=schema)], **options)


@pytest.mark.parametrize(
    ("hint", "sent", "meant"),
    [
        (int, '"3"', 3),
        (int, '" -3.0 "', -3),
        (int, '"12345678901234567890123"', 12345678901234567890123),
        (float, '"1e-3"', 0.001),
        (bool, '"False"', False),
        (str, "7", "7"),
        (str, "1.10", "1.10"),
        (Box, r'"{\"w\": \"2\"}"', Box(2)),
        (Box, '{"W": 2, "maxLoad": "3"}', Box(2, 3)),
        (Box, '{"w": 2, "max_load": null}', Box(2)),
        (list[int] | None, '"[4,5]"', [4, 5]),
        (list[int], '"(4, 5,)"', [4, 5]),
        (list[int], '"4"', [4]),
        (list[str], '"a, b"', ["a, b"]),
        (list[str], '"[draft] notes"', ["[draft] notes"]),
        (list[Box], '{"w": 1}', [Box(1)]),
        (list[list[int]], "[[1], 2]", [[1], [2]]),
        (list[list[int]], '[["1"], "[2]"]', [[1], [2]]),
        (list[tuple[int, int]], "[1, 2]", [(1, 2)]),
        (tuple[int, str], '["1", 2]', (1, "2")),
        (dict[str, int], '{"maxLoad": "1"}', {"maxLoad": 1}),
        (dict[Speed, int], '{"SLOW": 1}', {Speed.SLOW: 1}),
        (Speed, '"Next Day"', Speed.NEXT_DAY),
        (Literal[8, 16], '"16"', 16),
        (Literal["8", "16"], "16", "16"),
        (int | list[int], '"3"', 3),
        (Box | Bag, '{"kind": "BAG", "litres": "2"}', Bag("bag", 2)),
    ],
)
def test_a_value_is_read_as_its_schema_says(hint, sent, meant):
    executor, text = taking(hint), f'{{"x": {sent}}}'
    result = executor.call_sync("take", text)
    assert (result.value, type(result.value)) == (meant, type(meant)), result.content
    assert all(note.startswith("x") for note in result.metadata["repairs"])
    as_raw = raw(executor.registry["take"].descriptor.schema).call_sync("take", text)
    assert as_raw.value == result.call.arguments
    assert taking(hint, repair=False).call_sync("take", text).error == "invalid_arguments"


@pytest.mark.parametrize(
    ("hint", "sent"),
    [
        *((int, v) for v in (3.5, True, "3.5", "true", "", "1,000", "0x10", "٣", None, [3])),
        (int, "3.0000000000000000001"),
        *((float, v) for v in ("NaN", "inf", "1e999", "1_0")),
        *((bool, v) for v in (1, "1", "yes")),
        *((str, v) for v in (True, None, ["a"], {"a": 1})),
        *((list[str], v) for v in ('["a", "b', '["a", "b"', "", "null", None, "[1 2]")),
        (list[list[int]], [1, 2]),
        (Box, '{"w": 2'),
        (Box, {"w": 1, "maxLoad": 1, "MAX_LOAD": 2}),
        (Box, {"w": 1, "W": 2}),
        (Speed, "slower"),
        (Literal["on_off", "onOff"], "ON OFF"),
        (Literal["A", "C"], "A-"),
        (Literal["C", "Go"], "c++"),
        (Literal["15", "v1"], "1.5"),
        (Annotated[int, Le(5)], "6"),
    ],
)
def test_nothing_is_guessed(hint, sent):
    assert taking(hint).call_sync("take", {"x": sent}).error == "invalid_arguments"


@pytest.mark.parametrize("hint", [str, Any, str | int, str | list[int]])
@pytest.mark.parametrize("sent", ["3", "[1]", "true"])
def test_what_is_valid_stays_even_beside_a_repair(hint, sent):
    def pair(x: hint, n: int):
        return x

    assert Executor([pair]).call_sync("pair", {"x": sent, "n": 1}).metadata == {}
    result = Executor([pair]).call_sync("pair", {"x": sent, "n": "1"})
    assert (result.value, result.metadata) == (sent, {"repairs": ['n: read "1" as integer']})


@pytest.mark.parametrize(
    ("sent", "meant"),
    [
        (json.dumps('{"x": "hi"}'), "hi"),
        ('```json\n{"x": "hi"}\n```', "hi"),
        ('```{"x": "a ``` b\\n```"}```', "a ``` b\n```"),
        (json.dumps('```\n{"x": "hi",}\n```'), "hi"),
        (
            "{'x': [True, None, 'it\\'s', \"True, ]\", '\\xe9'],}",
            [True, None, "it's", "True, ]", "é"],
        ),
        ('\ufeff{"x": "\\ud83d\\ude00\\/", }', "\U0001f600/"),
    ],
)
def test_wrapping_is_taken_off_and_the_contents_left_alone(sent, meant):
    assert taking(Any).call_sync("take", sent).value == meant
    assert not taking(Any, repair=False).call_sync("take", sent).ok


@pytest.mark.parametrize(
    "sent",
    [
        *("[1]", '"hi"', '{"x": NaN}', "{'x': nan}", "{'x': 'a' 'b'}", "{'x': (1)}", "{'x': [1)}"),
        *('{"x": [,]}', '{"x": [1,,]}', "{x: 1}", '{"x": 1}{"x": 2}', 'Sure: {"x": 1}'),
        *("{'x': 'C:\\dir'}", "{'x': 1 2}", "{'x': {1, 2}}", "{'x': __import__('os')}", "}"),
    ],
)
def test_text_that_is_not_clear_is_refused(sent):
    assert taking(Any).call_sync("take", sent).error == "invalid_arguments"


@pytest.mark.parametrize(
    "whole",
    [
        '{"x": ["Dear te\\u00e9", -1.5e+3, true, null, {"a": 1}]}',
        "{'x': ['Dear te', 1]}",
        json.dumps('{"x": 1}'),
    ],
)
def test_a_call_that_was_cut_off_is_told_so(whole):
    for end in range(1, len(whole)):
        result = taking(Any).call_sync("take", whole[:end])
        assert (result.error, "cut off" in result.content) == ("invalid_arguments", True), end


def test_null_is_an_omission_only_where_it_is_no_value():
    def page(q: str, size: int = 20, after: str | None = "start"):
        return size, after

    executor, sent = Executor([page]), {"q": "a", "size": None, "after": None}
    assert executor.call_sync("page", sent).value == (20, None)
    remote = raw(executor.registry["page"].descriptor.schema)
    assert remote.call_sync("take", sent).value == {"q": "a", "after": None}
    assert remote.call_sync("take", {"q": "a"}).value == {"q": "a"}
    assert sent["size"] is None


def test_the_error_names_what_repair_could_not_mend():
    content = taking(Box | None).call_sync("take", {"x": '{"w": "2", "max_lode": 1}'}).content
    assert content.splitlines()[1:] == [
        '- x.max_lode: unknown key. Did you mean "max_load"? Valid keys: w, max_load.'
    ]
    cities = raw({"properties": {"c": {"enum": [*(f"City {n}" for n in range(500)), "Zagreb"]}}})
    assert 'the closest: "Zagreb"' in cities.call_sync("take", {"c": "Zagrep"}).content


def test_raw_schemas_with_references_and_conditions():
    node = {"properties": {"n": {"type": "integer"}, "next": {"$ref": "#/definitions/a%20b"}}}
    schema = {
        "allOf": [{"$ref": "#/definitions/a%20b"}],
        "definitions": {"a b": node | {"type": "object"}},
        "patternProperties": {"^is": {"type": "boolean"}},
        "if": {"required": ["n"]},
        "then": {"properties": {"m": {"oneOf": [{"type": "number"}, {"type": "null"}]}}},
    }
    sent = {"n": "1", "next": '{"next": {"n": "2"}}', "isOn": "true", "m": "2.5", "other": "3"}
    meant = {"n": 1, "next": {"next": {"n": 2}}, "isOn": True, "m": 2.5, "other": "3"}
    assert raw(schema).call_sync("take", sent).value == meant


def test_keys_that_are_invited_are_not_renamed():
    def search(n: int, max_results: int = 5, **others: str):
        return max_results, others

    result = Executor([search]).call_sync("search", {"N": "1", "maxResults": "x"})
    assert result.value == (5, {"maxResults": "x"})


def test_work_and_depth_are_bounded():
    arm = {"type": "object", "properties": {"a": {"$ref": "#/$defs/n"}, "b": {"type": "integer"}}}
    schema = {"$ref": "#/$defs/n", "$defs": {"n": {"anyOf": [arm, arm | {"minProperties": 1}]}}}
    sent = {}
    for _ in range(12):
        sent = {"b": "x", "a": sent}
    assert raw(schema).call_sync("take", sent).error == "invalid_arguments"
    lists = raw({"properties": {"x": {"type": "array", "items": {"$ref": "#/properties/x"}}}})
    assert lists.call_sync("take", {"x": 1}).error == "invalid_arguments"
    assert lists.call_sync("take", {"x": "[" * 100 + "]" * 100}).error == "invalid_arguments"
    result = taking(list[int]).call_sync("take", {"x": ["1"] * 5000})
    assert (result.value, len(result.metadata["repairs"])) == ([1] * 5000, 51)


@tool(approval=True)
def get_tide():
    return "high"


@pytest.mark.parametrize(
    "name", ["functions.get_tide", "default_api.get_tide", "Get_Tide", " get_tide", "tools:getTide"]
)
def test_a_tool_name_is_resolved_before_anything_is_asked(name):
    seen = []

    async def watch(call, next):
        seen.append(call.name)
        return await next(call)

    ask = Permissions(ask=lambda request: seen.append(str(request.permission)) or Answer.ALLOW)
    result = Executor([get_tide], permissions=ask, middleware=[watch]).call_sync(name, "")
    assert (result.value, seen) == ("high", ["get_tide", "execute:tool:get_tide"])
    assert (result.metadata["called_as"], len(result.metadata["repairs"])) == (name, 2)
    assert Executor([get_tide], repair=False).call_sync(name).error == "unknown_tool"


@pytest.mark.parametrize("name", ["get_tides", "", "other.get_tide", "GET_TIDE", None])
def test_a_near_miss_or_a_doubt_is_an_error(name):
    result = Executor([get_tide, get_tide.replace(name="getTide")]).call_sync(name)
    assert (result.error, "get_tide" in result.content) == ("unknown_tool", True)


def test_what_middleware_passes_on_is_not_repaired():
    async def spoil(call, next):
        return await next(call.replace(arguments={"x": "1"}))

    assert taking(int, middleware=[spoil]).call_sync("take", {"x": 1}).error == "invalid_arguments"


@pytest.mark.parametrize("text", [r'"\alpha + \beta"', r"'\frac'", r'"C:\apps\new\bin"'])
def test_a_forgotten_escape_is_not_read_as_python(text):
    assert taking(str).call_sync("take", f'{{"x": {text}}}').error == "invalid_arguments"


@pytest.mark.parametrize(
    "text", ["('a', 'b'", "[True, Fa", "[a, b", "[a.txt, b.txt]", "{'a', 'b'}", '{"n": 1, "m']
)
def test_a_list_that_cannot_be_read_is_not_one_item(text):
    assert taking(list[str]).call_sync("take", {"x": text}).error == "invalid_arguments"
    assert taking(list[str]).call_sync("take", {"x": "[bug] a, b"}).value == ["[bug] a, b"]


def test_a_fault_deep_in_a_recursive_union():
    def node(op):
        parts = {"op": {"const": op}, "of": {"type": "array", "items": {"$ref": "#"}}}
        return {"type": "object", "properties": parts, "required": ["op", "of"]}

    leaf = {"properties": {"n": {"type": "integer"}}, "required": ["n"]}
    sent = {"n": "1"}
    for _ in range(20):
        sent = {"op": "not", "of": [sent]}
    executor = raw({"anyOf": [node("and"), node("or"), node("not"), leaf]})
    assert '{"n": 1}' in executor.call_sync("take", sent).content


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"x": "a', "take: they are not valid JSON, because they were cut off"),
        ('{"x":007}', """near '{"x":007}'"""),
        ('```json\n{"x": 1}\n```\nDone', "text after their code fence"),
    ],
)
def test_unreadable_text_is_explained(text, words):
    assert words in taking(int).call_sync("take", text).content


def test_mending_does_not_push_arguments_over_the_limit():
    def size(text: str):
        return len(text)

    text = "é" * 4_000_000
    assert Executor([size]).call_sync("size", f'{{"text": "{text}",}}').value == len(text)
