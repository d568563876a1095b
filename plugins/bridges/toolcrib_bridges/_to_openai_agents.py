"""Our tools in the OpenAI Agents SDK."""

from typing import Any

from agents import FunctionTool, Tool
from agents.tool_context import ToolContext

from toolcrib import Executor, ToolSource
from toolcrib_bridges._offer import Offer, offers


def to_openai_agents(tools: Executor | ToolSource) -> list[Tool]:
    """For `Agent(tools=...)`. `tools` is an executor, or anything that one can be made of."""
    return [_function_tool(offer) for offer in offers(tools)]


def _function_tool(offer: Offer) -> FunctionTool:
    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        result = await offer.call(arguments, context.tool_call_id, context.context)
        text, images = offer.shown(result)
        parts = [{"type": "image", "image_url": url} for url in images]
        return [{"type": "text", "text": text}, *parts] if parts else text

    # Its strict mode would make every optional parameter a required one.
    return FunctionTool(
        offer.name, offer.description, offer.schema, invoke, strict_json_schema=False
    )
