"""The plugin that the replicas serve. Each tool first appends a line to the file `started`."""

import asyncio
import json
import os

from toolcrib import Permission, Tool, ToolContext, ToolError, hookimpl, tool


def _note_start(number: int, context: ToolContext) -> None:
    line = json.dumps([number, context.call.name, context.caller, os.getpid()])
    with open("started", "ab", buffering=0) as file:  # One write, so that no line is split.
        file.write(f"{line}\n".encode())


@tool
def look_up(number: int, context: ToolContext) -> int:
    """Succeed on a thread."""
    _note_start(number, context)
    return number


@tool
async def fetch(number: int, context: ToolContext) -> int:
    """Succeed on the event loop, after a short wait."""
    _note_start(number, context)
    await asyncio.sleep(0.005)
    return number


@tool
async def search(number: int, context: ToolContext) -> int:
    """Succeed, within a rate limit."""
    _note_start(number, context)
    return number


@tool
def fail(number: int, is_bug: bool, context: ToolContext) -> int:
    """Fail, in an expected way or by a bug."""
    _note_start(number, context)
    raise KeyError(number) if is_bug else ToolError("The service is down.")


@tool(permissions=lambda note: [Permission("write", f"note:{note}")])
def save(number: int, note: str, context: ToolContext) -> int:
    """Succeed, if writing to the note is permitted."""
    _note_start(number, context)
    return number


@tool
async def purge(number: int, context: ToolContext) -> int:
    """Succeed. Only one profile has this tool."""
    _note_start(number, context)
    return number


@tool(timeout=None)
async def hang(number: int, context: ToolContext) -> None:
    """Run until the replica is killed."""
    _note_start(number, context)
    await asyncio.Future()


@hookimpl
def toolcrib_tools() -> list[Tool]:
    return [look_up, fetch, search, fail, save, purge, hang]
