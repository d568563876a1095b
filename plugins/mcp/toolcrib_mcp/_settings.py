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

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[ -~]*")  # printable ASCII


@attrs.frozen(kw_only=True)
class SandboxRules:
    """What a server's program can access in the sandbox, in addition to the system's folders.

    Attributes:
        read: Files and folders that the program can read.
        write: Files and folders that the program can read and change.
        network: Whether the program can use this machine's network.
    """

    read: Sequence[Path] = ()
    write: Sequence[Path] = ()
    network: bool = False

    def __attrs_post_init__(self) -> None:
        if not all(isinstance(paths, list | tuple) for paths in (self.read, self.write)):
            raise ValueError("the sandbox's read and write must be lists")
        if not isinstance(self.network, bool):
            raise ValueError("the sandbox's network must be true or false")


@attrs.frozen(kw_only=True)
class Server:
    """The settings of one MCP server, from the table `[plugins.mcp.servers.NAME]`.

    Set either `command` or `url`. With neither, these settings override those of the server with
    the same name in the imported file.

    Attributes:
        command: The program to start.
        args: The program's arguments.
        env: Environment variables for the program. It inherits only a few, such as `PATH`.
        cwd: The program's working folder. The default is the folder of the configuration file.
        url: The address of a Streamable HTTP server.
        headers: HTTP headers to send to `url`.
        prefix: Text to put before each tool's name. The default is the server's name and `_`.
        allow: Glob patterns for the tools to offer, by their names without the prefix. The default
            is all tools.
        deny: Glob patterns for the tools to leave out. They win over `allow`.
        trusted: If true, calls need no permission, and a tool is read-only if the server says so.
        hints: Whether to copy the tools' titles, tags and hints into their descriptors.
        startup_timeout: The seconds that the server has to start and list its tools.
        protocol: With "auto", toolcrib first asks whether the server supports the stateless
            revision of MCP. "handshake" skips that request.
        client_id: The ID of an OAuth client that you have registered. By default, toolcrib
            registers itself.
        client_secret: The secret of that OAuth client.
        issuer: The URL of the OAuth authorization server. The default is the one that the server
            names.
        scopes: The OAuth scopes to request. The default is those that the server suggests.
        redirect_uri: The redirect URI of the OAuth client, like `http://127.0.0.1:PORT/PATH`. The
            default is a free port.
        sandbox: If set, the program runs in a bubblewrap sandbox with these rules.

    Raises:
        ValueError: A value is invalid, or two settings cannot be used together.
    """

    command: str | None = None
    args: Sequence[str] = ()
    env: Mapping[str, str] = attrs.field(factory=dict, repr=False)
    cwd: Path | None = None
    url: str | None = attrs.field(default=None, repr=False)
    headers: Mapping[str, str] = attrs.field(factory=dict, repr=False)
    prefix: str | None = None
    allow: Sequence[str] | None = None
    deny: Sequence[str] = ()
    trusted: bool = False
    hints: bool = False
    startup_timeout: Annotated[float, Gt(0)] = STARTUP_SECONDS
    protocol: Literal["auto", "handshake"] = "auto"
    client_id: str | None = None
    client_secret: str | None = attrs.field(default=None, repr=False)
    issuer: str | None = None
    scopes: Sequence[str] | None = None
    redirect_uri: str | None = None
    sandbox: SandboxRules | None = None

    def __attrs_post_init__(self) -> None:
        _check_transport(self)
        _check_values(self)
        _check_oauth_keys(self)


@attrs.frozen(kw_only=True)
class Client:
    """A named client of `serve --http`. Its key in `Settings.clients` is its caller name.

    Attributes:
        token: The bearer token that the client sends.
        profile: The profile that has the client's tools and rules. The default is the server's
            own configuration.
    """

    token: str = attrs.field(repr=False)
    profile: str | None = None


