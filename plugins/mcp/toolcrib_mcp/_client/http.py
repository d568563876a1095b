"""The Streamable HTTP transport. It wraps the SDK's, and records enough to explain a failure."""

import collections
import contextlib
from collections.abc import AsyncIterator
from typing import Any

import anyio
import httpx2
from mcp.client.streamable_http import streamable_http_client

from toolcrib_mcp._client.endpoint import Endpoint
from toolcrib_mcp._client.network import new_client
from toolcrib_mcp._client.oauth.auth import choose_auth
from toolcrib_mcp._client.pacing import Pacer
from toolcrib_mcp._settings import MAX_MESSAGE_BYTES

_PIECE_BYTES = 4096


class Http:
    """The transport to a server at a URL. It has the same interface as `Stdio`.

    Args:
        tokens: Each access token that is sent is added to this, so that it can be redacted.

    Attributes:
        status: The HTTP status of the latest POST request.
        failure: Always None, because requests fail one at a time.
        has_ended: Never set, for the same reason.
    """

    failure: str | None = None
    status = 200

    def __init__(self, endpoint: Endpoint, tokens: collections.deque[str]) -> None:
        self._endpoint = endpoint
        self._tokens = tokens
        self._was_anonymous_refused = False
        self.has_ended = anyio.Event()

    @property
    def may_need_handshake(self) -> bool:
        """Whether to retry with the handshake protocol after a failed start.

        A server may allow anonymous use of the methods that it knows, and answer 401 to others.
        """
        return self._was_anonymous_refused and self._endpoint.login is not None

    def failure_details(self) -> str:
        """Return a sentence for an error message, if the latest request has failed."""
        return f" It answered HTTP {self.status}." if self.status >= 400 else ""

    @contextlib.asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        """Open the connection, and yield the read and write streams for the SDK's client."""
        server = self._endpoint.server
        client = await new_client(
            server.url or "",
            auth=await choose_auth(self._endpoint),
            headers={name: value.strip() for name, value in server.headers.items()},
            # There is no read timeout, because each call has its own deadline.
            timeout=httpx2.Timeout(None, connect=server.startup_timeout),
            limits=httpx2.Limits(max_connections=None),
            event_hooks={
                "request": [self._record_token],
                "response": [self._record_status, _pace_events],
            },
        )
        transport = streamable_http_client(
            server.url or "",
            http_client=client,
            max_sse_event_size=MAX_MESSAGE_BYTES,
            keep_open_on_network_error=True,
        )
        try:
            async with transport as streams:
                yield streams
        finally:
            with anyio.CancelScope(shield=True):
                await client.aclose()

    async def _record_token(self, request: httpx2.Request) -> None:
        if self._endpoint.login or self._endpoint.auth:
            token = request.headers.get("Authorization", "").rpartition(" ")[2]
            if token and token not in self._tokens:
                self._tokens.append(token)

    async def _record_status(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self.status = response.status_code
            is_anonymous = "Authorization" not in response.request.headers
            self._was_anonymous_refused = is_anonymous and self.status == 401


async def _pace_events(response: httpx2.Response) -> None:
    is_events = response.headers.get("Content-Type", "").lower().startswith("text/event-stream")
    if is_events and isinstance(response.stream, httpx2.AsyncByteStream):
        response.stream = _PacedStream(response.stream)


class _PacedStream(httpx2.AsyncByteStream):
    """Splits large chunks into pieces, so that other connections can run between them."""

    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            pacer = Pacer()
            for start in range(0, len(chunk), _PIECE_BYTES):
                await pacer.rest_if_due()
                yield chunk[start : start + _PIECE_BYTES]

    async def aclose(self) -> None:
        await self._stream.aclose()
