"""From a type to its schema, and from JSON back to a value of that type."""

import collections
import dataclasses
import datetime as dt
import enum
import json
import os
import socket
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import (
    Annotated,
    Any,
    Generic,
    Literal,
    NamedTuple,
    NewType,
    NotRequired,
    Optional,
    Self,
    TypedDict,
    TypeVar,
    Unpack,
)

import attrs
import pydantic
import pytest
from annotated_types import Ge, Gt, Le, Len, MultipleOf, Predicate
from typing_extensions import TypeAliasType

from toolcrib import Executor, ToolcribError, ToolResult, tool

T = TypeVar("T")
UserId = NewType("UserId", int)
Tree = TypeAliasType("Tree", "int | list[Tree]")
Nested = int | list["Nested"]
Planet = enum.Enum("Planet", {"MARS": (6.4, 3.4)})
Level = enum.IntEnum("Level", {"LOW": 1})


class Milk(enum.Enum):
    OAT = "oat"
    SOY = "soy"


@dataclasses.dataclass
class Folder:
    name: str
    subs: list["Folder"] = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class Author:
    books: list["Book"]


@dataclasses.dataclass
class Book:
    author: Author | None = None


@dataclasses.dataclass
class Chain:
    next: Self | None = None


@attrs.define
class Account:
    _owner: str
    tags: list[str] = attrs.Factory(list)
    age: int = attrs.field(default=1, validator=attrs.validators.gt(0))


class Place(TypedDict):
    since: dt.date
    note: NotRequired[str]


class Point(NamedTuple):
    x: int
    y: int = 0


@dataclasses.dataclass
class Page(Generic[T]):
    items: list[T]


class Comment(pydantic.BaseModel, strict=True):
    title: str = pydantic.Field(alias="Title", max_length=5)
    day: dt.date | None = None
    replies: list["Comment"] = []


@dataclasses.dataclass
class Cat:
    kind: Literal["cat"]
    lives: int


@dataclasses.dataclass
class Dog:
    kind: Literal["dog"]
    tricks: list[str]


def taking(hint):
    def take(x: hint):
        return x

    return tool(take)


def send(hint, value):
    return Executor([taking(hint)], repair=False).call_sync("take", json.dumps({"x": value}))


ID = "12345678-1234-5678-1234-567812345678"


