"""The SDK's server, with an executor behind it."""

import importlib.metadata
import math
from collections.abc import Awaitable
from typing import Any

from mcp import MCPError
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp_types import INVALID_PARAMS

from toolcrib import ErrorKind, Executor, ToolCall, ToolCallProgress, ToolContext
from toolcrib_mcp._serve.questions import Questions, asking_the_client

Request = ServerRequestContext[Any, Any]


def build_server(executor: Executor, *, has_one_client: bool) -> Server[Any]:
    tools = executor.schemas("mcp")
    input_schemas = {tool["name"]: tool["inputSchema"] for tool in tools}
    asking = asking_the_client(executor)

    def input_schema(name: str) -> Any:
        """Return the schema by which the SDK checks a call's headers, for an old name too."""
        [call] = executor.parse_calls({"name": name}, "mcp")
        return input_schemas.get(executor.name_for(call.name, "mcp"))

    async def list_tools(request: Request, params: Any) -> Any:
        if params and params.cursor:
            raise MCPError(INVALID_PARAMS, "All tools are on the first page, which has no cursor.")
        return {"tools": tools, "resultType": "complete", "ttlMs": 0, "cacheScope": "private"}

    async def call_tool(request: Request, params: Any) -> Any:
        [call] = executor.parse_calls({"name": params.name, "arguments": params.arguments}, "mcp")
        questions = Questions(request, params.input_responses, may_remember=has_one_client)
        wants_progress = "progress_token" in (request.meta or ())
        context = ToolContext(on_event=_Progress(request, call)) if wants_progress else None
        with questions.as_current():
            runner = asking if questions.can_be_asked else executor
            [result] = await runner.call_many([call], context=context)
        if result.error is ErrorKind.UNKNOWN_TOOL and result.call.name not in executor.registry:
            raise MCPError(INVALID_PARAMS, result.content)
        if result.error is ErrorKind.PENDING and questions.open:
            return {"resultType": "input_required", "inputRequests": questions.asked}
        return executor.render_results([result], "mcp")[0] | {"resultType": "complete"}

    return Server(
        "toolcrib",
        version=importlib.metadata.version("toolcrib-mcp"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        get_tool_input_schema=input_schema,
    )


class _Progress:
    """Passes on the reports of one call. The protocol wants each to be higher than the last."""

    def __init__(self, request: Request, call: ToolCall) -> None:
        self._session, self._id, self._done = request.session, call.id, -math.inf

    def __call__(self, event: object) -> Awaitable[None] | None:
        if not isinstance(event, ToolCallProgress) or event.call.id != self._id:
            return None
        if not self._done < event.done < math.inf:
            return None
        self._done = event.done
        total = event.total if event.total is not None and math.isfinite(event.total) else None
        message = event.message and str(event.message).encode(errors="replace").decode()
        return self._session.report_progress(float(event.done), total and float(total), message)
