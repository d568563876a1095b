"""Using toolcrib's tools in the OpenAI Agents SDK."""

from typing import Any

from agents import FunctionTool, Tool
from agents.tool_context import ToolContext

from toolcrib import Executor, ToolSource
from toolcrib_bridges._bridged_tool import BridgedTool, bridged_tools


def to_openai_agents(tools: Executor | ToolSource) -> list[Tool]:
    """Convert tools to tools of the OpenAI Agents SDK, for `Agent(tools=...)`.

    Every call runs through a toolcrib executor. The run's `context` reaches the tools as
    `context.deps`, or as the whole context if it is a `ToolContext`. It needs the extra
    `openai-agents`.

    Args:
        tools: An executor, a registry or a list of tools. You are responsible for closing it.
    """
    return [_function_tool(bridged) for bridged in bridged_tools(tools)]


def _function_tool(bridged: BridgedTool) -> FunctionTool:
    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        result = await bridged.call(arguments, context.tool_call_id, context.context)
        text, images = bridged.render(result)
        parts = [{"type": "image", "image_url": url} for url in images]
        return [{"type": "text", "text": text}, *parts] if parts else text

    # The SDK's strict mode would make every optional parameter required.
    return FunctionTool(
        bridged.name, bridged.description, bridged.schema, invoke, strict_json_schema=False
    )