@pytest.mark.parametrize(
    ("hint", "sent", "arrives"),
    [
        (int, 3.0, 3),
        (int, 10**30, 10**30),
        (float, 3, 3.0),
        (bool, False, False),
        (None, None, None),
        (Any, {"a": [1]}, {"a": [1]}),
        (bytes, "AP8=", b"\0\xff"),
        (UserId, 4, 4),
        (Literal[1, True, "a"], True, True),
        (Literal[Milk.SOY], "soy", Milk.SOY),
        (Milk, "oat", Milk.OAT),
        (list[Level], [1], [Level.LOW]),
        (list[Planet], ["MARS"], [Planet.MARS]),
        (dt.date, "2030-01-02", dt.date(2030, 1, 2)),
        (dt.datetime, "2030-01-02T03:04:05Z", dt.datetime(2030, 1, 2, 3, 4, 5, tzinfo=dt.UTC)),
        (dt.time, "09:30", dt.time(9, 30)),
        (dt.timedelta, "-P1DT1.5S", -dt.timedelta(1, 1.5)),
        (uuid.UUID, ID, uuid.UUID(ID)),
        (Decimal, 0.1, Decimal("0.1")),
        (Decimal, "12345678901234567890.10", Decimal("12345678901234567890.10")),
        (list[Path], ["a/b"], [Path("a/b")]),
        (list[bytes], ["AA=="], [b"\0"]),
        (list, [1, "a"], [1, "a"]),
        (dict, {"a": None}, {"a": None}),
        (Sequence[Milk], ["oat"], [Milk.OAT]),
        (list[Iterable[float]], [[1]], [[1.0]]),
        (set[int], [1], {1}),
        (frozenset[Milk], ["soy"], frozenset({Milk.SOY})),
        (collections.deque[int], [1], collections.deque([1])),
        (tuple[int, ...], [1, 2], (1, 2)),
        (tuple[int, dt.date], [1, "2030-01-02"], (1, dt.date(2030, 1, 2))),
        (Mapping[int, Milk], {"1": "oat"}, {1: Milk.OAT}),
        (dict[Milk, int], {"oat": 1}, {Milk.OAT: 1}),
        (int | str, "5", "5"),
        (float | int, 5, 5),
        (bool | int, 1, 1),
        (str | list[str], "abc", "abc"),
        (dt.date | str, "2030-01-02", dt.date(2030, 1, 2)),
        (dt.date | str, "soon", "soon"),
        (list[dt.date] | list[str], ["soon"], ["soon"]),
        (list[Cat | Dog | None], [{"kind": "dog", "tricks": []}, None], [Dog("dog", []), None]),
        (Folder, {"name": "a", "subs": [{"name": "b"}]}, Folder("a", [Folder("b")])),
        (Author, {"books": [{"author": {"books": []}}]}, Author([Book(Author([]))])),
        (Account, {"owner": "a"}, Account("a")),
        (Place, {"since": "2030-01-02"}, {"since": dt.date(2030, 1, 2)}),
        (list[Point], [{"x": 1}], [Point(1)]),
        (Page[Milk], {"items": ["oat"]}, Page([Milk.OAT])),
        (Tree, [1, [2.0]], [1, [2]]),
        (Nested, [1, [2.0]], [1, [2]]),
        (Chain, {"next": {}}, Chain(Chain())),
        (list[int], [1e23], [10**23]),
        (os.PathLike[str], "a", Path("a")),
        (Annotated[str, pydantic.StringConstraints(to_upper=True)], "a", "A"),
        (
            list[Comment],
            [{"Title": "a", "replies": [{"Title": "b", "day": "2030-01-02"}]}],
            [Comment(Title="a", replies=[Comment(Title="b", day=dt.date(2030, 1, 2))])],
        ),
        (Annotated[str, pydantic.AfterValidator(str.upper)], "a", "A"),
        (Annotated[Decimal, Ge(0.1)], "0.1", Decimal("0.1")),
    ],
    ids=str,
)
def test_values_arrive_typed(hint, sent, arrives):
    result = send(hint, sent)
    assert result.ok, result.content
    assert repr(result.value) == repr(arrives)


