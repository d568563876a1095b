"""What holds for generated types, values and text."""

import dataclasses
import datetime
import enum
import functools
import json
import operator
import typing
import uuid

import hypothesis
import jsonschema_rs
from hypothesis import strategies as st

import providers
from toolcrib import Executor

Colour = enum.Enum("Colour", {"RED": "red", "DARK_BLUE": "dark_blue"})
TRICKY = st.sampled_from(["1", "1.5", "true", "null", "[1]", '{"a": 1}', "RED", ""]) | st.text()


def plain(values):
    return values.map(lambda value: (value, value))


# Each is a type, and a strategy for its values together with their JSON forms.
LEAVES = st.sampled_from([
    (int, plain(st.integers())),
    (float, plain(st.floats(allow_nan=False, allow_infinity=False))),
    (bool, plain(st.booleans())),
    (str, plain(TRICKY)),
    (typing.Literal[1, "a", True], plain(st.sampled_from([1, "a"]))),
    (Colour, st.sampled_from(Colour).map(lambda colour: (colour, colour.value))),
    (datetime.date, st.dates().map(lambda day: (day, day.isoformat()))),
    (uuid.UUID, st.uuids().map(lambda key: (key, str(key)))),
])  # fmt: skip


def split(pairs, keys=None):
    columns = [[pair[side] for pair in pairs] for side in (0, 1)]
    return columns if keys is None else [dict(zip(keys, c, strict=True)) for c in columns]


def as_list(inner):
    return list[inner[0]], st.lists(inner[1], max_size=3).map(split)


def as_map(inner):
    maps = st.dictionaries(TRICKY, inner[1], max_size=3)
    return dict[str, inner[0]], maps.map(lambda found: split(found.values(), found))


def as_tuple(parts):
    values = st.tuples(*(values for _, values in parts)).map(split)
    return tuple[*(hint for hint, _ in parts)], values.map(lambda two: (tuple(two[0]), two[1]))


def as_record(parts):
    names = [f"field_{letter}" for letter in "abc"[: len(parts)]]
    cls = dataclasses.make_dataclass("Record", zip(names, (h for h, _ in parts), strict=True))
    values = st.tuples(*(values for _, values in parts)).map(lambda pairs: split(pairs, names))
    return cls, values.map(lambda two: (cls(**two[0]), two[1]))


def as_union(inner):
    """With alternatives that no JSON value could be mistaken between."""
    parts = [as_list(inner), as_record([inner]), (str, plain(TRICKY)), (None, plain(st.none()))]
    return functools.reduce(operator.or_, (h for h, _ in parts)), st.one_of(*(v for _, v in parts))


TYPES = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        *(inner.map(make) for make in (as_list, as_map, as_union)),
        *(st.lists(inner, min_size=1, max_size=3).map(make) for make in (as_tuple, as_record)),
    ),
    max_leaves=5,
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TRICKY,
    lambda inner: (
        st.lists(inner) | st.dictionaries(st.sampled_from(["field_a", "fieldB", "x"]), inner)
    ),
    max_leaves=8,
)
PIECES = st.sampled_from(
    [*"{}[](),:'\"\\ 1-.e", "```", '"x"', "'x'", "True", "null", "\ud800", "\0"]
)


def taking(hint):
    async def take(x):
        return [x]

    take.__annotations__ = {"x": hint}
    return Executor([take])


@hypothesis.settings(max_examples=250)
@hypothesis.given(TYPES, st.data())
def test_a_typed_value_survives_and_is_left_alone(kind, data):
    executor, (value, sent) = taking(kind[0]), data.draw(kind[1])
    result = executor.call_sync("take", json.dumps({"x": sent}))
    assert (result.value, result.metadata) == ([value], {}), result.content
    assert json.loads(result.content) == [sent] or len(result.content) > 10_000
    assert executor.call_sync("take", f"```\n{ {'X': sent}!r}\n```").value == [value]


@hypothesis.given(TYPES, st.sampled_from(providers.FORMATS), st.booleans(), st.data())
def test_every_export_is_accepted_and_admits_every_value(kind, format, strict, data):
    [entry] = providers.check(taking(kind[0]).schemas(format, strict=strict), format)
    sent = data.draw(kind[1])[1]
    says_null_in_words = format == "ollama" and "null" in json.dumps(sent)
    assert says_null_in_words or jsonschema_rs.is_valid(entry.schema, {"x": sent})


@hypothesis.settings(max_examples=400)
@hypothesis.given(TYPES, st.text() | st.lists(PIECES).map("".join) | JSON.map(lambda x: {"x": x}))
def test_nothing_makes_a_call_raise_or_run_unchecked(kind, sent):
    executor = taking(kind[0])
    result = executor.call_sync("take", sent)
    assert result.error in (None, "invalid_arguments"), result.content
    schema = executor.registry["take"].descriptor.schema
    assert not result.ok or jsonschema_rs.is_valid(schema, result.call.arguments)
