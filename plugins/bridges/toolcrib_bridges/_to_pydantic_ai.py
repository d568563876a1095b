"""Using toolcrib's tools in pydantic-ai."""

import functools
import json
from typing import Any

from pydantic_ai import ApprovalRequired, BinaryContent, RunContext, ToolDefinition, ToolFailed
from pydantic_ai.messages import ModelResponse
from pydantic_ai.tools import ToolAnnotations
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool

from toolcrib import ErrorKind, Executor, Tool, ToolResult, ToolSource
from toolcrib_bridges._bridged_tool import BridgedTool, as_executor, bridged_tools, offered_name

_RAW_ARGUMENTS_KEY = "toolcrib: the arguments as sent"
_MAX_PENDING_CALLS = 10_000


def to_pydantic_ai(tools: Executor | ToolSource, *, id: str | None = None) -> AbstractToolset[Any]:
    """Convert tools to a pydantic-ai toolset, for `Agent(toolsets=[...])`.

    Every call runs through a toolcrib executor. The run's `deps` reach the tools as
    `context.deps`, or as the whole context if they are a `ToolContext`. A call whose permission is
    deferred becomes one of pydantic-ai's approval requests. It needs the extra `pydantic-ai`.

    Args:
        tools: An executor, a registry or a list of tools. You are responsible for closing it.
        id: The toolset's id in pydantic-ai.
    """
    return _Toolset(tools, id)


class _PassThroughValidator:
    """Leaves validation and repair to the executor.

    pydantic-ai needs a dict, so any text that is not a JSON object is wrapped in one.
    """

    def validate_python(self, input: Any, **_: Any) -> Any:
        return input

    def validate_json(self, input: Any, **_: Any) -> Any:
        try:
            parsed = json.loads(input)
        except (ValueError, RecursionError):
            parsed = None
        return parsed if isinstance(parsed, dict) else {_RAW_ARGUMENTS_KEY: input}


class _Toolset(AbstractToolset[Any]):
    def __init__(self, tools: Executor | ToolSource, id: str | None) -> None:
        self._executor = as_executor(tools)
        self._tools = {bridged.name: bridged for bridged in bridged_tools(self._executor)}
        self._id = id
        # The permissions in each pending approval request, by call id and tool name.
        self._shown: dict[tuple[str | None, str], list[str]] = {}

    @property
    def id(self) -> str | None:
        return self._id

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        available = self._tools | self._deferred_under_former_names(ctx)
        return {
            name: ToolsetTool(
                toolset=self,
                tool_def=ToolDefinition(
                    name=name,
                    description=bridged.description,
                    parameters_json_schema=bridged.schema,
                    sequential=bool(bridged.tool.sequential),
                    metadata=bridged.metadata(),
                    annotations=_annotations(bridged.tool),
                ),
                max_retries=ctx.max_retries,
                args_validator=_PassThroughValidator(),
            )
            for name, bridged in available.items()
        }

    def _deferred_under_former_names(self, ctx: RunContext[Any]) -> dict[str, BridgedTool]:
        """Return the tools of deferred calls that were made before a rename, by their old names.

        They are available only in step 0, which resumes those calls and does not ask the model.
        """
        responses = [message for message in ctx.messages if isinstance(message, ModelResponse)]
        if ctx.run_step > 0 or not responses:
            return {}
        deferred = {}
        for call in responses[-1].tool_calls:
            if bridged := self._tools.get(offered_name(call.tool_name, self._executor)):
                deferred[call.tool_name] = bridged
        return deferred

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        bridged = self._tools.get(name) or self._tools[offered_name(name, self._executor)]
        arguments = tool_args.get(_RAW_ARGUMENTS_KEY, tool_args)
        call = functools.partial(bridged.call, arguments, ctx.tool_call_id, ctx.deps)
        result = await call()
        # An approval grants only deferred permissions, and only those that the user was shown.
        key = (ctx.tool_call_id, name)
        requested = _requested_permissions(result)
        shown = self._shown.pop(key, None) or requested
        if requested and ctx.tool_call_approved and set(requested) <= set(shown):
            result = await call(result.requests)
        if result.error is ErrorKind.PENDING:
            self._shown[key] = _requested_permissions(result)
            # A rejected call is never sent again, so the oldest entries must be dropped.
            if len(self._shown) > _MAX_PENDING_CALLS:
                del self._shown[next(iter(self._shown))]
            raise ApprovalRequired({"permissions": _requested_permissions(result)})
        if not result.ok:
            raise ToolFailed(result.content)  # ModelRetry would end the run at the second mistake
        text, images = bridged.render(result)
        return [text, *map(BinaryContent.from_data_uri, images)] if images else text


def _annotations(tool: Tool) -> ToolAnnotations | None:
    """Return the tool's hints, if it says whether it is idempotent or destructive."""
    descriptor = tool.descriptor
    if not descriptor.idempotent and descriptor.destructive is None:
        return None
    return ToolAnnotations(
        read_only=bool(tool.read_only),
        destructive=descriptor.destructive,
        idempotent=descriptor.idempotent or None,
    )


def _requested_permissions(result: ToolResult) -> list[str]:
    return [str(request.permission) for request in result.requests]
