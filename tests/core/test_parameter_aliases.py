"""`Alias`: the former names of parameters and fields."""

import copy
import functools
import json
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple, TypedDict

import attrs
import pydantic
import pytest

from toolcrib import (
    Alias,
    Executor,
    ParameterType,
    Tool,
    ToolContext,
    ToolcribError,
    ToolDescriptor,
    ToolParameter,
    lazy,
    tool,
)

State = Annotated[str, Alias("status")]


@dataclass
class Filter:
    state: State
    limit: Annotated[int, Alias("max_count")] = 10


@attrs.frozen
class AttrsFilter:
    state: State


class DictFilter(TypedDict):
    state: State


class TupleFilter(NamedTuple):
    state: State


class ModelFilter(pydantic.BaseModel):
    state: State


class OpenModelFilter(pydantic.BaseModel, extra="allow"):
    state: State = "any"


class RestyledModelFilter(pydantic.BaseModel):
    state: Annotated[State, pydantic.WithJsonSchema({"type": "string"})]


@pydantic.dataclasses.dataclass
class PydanticDataclassFilter:
    state: State | None = None


@dataclass
class Node:
    label: Annotated[str, Alias("text")]
    child: Annotated["Node | Filter | None", Alias("next")] = None


class ModelNode(pydantic.BaseModel):
    filter: Annotated[Filter | None, Alias("where")] = None
    children: Annotated[list["ModelNode"], Alias("kids")] = []


@dataclass
class Cat:
    name: Annotated[str, Alias("title")]
    age: int = 0


@dataclass
class Book:
    title: str
    age: int = 0


@dataclass
class Circle:
    kind: Literal["circle"]
    radius: Annotated[int, Alias("size")]


@dataclass
class Square:
    kind: Literal["square"]
    side: Annotated[int, Alias("size")]


@tool
def search(
    project: Annotated[str, Alias("proj", "project_key"), Alias("p")],
    filters: Annotated[list[Filter] | None, Alias("where")] = None,
):
    return [project, filters]


def taking(hint):
    def take(value):
        return [value]

    take.__annotations__ = {"value": hint}
    return tool(take)


def call(target, arguments, **options):
    return Executor([target], **options).call_sync(target.name, arguments)


def received(hint, sent, **options):
    result = call(taking(hint), {"value": sent}, **options)
    assert result.ok, result.content
    return result.value[0]


@pytest.mark.parametrize("repair", [True, False])
@pytest.mark.parametrize("key", ["project", "proj", "project_key", "p"])
@pytest.mark.parametrize("encode", [dict, json.dumps])
def test_a_former_name_is_accepted_and_is_not_a_repair(key, repair, encode):
    result = call(search, encode({key: "WEB"}), repair=repair)
    assert result.value == ["WEB", None]
    assert result.call.arguments == {"project": "WEB"}
    assert "repairs" not in result.metadata


@pytest.mark.parametrize(
    "record",
    [
        Filter,
        AttrsFilter,
        DictFilter,
        TupleFilter,
        ModelFilter,
        OpenModelFilter,
        RestyledModelFilter,
        PydanticDataclassFilter,
    ],
)
def test_every_kind_of_record_at_any_depth(record):
    old = {"status": "open"}
    new = record(state="open")
    for hint, sent, expected in [
        (record, old, new),
        (record | None, old, new),
        (list[record], [old, {"state": "open"}], [new, new]),
        (tuple[int, record], [1, old], (1, new)),
        (dict[str, list[record | int]], {"status": [1, old]}, {"status": [1, new]}),
    ]:
        assert received(hint, sent, repair=False) == expected
        assert "status" not in json.dumps(taking(hint).descriptor.schema)

    class Find(Tool):
        Args = record

        def execute(self, args):
            return [args]

    assert call(Find(), old, repair=False).value == [new]


