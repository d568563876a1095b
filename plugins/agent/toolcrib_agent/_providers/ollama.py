"""Ollama's own chat API."""

import math
import re
from collections.abc import AsyncIterable, AsyncIterator, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from toolcrib import ToolcribError
from toolcrib_agent._messages import Message, Usage
from toolcrib_agent._model import ModelRequest
from toolcrib_agent._providers import finish_reasons, framing
from toolcrib_agent._providers.attachments import COMMON_IMAGES, Part
from toolcrib_agent._providers.base import HttpModel
from toolcrib_agent._providers.failures import Failure
from toolcrib_agent._providers.reading import tokens
from toolcrib_agent._providers.replay import Call, Json, Reply
from toolcrib_agent._providers.retries import RetryPolicy

if TYPE_CHECKING:
    import httpx


class _Stream:
    """Collects the lines of one reply."""

    def __init__(self) -> None:
        self._message: Json = {"role": "assistant", "content": ""}
        self._last: Json = {}
        self.is_complete = False

    def feed(self, event: Json) -> str:
        message = event.get("message") or {}
        for key in ("content", "thinking", "tool_calls"):
            if piece := message.get(key):
                self._message[key] = self._message.get(key, type(piece)()) + piece
        self._last = event
        self.is_complete = bool(event.get("done"))
        return message.get("content") or ""

    def response(self) -> Json:
        return self._last | {"message": self._message}


class Ollama(HttpModel):
    """A model behind Ollama's own chat API, also available as `ollama:NAME`.

    Args:
        name: The model's name at the provider.
        base_url: The server's URL, or just a host and port. By default `OLLAMA_HOST`, or else
            `http://127.0.0.1:11434`.
        api_key: By default `OLLAMA_API_KEY`, if that is set.
        timeout: How many seconds the server may stay silent. None means no limit.
        max_retries: How many times a failed request is repeated. By default, 0.
        headers: Extra headers for each request.
        parameters: Extra fields for each request, as the API names them. Objects are merged with
            the request's own, and the lists `tools` and `include` are extended.
        http_client: Your own `AsyncClient` from httpx or httpx2. You must close it yourself.
        context_size: The size of the context window, in tokens. None uses the server's setting,
            which may be as small as 4,096.

    Raises:
        ToolcribError: An option is invalid.
    """

    provider = _FORMAT = "ollama"
    _URL = "http://127.0.0.1:11434"
    _URL_VARIABLE = "OLLAMA_HOST"
    _KEY_VARIABLES = ("OLLAMA_API_KEY",)
    _NEEDS_KEY = False
    _RETRIES = RetryPolicy(max_retries=0)
    _STREAM = _Stream
    _FILE_LIMITS: ClassVar[Mapping[str, float]] = dict.fromkeys(
        ("image/png", "image/jpeg", "image/webp"), math.inf
    )
    _TOOL_FILE_TYPES = COMMON_IMAGES

    def __init__(
        self,
        name: str,
        *,
        context_size: int | None = 16_384,
        base_url: str | None = None,
        api_key: str | None = None,
        timeout: float | None = 600,
        max_retries: int | None = None,
        headers: Mapping[str, str] | None = None,
        parameters: Mapping[str, Any] | None = None,
        http_client: "httpx.AsyncClient | None" = None,
    ) -> None:
        if context_size is False:  # TOML has no None.
            context_size = None
        if context_size is not None and (type(context_size) is not int or context_size < 1):
            raise ToolcribError(
                f"context_size must be a number of tokens, or None; got {context_size!r}."
            )
        self._context_size = context_size
        super().__init__(
            name,
            base_url=base_url,
            api_key=api_key,
            timeout=timeout,
            max_retries=max_retries,
            headers=headers,
            parameters=parameters,
            http_client=http_client,
        )

    def _api_url(self, base_url: str) -> str:
        """Accept a bare host, `host:port` or `:port` too, as Ollama's own clients do."""
        if "://" not in base_url:
            address, slash, path = base_url.partition("/")
            host, port = re.findall(r"(?s)(.*?)(?::(\d+))?$", address)[0]
            base_url = f"http://{host or '127.0.0.1'}:{port or 11434}{slash}{path}"
        return base_url.rstrip("/").removesuffix("/v1")  # `/v1` is its OpenAI-compatible API.

    def _path(self, *, is_streamed: bool) -> str:
        return "/api/chat"

    def _frames(self, chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        return framing.lines(chunks)

    def _body(self, request: ModelRequest, tools: list[Json]) -> Json:
        system = [{"role": "system", "content": request.system_prompt}]
        body: Json = {
            "model": self.name,
            "messages": [*(system if request.system_prompt else []), *self._messages(request)],
            "stream": bool(request.on_text),
            "truncate": False,  # Otherwise the server drops old messages silently.
        }
        if self._context_size is not None:
            body["options"] = {"num_ctx": self._context_size}
        if tools and request.tool_choice != "none":
            body["tools"] = tools
        return body

    def _messages(self, request: ModelRequest) -> Iterator[Json]:
        for item in self._replay(request):
            if isinstance(item, Reply):
                calls = {"tool_calls": [*map(_call_entry, item.calls)]} if item.calls else {}
                said = {"role": "assistant", "content": item.text}
                yield said | (item.native or item.reasoning) | calls
            else:
                yield {"role": "user", "content": item} if isinstance(item, str) else item

    def _user_message(self, parts: list[Part]) -> Json:
        return {
            "role": "user",
            "content": "\n\n".join(part for part in parts if isinstance(part, str)),
            "images": [part.base64 for part in parts if not isinstance(part, str)],
        }

    def _message(self, response: Json, body: Json) -> Message:
        if response.get("done") is False:
            raise Failure("broke off its reply", is_broken=True)
        return Message(
            "assistant",
            response["message"].get("content") or "",
            usage=Usage(tokens(response, "prompt_eval_count"), tokens(response, "eval_count")),
            stop=finish_reasons.stop_for(response.get("done_reason")),
            native={self._origin: response["message"]},
        )


def _call_entry(call: Call) -> Json:
    function = (call.native.get("function") or {}) | {
        "name": call.name,
        "arguments": call.arguments,
    }
    return call.given_id | {"function": function}
