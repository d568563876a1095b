"""Our tools in pydantic-ai."""

import functools
import json
from typing import Any

from pydantic_ai import ApprovalRequired, BinaryContent, RunContext, ToolDefinition, ToolFailed
from pydantic_ai.messages import ModelResponse
from pydantic_ai.tools import ToolAnnotations
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool

from toolcrib import ErrorKind, Executor, Tool, ToolResult, ToolSource
from toolcrib_bridges._offer import Offer, as_executor, offered_name, offers

_AS_SENT = "toolcrib: the arguments as sent"
_MOST_WAITING = 10_000


def to_pydantic_ai(tools: Executor | ToolSource, *, id: str | None = None) -> AbstractToolset[Any]:
    """For `Agent(toolsets=[...])`. `tools` is an executor, or anything that one can be made of."""
    return _Toolset(tools, id)


class _Unchecked:
    """Leaves validation and repair to the executor. What is no object travels inside one."""

    def validate_python(self, input: Any, **_: Any) -> Any:
        return input

    def validate_json(self, input: Any, **_: Any) -> Any:
        try:
            parsed = json.loads(input)
        except (ValueError, RecursionError):
            parsed = None
        return parsed if isinstance(parsed, dict) else {_AS_SENT: input}


class _Toolset(AbstractToolset[Any]):
    def __init__(self, tools: Executor | ToolSource, id: str | None) -> None:
        self._executor = as_executor(tools)
        self._offers = {offer.name: offer for offer in offers(self._executor)}
        self._id = id
        self._shown: dict[tuple[str | None, str], list[str]] = {}

    @property
    def id(self) -> str | None:
        return self._id

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        available = self._offers | self._waiting_under_former_names(ctx)
        return {
            name: ToolsetTool(
                toolset=self,
                tool_def=ToolDefinition(
                    name=name,
                    description=offer.description,
                    parameters_json_schema=offer.schema,
                    sequential=bool(offer.tool.sequential),
                    metadata=offer.metadata(),
                    annotations=_annotations(offer.tool),
                ),
                max_retries=ctx.max_retries,
                args_validator=_Unchecked(),
            )
            for name, offer in available.items()
        }

    def _waiting_under_former_names(self, ctx: RunContext[Any]) -> dict[str, Offer]:
        """Return the tools of deferred calls that were made before a rename, by their old names.

        They are available only in step 0, which resumes those calls and does not ask the model.
        """
        responses = [message for message in ctx.messages if isinstance(message, ModelResponse)]
        if ctx.run_step > 0 or not responses:
            return {}
        waiting = {}
        for call in responses[-1].tool_calls:
            if offer := self._offers.get(offered_name(call.tool_name, self._executor)):
                waiting[call.tool_name] = offer
        return waiting

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        offer = self._offers.get(name) or self._offers[offered_name(name, self._executor)]
        arguments = tool_args.get(_AS_SENT, tool_args)
        call = functools.partial(offer.call, arguments, ctx.tool_call_id, ctx.deps)
        result, key = await call(), (ctx.tool_call_id, name)
        # An approval settles only what our permissions defer, and no more of that than was shown.
        shown = self._shown.pop(key, None) or _needs(result)
        if result.requests and ctx.tool_call_approved and {*_needs(result)} <= {*shown}:
            result = await call(result.requests)
        if result.error is ErrorKind.PENDING:
            self._shown[key] = _needs(result)
            if len(self._shown) > _MOST_WAITING:  # a rejected call never comes back
                del self._shown[next(iter(self._shown))]
            raise ApprovalRequired({"permissions": _needs(result)})
        if not result.ok:
            raise ToolFailed(result.content)  # ModelRetry would end the run at the second mistake
        text, images = offer.shown(result)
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


def _needs(result: ToolResult) -> list[str]:
    return [str(request.permission) for request in result.requests]
