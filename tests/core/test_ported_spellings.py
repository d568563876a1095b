"""What users of Koog and OLLMchat write first."""

import collections
import dataclasses
import inspect
import json
import pickle
import typing
from pathlib import Path
from typing import Generic, Protocol, TypeVar

import attrs
import pydantic
import pytest

from toolcrib import Executor, Tool, ToolContext, ToolcribError, ToolDescriptor, ToolRegistry, lazy

T = TypeVar("T")


@dataclasses.dataclass
class Query(Tool.Args):
    text: str
    limit: int = 5


class Subscripted(Tool[Query]):
    name = "search"

    def execute(self, args):
        return f"{args.text} {args.limit}"


class WithResult(Tool[Query, str]):
    def __init__(self):
        super().__init__(name="search", description="Search.", read_only=True)

    def execute(self, args):
        return f"{args.text} {args.limit}"


class Nested(Tool["Nested.Args"]):
    descriptor = ToolDescriptor("search", "Search.")

    @attrs.frozen
    class Args(Tool.Args):
        text: str
        limit: int = 5

    def execute(self, args):
        return f"{args.text} {args.limit}"


class Base(Tool[T]):
    def __init__(self):
        super().__init__(descriptor=ToolDescriptor("search", "Search."))

    def execute(self, args):
        return f"{args.text} {args.limit}"


class Derived(Base[Query]):
    pass


@pytest.mark.parametrize("cls", [Subscripted, WithResult, Nested, Derived])
def test_a_class_as_in_koog(cls):
    executor = Executor(ToolRegistry().tool(cls()))
    assert executor.call_sync("search", {"text": "tides"}).content == "tides 5"
    assert executor.registry["search"].descriptor.schema["required"] == ["text"]


class Annotated(Tool):
    """Search."""

    name = "search"

    async def execute(self, text: str, limit: int = 5):
        return f"{text} {limit}"


class Directed(Tool):
    name = "search"
    parameter_description = "@param text string The text\n@param limit int Optional (default: 5)"

    def execute(self, args):
        return f"{args['text']} {args['limit']}"


@pytest.mark.parametrize("cls", [Subscripted, Nested, Annotated, Directed])
def test_a_class_can_be_made_lazily_from_its_own_descriptor(cls):
    assert cls.descriptor == cls().descriptor
    executor = Executor([lazy(cls.descriptor, cls)])
    assert executor.call_sync("search", {"text": "tides"}).content == "tides 5"
    assert executor.call_sync("search", {}).error == "invalid_arguments"


def test_lazy_refuses_a_class_whose_schema_only_an_instance_knows():
    with pytest.raises(ToolcribError, match="lazy needs a ToolDescriptor"):
        lazy(Base.descriptor, Base)


def test_the_constructor_names_a_wrong_option():
    with pytest.raises(ToolcribError, match=r'no option "descripton".*"description"'):
        Subscripted(descripton="Search.")


def test_other_bases_keep_their_constructor_subscripts_and_args():
    class Mixin:
        Args = Query

        def __init__(self, name):
            self.user = name

    class Runs(Protocol):
        def execute(self, args): ...

    class Mixed(Tool, Mixin):
        def execute(self, args): ...

    class Before(Generic[T], Tool): ...

    class After(Tool, Generic[T]): ...

    class Typed(Tool, Runs): ...

    assert (Mixed("ann").user, Mixed(name="ann").name, Mixed.Args) == ("ann", "mixed", Query)
    assert (Before[int]().__orig_class__, After[int]().__orig_class__) == (Before[int], After[int])
    assert Typed(name="given").name == "given"
    assert not hasattr(Typed, "Args")
    assert dict(inspect.getmembers(Mixed))["descriptor"].schema["required"] == ["text"]


@pytest.mark.parametrize(
    ("arguments", "keywords", "role"),
    [
        (["Hello"], {}, "user"),
        (["Hello"], {"role": "assistant"}, "assistant"),
        (["Hello", "system"], {}, "system"),
        (["assistant", "Hello"], {}, "assistant"),
        ([{"role": "assistant", "content": "Hello"}], {}, "assistant"),
    ],
)
def test_a_message_can_have_a_role(arguments, keywords, role):
    context = ToolContext()
    context.add_message(*arguments, **keywords)
    assert context.messages == [{"role": role, "content": "Hello"}]


def test_an_unknown_role_is_refused():
    with pytest.raises(ToolcribError, match="got 'asistant'"):
        ToolContext().add_message("Hello", role="asistant")


def test_a_descriptor_may_describe_a_field_by_its_name_rather_than_its_alias():
    class Send(Tool):
        parameter_description = "@param from_ string The sender"

        @dataclasses.dataclass
        class Args:
            from_: typing.Annotated[str, pydantic.Field(alias="from")]

        def execute(self, args):
            return args.from_

    assert Executor([Send()]).call_sync("send", {"from_": "ann"}).content == "ann"


def test_a_loaded_file_skips_a_class_whose_later_base_needs_arguments(cli):
    source = """
from toolcrib import Tool
class Client:
    def __init__(self, url): ...
class Needy(Tool, Client):
    def execute(self): ...
class Plain(Tool):
    def execute(self): ...
"""
    Path("mine.py").write_text(source)
    listed = cli("list", "--json", "--load", "mine.py", "--deny", "*").stdout
    assert [each["name"] for each in json.loads(listed)] == ["plain"]


def test_constructors_behind_a_protocol_or_in_new_still_run():
    class Runs(Protocol):
        def execute(self): ...

    class Client:
        def __init__(self, url):
            self.url = url

    class Behind(Tool, Runs, Client): ...

    class Tupled(Tool, collections.namedtuple("Fields", "url")): ...

    assert (Behind("a").url, Tupled("b").url) == ("a", "b")


def test_a_class_that_cannot_be_described_can_still_be_inspected():
    class Abstract(Tool):
        def execute(self, order: "Undefined"): ...  # noqa: F821

    assert dict(inspect.getmembers(Abstract))["descriptor"] is None


def test_a_quoted_args_class_is_looked_up():
    class Quoted(Tool["Query"]):
        def execute(self, args): ...

    assert Quoted().descriptor.schema["required"] == ["text"]
    with pytest.raises(ToolcribError, match="Missing"):

        class Wrong(Tool["Missing"]):
            def execute(self, args): ...


def test_a_dataclass_may_have_a_descriptor_field():
    @dataclasses.dataclass
    class Search(Tool):
        descriptor: ToolDescriptor

        def execute(self, text: str):
            return text

    assert Executor([Search()]).call_sync("search", {"text": "tides"}).content == "tides"


def test_a_prefixed_class_tool_can_be_pickled():
    [prefixed] = ToolRegistry([Subscripted()]).prefixed("a_")
    executor = Executor([pickle.loads(pickle.dumps(prefixed))])
    assert executor.call_sync("a_search", {"text": "tides"}).content == "tides 5"
