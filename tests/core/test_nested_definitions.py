"""Definitions inside a property, to which references point as if they were at the root."""

import pytest

import providers
from toolcrib import Executor, ToolcribError, tool

ORDER = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}


def pasted(definition=ORDER, keyword="$defs", reference="#/$defs/Order"):
    return {"type": "array", "items": {"$ref": reference}, keyword: {"Order": definition}}


def define(root=None, **properties):
    return tool(lambda a: a, name="t", schema={"properties": properties} | (root or {}))


@pytest.mark.parametrize(
    "properties",
    [
        {"x": pasted()},
        {"x": pasted(keyword="definitions", reference="#/definitions/Order")},
        {"x": pasted(reference="#/definitions/Order")},
        {"x": pasted(), "y": pasted(dict(reversed(ORDER.items())))},
        {"x": {"type": "array", "items": {"$ref": "#/$defs/Order"}}, "a/b c": pasted()},
        {"x": {"anyOf": [pasted(), {"type": "null"}]}},
        {"x": pasted({"items": ORDER}, reference="#/$defs/Order/items")},
        {
            name: pasted(ORDER | {"additionalProperties": {"$ref": "#/$defs/Order"}})
            for name in "xy"
        },
    ],
)
def test_the_one_definition_of_that_name_is_used(properties):
    executor = Executor([define(**properties)])
    assert executor.call_sync("t", {"x": [{"count": "1"}]}).value == {"x": [{"count": 1}]}
    assert "count" in executor.call_sync("t", {"x": [{}]}).content
    for format in providers.FORMATS:
        for strict in (False, True):
            [offered] = providers.check(executor.schemas(format, strict=strict), format)
            assert "count" in str(offered.schema)


def test_a_definition_at_the_root_wins():
    executor = Executor([define({"$defs": {"Order": {"type": "integer"}}}, x=pasted())])
    assert executor.call_sync("t", {"x": [1]}).ok


def test_different_definitions_of_one_name_are_an_error():
    with pytest.raises(ToolcribError) as caught:
        define(x=pasted({"const": 1}), y=pasted({"const": True}))
    assert "#/properties/x/$defs/Order or #/properties/y/$defs/Order" in str(caught.value)


def test_a_loop_is_still_refused():
    with pytest.raises(ToolcribError, match="a loop"):
        define(x=pasted({"$ref": "#/$defs/Order"}))
