"""What the lock needs from a shape: its aliases, and a version of it with its former names."""

import json
from dataclasses import dataclass
from typing import Annotated

import pydantic
import pytest

from toolcrib import Alias, Tool, ToolDescriptor, tool
from toolcrib._schema.arguments import check_arguments
from toolcrib._tools.descriptor import shape_of


def version_1():
    @dataclass(frozen=True)
    class Filter:
        status: str
        next: "Filter | None" = None

    class Page(pydantic.BaseModel):
        n: int

    def search(proj: str, pages: dict[str, list[Page]], where: Filter = Filter("open")): ...

    return tool(search)


def version_2():
    @dataclass(frozen=True)
    class Filter:
        state: Annotated[str, Alias("status")]
        next: "Filter | None" = None

    class Page(pydantic.BaseModel):
        size: Annotated[int, Alias("n")]

    def search(
        project: Annotated[str, Alias("p", "proj")],
        pages: dict[str, list[Page]],
        filter: Annotated[Filter, Alias("where")] = Filter("open"),
    ): ...

    return tool(search)


def test_aliases_are_listed_by_pointer():
    shape = shape_of(version_2().descriptor)
    expected = {
        "/properties/project": ("p", "proj"),
        "/properties/filter": ("where",),
        "/properties/pages/additionalProperties/items/properties/size": ("n",),
        "/$defs/Filter/properties/state": ("status",),
    }
    assert shape.aliases == shape.untyped.aliases == shape.without_description().aliases == expected
    assert shape_of(version_1().descriptor).aliases == {}


def test_former_names_give_the_former_schema_and_the_current_values():
    old_schema = json.loads(json.dumps(version_1().descriptor.schema, sort_keys=True))
    shape = shape_of(version_2().descriptor)
    former = shape.with_former_names(old_schema)
    assert former.schema == old_schema
    assert former.aliases["/properties/proj"] == ("project", "p")

    old = {"proj": "A", "pages": {"a": [{"n": 1}]}, "where": {"status": "x"}}
    new = {"project": "A", "pages": {"a": [{"size": 1}]}, "filter": {"state": "x"}}
    for sent in (old, new):
        checked = check_arguments(sent, former.validator, repair=False)
        assert checked == (old, (), None)
        assert former.structure(checked.value) == shape.structure(new)


@pytest.mark.parametrize(
    "old_schema",
    [version_2().descriptor.schema, {}, {"properties": 3}, {"$ref": "#"}, {"anyOf": 1}],
)
def test_a_schema_without_former_names(old_schema):
    assert shape_of(version_2().descriptor).with_former_names(old_schema) is None


def test_former_names_in_a_schema_that_was_written_by_hand():
    def schema(key):
        return {"type": "object", "properties": {key: {"type": "str"}}, "required": [key]}

    class Search(Tool):
        descriptor = ToolDescriptor.from_schema("search", "Search.", schema("project"))

        @dataclass
        class Args:
            project: Annotated[str, Alias("proj")]

        def execute(self, args): ...

    shape = shape_of(Search().replace().descriptor)
    assert shape.aliases == shape.untyped.aliases == {"/properties/project": ("proj",)}
    former = shape.with_former_names(schema("proj"))
    assert former.original == schema("proj")
    assert former.structure({"proj": "A"}) == Search.Args("A")
