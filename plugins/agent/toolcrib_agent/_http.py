"""Posting JSON to a model's server, with each failure as one clear line."""

import functools
import ipaddress
import json
import ssl
from typing import Any

import httpx

from toolcrib import ToolcribError
from toolcrib_agent._model import ModelError

_CONNECT_SECONDS = 5


class Endpoint:
    def __init__(self, base_url: str, path: str, api_key: str, timeout: float | None) -> None:
        try:
            base = httpx.URL(base_url)
        except httpx.InvalidURL:
            base = httpx.URL()
        if base.scheme not in ("http", "https") or not base.host:
            raise ToolcribError("The base URL must look like http://localhost:8080/v1.")
        if not (api_key.isascii() and api_key.isprintable()):
            raise ToolcribError("The API key holds a character that cannot be sent in a header.")
        self._url = base.copy_with(path=base.path.rstrip("/") + path)
        self._shown = self._url.copy_with(userinfo=b"", query=None)  # either may hold a secret
        self._api_key = api_key
        self._timeout = httpx.Timeout(timeout, connect=_CONNECT_SECONDS)

    async def post(self, body: dict[str, Any]) -> Any:
        headers = {"Content-Type": "application/json"}
        if self._api_key:
            headers["Authorization"] = f"Bearer {self._api_key}"
        # A client lives for one request, so that a model needs no closing and works on any loop.
        client = httpx.AsyncClient(
            timeout=self._timeout, verify=_certificates(), trust_env=not _is_local(self._url.host)
        )
        try:
            async with client:
                response = await client.post(self._url, content=json.dumps(body), headers=headers)
        except httpx.HTTPError as error:
            raise self.error(f"cannot be reached ({str(error) or type(error).__name__})") from None
        try:
            reply = response.json()
        except (ValueError, RecursionError):
            reply = None
        refusal = reply.get("error") if isinstance(reply, dict) else response.text or "no body"
        if refusal or not response.is_success:
            cause = refusal.get("message", refusal) if isinstance(refusal, dict) else refusal
            raise self.error(f"answered {response.status_code}: {cause or response.text}")
        return reply

    def error(self, problem: str) -> ModelError:
        problem = problem.replace(self._api_key, "***") if self._api_key else problem
        return ModelError(f"The model at {self._shown} {' '.join(problem.split())[:500]}")


@functools.cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _is_local(host: str) -> bool:
    """httpx would send even these through HTTP_PROXY."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