def test_recursive_types():
    sent = {"text": "a", "next": {"label": "b", "next": {"status": "open"}}}
    assert received(Node, sent, repair=False) == Node("a", Node("b", Filter("open")))
    sent = {"kids": [{"kids": [{"where": {"status": "open"}}]}]}
    tree = received(ModelNode, sent, repair=False)
    assert tree.children[0].children[0].filter == Filter("open")


def test_nesting_up_to_the_limit():
    sent = None
    for _ in range(99):
        sent = {"text": "a", "next": sent}
    result = call(taking(Node), {"value": sent}, repair=False)
    assert result.ok, result.content
    assert "next" not in json.dumps(result.call.arguments)


def test_a_long_list():
    assert received(list[Filter], [{"status": "a"}] * 20_000) == [Filter("a")] * 20_000


@pytest.mark.parametrize(
    ("aliased", "plain"),
    [
        (Annotated[int, "How many", Alias("old")], Annotated[int, "How many"]),
        (Annotated[int, Alias("old")] | None, int | None),
        (Annotated[int | str, Alias("old")] | None, int | str | None),
        (Annotated[Any, Alias("old")], Any),
        (Annotated[pydantic.AnyUrl | int, Alias("old")], pydantic.AnyUrl | int),
    ],
)
def test_an_alias_leaves_the_schema_as_it_is(aliased, plain):
    assert taking(aliased).descriptor.schema == taking(plain).descriptor.schema
    assert call(taking(aliased), {"old": 1}).value == [1]


def test_an_alias_is_never_offered():
    def find(where: Filter, tree: ModelNode) -> Filter: ...

    shown = [
        tool(find).descriptor.schema,
        tool(find).descriptor.output_schema,
        Executor([find]).schemas("openai-chat"),
        ModelNode.model_json_schema(),
        call(tool(find), {"where": {"statu": 1, "max_count": "x"}, "tree": {"kid": 1}}).content,
    ]
    for word in ("status", "max_count", "kids", "toolcrib"):
        assert word not in json.dumps(shown)


def test_middleware_permissions_and_events_see_current_names():
    seen = []

    async def middleware(call, proceed):
        seen.append(call.arguments)
        return await proceed(call)

    guarded = search.replace(permissions=lambda project: seen.append(project))
    events = []
    executor = Executor([guarded], middleware=[middleware], on_event=events.append)
    sent = {"proj": "WEB", "where": [{"status": "open"}]}
    before = copy.deepcopy(sent)
    assert executor.call_sync("search", sent).ok
    current = {"project": "WEB", "filters": [{"state": "open"}]}
    assert seen == [current, "WEB"]
    assert events
    assert all(event.call.arguments == current for event in events)
    assert sent == before


@pytest.mark.parametrize(
    "sent",
    [
        '```json\n{"proj": "WEB", "where": [{"status": "open", "max_count": 3}]}\n```',
        "{'proj': 'WEB', 'where': [{'status': 'open', 'max_count': 3}],}",
        json.dumps(json.dumps({"proj": "WEB", "where": [{"status": "open", "max_count": 3}]})),
        {"proj": "WEB", "where": '[{"status": "open", "max_count": 3}]'},
        {"proj": "WEB", "where": ['{"status": "open", "state": "open", "max_count": 3}']},
        {"proj": "WEB", "where": {"status": "open", "max_count": "3"}},
        {"projectKey": "WEB", "WHERE": [{"Status": "open", "maxCount": 3}]},
    ],
)
def test_former_names_combine_with_repairs(sent):
    result = call(search, sent)
    assert result.value == ["WEB", [Filter("open", 3)]]
    assert result.call.arguments == {"project": "WEB", "filters": [{"state": "open", "limit": 3}]}
    assert result.metadata["repairs"]
    assert not any("renamed" in note for note in result.metadata["repairs"])
    assert not call(search, sent, repair=False).ok


