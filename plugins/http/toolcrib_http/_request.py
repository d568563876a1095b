"""An HTTP request, and how a redirect changes it."""

import base64
import json
import re
import urllib.parse
from typing import Any, NamedTuple

import httpx

from toolcrib import Permission, ToolError, redact
from toolcrib_http._hosts import parse_address

_HOST = re.compile(rb"([\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9a-fA-F]*:[0-9a-fA-F:.]+")
_DEFAULT_PORTS = {"http": 80, "https": 443}
# The headers that follow a redirect to another origin. Any other header might be a credential.
_CROSS_ORIGIN_HEADERS = ("accept", "accept-language", "content-type", "range", "user-agent")


class Request(NamedTuple):
    """One request.

    Attributes:
        secrets: The credentials that its sender has put in its URL, headers or body.
        redacts_body: False if the response's body is only for the program, so is not redacted.
    """

    method: str
    url: httpx.URL
    headers: dict[str, str]
    body: bytes | None
    secrets: tuple[str, ...] = ()
    follows_redirects: bool = True
    redacts_body: bool = True

    @classmethod
    def build(cls, method: str, url: str, headers: dict[str, str], body: Any) -> "Request":
        """Build a request from a model's arguments. A login in the URL becomes a header."""
        method = method.upper()
        target = _parse_url(url.strip())
        if target.userinfo:
            pair = base64.b64encode(f"{target.username}:{target.password}".encode()).decode()
            headers = {"authorization": f"Basic {pair}"} | headers
        if body is None or body == "" or (not body and method in ("GET", "HEAD")):
            data = None if method in ("GET", "HEAD", "DELETE") else b""
        else:
            text = _as_text(body, headers.get("content-type", ""))
            content_type = "application/json" if _is_json(text) else "text/plain; charset=utf-8"
            headers = {"content-type": content_type} | headers
            data = text.encode(errors="replace")
        return cls(method, target.copy_with(userinfo=b"", fragment=None), headers, data)

    @property
    def host(self) -> str:
        """The host in its normal form, so that another spelling cannot evade a rule."""
        host = self.url.raw_host.decode().lower().rstrip(".")
        return str(parse_address(host) or host)

    @property
    def port(self) -> int:
        return self.url.port or _DEFAULT_PORTS[self.url.scheme]

    @property
    def origin(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        port = "" if self.port == _DEFAULT_PORTS[self.url.scheme] else f":{self.port}"
        return f"{self.url.scheme}://{host}{port}"

    @property
    def permission(self) -> Permission:
        operation = "read" if self.method in ("GET", "HEAD") else "write"
        return Permission(operation, f"http:{self.origin}")

    def redirected(self, status: int, location: str) -> "Request":
        """Return the request that a browser would send next."""
        moved = self._replace(
            url=_parse_url(location, self.url).copy_with(userinfo=b"", fragment=None)
        )
        if (status == 303 and self.method != "HEAD") or (status < 303 and self.method == "POST"):
            kept = {
                name: value
                for name, value in self.headers.items()
                if not name.startswith("content-")
            }
            moved = moved._replace(method="GET", headers=kept, body=None)
        if moved.origin != self.origin:
            moved = moved._replace(
                url=_without_secrets(moved.url, self.secrets),
                headers={
                    name: value
                    for name, value in moved.headers.items()
                    if name in _CROSS_ORIGIN_HEADERS
                },
            )
        return moved


def _without_secrets(url: httpx.URL, secrets: tuple[str, ...]) -> httpx.URL:
    """Remove the query parameters that contain a secret. Raise `ToolError` if the path has one.

    Many servers copy the query or the whole URL into a redirect, and with it any API key.
    """
    if redact(url.path, secrets) != url.path:
        raise ToolError("It would take a credential to another origin, so it is not followed.")
    pairs = url.query.decode().split("&")
    kept = [pair for pair in pairs if redact(pair, secrets) == pair]
    return url if kept == pairs else url.copy_with(query="&".join(kept).encode() or None)


def _parse_url(text: str, base: httpx.URL | None = None) -> httpx.URL:
    """Parse an HTTP URL, relative to `base` if there is one. Raise `ToolError` if it is invalid."""
    try:
        url = httpx.URL(text) if base is None else base.join(text)
        port = _DEFAULT_PORTS.get(url.scheme, 0) if url.port is None else url.port
        if url.scheme in _DEFAULT_PORTS and _HOST.fullmatch(url.raw_host) and 0 < port < 2**16:
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    # Don't quote a redirect's target. Shortening it could split a secret, and redaction would then
    # miss that secret.
    subject = repr(text[:200]) if base is None else "That"
    raise ToolError(f"{subject} is not an HTTP URL. Use one such as https://example.com/page.")


def _as_text(body: Any, content_type: str) -> str:
    """Serialize a body: a dict as a form if the content type says so, and other data as JSON."""
    if isinstance(body, dict) and "x-www-form-urlencoded" in content_type.lower():
        pairs = []
        for key, value in body.items():
            items = value if isinstance(value, list) else [value]
            pairs += [(key, _as_text(item, "")) for item in items]
        return urllib.parse.urlencode(pairs, errors="replace")
    return body if isinstance(body, str) else json.dumps(body)


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False
