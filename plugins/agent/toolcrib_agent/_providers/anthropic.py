"""Anthropic's Messages API."""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from toolcrib import ToolcribError
from toolcrib_agent._messages import Message, Usage
from toolcrib_agent._model import ModelRequest
from toolcrib_agent._providers import finish_reasons, options
from toolcrib_agent._providers.anthropic_cache import THINKING_TYPES, with_breakpoints
from toolcrib_agent._providers.anthropic_stream import AnthropicStream, is_call
from toolcrib_agent._providers.attachments import COMMON_IMAGES, MB, PDF, Part
from toolcrib_agent._providers.base import HttpModel
from toolcrib_agent._providers.reading import tokens
from toolcrib_agent._providers.replay import Call, Json, Reply
from toolcrib_agent._providers.retries import RetryPolicy

if TYPE_CHECKING:
    import httpx

_VERSION = "2026-10-21"
_MAX_TOKENS = 16_000  # The API needs a limit, and its SDK refuses much more without a stream.
_CHOICES = {"none": "none", "required": "any"}


class _Prefix:
    """A digest of what thinking is bound to: the system prompt, tools and earlier messages."""

    def __init__(self, *parts: Any) -> None:
        self._hash = hashlib.sha256()
        self._unread = list(parts)

    def add(self, part: Any) -> None:
        self._unread.append(part)

    def digest(self) -> str:
        for part in self._unread:  # Hash only now, since many conversations have no thinking.
            self._hash.update(json.dumps(part).encode())
        self._unread.clear()
        return self._hash.hexdigest()[:16]


