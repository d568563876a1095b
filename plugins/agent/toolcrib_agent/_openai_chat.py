"""A client for OpenAI's Chat Completions, and for the many servers that imitate it."""

import itertools
import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

from toolcrib import ToolCall, ToolcribError
from toolcrib_agent._messages import Message, Usage
from toolcrib_agent._model import ModelRequest

_FORMAT = "openai-chat"
_OPENAI = "https://api.openai.com/v1"


class OpenAIChat:
    """The model `openai-chat:NAME`.

    Args:
        base_url: Up to and including `/v1`. By default `OPENAI_BASE_URL`, else OpenAI's own.
        api_key: By default `OPENAI_API_KEY`. Only OpenAI's own server must have one.
        timeout: Seconds to wait for the server. None is no limit.
        parameters: More fields for each request, such as `temperature`.
    """

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        timeout: float | None = 600,
        parameters: Mapping[str, Any] | None = None,
    ) -> None:
        from toolcrib_agent._http import Endpoint

        base_url = base_url or os.environ.get("OPENAI_BASE_URL") or _OPENAI
        api_key = (os.environ.get("OPENAI_API_KEY", "") if api_key is None else api_key).strip()
        if not name:
            raise ToolcribError("Name the model: openai-chat:NAME.")
        if base_url == _OPENAI and not api_key:
            raise ToolcribError("Set OPENAI_API_KEY, or give the base URL of a compatible server.")
        self.name = name
        self._endpoint = Endpoint(base_url, "/chat/completions", api_key, timeout)
        self._parameters = dict(parameters or {})

    async def reply(self, request: ModelRequest) -> Message:
        body = {"model": self.name, "messages": list(_wire_messages(request)), **self._parameters}
        if tools := request.executor.schemas(_FORMAT):
            body["tools"] = tools
        response = await self._endpoint.post(body)
        try:
            message, usage = response["choices"][0]["message"], response.get("usage") or {}
            return Message(
                "assistant",
                _text(message.get("content") or message.get("refusal") or ""),
                calls=request.executor.parse_calls(response, _FORMAT),
                usage=Usage(usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0),
                native={_FORMAT: message},
            )
        except (LookupError, TypeError, AttributeError):
            raise self._endpoint.error(f"sent no chat completion: {json.dumps(response)}") from None


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def _wire_messages(request: ModelRequest) -> Iterator[dict[str, Any]]:
    if request.system_prompt:
        yield {"role": "system", "content": request.system_prompt}
    for role, group in itertools.groupby(request.messages, lambda message: message.role):
        if role == "tool":
            results = [message.result for message in group if message.result]
            yield from request.executor.render_results(results, _FORMAT)
        else:
            yield from map(_wire_message, group)


def _wire_message(message: Message) -> dict[str, Any]:
    """Unknown keys are kept: compatible servers carry their reasoning state in them."""
    wire: dict[str, Any] = {"role": message.role, "content": message.content}
    wire |= message.native.get(_FORMAT, {})
    sent = wire.pop("tool_calls", None) or [{}] * len(message.calls)
    if not message.calls:
        return wire | {"content": wire["content"] or message.content}
    return wire | {"tool_calls": list(map(_wire_call, message.calls, sent))}


def _wire_call(call: ToolCall, sent: Any) -> dict[str, Any]:
    """Servers refuse a history in which a call's arguments are not a JSON object."""
    text = (
        call.arguments
        if isinstance(call.arguments, str)
        else json.dumps(call.arguments, default=str)
    )
    try:
        is_object = isinstance(json.loads(text, parse_constant=int), dict)  # int("NaN") raises
    except (ValueError, RecursionError):
        is_object = False
    sent = sent if isinstance(sent, dict) else {}
    # The name as the model wrote it: the tool's own may be one that the server refuses.
    name = sent["function"].get("name") if isinstance(sent.get("function"), dict) else None
    function = {"name": name or call.name, "arguments": text if is_object else "{}"}
    return dict(sent) | {
        "id": call.id,
        "type": "function",
        "function": function,
    }
