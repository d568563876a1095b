from typing import Any

from adapters import Caller, Functions, Runner, Script
from toolcrib import Executor, ToolCall, ToolRegistry
from toolcrib_agent import Agent
from toolcrib_agent.testing import ScriptedModel


def define(functions: Functions) -> ToolRegistry:
    return ToolRegistry(functions)


async def schemas(tools: ToolRegistry) -> list[Any]:
    return Executor(tools).schemas("openai-chat")


async def caller(tools: ToolRegistry) -> Caller:
    executor = Executor(tools)

    async def call(name: str, arguments: str) -> str:
        return (await executor.call(name, arguments)).content

    return call


def runner(tools: ToolRegistry, **limits: Any) -> Runner:
    async def run(script: Script) -> list[str]:
        executor = Executor(tools, **limits)
        turns = [[ToolCall(*call) for call in turn] for turn in script]
        agent = Agent(ScriptedModel([*turns, "done"]), executor, max_iterations=10_000)
        return [result.content for result in (await agent.run("go")).results]

    return run
