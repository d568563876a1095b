"""The options for one API: checking them, and creating the HTTP client that they describe."""

import functools
import os
import re
import urllib.parse
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import httpx

import toolcrib_http
from toolcrib import ToolError
from toolcrib_openapi._calling.tool import Headers
from toolcrib_openapi._errors import SettingError
from toolcrib_openapi._settings import Url

Spec = str | os.PathLike[str] | Mapping[str, Any]

_IN_PROCESS_URL = "http://localhost"  # for an application behind a transport, which names no server


@attrs.frozen(kw_only=True, repr=False)
class Options:
    """The arguments of `from_openapi`, which documents them."""

    spec: Spec
    base_url: str | None
    credentials: Mapping[str, str]
    headers: Headers
    operations: Sequence[str] | None
    token_url: str | None
    scopes: Sequence[str] | None
    http_settings: toolcrib_http.Settings
    transport: httpx.AsyncBaseTransport | None = None

    @property
    def spec_url(self) -> str | None:
        """The spec's URL, or None if it is a file or a dict."""
        is_url = isinstance(self.spec, str) and re.match(Url.pattern, self.spec)
        return str(self.spec) if is_url else None

    @property
    def fixed_headers(self) -> Mapping[str, str]:
        """The headers, unless a function returns them for each call."""
        return {} if callable(self.headers) else self.headers

    @property
    def spec_base_url(self) -> str:
        """The base for a relative server URL in the spec, or an empty string if there is none."""
        return self.spec_url or (_IN_PROCESS_URL if self.transport else "")

    def token_url_for(self, in_spec: str) -> str:
        """Return where client credentials go. The spec cannot send them to another origin."""
        if self.token_url:
            return self.token_url
        assert self.base_url  # `check_options` requires it when there are credentials.
        url = urllib.parse.urljoin(f"{self.base_url.rstrip('/')}/", in_spec)
        if not in_spec or not is_same_origin(url, self.base_url):
            raise SettingError(
                f'token_url: the spec gets tokens from "{in_spec:.200}", which is not at the '
                "origin of base_url. If the secret may go there, set token_url to that URL."
            )
        return url


def check_options(options: Options) -> None:
    """Raise `SettingError` for a mistake that can be found without reading the spec."""
    if (options.credentials or options.headers) and not options.base_url:
        raise SettingError(
            "base_url: it is needed with credentials or headers, so that the spec cannot decide "
            "where they go."
        )
    for key in ("operations", "scopes"):
        if isinstance(getattr(options, key), str):
            raise SettingError(f"{key}: expected a list.")
    urls = {"base_url": options.base_url, "token_url": options.token_url, "spec": options.spec_url}
    for key, url in urls.items():
        if url is not None and not is_http_url(url):
            raise SettingError(f"{key}: expected a URL such as https://api.example.com/v1.")
        if url and httpx.URL(url).userinfo:
            raise SettingError(f"{key}: a login belongs in credentials or headers, not in the URL.")
    if options.base_url:
        if re.search("[?#]", options.base_url):
            raise SettingError("base_url: it cannot have a query or a fragment.")
        try:
            toolcrib_http.ApiClient().check("GET", options.base_url, options.fixed_headers)
        except ValueError as error:
            raise SettingError(f"headers: {error}.") from None


def make_client(options: Options, max_bytes: int | None = None) -> toolcrib_http.ApiClient:
    """Return a client that may also reach the hosts named in the options, even private ones.

    A host that only the spec names is not trusted in this way.
    """
    settings = options.http_settings
    configured = filter(None, [options.base_url, options.token_url, options.spec_base_url])
    hosts = [
        *(["*"] if settings.hosts is None else settings.hosts),
        *map(_host_and_port, configured),
    ]
    settings = attrs.evolve(
        settings, hosts=list(dict.fromkeys(hosts)), max_bytes=max_bytes or settings.max_bytes
    )
    return toolcrib_http.ApiClient(settings, transport=options.transport)


@functools.lru_cache(maxsize=64)
def is_http_url(text: str) -> bool:
    """Return whether the client can send a request to this URL."""
    try:
        toolcrib_http.ApiClient().check("GET", text)
    except ToolError:
        return False
    return True


def is_same_origin(first: str, second: str) -> bool:
    if not (is_http_url(first) and is_http_url(second)):
        return False
    has_same_scheme = httpx.URL(first).scheme == httpx.URL(second).scheme
    return has_same_scheme and _host_and_port(first) == _host_and_port(second)


def _host_and_port(text: str) -> str:
    url = httpx.URL(text.strip())
    host = url.raw_host.decode()
    port = url.port or (443 if url.scheme == "https" else 80)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
