"""What each provider gets of a descriptor's options, and calls that use former names."""

import json
from dataclasses import dataclass
from typing import Annotated, Literal

import jsonschema_rs
import pytest
from pydantic import BaseModel, Field

import providers
from toolcrib import Alias, Executor, ToolDescriptor, lazy, tool

every_format = pytest.mark.parametrize("format", providers.FORMATS)
NO_EXAMPLE_FIELD = [format for format in providers.FORMATS if format != "anthropic"]


def search(project: str, limit: int = 10) -> str:
    """Search the issues."""
    return f"{limit} of {project}"


def raw(schema, **options):
    return tool(lambda arguments: arguments, name="raw", schema=schema, **options)


def export(one, format, *, strict=False):
    """Return what the provider is offered, and the examples from wherever it gets them."""
    entries = Executor([one]).schemas(format, strict=strict)
    [offered] = providers.check(entries, format)
    lines = offered.description.partition("Example arguments:\n")[2].splitlines()
    return offered, [*entries[0].get("input_examples", ()), *map(json.loads, lines)]


async def answer(executor, format, name, arguments):
    """Return the text of one successful call's result, and the messages that carry it."""
    messages = await executor.respond(providers.reply(format, [(name, arguments)]), format)
    [(_, text, is_error)] = providers.results(format, messages)
    assert not is_error, text
    return text, messages


@pytest.mark.parametrize("format", [format for format in providers.FORMATS if format != "mcp"])
def test_options_without_a_field_change_nothing(format):
    labelled = tool(search, title="Search", tags=["a"], idempotent=True, destructive=False)
    assert Executor([labelled]).schemas(format) == Executor([search]).schemas(format)


@every_format
def test_former_names_are_never_offered(format):
    def renamed(project: Annotated[str, Alias("proj")], limit: int = 10) -> str:
        """Search the issues."""

    second = tool(renamed, name="search", aliases=["list_issues"])
    assert Executor([second]).schemas(format) == Executor([search]).schemas(format)


def test_mcp_gets_titles_hints_and_tags():
    labelled = tool(
        search, title="Search", tags=["a", "b"], idempotent=True, destructive=False, deprecated="No"
    )
    entries = Executor([labelled, tool(search, name="plain")]).schemas("mcp")
    providers.check(entries, "mcp")
    assert entries[0]["title"] == "Search"
    assert entries[0]["annotations"] == {
        "readOnlyHint": False,
        "title": "Search",
        "idempotentHint": True,
        "destructiveHint": False,
    }
    assert entries[0]["_meta"] == {"toolcrib/tags": ["a", "b"], "toolcrib/deprecated": "No"}
    assert list(entries[1]) == ["name", "description", "inputSchema", "annotations"]
    assert entries[1]["annotations"] == {"readOnlyHint": False}


@every_format
def test_a_deprecated_tool_says_so_first(format):
    offered, _ = export(tool(search, deprecated="Use find."), format)
    assert offered.description == "Deprecated: Use find.\n\nSearch the issues."


@pytest.mark.parametrize("strict", [False, True])
def test_anthropic_gets_examples_in_its_own_field(strict):
    executor = Executor([tool(search, examples=[{"project": "WEB"}])])
    executor.schemas("anthropic", strict=strict)[0]["input_examples"][0].clear()  # It is a copy.
    [entry] = executor.schemas("anthropic", strict=strict)
    providers.check([entry], "anthropic")
    assert entry["input_examples"] == [{"project": "WEB"}]
    assert (entry["description"], entry.get("strict", False)) == ("Search the issues.", strict)


@pytest.mark.parametrize("format", NO_EXAMPLE_FIELD)
def test_other_providers_get_examples_in_the_description(format):
    examples = [{"project": "Å"}, {"project": "WEB", "limit": 1}]
    offered, shown = export(tool(search, examples=examples), format)
    assert offered.description.startswith("Search the issues.\n\nExample arguments:\n{")
    assert shown == examples


def test_copies_of_a_tool_keep_their_own_examples():
    first = tool(search, examples=[{"project": "A"}])
    second = first.replace(examples=[{"project": "B"}])
    shown = [export(each, "gemini")[1] for each in (first, second, first)]
    assert shown == [[{"project": "A"}], [{"project": "B"}], [{"project": "A"}]]


def test_a_lazy_tool_is_exported_from_its_descriptor():
    descriptor = ToolDescriptor("later", "Waits.", examples=[{}], deprecated="Soon.")
    offered, shown = export(lazy(descriptor, pytest.fail), "ollama")
    assert (offered.description.startswith("Deprecated: Soon."), shown) == (True, [{}])


class Box(BaseModel):
    kind: Literal["box"]
    width: int = Field(1, alias="$width")


class Tube(BaseModel):
    kind: Literal["tube"]
    length: int = 2


class Order(BaseModel):
    parcels: list[Box | Tube] = Field(alias="$parcels")
    note: str | None = None


@every_format
@pytest.mark.parametrize("strict", [False, True])
async def test_a_model_that_copies_an_example_makes_that_call(format, strict):
    def ship(order: Order, express: bool = False) -> str:
        return repr((order, express))

    parcels = [{"kind": "tube"}, {"kind": "box", "$width": 3}, {"kind": "box"}]
    example = {"order": {"$parcels": parcels}}
    shipping = tool(ship, examples=[example])
    offered, [shown] = export(shipping, format, strict=strict)
    assert offered.strict == (strict and format.startswith(("openai", "anthropic")))
    jsonschema_rs.validate(offered.schema, shown)
    executor = Executor([shipping])
    text, _ = await answer(executor, format, "ship", shown)
    assert text == (await executor.call("ship", example)).content


