from typing import Any

import agents
from agents.tool import invoke_function_tool
from agents.tool_context import ToolContext
from openai.types import responses

from adapters import Caller, Functions, Runner, Script

_DONE = responses.ResponseOutputMessage(
    id="m",
    type="message",
    role="assistant",
    status="completed",
    content=[responses.ResponseOutputText(type="output_text", text="done", annotations=[])],
)


class _Scripted(agents.Model):
    def __init__(self) -> None:
        self.turns: Script = []

    async def get_response(self, *_: Any, **__: Any) -> agents.ModelResponse:
        calls: list[Any] = [
            responses.ResponseFunctionToolCall(
                type="function_call", call_id=f"{len(self.turns)}_{n}", name=name, arguments=text
            )
            for n, (name, text) in enumerate(self.turns.pop() if self.turns else [])
        ]
        return agents.ModelResponse(calls or [_DONE], agents.Usage(), response_id=None)

    def stream_response(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError


def define(functions: Functions) -> list[Any]:
    return [agents.function_tool(function) for function in functions]


async def schemas(tools: list[Any]) -> list[Any]:
    return [each.params_json_schema for each in tools]


async def caller(tools: list[Any]) -> Caller:
    by_name = {each.name: each for each in tools}

    async def call(name: str, text: str) -> str:
        context = ToolContext(None, tool_name=name, tool_call_id="1", tool_arguments=text)
        return str(
            await invoke_function_tool(function_tool=by_name[name], context=context, arguments=text)
        )

    return call


def runner(tools: list[Any]) -> Runner:
    agent = agents.Agent[None](name="bench", model=(model := _Scripted()), tools=tools)

    async def run(script: Script) -> list[str]:
        model.turns = script[::-1]
        items = (await agents.Runner.run(agent, "go", max_turns=10_000)).new_items
        return [str(item.output) for item in items if item.type == "tool_call_output_item"]

    return run
