"""The settings under `[plugins.mcp]`."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import unquote, urlsplit

import attrs
from annotated_types import Ge, Gt

from toolcrib import redact

MAX_MESSAGE_BYTES = 64 * 2**20
STARTUP_SECONDS = 20
DRAIN_SECONDS = 8  # Docker kills a container ten seconds after SIGTERM
OAUTH_KEYS = ("client_id", "client_secret", "issuer", "scopes", "redirect_uri")


@attrs.frozen(kw_only=True)
class SandboxRules:
    """What a confined program may reach, besides the system's folders."""

    read: Annotated[Sequence[Path], "Files and folders that it may read"] = ()
    write: Annotated[Sequence[Path], "Those that it may also change"] = ()
    network: Annotated[bool, "Let it use this machine's network"] = False

    def __attrs_post_init__(self) -> None:
        if not all(isinstance(paths, list | tuple) for paths in (self.read, self.write)):
            raise ValueError("the sandbox's read and write must be lists")
        if not isinstance(self.network, bool):
            raise ValueError("the sandbox's network must be true or false")


@attrs.frozen(kw_only=True)
class Server:
    """A program to start or a URL to reach. With neither, it amends an imported server."""

    command: str | None = None
    args: Sequence[str] = ()
    env: Mapping[str, str] = attrs.field(factory=dict, repr=False)
    cwd: Path | None = None
    url: str | None = attrs.field(default=None, repr=False)
    headers: Mapping[str, str] = attrs.field(factory=dict, repr=False)
    prefix: Annotated[str | None, "Put before each tool's name; unset, NAME_"] = None
    allow: Annotated[Sequence[str] | None, "Globs on the server's own names of its tools"] = None
    deny: Sequence[str] = ()
    trusted: Annotated[bool, "Calls need no permission, and read-only hints count"] = False
    hints: Annotated[bool, "Take its tools' titles, tags and hints into their descriptors"] = False
    startup_timeout: Annotated[float, Gt(0)] = STARTUP_SECONDS
    protocol: Literal["auto", "handshake"] = "auto"
    client_id: Annotated[str | None, "Of an OAuth client that you have registered"] = None
    client_secret: str | None = attrs.field(default=None, repr=False)
    issuer: Annotated[str | None, "The URL of its authorization server"] = None
    scopes: Annotated[Sequence[str] | None, "To request; unset, those that it suggests"] = None
    redirect_uri: Annotated[str | None, "As registered, like http://127.0.0.1:PORT/PATH"] = None
    sandbox: Annotated[SandboxRules | None, "Confine its program with bubblewrap"] = None

    def __attrs_post_init__(self) -> None:
        if self.command is not None and (self.url is not None or self.headers):
            raise ValueError("a server with a command can have no url or headers")
        if self.url is not None and (self.args or self.env or self.cwd):
            raise ValueError("a server with a url can have no args, env or cwd")
        if self.url is not None and self.sandbox is not None:
            raise ValueError("a server with a url can have no sandbox, which is for a program")
        if self.url is not None and not re.fullmatch(r"(?i)https?://[^\s/?#]\S*", self.url):
            raise ValueError("url must start with http:// or https://, and have no spaces")
        if self.url is not None and not _has_host(self.url):
            raise ValueError("url has a host or a port that cannot be")
        if any(isinstance(value, str) for value in (self.args, self.allow, self.deny)):
            raise ValueError("args, allow and deny must be lists")
        if not all(isinstance(v, str) for v in (*self.env.values(), *self.headers.values())):
            raise ValueError("the values of env and headers must be text")
        if not isinstance(self.startup_timeout, int | float) or not self.startup_timeout > 0:
            raise ValueError("startup_timeout must be a number above 0")
        if self.protocol not in ("auto", "handshake"):
            raise ValueError('protocol must be "auto" or "handshake"')
        for name, value in self.headers.items():
            if not re.fullmatch(r"(?a)[\w!#$%&'*+.^`|~-]+\n[ -~]*", f"{name}\n{value.strip()}"):
                raise ValueError(f"the header {name!r} has a character that cannot be sent")
        _check_oauth_keys(self)


