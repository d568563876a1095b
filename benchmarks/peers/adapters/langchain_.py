import json
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.messages.tool import default_tool_parser
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import BaseTool, tool
from langchain_core.utils.function_calling import convert_to_openai_tool

from adapters import Caller, Functions, Runner, Script


def define(functions: Functions) -> list[BaseTool]:
    return [tool(function, parse_docstring=True) for function in functions]


async def schemas(tools: list[BaseTool]) -> list[Any]:
    return [*map(convert_to_openai_tool, tools)]


async def caller(tools: list[BaseTool]) -> Caller:
    by_name = {each.name: each for each in tools}

    async def call(name: str, arguments: str) -> str:
        request = {"type": "tool_call", "id": "1", "name": name, "args": json.loads(arguments)}
        return str((await by_name[name].ainvoke(request)).content)

    return call


def runner(tools: list[BaseTool]) -> Runner:
    turns: Script = []

    class Scripted(BaseChatModel):
        @property
        def _llm_type(self) -> str:
            return "scripted"

        def bind_tools(self, tools: Any, **_: Any) -> Any:  # as its real models do
            return self.bind(tools=[*map(convert_to_openai_tool, tools)])

        def _generate(self, *_: Any, **__: Any) -> ChatResult:
            calls, _invalid = default_tool_parser([
                {"id": f"{len(turns)}_{n}", "function": {"name": name, "arguments": arguments}}
                for n, (name, arguments) in enumerate(turns.pop() if turns else [])
            ])  # fmt: skip
            message = AIMessage("" if calls else "done", tool_calls=calls)
            return ChatResult(generations=[ChatGeneration(message=message)])

        async def _agenerate(self, *_: Any, **__: Any) -> ChatResult:
            return self._generate()

    graph: Any = create_agent(Scripted(), tools)

    async def run(script: Script) -> list[str]:
        turns[:] = reversed(script)
        state = await graph.ainvoke({"messages": [("user", "go")]}, {"recursion_limit": 10_000})
        return [message.content for message in state["messages"] if message.type == "tool"]

    return run
