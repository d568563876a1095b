"""pydantic's `Field` and schema markers count on a parameter as they do in a model."""

import dataclasses
import datetime as dt
import json
import warnings
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Literal

import attrs
import pydantic
import pytest
from pydantic import AliasChoices, AliasPath, Discriminator, Field, Tag, WithJsonSchema
from pydantic.json_schema import Examples, SkipJsonSchema
from typing_extensions import TypeAliasType, deprecated

from toolcrib import Alias, Executor, Tool, ToolcribError, tool

REQUIRED = ...
REFUSED = "refused"


class Cat(pydantic.BaseModel):
    kind: Literal["cat"] = "cat"


class Dog(pydantic.BaseModel):
    kind: Literal["dog"] = "dog"


@dataclass
class Circle:
    kind: Literal["circle"] = "circle"


@dataclass
class Square:
    kind: Literal["square"] = "square"


@dataclass
class Small:
    size: int


@dataclass
class Large:
    size: int


def by_size(value):
    return "small" if value["size"] < 10 else "large"


class Shouted:
    def __get_pydantic_json_schema__(self, core_schema, handler):
        return handler(core_schema) | {"pattern": "^[A-Z]+$"}


def as_parameter(hint, default=REQUIRED):
    def take(x):
        return [x]

    take.__annotations__ = {"x": hint}
    take.__defaults__ = None if default is REQUIRED else (default,)
    return tool(take)


def as_args(args_class):
    class Take(Tool):
        Args = args_class

        def execute(self, args):
            return [vars(args)["x"]]

    return Take()


def as_dataclass_field(hint, default=REQUIRED):
    # A dataclass refuses an unhashable default, which the result of `Field` can be.
    if isinstance(default, pydantic.fields.FieldInfo):
        hint, default = Annotated[hint, default], REQUIRED
    field = ("x", hint) if default is REQUIRED else ("x", hint, default)
    return as_args(dataclasses.make_dataclass("Args", [field]))


def model_of(hint, default=REQUIRED, **config):
    return pydantic.create_model("Model", x=(hint, default), __config__=config)


def as_model_field(hint, default=REQUIRED):
    return as_args(model_of(hint, default))


def call(target, arguments, **options):
    return Executor([target], **options).call_sync(target.name, arguments)


def outcome(target, arguments):
    result = call(target, arguments, repair=False)
    if result.error == "invalid_arguments":
        return REFUSED
    assert result.ok, result.content
    return type(result.value[0]), str(result.value[0])


def outcome_in_pydantic(model, arguments):
    try:
        value = vars(model.model_validate_json(json.dumps(arguments)))["x"]
    except pydantic.ValidationError:
        return REFUSED
    return type(value), str(value)


def each(*values):
    return [{"x": value} for value in values]


Money = TypeAliasType("Money", Decimal)
Sized = Annotated[Small, Tag("small")] | Annotated[Large, Tag("large")]
MONEY = each(123456789.12345, 123.45, "1.234", "1234", "0.10")
BEHAVIOUR = {
    "digits": (Annotated[Decimal, Field(max_digits=5, decimal_places=2)], REQUIRED, MONEY),
    "digits as default": (Decimal, Field(max_digits=5), MONEY),
    "digits or None": (Decimal | None, Field(None, decimal_places=2), [*MONEY, {}, {"x": None}]),
    "digits of an alias": (Money, Field(decimal_places=2), MONEY),
    "digits and bounds": (Decimal, Field(decimal_places=2, gt=1), MONEY),
    "condecimal": (list[pydantic.condecimal(max_digits=3)], REQUIRED, each(["123"], ["1234"])),
    "strict int": (int, Field(strict=True), each(3, 3.0, "3", True)),
    "StrictInt": (pydantic.StrictInt | None, REQUIRED, each(3, 3.0, None)),
    "strict float": (float, Field(strict=True), each(3, 3.5, "3")),
    "strict datetime": (dt.datetime, Field(strict=True), each("2030-01-01", "2030-01-01T09:30")),
    "strict list": (list[int], Field(strict=True, fail_fast=True), each([3.0], ["a"])),
    "finite": (Decimal, Field(allow_inf_nan=False), each("NaN", "Infinity", "1")),
    "not finite": (Decimal, Field(allow_inf_nan=True), each("NaN", "-Infinity", "1", "x")),
    "discriminator": (Cat | Dog, Field(discriminator="kind"), each({"kind": "dog"}, {})),
    "discriminator of dataclasses": (
        list[Annotated[Circle | Square | None, Field(discriminator="kind")]],
        REQUIRED,
        each([{"kind": "square"}, None], [{}], [{"kind": "line"}]),
    ),
    "union_mode": (int | str, Field(union_mode="left_to_right"), each("3", "a", 3)),
    "validate_default": (dt.date, Field("2030-01-31", validate_default=True), [{}]),
    "validate a plain default": (Annotated[int, Field(validate_default=True)], "3", [{}]),
    "invalid default": (int, Field(0, gt=0, validate_default=True), [{}, {"x": 1}]),
    "default is not validated": (int, Field(0, gt=0), [{}]),
    "default_factory": (list[int], Field(default_factory=lambda: [1]), [{}, {"x": []}]),
    "alias": (Annotated[int, Field(alias="from")], REQUIRED, [{"from": 1}, {"from": "a"}, {}]),
    "alias as default": (int, Field(2, alias="from"), [{"from": 1}, {}]),
    "alias of a model": (Cat, Field(alias="from", deprecated=True), [{"from": {}}]),
    "validation_alias": (int, Field(alias="a", validation_alias="b"), [{"a": 1}, {"b": 1}]),
    "serialization_alias": (int, Field(serialization_alias="a"), [{"a": 1}, {"x": 1}]),
    "WithJsonSchema": (
        Annotated[int, WithJsonSchema({"type": "string"})],
        REQUIRED,
        each("3", "a"),
    ),
    "JsonValue": (pydantic.JsonValue, Field(description="Anything"), each({"a": [1]}, None)),
    "hidden None": (str | SkipJsonSchema[None], None, [{}, *each("a", 1)]),
}


