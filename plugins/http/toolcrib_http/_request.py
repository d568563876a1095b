"""One request, and the one that a redirect makes of it."""

import base64
import json
import re
import urllib.parse
from typing import Any, NamedTuple

import httpx

from toolcrib import Permission, ToolError, redact
from toolcrib_http._hosts import address_of

_HOST = re.compile(rb"([\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9a-fA-F]*:[0-9a-fA-F:.]+")
_PORTS = {"http": 80, "https": 443}
# Any other header might be a credential, whatever its name.
_HARMLESS = ("accept", "accept-language", "content-type", "range", "user-agent")


class Request(NamedTuple):
    """One request.

    Attributes:
        secrets: The credentials that its sender has put in its URL, headers or body.
        hides_body: False if the response's body is for the program, and is not to be redacted.
    """

    method: str
    url: httpx.URL
    headers: dict[str, str]
    body: bytes | None
    secrets: tuple[str, ...] = ()
    follows_redirects: bool = True
    hides_body: bool = True

    @classmethod
    def of(cls, method: str, url: str, headers: dict[str, str], body: Any) -> "Request":
        """Build a request from a model's arguments. A login in the URL becomes a header."""
        method = method.upper()
        target = _checked(url.strip())
        if target.userinfo:
            pair = base64.b64encode(f"{target.username}:{target.password}".encode()).decode()
            headers = {"authorization": f"Basic {pair}"} | headers
        if body is None or body == "" or (not body and method in ("GET", "HEAD")):
            data = None if method in ("GET", "HEAD", "DELETE") else b""
        else:
            text = _as_text(body, headers.get("content-type", ""))
            kind = "application/json" if _is_json(text) else "text/plain; charset=utf-8"
            headers = {"content-type": kind} | headers
            data = text.encode(errors="replace")
        return cls(method, target.copy_with(userinfo=b"", fragment=None), headers, data)

    @property
    def host(self) -> str:
        """The host in its normal form, so that another spelling cannot evade a rule."""
        host = self.url.raw_host.decode().lower().rstrip(".")
        return str(address_of(host) or host)

    @property
    def port(self) -> int:
        return self.url.port or _PORTS[self.url.scheme]

    @property
    def origin(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        port = "" if self.port == _PORTS[self.url.scheme] else f":{self.port}"
        return f"{self.url.scheme}://{host}{port}"

    @property
    def permission(self) -> Permission:
        operation = "read" if self.method in ("GET", "HEAD") else "write"
        return Permission(operation, f"http:{self.origin}")

    def redirected(self, status: int, location: str) -> "Request":
        """Return the request that a browser would send next."""
        moved = self._replace(
            url=_checked(location, self.url).copy_with(userinfo=b"", fragment=None)
        )
        if (status == 303 and self.method != "HEAD") or (status < 303 and self.method == "POST"):
            kept = {k: v for k, v in self.headers.items() if not k.startswith("content-")}
            moved = moved._replace(method="GET", headers=kept, body=None)
        if moved.origin != self.origin:
            moved = moved._replace(
                url=_without_secrets(moved.url, self.secrets),
                headers={k: v for k, v in moved.headers.items() if k in _HARMLESS},
            )
        return moved


def _without_secrets(url: httpx.URL, secrets: tuple[str, ...]) -> httpx.URL:
    """Many servers copy the query or the whole URL into a redirect, and with it any API key."""
    if redact(url.path, secrets) != url.path:
        raise ToolError("It would take a credential to another origin, so it is not followed.")
    pairs = url.query.decode().split("&")
    kept = [pair for pair in pairs if redact(pair, secrets) == pair]
    return url if kept == pairs else url.copy_with(query="&".join(kept).encode() or None)


def _checked(text: str, base: httpx.URL | None = None) -> httpx.URL:
    try:
        url = httpx.URL(text) if base is None else base.join(text)
        port = _PORTS.get(url.scheme, 0) if url.port is None else url.port
        if url.scheme in _PORTS and _HOST.fullmatch(url.raw_host) and 0 < port < 2**16:
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    # A redirect's target may echo a secret, which could not be found once it is cut in two.
    subject = repr(text[:200]) if base is None else "That"
    raise ToolError(f"{subject} is not an HTTP URL. Use one such as https://example.com/page.")


def _as_text(body: Any, kind: str) -> str:
    if isinstance(body, dict) and "x-www-form-urlencoded" in kind.lower():
        listed = {key: v if isinstance(v, list) else [v] for key, v in body.items()}
        pairs = [(key, _as_text(v, "")) for key, values in listed.items() for v in values]
        return urllib.parse.urlencode(pairs, errors="replace")
    return body if isinstance(body, str) else json.dumps(body)


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False
