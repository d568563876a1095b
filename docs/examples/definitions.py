"""One example of each way to define a tool. This file passes `mypy --strict`.

Usage: python definitions.py
"""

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


# A function. The schema comes from its annotations.
@tool
def get_weather(city: Annotated[str, "City name"], days: Annotated[int, Le(14)] = 1) -> str:
    """Get the forecast for a city."""
    return f"Sunny in {city} for {days} days"


# A toolset. Its tools share the state of one instance.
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


# A class whose parameters are the fields of its `Args` class.
class Counter(Tool):
    name = "counter"
    description = "Increment or read a counter."
    count = 0

    @attrs.frozen
    class Args:
        action: Literal["increment", "get"]
        amount: Annotated[int, "Step"] = 1

    def execute(self, args: Args) -> int:
        if args.action == "increment":
            self.count += args.amount
        return self.count


# A class whose parameters are written as directives. It also declares a permission.
class Lookup(Tool):
    name = "lookup"
    description = "Find a line."
    parameter_description = """
        @param file_path string The path to the file
        @param line_number int Optional line number (default: 0)
    """

    def permissions(self, args: dict[str, Any]) -> Iterator[Permission]:
        yield Permission("read", f"file:{args['file_path']}")

    async def execute(self, args: dict[str, Any], context: ToolContext) -> str:
        context.progress(1, 1)
        return f"{args['file_path']}:{args['line_number']}"


# A class whose parameters are listed in a descriptor.
class Query(Tool):
    descriptor = ToolDescriptor(
        "query", "Run it.", [ToolParameter("sql", "The query", ParameterType.STRING)]
    )

    def execute(self, args: dict[str, Any]) -> Any:
        return args["sql"]


# A JSON Schema, with a function that receives the arguments as one dict.
def run_raw(args: dict[str, Any]) -> Any:
    return args["sql"]


raw = tool(
    run_raw, name="raw", description="Run it.", schema={"type": "object", "required": ["sql"]}
)

# A lazy tool. `Query()` is not created until the first call.
lazy_query = lazy(Query.descriptor, Query)

registry = ToolRegistry([get_weather, Notes(), Counter(), Lookup(), lazy_query, raw])

# Decorated functions and methods keep their types, and can still be called directly.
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
