"""Posting JSON to a model's server, with each failure as one clear line."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping
from typing import Any

import httpx

from toolcrib import ToolcribError, redact
from toolcrib_agent._errors import ModelError
from toolcrib_agent._providers.failures import Failure, failure_from_status
from toolcrib_agent._providers.senders import ClientSender, PoolSender

_CONNECT_SECONDS = 5
_DRAIN_SECONDS = 0.1
_LARGE_REQUEST_BYTES = 100_000
_UPLOAD_SECONDS = 30
_MAX_REPLY_MEGABYTES = 256
_MAX_REFUSAL_BYTES = 2**20
_MAX_MESSAGE_LENGTH = 500


class Endpoint:
    """A model's server.

    Args:
        base_url: What each request's path is appended to. It may have a password and a query.
        headers: Sent with each request.
        secrets: Texts to hide in errors, besides those in the URL.
        timeout: Seconds for which the server may be silent. None is no limit.
        client: The user's `AsyncClient`, of httpx or httpx2. None uses the shared connections.

    Raises:
        ToolcribError: The URL, a header or the client cannot be used.
    """

    def __init__(
        self,
        base_url: str,
        headers: Mapping[str, str],
        secrets: Iterable[str],
        timeout: float | None,
        client: object,
    ) -> None:
        self._base = _parse_base_url(base_url)
        self.host = self._base.host
        self._secrets = [*secrets, self._base.password, *self._base.params.values()]
        self._timeout = timeout
        self._urls: dict[str, httpx.URL] = {}  # by path, because parsing one is slow
        settings = (
            self._base,
            _request_headers(headers),
            httpx.Timeout(timeout, connect=_CONNECT_SECONDS),
        )
        self._sender = PoolSender(*settings) if client is None else ClientSender(client, *settings)

    async def post(self, path: str, body: dict[str, Any]) -> AsyncGenerator[bytes, None]:
        """Yield the reply's bytes as they arrive. `path` may have a query.

        Raises:
            Failure: The server refused the request, or no whole reply arrived.
        """
        content = json.dumps(body, separators=(",", ":"))
        library = self._sender.library
        response = None
        size = 0
        start = time.monotonic()
        try:
            async with self._sender.post(self._url_of(path), content) as response:
                if not response.is_success:
                    raise await _read_failure(response)
                chunks = response.aiter_bytes()
                async for chunk in chunks:
                    size += len(chunk)
                    if size > _MAX_REPLY_MEGABYTES * 2**20:
                        raise Failure(f"sent more than {_MAX_REPLY_MEGABYTES} MB")
                    try:
                        yield chunk
                    except GeneratorExit:
                        await self._drain(chunks)
                        raise
        except library.HTTPStatusError as error:  # a hook of the user's client checks the status
            refused = error.response
            raise failure_from_status(
                refused.status_code, refused.reason_phrase, refused.headers, b""
            ) from None
        except (library.HTTPError, OSError) as error:  # httpx lets some TLS errors through
            problem = self._describe(error, has_reply_started=response is not None)
            is_reset = isinstance(error, library.ReadError) and response is None
            is_overflow = is_reset and _may_have_been_refused(content, time.monotonic() - start)
            if is_overflow:
                problem += f". The request, of {len(content):,} bytes, may be too large."
            raise Failure(problem, is_broken=True, is_overflow=is_overflow) from None

    def error(self, failure: Failure) -> ModelError:
        """Return the failure as an error of one line, with no secret in it."""
        problem = redact(str(failure), [*self._secrets, *self._sender.secrets()])
        shown = self._base.copy_with(userinfo=b"", query=None)  # either may hold a secret
        line = " ".join(problem.split())[:_MAX_MESSAGE_LENGTH]
        return failure.as_error(f"The model at {shown} {line}")

    def _url_of(self, path: str) -> httpx.URL:
        """Return the request's URL. It is logged, so it has no user name or password."""
        if path not in self._urls:
            suffix, _, query = path.partition("?")
            url = self._base.copy_with(userinfo=b"", path=self._base.path.rstrip("/") + suffix)
            self._urls[path] = url.copy_merge_params(query)
        return self._urls[path]

    async def _drain(self, chunks: AsyncIterator[bytes]) -> None:
        """Wait briefly for the end of a body whose reader has stopped, as it does at `[DONE]`.

        A connection can be used again only if its last body was read to the end.
        """
        task = asyncio.current_task()
        if task is None or task.cancelling():
            return
        with contextlib.suppress(self._sender.library.HTTPError, TimeoutError, OSError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                async for _ in chunks:
                    await asyncio.sleep(0)  # lets the timeout end a mock that never pauses

    def _describe(self, error: Exception, *, has_reply_started: bool) -> str:
        """Return a network error as words that complete "The model at URL ..."."""
        library = self._sender.library
        if isinstance(error, library.ReadTimeout) and self._timeout is not None:
            return f"was silent for {self._timeout:g} seconds"
        if isinstance(error, library.ProxyError):
            return f"cannot be reached: the proxy refused ({error})"
        problem = "broke off its reply" if has_reply_started else "cannot be reached"
        return f"{problem} ({str(error) or type(error).__name__})"


def _may_have_been_refused(content: str, seconds: float) -> bool:
    """Return whether a reset may hide a 413, from a server that stopped reading the request."""
    return len(content) > _LARGE_REQUEST_BYTES and seconds < _UPLOAD_SECONDS


def _parse_base_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise ToolcribError("The base URL must look like http://localhost:8080/v1.")
    return url


def _request_headers(extra: Mapping[str, str]) -> httpx.Headers:
    if not all(text.isascii() and text.isprintable() for text in (*extra, *extra.values())):
        raise ToolcribError("The API key or a header holds a character that cannot be sent.")
    headers = httpx.Headers({"Content-Type": "application/json"})
    for name, value in extra.items():
        headers[name] = value.strip()
    return headers


async def _read_failure(response: httpx.Response) -> Failure:
    """Return the failure that a reply with an error status describes."""
    body = b""
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > _MAX_REFUSAL_BYTES:
            break
    return failure_from_status(response.status_code, response.reason_phrase, response.headers, body)