@pytest.mark.parametrize("define", [as_parameter, as_dataclass_field, as_model_field])
@pytest.mark.parametrize(("hint", "default", "calls"), BEHAVIOUR.values(), ids=BEHAVIOUR)
def test_calls_end_as_they_do_in_pydantic(define, hint, default, calls):
    is_nan_in_a_model = define is as_model_field and default is BEHAVIOUR["not finite"][1]
    if is_nan_in_a_model and pydantic.VERSION.startswith("2.12."):
        pytest.skip("pydantic 2.12's own schema for a Decimal refuses the NaN that it accepts")
    with warnings.catch_warnings(action="error"):
        target = define(hint, default)
        outcomes = [outcome(target, arguments) for arguments in calls]
    model = model_of(hint, default)
    assert outcomes == [outcome_in_pydantic(model, arguments) for arguments in calls]


SCHEMAS = {
    "examples": (dt.date, Field(examples=[dt.date(2030, 1, 31)])),
    "examples of items": (list[Annotated[int, Field(examples=[1])]], REQUIRED),
    "Examples": (Annotated[int, Examples([1]), Examples([2], mode="serialization")], REQUIRED),
    "deprecated": (int, Field(1, deprecated="Use y.")),
    "not deprecated": (int, Field(deprecated=False)),
    "deprecated marker": (Annotated[int, deprecated("Use y.")], REQUIRED),
    "title": (int, Field(title="Count")),
    "extra": (int, Field(description="a", json_schema_extra={"description": "b", "x-unit": "m"})),
    "two extras": (
        Annotated[int, Field(json_schema_extra={"a": 1})],
        Field(json_schema_extra={"b": 2}),
    ),
    "extra function": (int, Field(1, json_schema_extra=lambda schema: schema.pop("default"))),
    "on a pydantic type": (pydantic.AnyUrl, Field(examples=["a:b"], deprecated=True)),
    "alias": (int, Field(alias="from")),
    "AliasChoices": (int, Field(validation_alias=AliasChoices(AliasPath("a", 0), "b", "c"))),
    "AliasPath": (int, Field(validation_alias=AliasPath("a", 0))),
    "WithJsonSchema": (Annotated[int, WithJsonSchema({"type": "string"})], Field(examples=["1"])),
    "for output": (Annotated[int, WithJsonSchema({"type": "string"}, "serialization")], REQUIRED),
    "a marker's own hook": (Annotated[str, Shouted()], REQUIRED),
    "hidden": (SkipJsonSchema[str], "a"),
    "hidden by WithJsonSchema": (Annotated[str, WithJsonSchema(None)], "a"),
    "hidden or None": (SkipJsonSchema[str] | None, None),
    "hidden items": (tuple[SkipJsonSchema[str], ...], ()),
    "hidden alias": (TypeAliasType("Secret", SkipJsonSchema[str]), "a"),
    "hidden None": (str | SkipJsonSchema[None], None),
    "hidden alternative": (str | SkipJsonSchema[int] | None, None),
}


