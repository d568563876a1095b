"""The HTTP requests of one search."""

import contextlib
import email.utils
import functools
import ipaddress
import json
import math
import ssl
import time
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import httpx

from toolcrib_websearch._backend import RateLimitError, SearchError

_LARGEST_REPLY = 10_000_000


class Reply(NamedTuple):
    status: int
    body: Any  # None if it is not JSON

    def find(self, *keys: str) -> Any:
        value = self.body
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def success(self, hide_secrets: Callable[[str], str]) -> Any:
        """Return the body, or raise SearchError if it reports a failure."""
        refusal = self.find("error") or self.find("detail")
        if self.status == 200 and isinstance(self.body, dict) and not refusal:
            return self.body
        said = (
            f": {hide_secrets(json.dumps(refusal)):.400}" if refusal else " and no search results"
        )
        advice = "Try again later." if self.status >= 500 else "Try another query or language."
        advice = advice if refusal or self.status >= 500 else "Tell the user to check its settings."
        raise SearchError(f"answered with HTTP {self.status}{said}. {advice}")


class Session:
    """It follows no redirect, since a key's header would go along."""

    def __init__(self, origin: str, contact: str | None) -> None:
        agent = "toolcrib-websearch/0.1" + (f" ({contact.strip()})" if contact else "")
        self._client = httpx.AsyncClient(
            headers={"User-Agent": agent, "Accept": "application/json"},
            timeout=None,  # the search as a whole has a limit
            verify=_certificates(),
            trust_env=not _is_local(httpx.URL(origin).host),
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.aclose()

    async def send(self, method: str, url: str, **options: Any) -> Reply:
        data, body = bytearray(), None
        try:
            target = httpx.URL(url)
            if target.userinfo:  # httpx logs each URL
                options["auth"] = target.username, target.password
            plain = target.copy_with(userinfo=b"")
            async with self._client.stream(method, plain, **options) as response:
                if len(response.headers.get_list("content-encoding", split_commas=True)) > 1:
                    raise SearchError("packed its reply twice. Tell the user to check its url.")
                async for chunk in response.aiter_bytes():
                    data += chunk
                    if len(data) > _LARGEST_REPLY:
                        raise SearchError("sent over 10 MB. Tell the user to check its settings.")
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = str(error) or type(error).__name__
            raise SearchError(
                f"cannot be reached ({cause}). Try later, or tell the user."
            ) from None
        with contextlib.suppress(ValueError, RecursionError):
            body = json.loads(data)
        reply = Reply(response.status_code, body)
        delay = _delay(response.headers, reply)
        # 202 is how DuckDuckGo and its proxies serve a challenge page.
        if reply.status in (202, 429) or (reply.status == 503 and delay is not None):
            raise RateLimitError(delay)
        return reply


def _delay(headers: httpx.Headers, reply: Reply) -> float | None:
    """The seconds that the server asks for, in any of the ways in which it may ask."""
    text = headers.get("retry-after") or reply.find("error", "retry_after_seconds")
    left, resets = (headers.get_list(f"x-ratelimit-{k}", True) for k in ("remaining", "reset"))
    used_up = [reset for count, reset in zip(left, resets, strict=False) if count == "0"]
    text = str(text or (used_up[-1] if used_up else ""))
    with contextlib.suppress(ValueError):
        return max(0, seconds) if math.isfinite(seconds := float(text)) else None
    with contextlib.suppress(ValueError, OverflowError):
        return max(0, email.utils.parsedate_to_datetime(text).timestamp() - time.time())
    return None


@functools.cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _is_local(host: str) -> bool:
    """httpx would send even these through HTTP_PROXY."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
