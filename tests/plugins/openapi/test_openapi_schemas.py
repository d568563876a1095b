import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openapi_specs import (
    INTEGER,
    STRING,
    Api,
    an_object,
    definition_sizes,
    operation,
    parameter,
    ref,
    with_body,
)

SCHEMAS = {
    "Id": INTEGER | {"readOnly": True},
    "Base": an_object(["id", "name"], id=ref("Id"), name=STRING) | {"additionalProperties": False},
    "Color": STRING | {"enum": ["red", "blue"]},
    "Pet": an_object(["kind"], kind=STRING)
    | {
        "oneOf": [ref("Cat"), ref("Dog")],
        "discriminator": {"propertyName": "kind", "mapping": {"cat": "#/components/schemas/Cat"}},
    },
    "Cat": {"allOf": [ref("Pet"), an_object(["lives"], lives=INTEGER)]},
    "Dog": {"allOf": [ref("Pet"), an_object(bark=STRING)]},
    "Shape": an_object(["kind"], kind=STRING)
    | {"discriminator": {"propertyName": "kind", "mapping": {"box": "Box"}}},
    "Box": {"allOf": [ref("Shape"), an_object(side=INTEGER)]},
    "Tree": an_object(["n"], n=INTEGER, children={"type": "array", "items": ref("Tree")}),
}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        (ref("Base"), [{"name": "a"}], [{}, {"name": "a", "id": 1}]),
        (
            {"allOf": [ref("Base"), an_object(["age"], age=INTEGER, name={"minLength": 2})]},
            [{"name": "ab", "age": 1}],
            [{"name": "ab"}, {"age": 1}, {"name": "a", "age": 1}, {"name": 12, "age": 1}],
        ),
        (an_object(a=STRING | {"nullable": True}), [{"a": None}, {"a": ""}], [{"a": 1}]),
        (an_object(a=STRING | {"x-nullable": True}, b=STRING), [{"a": None}], [{"b": None}]),
        (an_object(a=ref("Color") | {"nullable": True}), [{"a": None}], [{"a": "pink"}]),
        (an_object(a={"allOf": [ref("Color")], "nullable": True}), [{"a": None}], [{"a": 1}]),
        ({"oneOf": [STRING, INTEGER], "nullable": True}, [None, 1, "a"], [[]]),
        ({"oneOf": [an_object(a=STRING), an_object(b=STRING)]}, [{"a": "x"}], [[]]),
        (ref("Pet"), [{"kind": "cat", "lives": 9}], [{"lives": 9}, {"kind": "x", "bark": 1}]),
        (ref("Cat"), [{"kind": "cat", "lives": 9}], [{"kind": "cat"}]),
        (
            {"allOf": [{"oneOf": [{"required": [a]}, {"required": [b]}]} for a, b in ("ab", "cd")]},
            [{"a": 1, "d": 1}],
            [{"a": 1}, {"c": 1}],
        ),
        ({"allOf": [{"enum": ["red"]}, ref("Color")]}, ["red"], ["blue"]),
        (INTEGER | {"minimum": 1, "exclusiveMinimum": True}, [2], [1]),
        ({"type": "object", "additionalProperties": INTEGER}, [{"a": 1}], [{"a": "x"}]),
        (
            ref("Tree"),
            [{"n": 1, "children": [{"n": 2, "children": []}]}],
            [{"n": 1, "children": [1]}],
        ),
        (
            an_object(id=ref("Id"))
            | {"oneOf": [{"required": ["id", "a"]}, {"required": ["id", "b"]}]},
            [{"a": 1}],
            [{}],
        ),
        ({"required": ["id", "name"], "oneOf": [ref("Base"), ref("Base")]}, [{"name": "a"}], [{}]),
        (
            an_object(a={"oneOf": [{"enum": [1], "nullable": True}, {"enum": [2]}]}),
            [{"a": None}],
            [{"a": 3}],
        ),
        (ref("Shape"), [{"kind": "box", "side": 1}, {"kind": "other"}], [{"side": 1}]),
        (ref("Box"), [{"kind": "box", "side": 1}], [{"kind": "box", "side": "x"}]),
        # What vendors write by mistake:
        (STRING | {"enum": ["none", 1]}, ["none", "1"], ["2"]),
        (INTEGER | {"maximum": float("inf")}, [1], ["a"]),
        (ref("Color") | {"type": "object"}, ["red"], [{}]),
        ({"type": "array", "items": STRING, "enum": ["a"]}, [["a"]], [["b"]]),
        (STRING | {"enum": [1, True]}, ["1", "true"], ["2"]),
        (STRING | {"pattern": "/^a+$/"}, ["aa"], ["b"]),
        (STRING | {"pattern": "(?P<unclosed"}, ["a"], [1]),
        ({"type": "Date"}, ["2020-01-01"], []),
        ({"type": "object", "properties": [], "required": True}, [{}], [1]),
    ],
)
def test_what_a_schema_accepts(schema, good, bad):
    api = Api(with_body(schema, schemas=SCHEMAS))
    assert [api.accepts(body) for body in good + bad] == [True] * len(good) + [False] * len(bad)


