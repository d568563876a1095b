"""The interactive OAuth login, in a browser on this machine or on another."""

import contextlib
import sys
import threading
import webbrowser
from collections.abc import Callable, Sequence
from urllib.parse import urlsplit

import httpx2
from mcp.client.oauth import Challenge, authorize_in_browser

from toolcrib.cli import read_line
from toolcrib_mcp._client.endpoint import Endpoint
from toolcrib_mcp._client.oauth.auth import stored_issuer, user_auth
from toolcrib_mcp._client.questions.callback import run_in_own_thread

Say = Callable[[str], None]


async def log_in(
    endpoint: Endpoint, extra_scopes: Sequence[str], say: Say, *, opens_browser: bool
) -> None:
    """Take the user through a login, and store the tokens.

    Args:
        extra_scopes: Scopes to request in addition to the default ones and the last login's.
        say: Prints a line for the user.

    Raises:
        OAuthError: The login has failed. The tokens of an earlier login are unchanged.
    """
    server = endpoint.server
    auth = user_auth(endpoint)
    if server.client_id and not server.issuer and not await stored_issuer(endpoint):
        issuer = (await auth.discover()).authorization_server.issuer
        say(f"The server names {issuer} as its issuer, which will get the client's credentials.")
        auth = user_auth(endpoint, issuer)

    # Unless the settings list the scopes, a new login keeps those that the last one had.
    scopes = [] if server.scopes is not None else [*(await auth.status()).scopes]
    if extra_scopes and not scopes and server.scopes is None:
        scopes += (await auth.discover()).scopes
    challenge = None
    if scopes or extra_scopes:  # the SDK takes further scopes only in the form of a challenge
        params = {"error": "insufficient_scope", "scope": " ".join([*scopes, *extra_scopes])}
        challenge = Challenge(server_url=auth.server_url, params=params)

    async def open_url(start_url: str) -> None:
        """Show the login page. `start_url` is the SDK's local listener, which redirects there."""
        async with httpx2.AsyncClient(trust_env=False) as client:
            page = (await client.get(start_url)).headers["Location"]
            say(f'To log in to "{endpoint.name}", open this address in a browser:\n\n{page}\n')
            say("If the browser is on another machine, its last page will not load.")
            say("In that case, paste that page's address here.")
            if opens_browser:  # some browsers block until they are closed
                threading.Thread(target=webbrowser.open, args=[start_url], daemon=True).start()
            await _forward_pasted_address(client, start_url, say)

    await authorize_in_browser(auth, challenge, open_url=open_url)


async def _forward_pasted_address(client: httpx2.AsyncClient, listener: str, say: Say) -> None:
    """Send the path and query of each pasted address to the listener, whatever host it names."""
    stop = threading.Event()
    try:
        while line := await run_in_own_thread(
            lambda: _next_line(stop), daemon=sys.platform == "win32"
        ):
            if not line.strip():
                continue
            with contextlib.suppress(ValueError, httpx2.InvalidURL, httpx2.TransportError):
                pasted = urlsplit(line.strip())
                target = urlsplit(listener)._replace(path=pasted.path, query=pasted.query)
                if (await client.get(target.geturl())).is_success:
                    return
            say("That is not the address of this login's last page. It has code= and state= in it.")
    finally:
        stop.set()


def _next_line(stop: threading.Event) -> str:
    """Read a line, or return "" if stdin is unusable. A local browser can still log in then."""
    try:
        return read_line(stop)
    except (OSError, ValueError):
        return ""
