"""The span of a tool call."""

import re
from typing import Any

from toolcrib import ErrorKind, ToolCallCompleted, ToolCallFailed, ToolCallStarting, ToolError
from toolcrib_otel import _spans


def observe(event: object, with_content: bool) -> None:
    match event:
        case ToolCallStarting(call=call):
            tool, name = call.tool, str(call.name)
            if tool is None and not with_content and not re.fullmatch(r"[\w.-]{1,128}", name):
                name = "?"  # a model may have written its arguments there
            attributes: dict[str, Any] = {
                "gen_ai.tool.name": name,
                "gen_ai.tool.type": "function",
                "gen_ai.tool.call.id": call.id,
                "gen_ai.tool.description": None if tool is None else tool.description,
                "toolcrib.plugin": None if tool is None else tool.plugin,
            }
            # A name that a model has made up must not become one more name of a span.
            _spans.start("execute_tool", None if tool is None else tool.name, attributes)
        case ToolCallCompleted(result=result) | ToolCallFailed(result=result):
            attributes = {"toolcrib.outcome": str(result.error or "ok")}
            if with_content:
                attributes["gen_ai.tool.call.arguments"] = _spans.as_text(result.call.arguments)
                attributes["gen_ai.tool.call.result"] = result.content if result.ok else None
            error = None if result.error in (None, ErrorKind.PENDING) else str(result.error)
            if result.exception is not None and not isinstance(result.exception, ToolError):
                error = _spans.type_name(result.exception)
            _spans.end(attributes, error, result.content if with_content else None)
