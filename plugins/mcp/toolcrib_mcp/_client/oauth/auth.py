"""The SDK's authorization objects for a configured server."""

import os
from pathlib import Path

import httpx2
import platformdirs
from mcp.client.oauth import (
    AuthContext,
    ClientCredentialsAuth,
    FileOAuthStore,
    OAuthApp,
    RegisteredClient,
    ServerSettings,
    ServerSettingsLookup,
    StoreKey,
    UserAuth,
)

from toolcrib_mcp._client.endpoint import Endpoint
from toolcrib_mcp._client.network import new_client_for_any_host
from toolcrib_mcp._settings import Server

_USER_ID = "local"  # part of each key in the token file, like `Login.account`


def token_file() -> Path:
    """Return the path of the token file. The SDK chooses the file's name within the folder."""
    folder = platformdirs.user_config_path("toolcrib", appauthor=False, roaming=True)
    return folder / "logins" / "oauth.sqlite3"


class _TokenStore(FileOAuthStore):
    """The token file. Reading does not create it, so only a login needs a writable home folder."""

    def __init__(self) -> None:
        self._file = token_file()
        super().__init__(self._file.parent, encryption_key=None)

    async def get(self, key: StoreKey) -> str | None:
        return await super().get(key) if os.path.exists(self._file) else None


async def choose_auth(endpoint: Endpoint) -> httpx2.Auth | None:
    """Return the authorization for a new connection. It never prompts the user."""
    server = endpoint.server
    if endpoint.login is None:
        return endpoint.auth
    if (
        server.client_id
        and server.client_secret
        and server.issuer
        and await _is_logged_out(endpoint)
    ):
        return ClientCredentialsAuth(
            server.url or "",
            issuer=server.issuer,
            client_id=server.client_id,
            client_secret=server.client_secret,
            scopes=server.scopes or [],
            http_client_factory=new_client_for_any_host,
        )
    return user_auth(endpoint)


def user_auth(endpoint: Endpoint, issuer: str | None = None) -> UserAuth:
    """Return the authorization that sends and refreshes the user's stored tokens.

    Args:
        issuer: The authorization server, if the settings name none. The default is the issuer of
            the stored tokens, so that a server cannot have the client's secret sent elsewhere.
    """
    server = endpoint.server

    async def look_up_settings(context: AuthContext) -> ServerSettings:
        known = server.issuer or issuer
        if server.client_id and not known:
            known = await stored_issuer(endpoint)
        return _server_settings(server, known)

    return _with_settings(endpoint, look_up_settings)


async def stored_issuer(endpoint: Endpoint) -> str | None:
    """Return the authorization server of the stored tokens, or None if there are none."""
    tokens = await _with_settings(endpoint, None).get_tokens()
    return tokens.authorization_server.issuer if tokens else None


async def log_out(endpoint: Endpoint) -> bool | None:
    """Delete the stored tokens. Return whether they were revoked, or None if there were none."""
    if await _is_logged_out(endpoint):
        return None
    return await user_auth(endpoint, await stored_issuer(endpoint)).delete_tokens()


async def _is_logged_out(endpoint: Endpoint) -> bool:
    """Return whether no login is stored.

    An expired login still counts as stored, so that client credentials never silently replace it.
    """
    return (await _with_settings(endpoint, None).status()).state == "not_authorized"


def _with_settings(endpoint: Endpoint, settings: ServerSettingsLookup | None) -> UserAuth:
    assert endpoint.login
    app = OAuthApp(
        "toolcrib",
        store=_TokenStore(),
        server_settings=settings,
        http_client_factory=new_client_for_any_host,
    )
    return app.auth(endpoint.server.url or "", user_id=_USER_ID, account=endpoint.login.account)


def _server_settings(server: Server, issuer: str | None) -> ServerSettings:
    client = None
    if server.client_id and issuer:
        client = RegisteredClient(
            issuer=issuer, client_id=server.client_id, client_secret=server.client_secret or None
        )
    return ServerSettings(
        client=client,
        issuer=server.issuer or None,
        scopes=server.scopes,
        redirect_uri=server.redirect_uri or None,
        allow_fixed_redirect_uri=bool(server.redirect_uri),
    )
