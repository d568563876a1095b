"""On Python 3.14, an unquoted forward reference behaves like a quoted one.

Each sample is a module. It runs once as it is, and once with every annotation quoted by
`from __future__ import annotations`.
"""

import sys
import textwrap
import types

import pytest

from toolcrib import Executor, ToolcribError

pytestmark = pytest.mark.skipif(sys.version_info < (3, 14), reason="needs deferred annotations")

HEADER = """
import dataclasses, functools
from typing import *
import attrs
from annotated_types import Le, Predicate
from toolcrib import Tool, ToolContext, ToolSet, tool

def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)
    return wrapper
"""
FOOTER = """
@dataclasses.dataclass
class Order:
    id: int

LIMIT = 5

def is_even(number):
    return number % 2 == 0
"""


@pytest.fixture
def load(monkeypatch):
    """Run a sample, and return an executor for what it names `ship`. `Deps` is never defined."""

    def load(sample, *, quoted):
        module = types.ModuleType("sample")
        monkeypatch.setitem(sys.modules, "sample", module)
        future = "from __future__ import annotations" if quoted else ""
        exec(future + HEADER + textwrap.dedent(sample) + FOOTER, vars(module))
        return Executor([module.ship])

    return load


def function_sample(parameters):
    return f"@tool\ndef ship({parameters}) -> str: return repr(order)"


def record_sample(record):
    return f"{record}\n@tool\ndef ship(order: Box) -> str: return repr(order)"


ORDER = {"id": 1}
SAMPLES = {
    "name": (function_sample("order: Order"), ORDER),
    "list": (function_sample("order: list[Order]"), [ORDER]),
    "union": (function_sample("order: Order | list[int] | None"), ORDER),
    "optional": (function_sample("order: Optional[Order]"), ORDER),
    "bound": (function_sample("order: Annotated[int, Le(LIMIT)]"), 4),
    "predicate": (function_sample("order: Annotated[int, Predicate(is_even)]"), 4),
    "context": (function_sample("order: Order, c: ToolContext[Deps]"), ORDER),
    "optional context": (function_sample("order: int, c: ToolContext[Deps] | None"), 1),
    "Optional context": (function_sample("order: int, c: Optional[ToolContext[Deps]]"), 1),
    "context beside a lambda": (
        function_sample("order: Annotated[int, Predicate(lambda n: n)], c: ToolContext[Deps]"),
        1,
    ),
    "context beside an f-string": (
        function_sample("order: Annotated[int, f'{len([])} or more'], c: ToolContext[Deps]"),
        1,
    ),
    "context that is not imported": (
        "del ToolContext\n" + function_sample("order: int, c: ToolContext[Deps] | None"),
        1,
    ),
    "context alias": (
        "type Context = ToolContext[Deps]\n" + function_sample("order: int, c: Context"),
        1,
    ),
    "alias": ("type Box = list[Order]\n" + function_sample("order: Box"), [ORDER]),
    "generic alias": ("type Box[T] = T | Order\n" + function_sample("order: Box[int]"), ORDER),
    "type parameter": ("@tool\ndef ship[T: Order](order: T) -> str: return repr(order)", ORDER),
    "dataclass": (record_sample("@dataclasses.dataclass\nclass Box: a: Order"), {"a": ORDER}),
    "InitVar": (
        record_sample("@dataclasses.dataclass\nclass Box: a: dataclasses.InitVar[Order]"),
        {"a": ORDER},
    ),
    "attrs": (record_sample("@attrs.frozen\nclass Box: a: Order | None"), {"a": ORDER}),
    "NamedTuple": (record_sample("class Box(NamedTuple): a: list[Order]"), {"a": [ORDER]}),
    "TypedDict": (
        record_sample("class Base(TypedDict): a: Order\nclass Box(Base): b: NotRequired[Box]"),
        {"a": ORDER, "b": {"a": ORDER}},
    ),
    "unused class variable": (
        record_sample("@dataclasses.dataclass\nclass Box: a: Order; b: ClassVar[Deps]"),
        {"a": ORDER},
    ),
    "return type": ("@tool\ndef ship(order: int) -> list[Order]: return [Order(order)]", 1),
    "undefined return type": ("@tool\ndef ship(order: int) -> Deps: return order", 1),
    "wrapped": (
        "@tool\n@logged\ndef ship(order: Order, c: ToolContext[Deps]): return order",
        ORDER,
    ),
    "partial": (
        """
        def send(deps: Deps, order: Order, more: Deps): return order
        ship = tool(functools.partial(send, 1, more=2), name="ship")
        """,
        ORDER,
    ),
    "method": (
        """
        class Shop(ToolSet):
            @tool
            def ship(self, order: Order, c: ToolContext[Deps]) -> Shop: return order
        ship = Shop()
        """,
        ORDER,
    ),
    "class tool": (
        """
        class Ship(Tool):
            deps: Deps
            def execute(self, order: Order, c: ToolContext[Deps]): return order
        ship = Ship()
        """,
        ORDER,
    ),
    "recursive Args": (
        """
        class Ship(Tool):
            @dataclasses.dataclass
            class Args:
                order: Order | Args
            def execute(self, args: Args, c: ToolContext[Deps]): return repr(args)
        ship = Ship()
        """,
        {"order": ORDER},
    ),
    "local type": (
        """
        def make():
            class Local(TypedDict):
                next: Local | None
            @tool
            def ship(order: Local, c: ToolContext[Deps]): return order
            return ship
        ship = make()
        """,
        {"next": {"next": None}},
    ),
    "permission functions": (
        """
        def needs(order: Order, c: ToolContext[Deps]) -> Iterator[Deps]: return []
        def is_large(order: Deps) -> bool: return order.id > 5
        @tool(permissions=needs, approval=is_large, sequential=is_large)
        def ship(order: Order): return order
        """,
        ORDER,
    ),
}