def test_repairs_of_the_value_under_a_former_name():
    assert call(search, '{"proj": 1.10}').value == ["1.10", None]
    assert received(Filter, {"status": "a", "max_count": None}) == Filter("a")


@pytest.mark.parametrize(
    ("sent", "place"),
    [
        ({"proj": "A", "project": "B"}, "project"),
        ({"proj": "A", "p": "B"}, "project"),
        ('```\n{"project": "A", "p": "B"}\n```', "project"),
        ({"p": "A", "where": [{"state": "a", "status": "b"}]}, "filters[0].state"),
        ({"p": "A", "where": '[{"status": "a", "state": "b"}]'}, "filters[0].state"),
        ({"p": "A", "where": [{"state": "a", "limit": 1, "max_count": True}]}, "filters[0].limit"),
    ],
)
def test_two_names_with_different_values_are_refused(sent, place):
    result = call(search, sent)
    assert result.error == "invalid_arguments"
    assert f"- {place}: given as both " in result.content
    assert "with different values" in result.content


@pytest.mark.parametrize("hint", [OpenModelFilter | None, Filter | dict[str, Any], Filter | Cat])
def test_a_conflict_within_a_union_is_refused(hint):
    result = call(taking(hint), {"value": {"state": "a", "status": "b"}})
    assert "with different values" in result.content


def test_two_names_with_one_value_are_accepted():
    sent = {"p": "A", "project": "A", "where": [{"status": "a"}], "filters": [{"state": "a"}]}
    assert call(search, sent, repair=False).value == ["A", [Filter("a")]]


@pytest.mark.parametrize(
    ("hint", "sent", "expected"),
    [
        (Cat | Book, {"title": "a"}, Book("a")),
        (Cat | Book, {"title": "a", "age": "3"}, Book("a", 3)),
        (Cat | Book, '{"title": "a"}', Book("a")),
        (list[Cat] | list[Book], [{"title": "a"}], [Book("a")]),
        (Filter | dict[str, Any], {"status": "a"}, Filter("a")),
        (Filter | dict[str, str], {"status": "a"}, Filter("a")),
        (dict[str, Any] | Filter, {"status": "a"}, {"status": "a"}),
        (Circle | Square, {"kind": "square", "size": 2}, Square("square", 2)),
        (Circle | Square, {"kind": "square", "size": "2"}, Square("square", 2)),
        (Circle | Square, {"kind": "SQUARE", "size": 2}, Square("square", 2)),
    ],
)
def test_unions(hint, sent, expected):
    assert received(hint, sent) == expected


@pytest.mark.parametrize("repair", [True, False])
def test_an_error_in_a_union_uses_the_current_name(repair):
    sent = {"value": {"kind": "square", "size": "big"}}
    result = call(taking(Circle | Square), sent, repair=repair)
    assert result.content.splitlines()[1:] == ['- value.side: expected integer, got "big"']


def test_half_of_a_surrogate_pair_is_still_explained():
    result = call(taking(Cat | Book), '{"value": {"title": "a", "\\ud800": 1}}')
    assert "half of a surrogate pair" in result.content


def test_a_former_name_does_not_go_to_kwargs():
    @tool
    def label(count: Annotated[int, Alias("n")] = 0, **labels: str):
        return [count, labels]

    assert call(label, {"n": 2, "a": "b"}, repair=False).value == [2, {"a": "b"}]
    assert call(label, {"n": "2"}).value == [2, {}]
    assert "count: expected integer" in call(label, {"n": "two"}).content


def test_a_former_name_of_variadic_arguments():
    @tool
    def total(*numbers: Annotated[int, "A number", Alias("values")]):
        return sum(numbers)

    assert total.descriptor.schema["properties"]["numbers"]["items"]["description"] == "A number"
    assert call(total, {"values": [1, 2]}).value == 3


@dataclass
class SearchArgs:
    project: Annotated[str, Alias("proj")]
    filter: Filter | None = None
    tags: list[str] = field(default_factory=list)


