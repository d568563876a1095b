"""The plugin's settings."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import attrs
from annotated_types import Gt

import toolcrib_http

_HTTP_DEFAULTS = toolcrib_http.Settings()


class Url:
    """A schema constraint: text that matches `pattern` stays a string, and is not made a path."""

    pattern = r"^https?://"


@attrs.frozen(kw_only=True)
class Settings:
    """Settings for one API: its spec, its URL, its credentials, and the limits on its requests.

    These are the keys of an instance's table in `toolcrib.toml`. To load an API from Python, use
    `from_openapi`.

    Raises:
        ValueError: A pattern in `hosts`, or the proxy's URL, is malformed.
    """

    spec: Annotated[
        Annotated[str, Url()] | Path, "The path or URL of the OpenAPI description, in JSON or YAML"
    ]
    base_url: Annotated[
        str | None, "Where every request goes. Required with credentials or headers"
    ] = None
    credentials: Annotated[
        Mapping[str, str], "For each security scheme, a key, a token, USER:PASSWORD or ID:SECRET"
    ] = attrs.field(factory=dict, repr=False)
    headers: Annotated[Mapping[str, str], "Headers to add to every request"] = attrs.field(
        factory=dict, repr=False
    )
    operations: Annotated[
        Sequence[str] | None,
        "Globs that choose operations, such as tag:issue, repo_get* or GET /user/*. Default: all",
    ] = None
    token_url: Annotated[str | None, "Where OAuth 2 client credentials are sent for a token"] = None
    scopes: Annotated[
        Sequence[str] | None,
        "The scopes to request for an OAuth 2 token. Default: those that the operation lists",
    ] = None
    hosts: Annotated[
        Sequence[str] | None, "Other hosts that requests may reach. Default: any public host"
    ] = None
    max_bytes: Annotated[int, Gt(0), "The most bytes of a response to read"] = (
        _HTTP_DEFAULTS.max_bytes
    )
    timeout: Annotated[float, Gt(0), "The time limit for a request, in seconds"] = (
        _HTTP_DEFAULTS.timeout
    )
    proxy: Annotated[
        str | None, "The proxy for every host except loopback, as http://USER:PASSWORD@HOST:PORT"
    ] = attrs.field(default=None, repr=False)
    trust_proxy: Annotated[
        bool, "Allow names that only the proxy can resolve, trusting it to refuse private addresses"
    ] = False

    def __attrs_post_init__(self) -> None:
        http_settings_of(self)  # Creating the HTTP settings validates them.


def http_settings_of(settings: Settings) -> toolcrib_http.Settings:
    """Return the settings that belong to the HTTP client."""
    return toolcrib_http.Settings(
        hosts=settings.hosts,
        max_bytes=settings.max_bytes,
        timeout=settings.timeout,
        proxy=settings.proxy,
        trust_proxy=settings.trust_proxy,
    )
