"""Our tools in LangChain."""

import array
import contextlib
import json
import sys
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool

from toolcrib import Executor, ToolResult, ToolSource, run_sync, to_jsonable
from toolcrib_bridges._offer import Offer, offers


def to_langchain(tools: Executor | ToolSource) -> list[BaseTool]:
    """For `create_agent` or `bind_tools`. `tools` is an executor, or what one can be made of."""
    return [_Tool(offer) for offer in offers(tools)]


class _Tool(BaseTool):
    _offer: Offer

    def __init__(self, offer: Offer) -> None:
        super().__init__(
            name=offer.name,
            description=offer.description,
            args_schema=offer.schema,
            tags=list(offer.tool.descriptor.tags) or None,
            metadata=offer.metadata(),
        )
        self._offer = offer

    def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> Any:
        """Whole, so that no key is taken for one of LangChain's own, such as `config`."""
        return (tool_input, tool_call_id), {}

    def _run(self, arguments: Any, call_id: str | None) -> Any:
        return run_sync(self._arun(arguments, call_id))

    async def _arun(self, arguments: Any, call_id: str | None) -> Any:
        result = await self._offer.call(arguments, call_id, _runtime_context())
        text, images = self._offer.shown(result)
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
    """Return the result's value as data that a checkpoint can hold, or None.

    Artifacts are stored and traced, so a value that still has what middleware took out of the
    text is left out.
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
    """What a LangGraph run was given as `context=`."""
    runtime = sys.modules.get("langgraph.runtime")
    with contextlib.suppress(RuntimeError, KeyError):  # this is no such run
        return getattr(runtime and runtime.get_runtime(), "context", None)
    return None
