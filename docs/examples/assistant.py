"""An agent that answers a question with the two tools of a toolset.

Usage: python assistant.py

It needs the agent and local plugins. The first run downloads the embedded model.
"""

import operator
from typing import Annotated, Literal

from toolcrib import ToolCallStarting, ToolError, ToolRegistry, ToolSet, tool
from toolcrib_agent import Agent, Model, Run

OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


class AssistantTools(ToolSet):
    @tool
    def get_weather(self, city: Annotated[str, "City name, e.g. 'Tokyo'"]) -> str:
        """Get the current weather for a city."""
        return f"The weather in {city} is sunny and 22C."

    @tool
    def calculate(
        self,
        a: Annotated[float, "First number"],
        op: Annotated[Literal["+", "-", "*", "/"], "Operator"],
        b: Annotated[float, "Second number"],
    ) -> str:
        """Calculate a math result from two numbers and an operator."""
        if op == "/" and b == 0:
            raise ToolError("Cannot divide by zero.")
        return f"Result: {OPERATIONS[op](a, b)}"


def show_call(event: ToolCallStarting) -> None:
    print(f"-> calling {event.call.name}({event.call.arguments})")


def ask(model: str | Model) -> Run:
    """Ask the model a question that needs both tools."""
    agent = Agent(
        model,
        tools=ToolRegistry([AssistantTools()]),
        system_prompt="You are a helpful assistant. Use tools to answer.",
    )
    agent.on(ToolCallStarting, show_call)
    return agent.run_sync("What is 12 times 7, and what is the weather in Tokyo?")


if __name__ == "__main__":
    print(ask("local").output)
