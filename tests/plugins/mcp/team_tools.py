"""The tools of the server that several clients share."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from toolcrib import ToolCallCompleted, ToolCallFailed, ToolContext, ToolSet, hookimpl, tool


@dataclass
class Text:
    text: str


@tool(read_only=True)
def whoami(context: ToolContext) -> str:
    """Return the caller's name."""
    return str(context.caller)


@tool(approval=True)
def refund() -> str:
    """Need a permission."""
    return "refunded"


@tool(read_only=True)
def repeat(text: str, times: int = 1) -> Text:
    """Return structured content."""
    return Text(text * times)


@tool(read_only=True)
async def hold(name: str) -> str:
    """Run until there is a file NAME.go."""
    Path(f"{name}.started").touch()
    while not Path(f"{name}.go").exists():
        await asyncio.sleep(0.02)
    return "finished"


class Resource(ToolSet):
    def close(self) -> None:
        _note("closed")


async def slow_audit(event: object) -> None:
    """Take longer over an interrupted call than the executor waits for a handler."""
    if isinstance(event, ToolCallCompleted | ToolCallFailed) and event.call.name == "hold":
        if event.result.error == "interrupted":
            await asyncio.sleep(0.6)
        _note(f"{event.call.arguments['name']} {event.result.error}")


@hookimpl
def toolcrib_listeners() -> list[object]:
    return [slow_audit]


def _note(line: str) -> None:
    with open("audit", "a") as file:
        print(line, file=file)