def test_the_keywords_of_openapi_3_1():
    schema = an_object(
        a={"type": ["integer", "null"], "exclusiveMinimum": 0},
        b=ref("Color") | {"maxLength": 3},
        c={"type": "array", "prefixItems": [INTEGER], "items": False},
        d={"oneOf": [{"const": 1, "title": "LOW"}, {"const": 2, "title": "HIGH"}]},
        e={"$ref": "#/$defs/Nested"},
    )
    api = Api(with_body(schema | {"$defs": {"Nested": INTEGER}}, version="3.1.0", schemas=SCHEMAS))
    assert api.accepts({"a": None, "b": "red", "c": [1], "d": 2, "e": 1})
    assert not any(map(api.accepts, [{"a": 0}, {"b": "blue"}, {"c": [1, 2]}, {"d": 3}, {"e": ""}]))
    assert "1: LOW; 2: HIGH" in json.dumps(api.schema)


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        (ref("Pet"), 'Set kind to \\"cat\\".'),
        (ref("Pet"), 'Set kind to \\"Dog\\".'),
        (ref("Shape"), '"side": {"type": "integer"}'),
        (ref("Shape"), 'Set kind to \\"box\\".'),
        (ref("Tree"), "It has the same form as body."),
        ({"not": {"required": ["a"]}}, "It must also satisfy"),
        ({"unevaluatedProperties": False}, "unevaluatedProperties"),
        ({"not": ref("Color")}, "The server checks further rules."),
        ({"pattern": "(?P<unclosed"}, "It must match the pattern (?P<unclosed"),
    ],
)
def test_the_model_is_told_what_is_not_checked(schema, words):
    assert words in json.dumps(Api(with_body(schema, schemas=SCHEMAS)).schema)


def test_the_spec_is_not_changed():
    spec = with_body({"allOf": [ref(name) for name in SCHEMAS]}, schemas=SCHEMAS)
    before = copy.deepcopy(spec)
    assert Api(spec).tools.names
    assert spec == before


def test_a_spec_whose_references_are_already_resolved():
    tree = an_object(n=INTEGER)
    tree["properties"]["next"] = tree
    api = Api(with_body(tree))
    assert (api.accepts({"next": {"next": {}}}), api.accepts({"n": "x"})) == (True, False)


def test_the_deepest_parts_of_a_large_schema_are_summarised():
    fields = [f"field_{n}" for n in range(8)]
    levels = {
        f"L{n}": an_object(n=INTEGER, **{name: ref(f"L{n + 1}") for name in fields})
        for n in range(30)
    }
    api = Api(with_body(ref("L0"), schemas=levels | {"L30": STRING}))
    assert 10_000 < max(definition_sizes(api.executor)) <= 16_000
    assert "summarised. The server checks those." in api.tools["op"].description
    assert not api.accepts({"field_7": {"n": "checked"}})
    deep = {"n": "left to the server"}
    for _ in range(6):
        deep = {"field_0": deep}
    assert api.accepts(deep)


def test_a_long_enum_is_kept_while_there_is_room():
    def with_choices(count):
        return Api(with_body(an_object(zone={"enum": [f"zone-{n}" for n in range(count)]})))

    assert not with_choices(500).accepts({"zone": "other"})
    huge = with_choices(5000)
    assert huge.accepts({"zone": "zone-4999"})
    assert "one of 5000 values, such as zone-0, zone-1" in json.dumps(huge.schema)


@pytest.mark.parametrize("huge", [{"pattern": "a|" * 11_000}, {"enum": ["a" * 9000, "b" * 9000]}])
def test_one_huge_parameter_leaves_the_others(huge):
    parameters = [parameter("a", schema=huge, required=True), parameter("b", schema=INTEGER)]
    schema = Api(operation(parameters=parameters)).schema
    assert "Summarised" in schema["properties"]["a"]["description"]
    assert (schema["properties"]["b"], schema["required"]) == (INTEGER, ["a"])


def test_parameters_that_do_not_fit_can_still_be_sent():
    parameters = [
        parameter(f"filter_{n}", schema=STRING, description="x" * 99) for n in range(2000)
    ]
    api = Api(operation("/x/{id}", parameters=parameters))
    assert max(definition_sizes(api.executor)) <= 16_000
    assert api.schema["required"] == ["id"]
    assert "of its 2001 keys are listed" in api.schema["description"]
    assert api.target({"id": "1", "filter_1999": "a"}) == "/x/1?filter_1999=a"
    assert "no such parameter" in api.refusal({"id": "1", "other": "a"})


LEAVES = st.sampled_from([
    {},
    STRING,
    {"type": ["string", "integer", "boolean", "array", "null"], "minimum": 1, "deprecated": True},
    STRING | {"description": '"\\ 長い説明 ' * 300, "default": "d" * 900},
    {"enum": [*range(9), "a", True], "nullable": True},
    {"enum": ["choice " * 300, "other " * 300]},
    STRING | {"pattern": "\\d" * 900},
])  # fmt: skip


def containers(inner):
    def wide(count, name, each):
        return {"type": "object", "properties": {f"{name}{n}": dict(each) for n in range(count)}}

    counts = st.sampled_from([1, 3, 20, 90, 200])
    return (
        st.builds(wide, counts, st.sampled_from(["a", "é-", "long_name_" * 6]), inner)
        | st.builds(
            lambda count, each: {"oneOf": [dict(each) for _ in range(count)]}, counts, inner
        )
        | inner.map(lambda each: {"type": "array", "items": each, "nullable": True})
        | inner.map(lambda each: {"type": "object", "additionalProperties": each})
    )


@settings(max_examples=120)
@given(st.recursive(LEAVES, containers, max_leaves=4), st.sampled_from(["", "word ", '"長"']))
def test_no_definition_is_over_the_limit(schema, word):
    spec = with_body(schema, version="3.1.0")
    text = word * 9000
    spec["paths"]["/x"]["post"] |= {"summary": text, "description": f"a{text}", "tags": [text] * 9}
    api = Api(spec)
    assert api.tools.names == ["op"]
    assert max(definition_sizes(api.executor)) <= 16_000
