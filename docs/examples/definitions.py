"""Every way of defining a tool. This file passes `mypy --strict`."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, assert_type

import attrs
from annotated_types import Le

from toolcrib import (
    Executor,
    ParameterType,
    Permission,
    Tool,
    ToolContext,
    ToolDescriptor,
    ToolParameter,
    ToolRegistry,
    ToolSet,
    lazy,
    tool,
)


@tool
def get_weather(city: Annotated[str, "City name"], days: Annotated[int, Le(14)] = 1) -> str:
    """Get the forecast for a city."""
    return f"Sunny in {city} for {days} days"


class Notes(ToolSet):
    def __init__(self) -> None:
        self.notes: list[str] = []

    @tool(sequential=True)
    def add_note(self, text: str, context: ToolContext[str]) -> str:
        """Keep a note."""
        self.notes.append(text)
        return f"{context.deps} has {len(self.notes)} notes"

    @tool
    def count(self, context: ToolContext) -> int:
        """Count the notes."""
        return len(self.notes)


class Counter(Tool):
    name = "counter"
    description = "Increment or read a counter."
    count = 0

    @attrs.frozen
    class Args:
        action: Literal["increment", "get"]
        amount: Annotated[int, "Step"] = 1

    def execute(self, args: Args) -> int:
        self.count += args.amount if args.action == "increment" else 0
        return self.count


class Lookup(Tool):
    name, description = "lookup", "Find a line."
    parameter_description = """
        @param file_path string The path to the file
        @param line_number int Optional line number (default: 0)
    """

    def permissions(self, args: dict[str, Any]) -> Iterator[Permission]:
        yield Permission("read", f"file:{args['file_path']}")

    async def execute(self, args: dict[str, Any], context: ToolContext) -> str:
        context.progress(1, 1)
        return f"{args['file_path']}:{args['line_number']}"


class Query(Tool):
    descriptor = ToolDescriptor(
        "query", "Run it.", [ToolParameter("sql", "The query", ParameterType.STRING)]
    )

    def execute(self, args: dict[str, Any]) -> Any:
        return args["sql"]


def run_raw(args: dict[str, Any]) -> Any:
    return args["sql"]


raw = tool(
    run_raw, name="raw", description="Run it.", schema={"type": "object", "required": ["sql"]}
)
registry = ToolRegistry(
    [get_weather, Notes(), Counter(), Lookup(), lazy(Query.descriptor, Query), raw]
)

assert_type(get_weather("Oban"), str)
assert_type(Notes().add_note("milk", ToolContext("ada")), str)
assert_type(Notes().count(ToolContext()), int)
assert_type(registry[Counter], Counter)
assert_type(ToolRegistry.EMPTY, ToolRegistry)

with Executor(registry) as executor:
    print(executor.call_sync("get_weather", {"city": "Oban", "days": 2}).content)
    print(executor.call_sync("add_note", {"text": "milk"}, context=ToolContext("ada")).content)
    print(executor.call_sync("counter", '{"action": "increment", "amount": 3}').content)
    print(executor.call_sync("lookup", {"file_path": "a.txt"}).content)
    print(executor.call_sync("query", {"sql": "SELECT 1"}).content)
    print(executor.call_sync("raw", {"sql": "SELECT 1"}).content)