@attrs.frozen(kw_only=True)
class Client:
    """A client of `serve --http`. Its key in `Settings.clients` is the caller's name."""

    token: Annotated[str, "The bearer token that it sends"] = attrs.field(repr=False)
    profile: Annotated[str | None, "Its tools and rules; unset, the server's own"] = None


@attrs.frozen(kw_only=True)
class Settings:
    """The servers whose tools are used, and the options of `toolcrib serve`."""

    servers: Annotated[Mapping[str, Server], "The MCP servers to use, by name"] = attrs.field(
        factory=dict
    )
    import_: Annotated[Path | None, "A JSON file with mcpServers in it"] = None
    token: Annotated[str | None, "What clients of `serve --http` must send"] = attrs.field(
        default=None, repr=False
    )
    origins: Annotated[Sequence[str], "Web origins that `serve --http` admits"] = ()
    clients: Annotated[
        Mapping[str, Client], "The clients of `serve --http` by name, each with token and profile"
    ] = attrs.field(factory=dict)
    drain_seconds: Annotated[float, Ge(0), "How long running calls get when `serve` stops"] = (
        DRAIN_SECONDS
    )
    max_sessions: Annotated[
        Annotated[int, Gt(0)] | None, "How many sessions each client of `serve --http` may have"
    ] = None
    max_structured_bytes: Annotated[
        Annotated[int, Gt(0)] | None, "The most structured content that `serve` sends in a result"
    ] = None


def _check_oauth_keys(server: Server) -> None:
    given = [key for key in OAUTH_KEYS if getattr(server, key)]
    if given and server.command is not None:
        raise ValueError(f"a server with a command can have no {given[0]}")
    if given and has_own_authorization(server):
        raise ValueError(f"a server with an Authorization header can have no {given[0]}")
    if server.url and server.client_secret and not server.client_id:
        raise ValueError("client_secret needs a client_id")
    if isinstance(server.scopes, str) or not all(map(is_scope, server.scopes or ())):
        raise ValueError('scopes must be a list of single scopes, like ["read", "write"]')
    if server.issuer and not (re.match("https?://", server.issuer) and _has_host(server.issuer)):
        raise ValueError("issuer must be a URL that starts with https://")
    if server.redirect_uri and not is_local_redirect(server.redirect_uri):
        raise ValueError("redirect_uri must be like http://127.0.0.1:PORT/PATH")


def is_scope(text: str) -> bool:
    """Return whether the text is one OAuth scope, as RFC 6749 defines it."""
    return re.fullmatch(r"[!#-\[\]-~]+", text) is not None


def is_local_redirect(uri: str) -> bool:
    """Return whether `toolcrib login` can listen at this redirect URI."""
    pattern = r"http://(127\.0\.0\.1|localhost|\[::1\]):\d+(/[^\s{}#]*)?"
    return re.fullmatch(pattern, uri) is not None and _has_host(uri)


def has_own_authorization(server: Server) -> bool:
    """Return whether the settings fill the Authorization header, so that OAuth cannot."""
    has_password = "@" in urlsplit(server.url or "").netloc
    return has_password or any(name.lower() == "authorization" for name in server.headers)


def _has_host(url: str) -> bool:
    try:
        return bool(urlsplit(url).hostname) and urlsplit(url).port != 0
    except ValueError:
        return False


def secrets_of(server: Server) -> list[str]:
    """A server may quote its environment, its URL, or just the token of "Bearer TOKEN"."""
    secrets = {value.strip() for value in (*server.env.values(), *server.headers.values())}
    secrets |= {value.split()[-1] for value in server.headers.values() if value.strip()}
    secrets.add(server.client_secret or "")
    if server.url:
        url = urlsplit(server.url)
        parts = [url.password or "", *re.findall(r"=([^&]+)", url.query)]
        secrets |= {server.url, *parts, *map(unquote, parts), *re.findall("[^/]{16,}", url.path)}
    secrets -= {"true", "false", *(s for s in secrets if os.path.isabs(s) and os.path.exists(s))}
    return sorted(secrets - {""})


def without_secrets(text: str, server: Server) -> str:
    """Return the text with the server's secrets hidden. Call it before shortening the text."""
    return redact(text, secrets_of(server))
