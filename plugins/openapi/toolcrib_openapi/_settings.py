"""The plugin's settings."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import attrs
from annotated_types import Gt

import toolcrib_http

_HTTP_DEFAULTS = toolcrib_http.Settings()


class Url:
    """Marks the text that is not to be read as a path."""

    pattern = r"^https?://"


@attrs.frozen(kw_only=True)
class Settings:
    """One API: its spec, where it is, the credentials for it, and the limits of its requests."""

    spec: Annotated[
        Annotated[str, Url()] | Path, "The path or URL of the OpenAPI description, in JSON or YAML"
    ]
    base_url: Annotated[str | None, "Where requests go; needed with credentials or headers"] = None
    credentials: Annotated[
        Mapping[str, str], "For each security scheme, a key, a token, USER:PASSWORD or ID:SECRET"
    ] = attrs.field(factory=dict, repr=False)
    headers: Annotated[Mapping[str, str], "Headers to add to every request"] = attrs.field(
        factory=dict, repr=False
    )
    operations: Annotated[
        Sequence[str] | None, "Globs such as tag:issue, repo_get* or GET /user/*; unset, all"
    ] = None
    token_url: Annotated[str | None, "Where OAuth 2 client credentials are sent for a token"] = None
    scopes: Annotated[
        Sequence[str] | None, "The scopes of that token; unset, those that the operation lists"
    ] = None
    hosts: Annotated[
        Sequence[str] | None, "Other hosts that requests may reach; unset, any public host"
    ] = None
    max_bytes: Annotated[int, Gt(0), "How much of a response is read"] = _HTTP_DEFAULTS.max_bytes
    timeout: Annotated[float, Gt(0), "Seconds for a request"] = _HTTP_DEFAULTS.timeout
    proxy: Annotated[
        str | None, "The proxy for all but loopback, as http://USER:PASSWORD@HOST:PORT"
    ] = attrs.field(default=None, repr=False)
    trust_proxy: Annotated[
        bool, "Leave it to the proxy to refuse private addresses, for names that only it resolves"
    ] = False

    def __attrs_post_init__(self) -> None:
        http_settings_of(self)  # it checks them


def http_settings_of(settings: Settings) -> toolcrib_http.Settings:
    """Return the settings that belong to the HTTP client."""
    return toolcrib_http.Settings(
        hosts=settings.hosts,
        max_bytes=settings.max_bytes,
        timeout=settings.timeout,
        proxy=settings.proxy,
        trust_proxy=settings.trust_proxy,
    )
