"""Give a tool to a model with the official OpenAI SDK.

Usage: python openai_loop.py MODEL

The SDK reads OPENAI_API_KEY. To use a compatible server, also set OPENAI_BASE_URL.
"""

import asyncio
import json
import sys

from openai import AsyncOpenAI
from openai.types.chat import ChatCompletionMessageParam

from toolcrib import Executor, tool


@tool
def get_tide(port: str) -> str:
    """Get the time of the next high tide in a port."""
    return f"High tide in {port} is at 14:05."


async def ask(model: str, question: str) -> str:
    """Run the model's tool calls until it makes no more, and return its answer."""
    executor = Executor([get_tide])
    tools = executor.schemas("openai-chat", strict=True)
    messages: list[ChatCompletionMessageParam] = [{"role": "user", "content": question}]
    async with AsyncOpenAI() as client:
        while True:
            response = await client.chat.completions.create(
                model=model, messages=messages, tools=tools
            )
            reply = response.choices[0].message
            results = await executor.respond(response, "openai-chat")
            if not results:
                return reply.content or ""
            # The SDK's request types do not accept its reply object, so convert it to a dict.
            messages.append(json.loads(reply.to_json()))
            messages += results


if __name__ == "__main__":
    print(asyncio.run(ask(sys.argv[1], "When is high tide in Oban?")))
