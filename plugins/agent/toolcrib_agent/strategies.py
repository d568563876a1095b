"""The building blocks of a strategy, which is the graph of steps that an agent follows."""

from toolcrib_agent._errors import StrategyError
from toolcrib_agent._strategies.functions import node
from toolcrib_agent._strategies.graph import Strategy
from toolcrib_agent._strategies.nodes import (
    PARALLEL,
    SEQUENTIAL,
    execute_multiple_tools,
    execute_single_tool,
    execute_tool,
    llm_request,
    send_multiple_tool_results,
    send_tool_result,
)
from toolcrib_agent._strategies.paths import FINISH, START, Node, StrategyPath
from toolcrib_agent._strategies.subgraph import subgraph_with_task

__all__ = [
    "FINISH",
    "PARALLEL",
    "SEQUENTIAL",
    "START",
    "Node",
    "Strategy",
    "StrategyError",
    "StrategyPath",
    "execute_multiple_tools",
    "execute_single_tool",
    "execute_tool",
    "llm_request",
    "node",
    "send_multiple_tool_results",
    "send_tool_result",
    "subgraph_with_task",
]
