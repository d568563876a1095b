"""`title`, `tags`, `examples`, `idempotent`, `destructive` and `deprecated`."""

import copy
import dataclasses
import datetime
import pickle
from typing import Annotated

import pydantic
import pytest

from toolcrib import (
    Alias,
    Executor,
    Tool,
    ToolcribError,
    ToolDescriptor,
    ToolParameter,
    ToolRegistry,
    ToolSet,
    lazy,
    tool,
)

OPTIONS = {
    "aliases": ("list_issues",),
    "title": "Search issues",
    "tags": ("tracker", "web"),
    "examples": ({"project": "WEB"},),
    "idempotent": True,
    "destructive": False,
    "deprecated": "Use find_issues.",
}
SCHEMA = {"type": "object", "properties": {"project": {"type": "string"}}, "required": ["project"]}


def search(project: str) -> str:
    return project


class Search(Tool, **OPTIONS):
    def execute(self, project: str) -> str:
        return project


class Declared(Tool):
    descriptor = ToolDescriptor("search", "Search.", **OPTIONS)

    @dataclasses.dataclass
    class Args:
        project: str

    def execute(self, args):
        return args.project


class Constructed(Tool):
    def __init__(self):
        super().__init__(name="search", **OPTIONS)

    def execute(self, project: str) -> str:
        return project


class Tracker(ToolSet):
    @tool(**OPTIONS)
    def search(self, project: str) -> str:
        return project


class OtherTracker(Tracker):
    def search(self, project: str) -> str:
        return project


FORMS = {
    "function": lambda: tool(search, **OPTIONS),
    "replace": lambda: tool(search).replace(**OPTIONS),
    "class": Search,
    "copy": lambda: Search().replace(timeout=1),
    "deep copy": lambda: copy.deepcopy(Constructed()),
    "pickle": lambda: pickle.loads(pickle.dumps(Constructed())),
    "descriptor": Declared,
    "toolset": Tracker,
    "override": OtherTracker,
    "lazy": lambda: lazy(ToolDescriptor.from_schema("search", "", SCHEMA, **OPTIONS), Search),
    "lazy options": lambda: lazy(tool(search).descriptor, Search, **OPTIONS),
    "lazy class": lambda: lazy(Declared.descriptor, Declared),
}


@pytest.mark.parametrize("make", FORMS.values(), ids=FORMS)
def test_every_kind_of_tool_takes_them(make):
    executor = Executor([make()])
    descriptor = executor.registry["search"].descriptor
    assert {name: getattr(descriptor, name) for name in OPTIONS} == OPTIONS
    assert executor.call_sync("list_issues", {"project": "WEB"}).content == "WEB"


def test_the_defaults_claim_nothing():
    descriptor = tool(search).descriptor
    assert [getattr(descriptor, name) for name in OPTIONS] == [(), None, (), (), False, None, None]
    assert descriptor != tool(search, tags=["a"]).descriptor


def test_a_subclass_keeps_these_names_for_its_own_state():
    @dataclasses.dataclass
    class Note(Tool):
        title: str = "Shopping"
        tags: int = 3

        def execute(self) -> str:
            return f"{self.title} {self.tags}"

    changed = Note().replace(title="Read the note")
    assert (Note().descriptor.title, changed.descriptor.title) == (None, "Read the note")
    assert (changed.title, Executor([changed]).call_sync("note").content) == (
        "Shopping",
        "Shopping 3",
    )


def test_a_later_base_keeps_its_own_class_keywords():
    class Labelled:
        def __init_subclass__(cls, tags=()):
            cls.labels = tags

    class Note(Tool, Labelled, tags=5, title="Note"):
        def execute(self): ...

    assert (Note.labels, Note().descriptor.tags, Note().descriptor.title) == (5, (), "Note")


def test_a_subclass_inherits_and_overrides_them():
    class Narrow(Search, title="Narrow search"):
        pass

    assert (Narrow().descriptor.title, Narrow().descriptor.tags) == (
        "Narrow search",
        ("tracker", "web"),
    )