@attrs.frozen(kw_only=True)
class Settings:
    """The table `[plugins.mcp]`: the servers to use, and the options of `toolcrib serve`.

    Attributes:
        servers: The MCP servers to use, by name.
        import_: Another MCP client's JSON file, whose servers are used too.
        token: A bearer token that is shared by the unnamed clients of `serve --http`.
        origins: The web origins that `serve --http` accepts, in addition to this machine.
        clients: The named clients of `serve --http`, each with a token and an optional profile.
        drain_seconds: How long running calls get to finish when `serve` stops.
        max_sessions: How many sessions each client of `serve --http` can have. The default is
            1,000 for a named client, and 10,000 for all others together.
        max_structured_bytes: The maximum size of the structured content in a result of `serve`.
            The default is no limit.
    """

    servers: Mapping[str, Server] = attrs.field(factory=dict)
    import_: Path | None = None
    token: str | None = attrs.field(default=None, repr=False)
    origins: Sequence[str] = ()
    clients: Mapping[str, Client] = attrs.field(factory=dict)
    drain_seconds: Annotated[float, Ge(0)] = DRAIN_SECONDS
    max_sessions: Annotated[int, Gt(0)] | None = None
    max_structured_bytes: Annotated[int, Gt(0)] | None = None


def _check_transport(server: Server) -> None:
    """Check that the settings for a program and those for a URL are not mixed."""
    if server.command is not None and (server.url is not None or server.headers):
        raise ValueError("a server with a command can have no url or headers")
    if server.url is None:
        return
    if server.args or server.env or server.cwd:
        raise ValueError("a server with a url can have no args, env or cwd")
    if server.sandbox is not None:
        raise ValueError("a server with a url can have no sandbox, which is for a program")
    if not re.fullmatch(r"(?i)https?://[^\s/?#]\S*", server.url):
        raise ValueError("url must start with http:// or https://, and have no spaces")
    if not _has_host(server.url):
        raise ValueError("url has an invalid host or port")


def _check_values(server: Server) -> None:
    if any(isinstance(value, str) for value in (server.args, server.allow, server.deny)):
        raise ValueError("args, allow and deny must be lists")
    texts = [*server.env.values(), *server.headers.values()]
    if not all(isinstance(text, str) for text in texts):
        raise ValueError("the values of env and headers must be text")
    if not isinstance(server.startup_timeout, int | float) or not server.startup_timeout > 0:
        raise ValueError("startup_timeout must be a number above 0")
    if server.protocol not in ("auto", "handshake"):
        raise ValueError('protocol must be "auto" or "handshake"')
    for name, value in server.headers.items():
        if not (_HEADER_NAME.fullmatch(str(name)) and _HEADER_VALUE.fullmatch(value.strip())):
            raise ValueError(f"the header {name!r} has a character that cannot be sent")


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
    """Return whether the settings supply the Authorization header, which rules out OAuth."""
    has_password = "@" in urlsplit(server.url or "").netloc
    return has_password or any(name.lower() == "authorization" for name in server.headers)


def _has_host(url: str) -> bool:
    try:
        return bool(urlsplit(url).hostname) and urlsplit(url).port != 0
    except ValueError:
        return False


def secrets_of(server: Server) -> list[str]:
    """Return the texts in a server's settings that must be hidden if the server repeats them."""
    secrets = {value.strip() for value in (*server.env.values(), *server.headers.values())}
    # The server may repeat only the token of "Bearer TOKEN".
    secrets |= {value.split()[-1] for value in server.headers.values() if value.strip()}
    secrets.add(server.client_secret or "")
    if server.url:
        secrets |= _secrets_in_url(server.url)
    return sorted(text for text in secrets if not _is_harmless(text))


def _secrets_in_url(url: str) -> set[str]:
    """Return the URL itself, its password, its query values and its long path segments."""
    parts = urlsplit(url)
    values = [parts.password or "", *re.findall(r"=([^&]+)", parts.query)]
    return {url, *values, *map(unquote, values), *re.findall("[^/]{16,}", parts.path)}


def _is_harmless(text: str) -> bool:
    """Return whether a value is empty, a boolean or an existing path, and so not a secret."""
    return text in ("", "true", "false") or (os.path.isabs(text) and os.path.exists(text))


def without_secrets(text: str, server: Server) -> str:
    """Return the text with the server's secrets hidden. Call it before shortening the text."""
    return redact(text, secrets_of(server))