@pytest.mark.parametrize("define", [as_parameter, as_dataclass_field])
@pytest.mark.parametrize(("hint", "default"), SCHEMAS.values(), ids=SCHEMAS)
def test_the_schema_says_what_pydantic_says(define, hint, default):
    expected = model_of(hint, default).model_json_schema()
    for key, field in expected["properties"].items():
        if field.get("title") == key.title():  # pydantic made it up
            del field["title"]
    schema = define(hint, default).descriptor.schema
    assert schema["properties"] == expected["properties"]
    assert schema.get("required") == expected.get("required")
    assert "toolcrib" not in json.dumps(schema)


@pytest.mark.parametrize(
    ("hint", "field"),
    [
        (Decimal, Field(max_digits=5, decimal_places=2)),
        (bytes, Field(strict=True)),
        (Cat | Dog, Field(discriminator="kind")),
        (str, Field(coerce_numbers_to_str=True, frozen=True, repr=False)),
    ],
)
def test_options_that_a_schema_cannot_express_leave_it_as_it_is(hint, field):
    assert as_parameter(hint, field).descriptor.schema == as_parameter(hint).descriptor.schema


@pytest.mark.parametrize("define", [as_parameter, as_model_field])
def test_repair_comes_before_pydantic(define):
    assert call(define(int, Field(strict=True)), {"x": "3"}).value == [3]
    assert call(define(str, Field(coerce_numbers_to_str=True)), {"x": 3}).value == ["3"]
    assert call(define(str | SkipJsonSchema[None], None), {"x": None}).value == [None]


def test_options_work_on_types_that_pydantic_does_not_know():
    @attrs.frozen
    class Line:
        kind: Literal["line"] = "line"

    options = Field(Line(), discriminator="kind", examples=[Line()], validate_default=True)
    assert call(as_parameter(Line, options), {}).value == [Line()]
    target = as_parameter(Line | Cat, Field(discriminator="kind"))
    assert call(target, {"x": {"kind": "cat"}}).value == [Cat()]
    assert "x.kind: required but missing" in call(target, {"x": {}}).content


def test_a_discriminator_function_chooses_among_alternatives_that_all_fit():
    target = as_parameter(Sized, Field(discriminator=Discriminator(by_size)))
    assert call(target, {"x": {"size": 1}}).value == [Small(1)]
    assert call(target, {"x": {"size": 20}}).value == [Large(20)]


def test_digits_are_also_counted_in_a_float():
    target = as_parameter(float, Field(decimal_places=2))
    assert call(target, {"x": 1.25}).value == [1.25]
    assert "no more than 2 decimal places" in call(target, {"x": 1.255}).content


def test_a_factory_runs_only_when_needed_and_sees_earlier_values():
    made = []

    def last_page(earlier):
        made.append(earlier)
        return earlier["first"] + earlier["count"]

    @tool
    def pages(first: int, count: int = 2, last: int = Field(default_factory=last_page)):
        return last

    assert call(pages, {"first": 1, "last": 9}).value == 9
    assert call(pages, {"first": 1}).value == 3
    assert made == [{"first": 1, "count": 2}]


@pytest.mark.parametrize("key", ["from", "sender", "from_", "author"])
def test_an_aliased_parameter_reaches_each_function_by_its_own_name(key):
    seen = []

    @tool(permissions=lambda from_: seen.append(from_), approval=lambda **all: seen.append(all))
    def send(
        from_: Annotated[
            str, Field(validation_alias=AliasChoices("from", "sender")), Alias("author")
        ],
        **headers: str,
    ):
        return [from_, headers]

    assert list(send.descriptor.schema["properties"]) == ["from"]
    result = call(send, {key: "a", "to": "b"}, repair=False)
    assert result.value == ["a", {"to": "b"}]
    assert result.call.arguments == {"from": "a", "to": "b"}
    assert sorted(seen, key=str) == ["a", {"from_": "a", "to": "b"}]
    assert "- from: expected string" in call(send, {key: []}).content


def test_one_parameter_may_take_the_name_of_another_as_its_key():
    @tool
    def swap(a: int = Field(alias="b"), b: int = Field(alias="a")):
        return [a, b]

    assert call(swap, {"a": 1, "b": 2}).value == [2, 1]


@dataclass(frozen=True)
class Mail:
    from_: Annotated[str, Field(alias="from")]
    token: SkipJsonSchema[str] = "s3cret"