def test_the_keys_of_a_free_map_in_an_example_are_data():
    schema = {"properties": {"$top": {"type": "integer"}, "extra": {"type": "object"}}}
    _, shown = export(raw(schema, examples=[{"$top": 1, "extra": {"$top": 2}}]), "gemini")
    assert shown == [{"_top": 1, "extra": {"$top": 2}}]


@pytest.mark.parametrize("format", ["openai-chat", "anthropic"])
def test_a_tool_is_not_strict_if_that_would_forbid_its_example(format):
    schema = {"properties": {"a": {"type": "integer"}}, "required": ["a"]}
    assert export(raw(schema, examples=[{"a": 1}]), format, strict=True)[0].strict
    offered, shown = export(raw(schema, examples=[{"a": 1, "b": 2}]), format, strict=True)
    assert (offered.strict, shown) == (False, [{"a": 1, "b": 2}])


def test_an_example_that_anthropic_would_refuse_goes_in_the_description():
    # The alternatives become one object, in which "a" is always an integer.
    numbered = {"properties": {"a": {"type": "integer"}}, "required": ["a"]}
    either = raw({"anyOf": [numbered, {"required": ["b"]}]}, examples=[{"a": 1}, {"a": "", "b": 1}])
    [entry] = Executor([either]).schemas("anthropic")
    assert entry["input_examples"] == [{"a": 1}]
    assert json.loads(entry["description"].splitlines()[-1]) == {"a": "", "b": 1}


@every_format
@pytest.mark.parametrize("old_name", ["list_issues", "issues/list", "x" * 140, "2nd list"])
async def test_a_name_that_was_offered_before_a_rename_still_works(format, old_name):
    offered, _ = export(tool(search, name=old_name), format)
    executor = Executor([tool(search, aliases=[old_name])])
    text, messages = await answer(executor, format, offered.name, {"project": "WEB"})
    assert text == "10 of WEB"
    if format == "gemini":
        assert messages[0]["parts"][0]["functionResponse"]["name"] == offered.name
    if format == "ollama":
        assert messages[0]["tool_name"] == offered.name
    assert executor.name_for(old_name, format) == "search"


@every_format
async def test_an_alias_does_not_take_the_spelling_of_an_offered_tool(format):
    tools = [
        tool(lambda: "renamed", name="new", aliases=["a_b", "c/d"]),
        tool(lambda: "respelt", name="a/b"),
        tool(lambda: "plain", name="c_d"),
    ]
    executor = Executor(tools)
    assert [each.name for each in providers.offered(executor.schemas(format), format)] == [
        "new",
        "a_b",
        "c_d",
    ]
    assert (await answer(executor, format, "a_b", {}))[0] == "respelt"
    assert (await answer(executor, format, "c_d", {}))[0] == "plain"
    assert executor.name_for("a_b", format) == "a_b"


@every_format
@pytest.mark.parametrize("name", ["functions.list_issues", "functions.listIssues", "ListIssues"])
@pytest.mark.parametrize("alias", ["list_issues", "list/issues"])
async def test_a_misspelt_alias_is_repaired(format, name, alias):
    renamed = raw({"properties": {"$top": {"type": "integer"}}}, aliases=[alias])
    [key] = export(renamed, format)[0].schema["properties"]
    text, _ = await answer(Executor([renamed]), format, name, {key: 1})
    assert json.loads(text) == {"$top": 1}


async def test_repair_prefers_a_real_name_and_does_not_guess_between_aliases():
    tools = [
        tool(lambda: "a", name="a", aliases=["get-it", "old_one", "oldOne", "both_ways"]),
        tool(lambda: "b", name="get_it", aliases=["both-ways"]),
    ]
    executor = Executor(tools)
    assert (await executor.call("GetIt")).content == "b"
    assert (await executor.call("OldOne")).content == "a"
    assert (await executor.call("BothWays")).error == "unknown_tool"


@dataclass
class Condition:
    equals: Annotated[str, Alias("$eq")]


@every_format
async def test_keys_that_were_respelt_before_a_rename_still_work(format):
    inner = {"type": "object", "properties": {"$eq": {"type": "string"}}}
    first = raw({"properties": {"$filter": inner}}, examples=[{"$filter": {"$eq": "open"}}])
    _, [old_arguments] = export(first, format)

    def query(where: Annotated[Condition, Alias("$filter")]) -> str:
        return where.equals

    executor = Executor([tool(query, aliases=["raw"])])
    assert (await answer(executor, format, "raw", old_arguments))[0] == "open"
    assert (await answer(executor, format, "query", {"where": {"equals": "new"}}))[0] == "new"


@every_format
async def test_respelt_keys_are_restored_inside_a_renamed_parameter(format):
    def ship(box: Annotated[Box, Alias("parcel")]) -> int:
        return box.width

    _, [shown] = export(tool(ship, examples=[{"box": {"kind": "box", "$width": 3}}]), format)
    assert (await answer(Executor([ship]), format, "ship", {"parcel": shown["box"]}))[0] == "3"
