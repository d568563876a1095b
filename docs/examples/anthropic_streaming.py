"""Stream a model's text and a tool's progress with the official Anthropic SDK.

Usage: python anthropic_streaming.py MODEL

The SDK reads ANTHROPIC_API_KEY. To use a compatible server, also set ANTHROPIC_BASE_URL.
"""

import asyncio
import sys

from anthropic import AsyncAnthropic
from anthropic.types import MessageParam

from toolcrib import (
    Executor,
    ToolCallCompleted,
    ToolCallFailed,
    ToolCallProgress,
    ToolCallStarting,
    ToolContext,
    tool,
)


@tool
def get_tide(port: str, context: ToolContext) -> str:
    """Get the time of the next high tide in a port."""
    context.progress(1, 2, "reading the tide table")
    return f"High tide in {port} is at 14:05."


def show_event(event: object) -> None:
    """Print a line when a call starts, reports progress or ends."""
    if isinstance(event, ToolCallStarting):
        print(f"[{event.call.name}] started")
    elif isinstance(event, ToolCallProgress):
        print(f"[{event.call.name}] {event.message}")
    elif isinstance(event, ToolCallCompleted | ToolCallFailed):
        print(f"[{event.call.name}] {event.result.error or 'done'}")


async def ask(model: str, question: str) -> str:
    """Print the model's text as it arrives, run its tool calls, and return its answer."""
    executor = Executor([get_tide], on_event=show_event)
    tools = executor.schemas("anthropic")
    messages: list[MessageParam] = [{"role": "user", "content": question}]
    async with AsyncAnthropic() as client:
        while True:
            async with client.messages.stream(
                model=model, max_tokens=1024, messages=messages, tools=tools
            ) as stream:
                async for text in stream.text_stream:
                    print(text, end="", flush=True)
                reply = await stream.get_final_message()
            print()

            # The SDK does not raise if the stream ends early, and a call may be incomplete.
            if not reply.stop_reason:
                raise ConnectionError("The stream ended before the reply was complete.")

            results = await executor.respond(reply, "anthropic")
            if not results:
                return "".join(block.text for block in reply.content if block.type == "text")
            messages += [reply.to_param(), *results]


if __name__ == "__main__":
    asyncio.run(ask(sys.argv[1], "When is high tide in Oban?"))
