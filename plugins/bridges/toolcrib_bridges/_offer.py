"""A tool as any framework needs it: a name and a schema that providers take, and a way to run."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

from toolcrib import (
    Executor,
    PermissionRequest,
    Tool,
    ToolCall,
    ToolContext,
    ToolResult,
    ToolSource,
)

_FORMAT = "openai-responses"  # each framework starts from schemas such as OpenAI takes


class Offer(NamedTuple):
    name: str
    description: str
    schema: dict[str, Any]
    tool: Tool
    executor: Executor

    async def call(
        self,
        arguments: Any,
        call_id: str | None,
        deps: Any,
        approved: Sequence[PermissionRequest] = (),
    ) -> ToolResult:
        call = ToolCall(self.tool.name, arguments, call_id)
        decisions = {call_id: approved} if approved and call_id else None
        results = await self.executor.call_many([call], context=_context(deps), decisions=decisions)
        return results[0]

    def metadata(self) -> dict[str, Any] | None:
        """Return the descriptor's options that the model is not shown, or None if none is set."""
        descriptor = self.tool.descriptor
        options = {
            "title": descriptor.title,
            "tags": list(descriptor.tags) or None,
            "idempotent": descriptor.idempotent or None,
            "destructive": descriptor.destructive,
            "deprecated": descriptor.deprecated,
        }
        return {name: value for name, value in options.items() if value is not None} or None

    def __deepcopy__(self, memo: object) -> "Offer":
        """Frameworks copy their tools. A copy must still share the executor and the state."""
        return self

    def shown(self, result: ToolResult) -> tuple[str, list[str]]:
        """The text for the model, and a data URL for each image that it can take."""
        output = self.executor.render_results([result], _FORMAT)[0]["output"]
        if isinstance(output, str):
            return output, []
        return output[0]["text"], [part["image_url"] for part in output[1:]]


def as_executor(tools: Executor | ToolSource) -> Executor:
    return tools if isinstance(tools, Executor) else Executor(tools)


def offered_name(name: str, executor: Executor) -> str:
    """Return the name under which a tool is offered now, given any under which it once was."""
    [call] = executor.parse_calls([{"type": "function_call", "name": name}], _FORMAT)
    return executor.name_for(call.name, _FORMAT)


def offers(tools: Executor | ToolSource) -> list[Offer]:
    executor = as_executor(tools)
    shown = [tool for tool in executor.registry if not tool.hidden]
    return [
        Offer(entry["name"], entry["description"], entry["parameters"], tool, executor)
        for tool, entry in zip(shown, executor.schemas(_FORMAT), strict=True)
    ]


def _context(deps: Any) -> ToolContext | None:
    """A run inside one of our tools keeps that call's permissions and handlers."""
    if deps is None or isinstance(deps, ToolContext):
        return deps
    context = copy.copy(ToolContext.current() or ToolContext())
    context.deps = deps
    return context