@pytest.mark.parametrize(
    ("hint", "sent", "fault"),
    [
        (bool, "false", 'x: expected boolean, got "false"'),
        (int, 5.7, "x: expected integer, got 5.7"),
        (int, True, "x: expected integer, got true"),
        (list[str], "abc", 'x: expected array of string, got "abc"'),
        (Milk, "cow", 'x: expected one of "oat", "soy", got "cow"'),
        (list[dt.date], ["2030-01-02", "2030-02-30"], "x[1]: expected string (a date such as"),
        (dict[str, uuid.UUID], {"a": "b"}, "x.a: expected string (a UUID)"),
        (dict[int, int], {"a": 1}, "x: expected each key to be"),
        (float, 10**400, "x: int too large"),
        (Decimal, "NaN", "x: expected number or string"),
        (set[int], [1, 1], "no repeats"),
        (tuple[int, str], [1], "array [integer, string]"),
        (Annotated[int, Gt(0), Le(14)], 20, "expected integer (above 0, at most 14), got 20"),
        (Annotated[int | None, MultipleOf(5)], 3, "integer (a multiple of 5) or null"),
        (Annotated[list[int], Len(1, 2)], [], "at least 1 items"),
        (Annotated[str, pydantic.Field(pattern="^a")], "b", "matching ^a"),
        (Annotated[str, Predicate(str.islower)], "A", "x: must pass str.islower"),
        (Annotated[Decimal, Gt(0)], "-1", "x: must be above 0"),
        (Annotated[dt.date, Ge(dt.date(2030, 1, 1))], "2029-01-01", "must be at least 2030-01-01"),
        (Account, {"owner": "a", "age": 0}, "x: 'age' must be > 0"),
        (
            Folder,
            {"name": "a", "subs": [{"nam": "b"}]},
            'x.subs[0].nam: unknown key. Did you mean "name"',
        ),
        (Cat | Dog, {"kind": "cat", "lives": "9"}, 'x.lives: expected integer, got "9"'),
        (Cat | Dog, {"kind": "dog", "lives": 9}, "x.tricks: required but missing"),
        (Cat | Dog, {"kind": "fish"}, 'with kind "cat" or "dog"'),
        (Comment, {"Title": "a", "other": 1}, "x.other: unknown key"),
        (Comment, {"Title": "a", "day": "soon"}, "x.day: Input should be a valid date"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_faults_say_where_and_what(hint, sent, fault):
    result = send(hint, sent)
    assert result.error == "invalid_arguments"
    assert fault in result.content


def test_choices_items_optionals_and_defaults():
    @tool
    def brew(
        size: Literal["s", "l"],
        extras: list[int],
        milk: Milk = Milk.OAT,
        note: str | None = None,
        cup: Optional[str] = None,  # noqa: UP045
        sugar: int = pydantic.Field(2, le=5, description="Spoons"),
    ):
        return milk, sugar

    schema = brew.descriptor.schema
    assert schema["required"] == ["size", "extras"]
    nullable = {"anyOf": [{"type": "string"}, {"type": "null"}], "default": None}
    assert schema["properties"] == {
        "size": {"type": "string", "enum": ["s", "l"]},
        "extras": {"type": "array", "items": {"type": "integer"}},
        "milk": {"type": "string", "enum": ["oat", "soy"], "default": "oat"},
        "note": nullable,
        "cup": nullable,
        "sugar": {"type": "integer", "maximum": 5, "description": "Spoons", "default": 2},
    }
    assert Executor([brew]).call_sync("brew", {"size": "s", "extras": []}).value == (Milk.OAT, 2)


def test_references_are_inlined_unless_recursive():
    @tool
    def pour(first: Annotated[Milk, "One"], second: Annotated[Milk, "Two"], page: Page[Point]): ...

    assert "$" not in json.dumps(pour.descriptor.schema)
    assert [p.description for p in pour.descriptor.parameters] == ["One", "Two", ""]
    schema = taking(Annotated[Folder, "The root"]).descriptor.schema
    assert schema["properties"]["x"] == {"$ref": "#/$defs/Folder", "description": "The root"}
    assert schema["$defs"]["Folder"]["properties"]["subs"]["items"] == {"$ref": "#/$defs/Folder"}
    assert [field.name for field in taking(Folder).descriptor.parameters[0].fields] == [
        "name",
        "subs",
    ]


def test_pydantic_titles_are_dropped_but_not_a_field_called_title():
    class Film(pydantic.BaseModel):
        title: str
        milk: Milk

    assert taking(Film).descriptor.schema["properties"]["x"] == {
        "type": "object",
        "properties": {
            "title": {"type": "string"},
            "milk": {"type": "string", "enum": ["oat", "soy"]},
        },
        "required": ["title", "milk"],
        "additionalProperties": False,
    }


@dataclasses.dataclass
class Wired:
    link: socket.socket


@pytest.mark.parametrize(
    "hint", [socket.socket, complex, Callable[[], int], list[Wired], dict[Point, int]]
)
def test_an_unsupported_type_is_an_error_at_definition(hint):
    with pytest.raises(ToolcribError, match=r'Tool "take": parameter "x(\.link)?"'):
        taking(hint)


@pytest.mark.parametrize(
    ("hint", "kind"),
    [(Point, "object"), (int, "integer"), (str, None), (ToolResult, None), (Wired, None)],
)
def test_output_schema(hint, kind):
    def give() -> hint: ...

    assert (tool(give).descriptor.output_schema or {}).get("type") == kind


def test_unpacked_keywords_and_pydantics_output():
    class Total(pydantic.BaseModel):
        net: int = pydantic.Field(serialization_alias="Net")

    @tool
    def total(**place: Unpack[Place]) -> Total:
        return Total(net=place["since"].year)

    assert Executor([total]).call_sync("total", {"since": "2030-01-02"}).content == '{"Net": 2030}'
    assert total.descriptor.output_schema["required"] == ["Net"]


def test_flat_records_are_built_by_name_and_type():
    @dataclasses.dataclass
    class Part:
        size: float
        mro: bool = False

    def take(parts: list[Part]):
        return parts

    sent = [{"size": 1.5, "mro": True}, {"mro": False, "size": 2}]
    parts = Executor([take]).call_sync("take", {"parts": sent}).value
    assert [(p.mro, p.size, type(p.size)) for p in parts] == [(True, 1.5, float), (False, 2, float)]
