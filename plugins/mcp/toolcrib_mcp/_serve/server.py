"""Building an SDK server that lists and calls an executor's tools."""

import importlib.metadata
import math
from collections.abc import Awaitable
from typing import Any

from mcp import MCPError
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp_types import INVALID_PARAMS

from toolcrib import ErrorKind, Executor, ToolCall, ToolCallProgress, ToolContext
from toolcrib_mcp._serve.drain import Drain, with_handler
from toolcrib_mcp._serve.options import ServeOptions
from toolcrib_mcp._serve.questions import Questions, with_client_questions
from toolcrib_mcp._serve.replies import limit_structured_content, mask_tokens

Request = ServerRequestContext[Any, Any]

CONTEXT_KEY = "toolcrib.context"  # in the ASGI scope of an admitted request


def build_server(
    executor: Executor, options: ServeOptions, drain: Drain, *, has_one_client: bool
) -> Server[Any]:
    """Return a server that lists and calls the executor's tools.

    Args:
        has_one_client: If true, the client's answers can be remembered for the session, because
            they cannot affect any other client.
    """
    tools = executor.schemas("mcp")
    input_schemas = {tool["name"]: tool["inputSchema"] for tool in tools}
    asking_executor = with_client_questions(executor) if options.ask_client else executor

    def input_schema(name: str) -> Any:
        """Return the schema that the SDK checks a call's headers against. Former names work too."""
        [call] = executor.parse_calls({"name": name}, "mcp")
        return input_schemas.get(executor.name_for(call.name, "mcp"))

    async def list_tools(request: Request, params: Any) -> Any:
        if params and params.cursor:
            raise MCPError(INVALID_PARAMS, "All tools are on the first page, which has no cursor.")
        return {"tools": tools, "resultType": "complete", "ttlMs": 0, "cacheScope": "private"}

    async def call_tool(request: Request, params: Any) -> Any:
        [call] = executor.parse_calls({"name": params.name, "arguments": params.arguments}, "mcp")
        context = _context_of(request)
        caller = None if context is None else context.caller
        if "progress_token" in (request.meta or ()):
            context = with_handler(context, _ProgressSender(request, call))

        questions = Questions(request, params.input_responses, caller, may_remember=has_one_client)
        with questions.as_current():
            runner = asking_executor if questions.can_be_asked else executor
            result = await drain.run(runner, call, context)

        if result.error is ErrorKind.UNKNOWN_TOOL and result.call.name not in executor.registry:
            raise MCPError(INVALID_PARAMS, result.content)
        if result.error is ErrorKind.PENDING and questions.has_unanswered:
            return {"resultType": "input_required", "inputRequests": questions.asked}
        [reply] = executor.render_results([result], "mcp")
        reply = limit_structured_content(reply, options.max_structured_bytes)
        return mask_tokens(reply, options.tokens) | {"resultType": "complete"}

    return Server(
        "toolcrib",
        version=importlib.metadata.version("toolcrib-mcp"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        get_tool_input_schema=input_schema,
    )


def _context_of(request: Request) -> ToolContext | None:
    """Return the context of this request, not that of the request which opened the session."""
    http_request = request.request
    context = None if http_request is None else http_request.scope[CONTEXT_KEY]
    return ToolContext.current() if context is None else context


class _ProgressSender:
    """An event handler that sends one call's progress to the client."""

    def __init__(self, request: Request, call: ToolCall) -> None:
        self._session = request.session
        self._call_id = call.id
        self._done = -math.inf

    def __call__(self, event: object) -> Awaitable[None] | None:
        if not isinstance(event, ToolCallProgress) or event.call.id != self._call_id:
            return None
        if not self._done < event.done < math.inf:  # the protocol requires each report to be higher
            return None
        self._done = event.done
        has_total = event.total is not None and math.isfinite(event.total)
        total = float(event.total or 0) if has_total else None
        message = event.message and str(event.message).encode(errors="replace").decode()
        return self._session.report_progress(float(event.done), total, message)
