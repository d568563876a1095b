"""What the tests' `toolcrib serve` offers."""

import asyncio
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from toolcrib import (
    Attachment,
    Executor,
    Permission,
    Permissions,
    ToolContext,
    ToolError,
    ToolResult,
    ToolSet,
    tool,
)

print("Loading, noisily")
os.write(1, b"and below Python too")


@dataclass
class Box:
    width: int
    label: str


@tool(read_only=True)
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@tool
def measure(width: int) -> Box:
    """Give a record."""
    return Box(width, "Grüße")


@tool
def oddities(kind: str, context: ToolContext) -> dict[str, float]:
    """Give what JSON cannot hold."""
    context.progress(1, 2, "caf\udce9")
    return {"caf\udce9": 1} if kind == "name" else {"a": float("nan")}


@tool
async def guarded() -> str:
    """Call through an executor with rules of its own."""
    return (
        await Executor([save], permissions=Permissions(deny=["*"])).call("save", {"name": "x"})
    ).content


@tool
def draw() -> ToolResult:
    """Give an image."""
    return ToolResult("A dot.", attachments=[Attachment(b"\x89PNG", "image/png")])


@tool
def fail() -> str:
    """Fail."""
    raise ToolError("The shop is shut.")


@tool
def shout() -> str:
    """Write to stdout, and read stdin, in every way."""
    print("x", end="")
    sys.__stdout__.write("y")
    sys.__stdout__.flush()
    os.write(1, b"z")
    child = "import sys; print('child'); sys.exit(len(sys.stdin.read()))"
    code = subprocess.run([sys.executable, "-c", child]).returncode
    return f"read {sys.stdin.read()!r}, child {code}"


@tool
def count(context: ToolContext) -> str:
    """Report progress, not all of which rises."""
    for done in (1, 1, 0, float("nan"), 2):
        context.progress(done, 2, "going")
    time.sleep(0.2)  # TypeScript's clients drop a report that arrives together with the result
    return "counted"


@tool
async def wait(mark: str) -> str:
    """Wait until cancelled."""
    Path(f"{mark}.started").touch()
    try:
        await asyncio.sleep(100)
    finally:
        Path(f"{mark}.cancelled").touch()
    return ""


@tool(permissions=lambda name: [Permission("write", f"file:{name}")], approval=True)
def save(name: str) -> str:
    """Add a line to a file. It needs two permissions."""
    with open(name, "a") as file:
        file.write("saved\n")
    return "saved"


@tool
def delegate(name: str, context: ToolContext) -> str:
    """Call another tool."""
    return context.executor.call_sync("save", {"name": name}).content


@tool(
    name="odd name/ü",
    schema={"properties": {"region": {"type": "string", "x-mcp-header": "Region"}}},
)
def odd(arguments: dict) -> str:
    """Has a name that MCP does not take, and an argument that goes into a header."""
    return arguments["region"]


class Resource(ToolSet):
    def close(self) -> None:
        with open("closed", "a") as file:
            file.write("once")