@pytest.mark.parametrize(("sample", "order"), SAMPLES.values(), ids=SAMPLES)
def test_unquoted_is_the_same_as_quoted(load, sample, order):
    def observe(executor):
        result = executor.call_sync("ship", {"order": order})
        assert result.ok, result.content
        descriptor = executor.registry["ship"].descriptor
        assert list(descriptor.schema["properties"]) == ["order"]
        refusal = executor.call_sync("ship", {"order": 7})
        return descriptor.schema, descriptor.output_schema, result.content, refusal.content

    assert observe(load(sample, quoted=False)) == observe(load(sample, quoted=True))


@pytest.mark.parametrize(
    "sample",
    [
        function_sample("order: Deps"),
        function_sample("order: list[Deps]"),
        function_sample("order: Deps | None"),
        function_sample("order: Deps.Order"),
        "type Box = list[Deps]\n" + function_sample("order: Box"),
        record_sample("@dataclasses.dataclass\nclass Box: a: Deps"),
        record_sample("@attrs.frozen\nclass Box: a: Deps"),
        record_sample("class Box(TypedDict): a: Deps"),
        record_sample("class Box(NamedTuple): a: Deps"),
    ],
)
def test_an_undefined_name_gives_the_same_error(load, sample):
    messages = []
    for quoted in (False, True):
        with pytest.raises(ToolcribError, match=r'"ship".*"order.*Deps.*TYPE_CHECKING') as raised:
            load(sample, quoted=quoted)
        messages.append(str(raised.value))
    assert messages[0] == messages[1]


@pytest.mark.parametrize("marker", ["Le(Deps)", "Predicate(Deps)", "Deps", "f'At most {Deps}'"])
def test_an_undefined_name_in_a_constraint_is_not_ignored(load, marker):
    with pytest.raises(ToolcribError, match=r"'Deps' is not defined"):
        load(function_sample(f"order: Annotated[int, {marker}]"), quoted=False)
