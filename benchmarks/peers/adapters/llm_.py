"""llm leaves JSON to its model plugins, so json.loads stands for them here."""

import json
from collections.abc import AsyncIterator
from typing import Any

import llm

from adapters import Caller, Functions, Runner, Script


class _Scripted(llm.AsyncModel):  # type: ignore[misc]
    model_id, supports_tools = "scripted", True
    turns: Script
    seen: list[str]

    async def execute(
        self, prompt: Any, stream: Any, response: Any, conversation: Any
    ) -> AsyncIterator[str]:
        self.seen += [result.output for result in prompt.tool_results]
        turn = self.turns.pop() if self.turns else []
        for n, (name, text) in enumerate(turn):
            response.add_tool_call(llm.ToolCall(name, json.loads(text), f"{len(self.turns)}_{n}"))
        yield "" if turn else "done"


def define(functions: Functions) -> list[Any]:
    return [*map(llm.Tool.function, functions)]


async def schemas(tools: list[Any]) -> list[Any]:
    return [each.input_schema for each in tools]


async def caller(tools: list[Any]) -> Caller:
    response = _Scripted().prompt("go", tools=tools)

    async def call(name: str, arguments: str) -> str:
        calls = [llm.ToolCall(name, json.loads(arguments), "1")]
        return str((await response.execute_tool_calls(tool_calls_list=calls))[0].output)

    return call


def runner(tools: list[Any]) -> Runner:
    model = _Scripted()

    async def run(script: Script) -> list[str]:
        model.turns, model.seen = script[::-1], []
        await model.conversation().chain("go", tools=tools, chain_limit=10_000).text()
        return model.seen

    return run
