"""Using toolcrib's tools in LangChain."""

import array
import json
import sys
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool

from toolcrib import Executor, ToolResult, ToolSource, run_sync, to_jsonable
from toolcrib_bridges._bridged_tool import BridgedTool, bridged_tools


def to_langchain(tools: Executor | ToolSource) -> list[BaseTool]:
    """Convert tools to LangChain tools, for `create_agent` or `bind_tools`.

    Every call runs through a toolcrib executor. The run's `context` reaches the tools as
    `context.deps`, or as the whole context if it is a `ToolContext`. It needs the extra
    `langchain`.

    Args:
        tools: An executor, a registry or a list of tools. You are responsible for closing it.
    """
    return [_Tool(bridged) for bridged in bridged_tools(tools)]


class _Tool(BaseTool):
    _bridged: BridgedTool

    def __init__(self, bridged: BridgedTool) -> None:
        super().__init__(
            name=bridged.name,
            description=bridged.description,
            args_schema=bridged.schema,
            tags=list(bridged.tool.descriptor.tags) or None,
            metadata=bridged.metadata(),
        )
        self._bridged = bridged

    def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> Any:
        """Pass the arguments as one value, so that LangChain cannot claim a key like `config`."""
        return (tool_input, tool_call_id), {}

    def _run(self, arguments: Any, call_id: str | None) -> Any:
        return run_sync(self._arun(arguments, call_id))

    async def _arun(self, arguments: Any, call_id: str | None) -> Any:
        result = await self._bridged.call(arguments, call_id, _runtime_context())
        text, images = self._bridged.render(result)
        if call_id is None:
            return text
        parts = [{"type": "image_url", "image_url": {"url": url}} for url in images]
        content: Any = [{"type": "text", "text": text}, *parts] if parts else text
        status = "success" if result.ok else "error"
        return ToolMessage(
            content,
            tool_call_id=call_id,
            name=self.name,
            status=status,
            artifact=_artifact(result),
        )


def _artifact(result: ToolResult) -> Any:
    """Return the result's value as data that a checkpoint can store, or None.

    Artifacts are stored and traced. So if middleware has removed something from the text but not
    from the value, the value is left out.
    """
    if isinstance(result.value, str) or result.metadata.get("toolcrib.stale_value"):
        return None
    try:
        text = json.dumps(to_jsonable(result.value), ensure_ascii=False).encode()
        return json.loads(text, parse_int=_int64)
    except (ValueError, OverflowError):
        return None


def _int64(digits: str) -> int:
    """Parse an integer. Raise OverflowError if it needs more than 64 bits."""
    return array.array("q", [int(digits)])[0]


def _runtime_context() -> Any:
    """Return the `context=` of the current LangGraph run, or None."""
    runtime = sys.modules.get("langgraph.runtime")
    if runtime is None:
        return None
    try:
        return getattr(runtime.get_runtime(), "context", None)
    except (RuntimeError, KeyError):  # This call is not part of a LangGraph run.
        return None