@pytest.mark.parametrize("fields", [[], [ToolParameter("state")]], ids=["open", "described"])
@pytest.mark.parametrize("is_lazy", [False, True])
def test_args_behind_a_descriptor(fields, is_lazy):
    class Find(Tool):
        Args = SearchArgs
        descriptor = ToolDescriptor(
            "find",
            "Find issues.",
            [
                ToolParameter("project"),
                ToolParameter("filter", type=ParameterType.OBJECT, fields=fields),
            ],
        )

        def execute(self, args):
            return [args]

    target = lazy(Find().descriptor, Find) if is_lazy else Find()
    result = call(target, {"Proj": "WEB", "filter": '{"status": "open"}'})
    assert result.value == [SearchArgs("WEB", Filter("open"))]
    assert result.call.arguments == {"project": "WEB", "filter": {"state": "open"}}


def test_a_lazy_tool_and_a_copy_keep_former_names():
    for target in (lazy(search.descriptor, lambda: search), search.replace(name="find")):
        assert call(target, {"proj": "WEB"}, repair=False).value == ["WEB", None]


class Clash(pydantic.BaseModel):
    state: State
    status: str


class MisplacedInModel(pydantic.BaseModel):
    states: list[State]


class OpaqueModel(pydantic.BaseModel):
    filter: Annotated[ModelFilter, pydantic.WithJsonSchema({"type": "object"})]


def same_as_parameter(a: Annotated[int, Alias("b")], b: int): ...
def same_as_alias(a: Annotated[int, Alias("c")], b: Annotated[int, Alias("c")]): ...
def same_as_itself(a: Annotated[int, Alias("a")]): ...
def same_as_context(a: Annotated[int, Alias("context")], context: ToolContext): ...
def same_in_model(a: Clash): ...
def on_items(a: list[State]): ...
def on_items_in_model(a: MisplacedInModel): ...
def on_kwargs(**others: State): ...
def on_context(context: Annotated[ToolContext, Alias("ctx")]): ...
def in_opaque_model(a: OpaqueModel): ...
def in_json_text(a: pydantic.Json[ModelFilter]): ...
def without_a_name(a: Annotated[int, Alias]): ...
def as_default(a: str = Alias("b")): ...


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (same_as_parameter, 'parameter "a": its alias "b" is the name of another parameter'),
        (functools.partial(same_as_parameter, b=1), 'its alias "b" is the name of another'),
        (same_as_alias, 'parameter "b": its alias "c" is also an alias of "a"'),
        (same_as_itself, "is its own name"),
        (same_as_context, 'its alias "context" is the name of another parameter'),
        (same_in_model, 'parameter "a.state": its alias "status" is the name of another'),
        (on_items, 'parameter "a": the alias "status" is not on a parameter or a field'),
        (on_items_in_model, 'parameter "a.states": the alias "status" is not on a parameter'),
        (on_kwargs, "is not on a parameter or a field"),
        (on_context, "cannot have an Alias"),
        (in_opaque_model, 'the alias "status" cannot be used'),
        (in_json_text, 'the alias "status" cannot be used'),
        (without_a_name, "Alias needs the former name"),
        (as_default, "Alias is not a default"),
    ],
)
def test_an_alias_that_cannot_work_is_an_error_at_definition(function, message):
    with pytest.raises(ToolcribError, match=message):
        tool(function)


def test_the_parameter_that_takes_all_arguments_cannot_have_an_alias():
    def handler(arguments: Annotated[dict, Alias("old")]): ...

    with pytest.raises(ToolcribError, match="cannot have an Alias"):
        tool(handler, schema={"type": "object"})


@pytest.mark.parametrize("name", ["", None, ["a", "b"]])
def test_a_former_name_is_text(name):
    with pytest.raises(ToolcribError, match="Alias takes names"):
        Alias(name)
