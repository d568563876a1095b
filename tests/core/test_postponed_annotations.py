from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Annotated, Final, NotRequired, Required, TypedDict

import pytest

from toolcrib import Executor, Tool, ToolContext, ToolcribError, ToolRegistry, ToolSet, tool

if TYPE_CHECKING:
    from decimal import Decimal

Sku = Annotated[str, "Stock code"]


@tool
def early(box: DefinedLater) -> int:
    return box.width


@dataclasses.dataclass
class DefinedLater:
    width: Final[int]


def plain(sku: Sku, c: ToolContext) -> int:
    return c.deps


def optional(sku: Sku, c: ToolContext | None = None) -> int:
    return c.deps


def unknown_deps(sku: Sku, c: ToolContext[Decimal]) -> int:
    return c.deps


def unknown_return(sku: Sku, c: ToolContext) -> Decimal:
    return c.deps


@pytest.mark.parametrize("function", [plain, optional, unknown_deps, unknown_return])
async def test_the_context_is_recognised(function):
    executor, name = Executor([function]), function.__name__
    properties = executor.registry[name].descriptor.schema["properties"]
    assert properties == {"sku": {"type": "string", "description": "Stock code"}}
    assert (await executor.call(name, {"sku": "a"}, context=ToolContext(deps=7))).value == 7


def test_an_unresolvable_return_type_gives_no_output_schema():
    assert tool(unknown_return).descriptor.output_schema is None


def test_an_unresolvable_parameter_fails_at_registration():
    @tool
    def price(amount: Decimal): ...

    with pytest.raises(ToolcribError, match=r'"price".*"amount".*TYPE_CHECKING'):
        ToolRegistry([price])


def test_a_type_may_be_defined_below_its_tool():
    assert Executor([early]).call_sync("early", {"box": {"width": 3}}).value == 3


def test_local_and_nested_types_outlive_their_function():
    def make():
        @dataclasses.dataclass
        class Node:
            next: Node | None = None

        class Walker(ToolSet):
            class Step(TypedDict, total=False):
                a: Required[int]
                b: NotRequired[Node]

            @tool
            def walk(self, step: Step) -> str:
                return type(step["b"].next).__name__

        class Peek(Tool):
            @dataclasses.dataclass
            class Args:
                node: Node

            def execute(self, args: Args) -> bool:
                return isinstance(args.node, Node)

        return [Walker(), Peek()]

    executor = Executor(make())
    assert executor.call_sync("walk", {"step": {"a": 1, "b": {"next": {}}}}).value == "Node"
    assert "step.a: required" in executor.call_sync("walk", {"step": {}}).content
    assert executor.call_sync("peek", {"node": {}}).value is True
