"""A toolset that a real model uses: python docs/examples/assistant.py"""

from typing import Annotated, Literal

from toolcrib import ToolCallStarting, ToolError, ToolRegistry, ToolSet, tool
from toolcrib_agent import Agent, Model, Run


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
        result = a + b if op == "+" else a - b if op == "-" else a * b if op == "*" else a / b
        return f"Result: {result}"


def show(event: ToolCallStarting) -> None:
    print(f"-> calling {event.call.name}({event.call.arguments})")


def ask(model: str | Model) -> Run:
    agent = Agent(
        model,
        tools=ToolRegistry([AssistantTools()]),
        system_prompt="You are a helpful assistant. Use tools to answer.",
    )
    agent.on(ToolCallStarting, show)
    return agent.run_sync("What is 12 times 7, and what is the weather in Tokyo?")


if __name__ == "__main__":
    print(ask("local").output)
