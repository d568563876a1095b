"""smolagents has no async tools, so all of this blocks."""

from typing import Any

import smolagents
from smolagents import models

from adapters import Caller, Functions, Runner, Script


class _Scripted(smolagents.Model):  # type: ignore[misc]
    turns: Script
    seen: list[str]

    def generate(self, messages: list[Any], **_: Any) -> Any:
        if not self.turns:
            texts = [m.content[0]["text"] for m in messages if m.role == "tool-response"]
            self.seen = [line for text in texts for line in text.split("\n")[1:]]
        turn = self.turns.pop() if self.turns else [("final_answer", '{"answer": "done"}')]
        calls = [
            models.ChatMessageToolCall(
                models.ChatMessageToolCallFunction(arguments=text, name=name),
                f"{len(self.turns)}_{n}",
                "function",
            )
            for n, (name, text) in enumerate(turn)
        ]
        return smolagents.ChatMessage(role="assistant", content="", tool_calls=calls)


def _agent(tools: list[Any]) -> Any:
    quiet = smolagents.LogLevel.OFF
    return smolagents.ToolCallingAgent(tools, _Scripted(), max_steps=10_000, verbosity_level=quiet)


def define(functions: Functions) -> list[Any]:
    return [*map(smolagents.tool, functions)]


async def schemas(tools: list[Any]) -> list[Any]:
    return [*map(models.get_tool_json_schema, tools)]


async def caller(tools: list[Any]) -> Caller:
    agent = _agent(tools)

    async def call(name: str, arguments: str) -> str:
        return str(agent.execute_tool_call(name, models.parse_json_if_needed(arguments)))

    return call


def runner(tools: list[Any]) -> Runner:
    agent = _agent(tools)

    async def run(script: Script) -> list[str]:
        agent.model.turns = script[::-1]
        agent.run("go")
        return [*agent.model.seen]

    return run
