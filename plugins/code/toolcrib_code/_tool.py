"""The tool `run_code`."""

import re
from collections.abc import Sequence
from typing import Annotated

from toolcrib import Tool, ToolContext, ToolRegistry, ToolResult
from toolcrib_code._functions import functions_of
from toolcrib_code._settings import Settings
from toolcrib_code._signatures import with_signatures


class RunCode(Tool):
    """Runs a model's program. It uses the tools of the executor that calls it."""

    name = "run_code"
    description = (
        "Run a short Python program that calls tools, to take many steps in one turn: a chain of "
        "dependent calls, a loop, or filtering a large result. Each tool is an async function: "
        "`await name(key=value)` returns its value as JSON data, or raises. "
        "`await asyncio.gather(*calls)` runs calls in parallel. You receive what the program "
        "prints, and the value of its last expression. No variables are kept between programs.\n\n"
        "The program has no files or network of its own, and only a part of Python: no yield, del, "
        "custom exceptions, Semaphore, wait_for or return_exceptions, and only modules such as "
        "asyncio, json, re, math, datetime, collections and itertools. If a function returns Any, "
        "print one value before you rely on its shape."
    )

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.sequential = _mentions_sequential_tool
        if settings.timeout is not None:
            self.timeout = settings.timeout

    async def execute(
        self, code: Annotated[str, "The program, with await at the top level"], context: ToolContext
    ) -> ToolResult:
        from toolcrib_code._running import run_program  # imports asyncio

        return await run_program(code, self._settings, context)

    def toolcrib_describe(
        self, description: str, tools: Sequence[Tool], registry: ToolRegistry
    ) -> str:
        """Return the description with the signatures of these tools. The core calls this."""
        return with_signatures(description, tools, registry)


def _mentions_sequential_tool(code: str, context: ToolContext) -> bool:
    """Return whether the program names a sequential tool, and so must itself run in order."""
    words = set(re.findall(r"\w+", code))
    functions = functions_of(context.executor.registry)
    return any(functions[name].sequential for name in words.intersection(functions))
