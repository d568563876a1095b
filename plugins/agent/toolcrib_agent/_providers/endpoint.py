"""Posting JSON to a model's server, with each failure as one clear line."""

import functools
import ipaddress
import json
import ssl
from collections.abc import AsyncGenerator, Iterable, Mapping
from typing import Any

import httpx

from toolcrib import ToolcribError, redact
from toolcrib_agent._errors import ModelError
from toolcrib_agent._providers.failures import Failure, complaint_in

_CONNECT_SECONDS = 5
_MOST_MEGABYTES = 256


class Endpoint:
    def __init__(
        self,
        base_url: str,
        headers: Mapping[str, str],
        secrets: Iterable[str],
        timeout: float | None,
    ) -> None:
        try:
            self._base = base = httpx.URL(base_url)
        except httpx.InvalidURL:
            base = httpx.URL()
        if base.scheme not in ("http", "https") or not base.host or (base.port or 0) > 65535:
            raise ToolcribError("The base URL must look like http://localhost:8080/v1.")
        if not all(text.isascii() and text.isprintable() for text in (*headers, *headers.values())):
            raise ToolcribError("The API key or a header holds a character that cannot be sent.")
        self.host = base.host
        self._headers = httpx.Headers({"Content-Type": "application/json"})
        for name, value in headers.items():
            self._headers[name] = value.strip()
        self._secrets = [*secrets, base.password, *base.params.values()]
        self._timeout = httpx.Timeout(timeout, connect=_CONNECT_SECONDS)

    async def post(self, path: str, body: dict[str, Any]) -> AsyncGenerator[bytes, None]:
        """The reply's bytes as they arrive. `path` may have a query."""
        path, _, query = path.partition("?")
        base = self._base  # httpx logs the URL, so the password goes apart
        url = base.copy_with(userinfo=b"", path=base.path.rstrip("/") + path).copy_merge_params(
            query
        )
        content, size, response = json.dumps(body, separators=(",", ":")), 0, None
        # A client lives for one request, so that a model needs no closing and works on any loop.
        client = httpx.AsyncClient(
            auth=(base.username, base.password) if base.userinfo else None,
            timeout=self._timeout,
            verify=_certificates(),
            trust_env=not _is_local(self.host),
        )
        try:
            async with (
                client,
                client.stream("POST", url, content=content, headers=self._headers) as response,
            ):
                if not response.is_success:
                    raise await _refusal(response)
                async for chunk in response.aiter_bytes():
                    if (size := size + len(chunk)) > _MOST_MEGABYTES * 2**20:
                        raise Failure(f"sent more than {_MOST_MEGABYTES} MB")
                    yield chunk
        except httpx.ReadTimeout:
            problem = f"was silent for {self._timeout.read:g} seconds"
            raise Failure(problem, is_broken=True) from None
        except httpx.HTTPError as error:
            problem = "broke off its reply" if response else "cannot be reached"
            cause = str(error) or type(error).__name__
            raise Failure(f"{problem} ({cause})", is_broken=True) from None

    def error(self, failure: Failure) -> ModelError:
        """Return the failure as an error of one line, with no secret in it."""
        problem = redact(str(failure), self._secrets)
        shown = self._base.copy_with(userinfo=b"", query=None)  # either may hold a secret
        line = " ".join(problem.split())[:500]
        return ModelError(f"The model at {shown} {line}", failure.status)


async def _refusal(response: httpx.Response) -> Failure:
    body = b""
    async for chunk in response.aiter_bytes():
        if len(body := body + chunk) > 2**20:
            break
    cause = body.decode("utf-8-sig", "replace").strip() or response.reason_phrase
    try:
        cause = complaint_in(json.loads(cause)) or cause
    except (ValueError, RecursionError):
        cause = "a redirect, which is not followed" if response.is_redirect else cause
    status = response.status_code
    return Failure(f"answered {status}: {cause}", status, response.headers)


@functools.cache
def _certificates() -> ssl.SSLContext:
    try:
        return httpx.create_ssl_context()
    except OSError as error:
        raise Failure(f"cannot be used: SSL_CERT_FILE cannot be read ({error})") from None


def _is_local(host: str) -> bool:
    """httpx would send even these through HTTP_PROXY."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified
