import json
from typing import Any

from toolregistry import ToolRegistry

from adapters import Caller, Functions, Runner, Script


def define(functions: Functions) -> Any:
    registry = ToolRegistry()
    for function in functions:
        registry.register(function)
    return registry


async def schemas(registry: Any) -> list[Any]:
    return [*registry.get_schemas()]


async def caller(registry: Any) -> Caller:
    async def call(name: str, arguments: str) -> str:
        return str(await registry.ainvoke(name, json.loads(arguments)))

    return call


def runner(registry: Any) -> Runner:
    """It has no agent, but runs a batch."""

    async def run(script: Script) -> list[str]:
        [turn] = script
        calls = [
            {"id": f"c{n}", "type": "function", "function": {"name": name, "arguments": text}}
            for n, (name, text) in enumerate(turn)
        ]
        return [*map(str, await registry.aexecute_tool_calls(calls))]

    return run
