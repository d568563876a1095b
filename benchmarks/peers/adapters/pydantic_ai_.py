from typing import Any

from pydantic_ai import Agent, FunctionToolset, RunContext, Tool
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.tool_manager import ToolManager
from pydantic_ai.usage import RequestUsage, RunUsage, UsageLimits

from adapters import Caller, Functions, Runner, Script

_turns: Script = []


async def _reply(*_: Any) -> ModelResponse:
    turn = _turns.pop() if _turns else []
    calls: list[Any] = [ToolCallPart(*call, f"{len(_turns)}_{n}") for n, call in enumerate(turn)]
    usage = RequestUsage(input_tokens=1, output_tokens=1)  # or it would count the whole history
    return ModelResponse(calls or [TextPart("done")], usage=usage)


def define(functions: Functions) -> FunctionToolset[None]:
    return FunctionToolset([Tool(function) for function in functions])


async def schemas(tools: FunctionToolset[None]) -> list[Any]:
    return [each.tool_def.parameters_json_schema for each in tools.tools.values()]


async def caller(tools: FunctionToolset[None]) -> Caller:
    context = RunContext(deps=None, model=FunctionModel(_reply), usage=RunUsage())
    manager = await ToolManager(tools).for_run_step(context)

    async def call(name: str, arguments: str) -> str:
        return str(await manager.handle_call(ToolCallPart(name, arguments, "1")))

    return call


def runner(tools: FunctionToolset[None]) -> Runner:
    agent = Agent(FunctionModel(_reply), toolsets=[tools])

    async def run(script: Script) -> list[str]:
        _turns[:] = reversed(script)
        result = await agent.run("go", usage_limits=UsageLimits(request_limit=None))
        parts = [part for message in result.all_messages() for part in message.parts]
        return [part.model_response_str() for part in parts if part.part_kind == "tool-return"]

    return run
