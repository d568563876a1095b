"""Give a tool to a model with the official Anthropic SDK.

Usage: python anthropic_loop.py MODEL

The SDK reads ANTHROPIC_API_KEY. To use a compatible server, also set ANTHROPIC_BASE_URL.
"""

import asyncio
import sys

from anthropic import AsyncAnthropic
from anthropic.types import MessageParam

from toolcrib import Executor, tool


@tool
def get_tide(port: str) -> str:
    """Get the time of the next high tide in a port."""
    return f"High tide in {port} is at 14:05."


async def ask(model: str, question: str) -> str:
    """Run the model's tool calls until it makes no more, and return its answer."""
    executor = Executor([get_tide])
    tools = executor.schemas("anthropic", strict=True)
    messages: list[MessageParam] = [{"role": "user", "content": question}]
    async with AsyncAnthropic() as client:
        while True:
            reply = await client.messages.create(
                model=model, max_tokens=1024, messages=messages, tools=tools
            )
            results = await executor.respond(reply, "anthropic")
            if not results:
                return "".join(block.text for block in reply.content if block.type == "text")
            messages += [reply.to_param(), *results]


if __name__ == "__main__":
    print(asyncio.run(ask(sys.argv[1], "When is high tide in Oban?")))