def test_a_default_record_is_shown_as_a_call_would_write_it():
    assert as_parameter(Mail, Mail("a")).descriptor.schema["properties"]["x"]["default"] == {
        "from": "a"
    }


def test_a_returned_record_is_described_as_it_is_written():
    @tool
    def latest() -> Mail:
        return Mail("a")

    assert list(latest.descriptor.output_schema["properties"]) == ["from_", "token"]
    assert list(json.loads(call(latest, {}).content)) == ["from_", "token"]


class Connection:
    pass


@tool
def closed(name: str, user_id: SkipJsonSchema[str] = "me", db: SkipJsonSchema[Connection] = None):
    return user_id


@tool
def with_kwargs(
    name: str, user_id: Annotated[SkipJsonSchema[str], Field("me", alias="uid")], **others: str
):
    return user_id


class ClosedModel(pydantic.BaseModel):
    name: str
    user_id: SkipJsonSchema[str] = "me"


class OpenModel(pydantic.BaseModel, extra="allow", populate_by_name=True):
    name: str
    user_id: SkipJsonSchema[str] = Field("me", alias="uid")


@dataclass
class Record:
    name: str
    user_id: SkipJsonSchema[str] = "me"


def reading_user_id(args_class):
    class Read(Tool):
        Args = args_class

        def execute(self, args):
            return args.user_id

    return Read()


@pytest.mark.parametrize(
    "target", [closed, with_kwargs, *map(reading_user_id, [ClosedModel, OpenModel, Record])]
)
def test_a_hidden_parameter_can_be_neither_seen_nor_set(target):
    assert list(target.descriptor.schema["properties"]) == ["name"]
    assert "user" not in json.dumps(Executor([target]).schemas("anthropic"))
    assert call(target, {"name": "a"}).value == "me"
    assert "user_id" not in call(target, {"user": "root"}).content
    for key in ("user_id", "uid"):
        sent = {"name": "a", key: "root"}
        for arguments in (sent, repr(sent)):
            assert call(target, arguments).error == "invalid_arguments"
    assert call(target, {"Name": "a", "userId": "root"}).value in ("me", None)


@pytest.mark.parametrize("encode", [dict, json.dumps])
def test_a_hidden_field_of_a_nested_open_model_cannot_be_set(encode):
    result = call(as_parameter(list[OpenModel] | None), {"x": [encode({"name": "a", "uid": "b"})]})
    assert "x[0].uid: this key cannot be set" in result.content


def test_a_callback_receives_a_hidden_default():
    seen = []
    assert call(closed.replace(permissions=lambda user_id: seen.append(user_id)), {"name": "a"}).ok
    assert seen == ["me"]


def test_hidden_variadic_parameters():
    @tool
    def run(*flags: SkipJsonSchema[str], **options: SkipJsonSchema[str]): ...

    assert run.descriptor.schema == {
        "type": "object",
        "properties": {},
        "additionalProperties": False,
    }


@pytest.mark.parametrize("define", [as_parameter, as_dataclass_field, as_model_field])
def test_a_hidden_parameter_needs_a_default(define):
    with pytest.raises(ToolcribError, match=r'parameter "x": .* Give it a default'):
        define(SkipJsonSchema[str])


def test_a_model_may_fill_in_its_hidden_field():
    class Filled(pydantic.BaseModel):
        x: SkipJsonSchema[str]

        @pydantic.model_validator(mode="before")
        @classmethod
        def fill(cls, data):
            return data | {"x": "filled"}

    assert call(as_args(Filled), {}).value == ["filled"]


def test_a_hidden_field_may_hold_a_type_with_aliases():
    class Tree(pydantic.BaseModel):
        children: Annotated[list["Tree"], Alias("kids")] = []

    assert call(as_model_field(SkipJsonSchema[Tree | None], None), {}).value == [None]


def two_keys(a: Annotated[int, Field(alias="b")], b: int): ...
def no_tag(a: Annotated[Circle | Small, Field(discriminator="kind")]): ...
def odd_example(a: Annotated[int, Field(examples=[object()])]): ...


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (two_keys, 'its key "b" is also the key of another parameter'),
        (no_tag, 'parameter "a": its discriminator "kind" is not a field of Small'),
        (odd_example, 'parameter "a": its examples cannot be used'),
    ],
)
def test_mistakes_raise_at_definition(function, message):
    with pytest.raises(ToolcribError, match=message):
        tool(function)
