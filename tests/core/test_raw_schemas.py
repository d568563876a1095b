"""Schemas as real servers ship them."""

import copy

import pytest

import providers
from toolcrib import Executor, ToolcribError, tool

DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
INTEGER = {"type": "integer"}


def one(part, **rest):
    return {"type": "object", "properties": {"x": part}} | rest


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        (
            one({"type": "array", "items": [INTEGER], "additionalItems": False}, **DRAFT_7),
            [1],
            [1, 2],
        ),
        (one({"items": [INTEGER, {"$ref": "#/properties/x/items/0"}]}), [1, 2], [1, "a"]),
        (
            one({"$ref": "#/definitions/a", "maximum": 1}, definitions={"a": INTEGER}, **DRAFT_7),
            5,
            "a",
        ),
        (one({"$ref": "#/$defs/a", "maximum": 1}, **{"$defs": {"a": INTEGER}}), 1, 5),
        (one({"$ref": "#a"}, definitions={"b": {"$id": "#a"} | INTEGER}, **DRAFT_7), 1, "a"),
        (one({"$ref": "#/components/a"}, components={"a": {"type": "int"}}), 1, "a"),
        (one({"dependencies": {"a": ["b"], "c": {"required": ["d"]}}}), {"a": 1, "b": 1}, {"c": 1}),
        (one({"minimum": 0, "exclusiveMinimum": True, "exclusiveMaximum": False}), 1, 0),
        (one({"type": "string", "enum": ["a"], "nullable": True}), None, "b"),
        (one({"properties": {"a": {"required": True}, "b": {"required": False}}}), {"a": 1}, {}),
        (one({"type": "Dict", "properties": [], "required": None, "description": 5}), {}, 1),
        (one({"type": ["float", "number"], "maximum": "5", "default": "no", "examples": 1}), 5, 6),
        (one({"type": "list", "items": "string"}, required=["x", "x"]), ["a"], [1]),
        (one({"type": "any", "not": {"const": 1}}, **{"$schema": "https://a.test/own"}), 2, 1),
        (one({"pattern": r"^[\w-.]{,3}{\d}\Z"}), "a-.{1}", "a b{1}"),
        ({"properties": {"x": INTEGER, "y": False, "z": True}}, 1, "a"),
    ],
)
def test_dialects_and_small_faults(schema, good, bad):
    given = copy.deepcopy(schema)
    executor = Executor([tool(lambda a: a, name="t", schema=schema)], repair=False)
    assert executor.call_sync("t", {"x": good}).value == {"x": good}
    assert executor.call_sync("t", {"x": bad}).error == "invalid_arguments"
    for format in providers.FORMATS:
        for strict in (False, True):
            providers.check(executor.schemas(format, strict=strict), format)
    assert executor.registry["t"].descriptor.schema == schema == given


def doubling(depth):
    steps = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(depth)}
    return {"$ref": "#/$defs/0", "$defs": steps | {str(depth): {}}}


@pytest.mark.parametrize(
    ("schema", "place"),
    [
        (one({"type": "file"}), "#/properties/x/type"),
        (one({"anyOf": [INTEGER, 5]}), "#/properties/x/anyOf/1"),
        (one({"enum": "a"}), "#/properties/x/enum"),
        (one({"minLength": -1}), "#/properties/x/minLength"),
        (one({"pattern": "("}), "#/properties/x/pattern"),
        (one({"$ref": "#/$defs/gone"}), "#/properties/x/$ref"),
        (one({"$ref": "http://127.0.0.1/s.json"}), "#/properties/x/$ref"),
        (one({"$ref": "#/properties/x"}), "#/properties/x"),
        ({"properties": ["x"]}, "#/properties"),
        ({"required": [1]}, "#/required"),
        (doubling(60), "#/$defs/"),
    ],
)
def test_an_unusable_schema_is_refused_at_once_with_its_place(schema, place):
    with pytest.raises(ToolcribError, match='Tool "t": its schema cannot be used') as caught:
        tool(lambda arguments: 1, name="t", schema=schema)
    assert f"at {place}" in str(caught.value)