def test_examples_are_kept_as_json():
    def book(day: datetime.date): ...

    made = tool(book, examples=[{"day": datetime.date(2030, 1, 2)}])
    assert made.descriptor.examples == ({"day": "2030-01-02"},)
    with pytest.raises(ToolcribError, match=r'Tool "book": example 1 .*day'):
        tool(book, examples=[{"day": "2030-02-30"}])


def define_class(**options):
    class Search(Tool, **options):
        def execute(self, project: str): ...


@pytest.mark.parametrize(
    "define",
    [
        lambda **options: tool(search, **options),
        lambda **options: ToolDescriptor.from_schema("search", "", SCHEMA, **options),
        lambda **options: ToolDescriptor(
            "search", "", [ToolParameter("project", "", "string")], **options
        ),
        lambda **options: ToolRegistry(tool(search).replace(**options)),
        define_class,
    ],
)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"examples": [{"project": "A"}, {"project": 3}]},
            "example 2 is not a valid call.*project",
        ),
        ({"examples": [{}]}, "example 1 is not a valid call.*project"),
        ({"examples": {"project": "A"}}, "examples must be a list of dicts"),
        ({"aliases": [""]}, "aliases must be a list of names"),
        ({"tags": 3}, "tags must be a list of names"),
        ({"title": 3}, "title must be some text"),
        ({"idempotent": "no"}, "idempotent must be True or False"),
    ],
)
def test_a_mistake_raises_at_definition(define, options, message):
    with pytest.raises(ToolcribError, match=f'(?i)Tool "search": {message}'):
        define(**options)


def test_one_name_is_not_split_into_letters():
    assert tool(search, aliases="find", tags="web").descriptor.aliases == ("find",)


def test_an_example_cannot_use_a_former_name():
    def search(project: Annotated[str, Alias("proj")] = "", **filters: str): ...

    with pytest.raises(ToolcribError, match="example 1 would offer a parameter's former name"):
        tool(search, examples=[{"proj": "WEB"}])


def test_options_come_from_every_base_unless_the_class_replaces_them():
    class Dangerous(Tool, destructive=True): ...

    class Titled(Tool, title="Titled", examples=[{"project": "WEB"}]): ...

    class Wipe(Titled, Dangerous):
        descriptor = ToolDescriptor("wipe", title="Wipe")

        def execute(self, disk: str): ...

    descriptor = Wipe().descriptor
    assert (descriptor.destructive, descriptor.title, descriptor.examples) == (True, "Wipe", ())


@pytest.mark.parametrize(
    ("keyword", "words"), [("read_only", "in the body of the class"), ("alias", '"aliases"')]
)
def test_a_wrong_class_keyword_is_named(keyword, words):
    with pytest.raises(ToolcribError, match=words):
        define_class(**{keyword: True})


def test_an_example_that_is_out_of_date_fails_no_call(tmp_path):
    def count(folder: pydantic.DirectoryPath): ...

    (tmp_path / "gone").mkdir()
    made = tool(count, examples=[{"folder": "gone"}])
    (tmp_path / "gone").rmdir()
    assert Executor(ToolRegistry([made]).prefixed("a_")).call_sync("a_count", {"folder": "."}).ok


def test_a_descriptor_subclass_keeps_its_own_attributes():
    class Catalogued(ToolDescriptor):
        examples = "say hi"

        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.title = 3

    class Greet(Tool):
        descriptor = Catalogued("greet")

        def execute(self, who: str): ...

    assert Catalogued.from_schema("a", "", SCHEMA) == ToolDescriptor.from_schema("a", "", SCHEMA)
    assert (Greet.descriptor.examples, Greet.descriptor.schema["required"]) == ("say hi", ["who"])
    assert (Greet.descriptor.title, Greet().descriptor.title) == (3, None)