class AnthropicMessages(HttpModel):
    """A model behind Anthropic's Messages API, also available as `anthropic:NAME`.

    `max_tokens` is 16,000, unless you set it in `parameters`.

    Args:
        name: The model's name at the provider.
        base_url: The server's URL, without `/v1`. By default `ANTHROPIC_BASE_URL`, or else
            Anthropic's own server.
        api_key: By default, `ANTHROPIC_API_KEY` or `ANTHROPIC_AUTH_TOKEN`.
        timeout: How many seconds the server may stay silent. None means no limit.
        max_retries: How many times a failed request is repeated. By default, 2.
        strict: Whether to ask for strict mode on each tool, where the API has it.
        headers: Extra headers for each request.
        parameters: Extra fields for each request, as the API names them. Objects are merged with
            the request's own, and the lists `tools` and `include` are extended.
        http_client: Your own `AsyncClient` from httpx or httpx2. You must close it yourself.
        cache: Whether to use prompt caching for the tools, the system prompt and the conversation.

    Raises:
        ToolcribError: An option is invalid, or the vendor's own server is used without a key.
    """

    provider = _FORMAT = "anthropic"
    _URL = "https://api.anthropic.com"
    _URL_VARIABLE = "ANTHROPIC_BASE_URL"
    _KEY_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    _RETRIES = RetryPolicy(longest_retry_after=math.inf)
    _STREAM = AnthropicStream
    # After base64, which adds a third, an image may have 10 MB and a request 128 MB.
    _FILE_LIMITS: ClassVar[Mapping[str, float]] = {
        **dict.fromkeys(COMMON_IMAGES, 7.5 * MB),
        PDF: 96 * MB,
    }

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        timeout: float | None = 600,
        max_retries: int | None = None,
        strict: bool = False,
        headers: Mapping[str, str] | None = None,
        parameters: Mapping[str, Any] | None = None,
        http_client: "httpx.AsyncClient | None" = None,
        cache: bool = False,
    ) -> None:
        options.check_type("cache", cache, bool)
        if cache and "'cache_control':" in repr(parameters):
            raise ToolcribError(
                "cache=True uses all four of a request's cache breakpoints. "
                "Either remove cache_control from parameters, or leave cache off."
            )
        self._cache = cache
        super().__init__(
            name,
            base_url=base_url,
            api_key=api_key,
            timeout=timeout,
            max_retries=max_retries,
            strict=strict,
            headers=headers,
            parameters=parameters,
            http_client=http_client,
        )

    def _api_url(self, base_url: str) -> str:
        return base_url.rstrip("/").removesuffix("/v1")

    def _headers(self, api_key: str) -> dict[str, str]:
        return super()._headers(api_key) | {"anthropic-version": _VERSION}

    def _path(self, *, is_streamed: bool) -> str:
        return "/v1/messages"

    def _body(self, request: ModelRequest, tools: list[Json]) -> Json:
        optional = {
            "system": request.system_prompt,
            "tools": tools,
            "stream": bool(request.on_text),
        }
        body: Json = {"model": self.name, "max_tokens": _MAX_TOKENS}
        body |= {key: value for key, value in optional.items() if value}
        if tools and (choice := request.tool_choice) != "auto":
            named = {"type": "tool", "name": request.executor.name_for(choice, self._FORMAT)}
            body["tool_choice"] = {"type": _CHOICES[choice]} if choice in _CHOICES else named
        return body | {"messages": self._messages(request, self._prefix(body))}

    def _payload(self, body: Json) -> Json:
        payload = super()._payload(body)
        return with_breakpoints(payload) if self._cache else payload

    def _user_message(self, parts: list[Part]) -> Json:
        return {"role": "user", "content": [_content_block(part) for part in parts]}

    def _prefix(self, body: Json) -> _Prefix:
        parts = [fields.get(k) for fields in (body, self._parameters) for k in ("system", "tools")]
        return _Prefix(parts, *body.get("messages", ()))

    def _messages(self, request: ModelRequest, prefix: _Prefix) -> list[Json]:
        messages = []
        for item in self._replay(request):
            if not isinstance(item, Reply):
                messages.append(
                    {"role": "user", "content": item} if isinstance(item, str) else item
                )
            elif blocks := [block for block in _blocks(item, prefix) if not _is_blank(block)]:
                messages.append({"role": "assistant", "content": blocks})
            else:
                continue
            prefix.add(messages[-1])
        return messages

    def _native_calls(self, native: Any) -> Iterator[tuple[Any, Any, Json]]:
        return ((b.get("name"), b.get("input"), b) for b in filter(is_call, native["content"]))

    def _message(self, response: Json, body: Json) -> Message:
        stop = finish_reasons.stop_for(response.get("stop_reason"))
        blocks = response["content"]
        has_thinking = any(block.get("type") in THINKING_TYPES for block in blocks)
        prefix = self._prefix(body).digest() if has_thinking else None
        return Message(
            "assistant",
            "".join(block["text"] for block in blocks if block.get("type") == "text"),
            usage=_usage(response.get("usage")),
            stop=stop,
            native={self._origin: {"content": blocks, "prefix": prefix}},
        )


def _blocks(reply: Reply, prefix: _Prefix) -> Iterator[Json]:
    calls = map(_call_block, reply.calls)
    if reply.native is None:
        yield from ({"type": "text", "text": reply.text}, *calls)
        return
    for block in reply.native["content"]:
        # The server refuses thinking whose prefix has changed, as in a subgraph or trimmed history.
        if block.get("type") not in THINKING_TYPES or reply.native["prefix"] == prefix.digest():
            yield next(calls) if is_call(block) else block


def _usage(usage: Any) -> Usage:
    read = tokens(usage, "cache_read_input_tokens")
    written = tokens(usage, "cache_creation_input_tokens")
    return Usage(
        input_tokens=tokens(usage, "input_tokens") + read + written,
        output_tokens=tokens(usage, "output_tokens"),
        cached_tokens=read,
        cache_write_tokens=written,
    )


def _content_block(part: Part) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    source = {"type": "base64", "media_type": part.media_type, "data": part.base64}
    return {"type": "image" if part.is_image else "document", "source": source}


def _is_blank(block: Json) -> bool:
    """Return whether this is a blank text block, which the server may send but refuses."""
    return block.get("type") == "text" and not block["text"].strip()


def _call_block(call: Call) -> Json:
    return call.native | {
        "type": "tool_use",
        "id": call.id,
        "name": call.name,
        "input": call.arguments,
    }
