"""What all bridges to other frameworks share: a tool's definition, and a way to call it."""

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

_FORMAT = "openai-responses"  # All three frameworks expect schemas in OpenAI's format.


class BridgedTool(NamedTuple):
    """A tool as another framework needs it.

    Attributes:
        name: The tool's name, in a spelling that providers accept.
        description: The description for the model, including any examples.
        schema: The JSON Schema of the arguments, in the form that OpenAI accepts.
        tool: The toolcrib tool.
        executor: The executor that runs its calls.
    """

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
        """Run one call through the executor.

        Args:
            deps: The object that the application has attached to the framework's run.
            approved: The permission requests that the user has approved for this call.
        """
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

    def __deepcopy__(self, memo: object) -> "BridgedTool":
        """Frameworks copy their tools. A copy must still share the executor and the state."""
        return self

    def render(self, result: ToolResult) -> tuple[str, list[str]]:
        """Return the text for the model, and a data URL for each image that it can receive."""
        output = self.executor.render_results([result], _FORMAT)[0]["output"]
        if isinstance(output, str):
            return output, []
        return output[0]["text"], [part["image_url"] for part in output[1:]]


def as_executor(tools: Executor | ToolSource) -> Executor:
    return tools if isinstance(tools, Executor) else Executor(tools)


def offered_name(name: str, executor: Executor) -> str:
    """Return the name under which a tool is offered, given that name or a former one."""
    [call] = executor.parse_calls([{"type": "function_call", "name": name}], _FORMAT)
    return executor.name_for(call.name, _FORMAT)


def bridged_tools(tools: Executor | ToolSource) -> list[BridgedTool]:
    """Return the tools that are not hidden."""
    executor = as_executor(tools)
    visible = [tool for tool in executor.registry if not tool.hidden]
    return [
        BridgedTool(entry["name"], entry["description"], entry["parameters"], tool, executor)
        for tool, entry in zip(visible, executor.schemas(_FORMAT), strict=True)
    ]


def _context(deps: Any) -> ToolContext | None:
    """Return the context for a call, given the object that is attached to the framework's run.

    A run inside a toolcrib tool keeps the permissions and event handlers of that tool's call.
    """
    if deps is None or isinstance(deps, ToolContext):
        return deps
    context = copy.copy(ToolContext.current() or ToolContext())
    context.deps = deps
    return context
