"""Stream a model's text and a tool's progress with the official OpenAI SDK.

Usage: python openai_streaming.py MODEL

The SDK reads OPENAI_API_KEY. To use a compatible server, also set OPENAI_BASE_URL.
"""

import asyncio
import sys

from openai import AsyncOpenAI
from openai.types.chat import ChatCompletionMessageParam, ParsedChatCompletionMessage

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


def for_history(reply: ParsedChatCompletionMessage[None]) -> ChatCompletionMessageParam:
    """Copy a reply that has tool calls, without the fields that the SDK's accumulator adds."""
    return {
        "role": "assistant",
        "content": reply.content,
        "tool_calls": [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.function.name, "arguments": call.function.arguments},
            }
            for call in reply.tool_calls or []
        ],
    }


async def ask(model: str, question: str) -> str:
    """Print the model's text as it arrives, run its tool calls, and return its answer."""
    executor = Executor([get_tide], on_event=show_event)
    tools = executor.schemas("openai-chat")
    messages: list[ChatCompletionMessageParam] = [{"role": "user", "content": question}]
    async with AsyncOpenAI() as client:
        while True:
            async with client.chat.completions.stream(
                model=model, messages=messages, tools=tools
            ) as stream:
                async for event in stream:
                    if event.type == "content.delta":
                        print(event.delta, end="", flush=True)
                response = await stream.get_final_completion()
            print()

            # The SDK does not raise if the stream ends early, and a call may be incomplete.
            choice = response.choices[0]
            if not choice.finish_reason:
                raise ConnectionError("The stream ended before the reply was complete.")

            results = await executor.respond(response, "openai-chat")
            if not results:
                return choice.message.content or ""
            messages += [for_history(choice.message), *results]


if __name__ == "__main__":
    asyncio.run(ask(sys.argv[1], "When is high tide in Oban?"))
