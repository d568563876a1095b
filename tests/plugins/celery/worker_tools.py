"""What the tests' workers run, and their callers list."""

import asyncio
import datetime
import os
import re
import time
from pathlib import Path
from typing import Any

from toolcrib import Attachment, Permission, ToolCall, ToolContext, ToolError, ToolResult, tool


def _note(text):
    with open("ran", "a") as file:
        file.write(f"{text}\n")


@tool
def square(n: int, seconds: float = 0) -> dict[str, int]:
    _note(n)
    time.sleep(seconds)
    return {"square": n * n, "process": os.getpid()}


@tool
def echo(value: Any) -> Any:
    return value


@tool
def draw(day: datetime.date, size: int, context: ToolContext) -> ToolResult:
    for step in range(3):
        context.progress(step, 3, "drawing")
    picture = Attachment(b"\xff" * size, "image/png", "a.png")
    metadata = {"next": day + datetime.timedelta(1), "deps": context.deps}
    return ToolResult("x" * 1000, metadata=metadata, attachments=[picture])


@tool
def fail(how: str) -> None:
    raise {"expected": ToolError("Try again."), "exit": SystemExit(), "bug": KeyError("k")}[how]


@tool(permissions=lambda path: [Permission("write", f"file:{path}")])
def save(path: str) -> None:
    Path(path).write_text("saved")


@tool
def pass_on(path: str) -> ToolCall:
    return ToolCall("save", {"path": path})


@tool(timeout=None)
async def hang(mark: str) -> None:
    if mark == "forking" and not os.fork():
        for _ in range(300):  # it outlives the worker, with a copy of its connections
            time.sleep(0 if Path("enough").exists() else 0.1)
        _note("the child has ended")
        os._exit(0)
    _note(f"{mark} started")
    try:
        await asyncio.Future()
    finally:
        _note(f"{mark} cancelled")


@tool
def hold_the_gil(seconds: float) -> str:
    length, took = 20, 0.0
    while took < seconds:
        start, length = time.monotonic(), length + 1
        re.match("(a+)+b", "a" * length)
        took = time.monotonic() - start
    return "held"


@tool
def whoami(context: ToolContext, nested: bool = False) -> Any:
    if nested:
        return context.executor.call_sync("whoami", context=ToolContext("other deps")).value
    return {"caller": context.caller}


@tool
def report(count: int, as_text: bool = False):
    """List numbers."""
    numbers = list(range(count))
    return ToolResult(f"Numbers:\n{numbers}", value={"count": count}) if as_text else numbers
