"""Turning valid JSON into containers: their faults, their cost, and use from several threads."""

import collections
import dataclasses
import datetime as dt
import sys
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import pytest
from annotated_types import Predicate

from toolcrib import Executor, Tool, tool


def executor_for(hint):
    def echo(value):
        return value

    echo.__annotations__["value"] = hint
    return Executor([tool(echo, inline=True)])


@pytest.mark.parametrize(
    ("hint", "value", "path"),
    [
        (list[dt.date], ["2030-01-31", "soon"], "value[1]"),
        (Sequence[list[dt.date]], [[], ["soon"]], "value[1][0]"),
        (tuple[int, dt.date], [1, "soon"], "value[1]"),
        (frozenset[dt.date], ["soon"], "value[0]"),
        (Mapping[str, list[dt.date]], {"a": ["soon"]}, "value.a[0]"),
        (dict[dt.date, int], {"soon": 1}, "value.soon"),
    ],
)
def test_a_fault_names_its_item(hint, value, path):
    result = executor_for(hint).call_sync("echo", {"value": value})
    assert f'- {path}: expected string (a date such as 2030-01-31), got "soon"' in result.content


NUMBERS = list(range(5000))


@pytest.mark.parametrize(
    ("container", "value"),
    [
        (lambda item: list[item], NUMBERS),
        (lambda item: set[item], NUMBERS),
        (lambda item: tuple[item, ...], NUMBERS),
        (lambda item: collections.deque[item], NUMBERS),
        (lambda item: dict[str, item], {str(number): number for number in NUMBERS}),
        (lambda item: list[list[item]], [NUMBERS[:100]] * 100),
    ],
)
def test_structuring_stops_at_fifty_faults(container, value):
    checked = []

    def refuse(number):
        checked.append(number)
        return False

    executor = executor_for(container(Annotated[int, Predicate(refuse)]))
    assert executor.call_sync("echo", {"value": value}).content.count("must pass") == 50
    assert len(checked) == 50


def test_one_exception_may_be_raised_for_several_items():
    error = ValueError("is closed")

    @dataclasses.dataclass
    class Shop:
        name: str

        def __post_init__(self):
            raise error

    content = executor_for(list[Shop]).call_sync("echo", {"value": [{"name": "a"}] * 2}).content
    assert "- value[0]: is closed\n- value[1]: is closed" in content


def test_an_item_type_does_not_need_to_be_hashable():
    executor = executor_for(dict[str, Annotated[int, {"unit": "kg"}]])
    assert executor.call_sync("echo", {"value": {"a": 1.0}}).value == {"a": 1}


def test_an_integer_key_of_any_length_is_read_in_linear_time_or_refused():
    result = executor_for(dict[int, int]).call_sync("echo", {"value": {"9" * 100_000: 1}})
    assert result.error == "invalid_arguments"


@dataclasses.dataclass
class Leaf:
    day: dt.date


@dataclasses.dataclass
class Branch:
    children: "list[Leaf | Branch]"


def test_threads_can_make_the_first_calls_of_a_tool_together():
    barrier = threading.Barrier(4)

    def call(executor):
        barrier.wait()
        return executor.call_sync("echo", {"value": [{"children": [{"day": "2030-01-31"}]}]}).value

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            for _ in range(20):
                values = pool.map(call, [executor_for(list[Leaf | Branch])] * 4)
                assert list(values) == [[Branch([Leaf(dt.date(2030, 1, 31))])]] * 4
    finally:
        sys.setswitchinterval(interval)


class Plant(Tool):
    @dataclasses.dataclass
    class Args:
        seed: "Seed"

    def execute(self, args):
        return args.seed


@dataclasses.dataclass
class Seed:
    depth: int


def test_args_may_use_a_type_that_is_defined_below_its_tool():
    assert Executor([Plant()]).call_sync("plant", {"seed": {"depth": 2}}).value == Seed(2)
