"""`toolcrib login` and `toolcrib logout`."""

import functools
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any, TypeVar

import attrs
import click

from toolcrib import ToolcribError
from toolcrib.cli import echo, plugin_hosts, read_settings
from toolcrib_mcp._client.endpoint import Endpoint
from toolcrib_mcp._client.loop import submit, wait_for
from toolcrib_mcp._client.remote import RemoteServer
from toolcrib_mcp._client.server_list import ServerList
from toolcrib_mcp._settings import Settings, has_own_authorization, is_scope, without_secrets

T = TypeVar("T")

_CLIENT_KEYS = ("servers", "import")


def _pass_server(command: Callable[..., None]) -> Callable[..., None]:
    """Add the argument SERVER and the configuration options, and pass the server's `Endpoint`."""

    @click.argument("name", metavar="SERVER")
    @click.option(
        "--config",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="Use this file, not the nearest toolcrib.toml.",
    )
    @click.option("--profile", metavar="NAME", help="Apply a profile of the configuration.")
    @functools.wraps(command)
    def with_server(name: str, config: Path | None, profile: str | None, **flags: Any) -> None:
        # The core reads `config` and `profile` from click's context.
        servers, own_name = _find_server(name)
        endpoint = servers.endpoint(own_name)
        if endpoint.server.command:
            raise ToolcribError(
                f"{endpoint.subject} is a program. You can log in only to a server with a url."
            )
        command(attrs.evolve(endpoint, login=servers.login_for(own_name)), **flags)

    return with_server


@click.command()
@click.option(
    "--scope", "scopes", multiple=True, metavar="SCOPE", help="Also request this OAuth scope."
)
@click.option("--no-browser", is_flag=True, help="Print the address without opening a browser.")
@_pass_server
def login(endpoint: Endpoint, scopes: tuple[str, ...], no_browser: bool) -> None:
    """Log in to an MCP server in a browser, and store the tokens.

    SERVER is the server's name in toolcrib.toml or in the imported file. For a server of a plugin
    instance, write INSTANCE:NAME.
    """
    from toolcrib_mcp._client.oauth.browser import log_in  # imports the SDK

    if has_own_authorization(endpoint.server):
        raise ToolcribError(
            f"{endpoint.subject} has an Authorization header or a password in its url. "
            "Remove that to use a login instead."
        )
    if endpoint.login_problem:
        raise ToolcribError(
            f"{endpoint.subject} has OAuth settings in the imported file that cannot be used "
            f"({endpoint.login_problem}). Correct them, or override them in toolcrib.toml."
        )
    extra_scopes = " ".join(scopes).split()
    if not all(map(is_scope, extra_scopes)):
        raise click.UsageError("--scope has a character that no scope can have.")
    say = functools.partial(echo, err=True)
    _run(log_in(endpoint, extra_scopes, say, opens_browser=not no_browser), endpoint)
    try:
        count = wait_for(submit(_count_tools(endpoint)))
    except ToolcribError as error:
        echo(f"The login is stored, but the server cannot be used. {error}", err=True, fg="red")
        raise click.exceptions.Exit(1) from None
    echo(f'Logged in to "{endpoint.name}", which has {count} tool{"" if count == 1 else "s"}.')


@click.command()
@_pass_server
def logout(endpoint: Endpoint) -> None:
    """Delete and revoke the stored tokens for an MCP server.

    SERVER is the server's name in toolcrib.toml or in the imported file. For a server of a plugin
    instance, write INSTANCE:NAME.
    """
    from toolcrib_mcp._client.oauth.auth import log_out  # imports the SDK

    was_revoked = _run(log_out(endpoint), endpoint)
    if was_revoked is None:
        echo(f'You are not logged in to "{endpoint.name}".')
    elif was_revoked:
        echo(f'Logged out of "{endpoint.name}". The tokens are deleted and revoked.')
    else:
        echo(f'Logged out of "{endpoint.name}". The tokens are deleted, but were not revoked.')


def _find_server(wanted: str) -> tuple[ServerList, str]:
    """Return the list that has the server, and its name there.

    A name without an instance is looked up in [plugins.mcp] first. Otherwise, exactly one instance
    must have it.
    """
    hosts = plugin_hosts("mcp")
    instance, colon, _ = wanted.partition(":")
    named_hosts = [host for host in hosts if colon and host.name == instance]
    servers: dict[str, tuple[ServerList, str]] = {}
    # Only as many instances as needed are read, since each may use variables that are not set.
    for host in sorted(named_hosts or hosts, key=lambda host: host.name != "mcp"):
        found = ServerList.read(read_settings(host.name, Settings, keys=_CLIENT_KEYS), host)
        servers |= {f"{host.name}:{name}": (found, name) for name in found.names}
        if f"mcp:{wanted}" in servers:
            break
    matches = [key for key, (_, name) in servers.items() if wanted in (key, name)]
    if not matches:
        names = ", ".join(key.removeprefix("mcp:") for key in servers)
        hint = f"The servers: {names}." if names else "Add it under [plugins.mcp.servers]."
        raise ToolcribError(f'The configuration has no MCP server "{wanted}". {hint}')
    if len(matches) > 1:
        raise ToolcribError(f'Several servers are named "{wanted}". Use {" or ".join(matches)}.')
    return servers[matches[0]]


def _run(work: Coroutine[Any, Any, T], endpoint: Endpoint) -> T:
    """Run a coroutine on the connections' loop. If authorization fails, exit with a message."""
    from mcp.client.oauth import OAuthError

    from toolcrib_mcp._client.oauth.messages import describe_login_error

    future = submit(work)
    try:
        return wait_for(future)
    except OAuthError as error:
        problem = without_secrets(describe_login_error(error, endpoint), endpoint.server)
        echo(f"{endpoint.subject} {problem}", err=True, fg="red")
        raise click.exceptions.Exit(1) from None
    finally:
        future.cancel()


async def _count_tools(endpoint: Endpoint) -> int:
    remote = RemoteServer(endpoint)
    try:
        return len((await remote.list_tools()).tools)
    finally:
        await remote.stop()
