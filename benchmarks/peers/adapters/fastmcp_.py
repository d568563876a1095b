import json
from typing import Any

from fastmcp import FastMCP

from adapters import Caller, Functions


def define(functions: Functions) -> Any:
    server = FastMCP("bench")
    for function in functions:
        server.tool(function)
    return server


async def schemas(server: Any) -> list[Any]:
    return [each.to_mcp_tool().input_schema for each in await server.list_tools()]


async def caller(server: Any) -> Caller:
    async def call(name: str, arguments: str) -> str:
        return str((await server.call_tool(name, json.loads(arguments))).content[0].text)

    return call


def serve(server: Any) -> None:
    server.run(show_banner=False)
