"""Each library by its public path, with its defaults but for limits on turns and for logging.

define(functions)        its tools
await schemas(tools)     their definitions for a model
await caller(tools)      an async function from a name and JSON text to the result's text
runner(tools)            an async function from a script to the texts that the model has seen
serve(tools)             an MCP server on stdio

The last two are there only if the library has such a thing.
"""

from collections.abc import Awaitable, Callable
from typing import Any

Functions = list[Callable[..., Any]]
Script = list[list[tuple[str, str]]]  # for each turn, its calls' names and JSON text
Caller = Callable[[str, str], Awaitable[str]]
Runner = Callable[[Script], Awaitable[list[str]]]
