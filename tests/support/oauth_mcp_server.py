"""An MCP server behind OAuth, on loopback. Both it and its authorization server are the SDK's.

The user agrees at once, and a refresh token works only once. The SDK's server lacks the client
credentials grant and scopes for single tools, so `_wrapped` adds those.
"""

import asyncio
import contextlib
import json
import secrets
import socket
import threading
import time
from urllib.parse import parse_qsl

import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse

SERVICE = {"client_id": "robot", "client_secret": "robot-s3cret"}


class Provider:
    """The state of both servers.

    Attributes:
        user: Who logs in next. None refuses.
        moved_to: If set, every request is redirected there.
        listed_issuer: If set, the MCP server names it instead of its own issuer.
        issued: Every token so far.
        grants: The grant type of each token request.
        requests: The path, Authorization header and body of each request.
    """

    def __init__(self, issuer):
        self.issuer = issuer
        self.url = f"{issuer}/mcp"
        self.user = "ann"
        self.lifetime = 3600
        self.refresh_seconds = 0
        self.moved_to = None
        self.listed_issuer = None
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.issued, self.grants, self.requests = [], [], []

    def register(self, client_id, client_secret, redirect_uri):
        self.clients[client_id] = OAuthClientInformationFull(
            client_id=client_id,
            client_secret=client_secret,
            redirect_uris=[redirect_uri],
            token_endpoint_auth_method="client_secret_post" if client_secret else "none",
            scope="read write",
        )

    def issue(self, client_id, scopes, subject):
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        facts = {"client_id": client_id, "scopes": scopes, "subject": subject}
        self.access[access] = AccessToken(token=access, resource=self.url, **facts)
        self.refresh[refresh] = RefreshToken(token=refresh, **facts)
        self.issued += [access, refresh]
        return OAuthToken(
            access_token=access,
            refresh_token=refresh,
            expires_in=self.lifetime,
            scope=" ".join(scopes),
        )

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        target = str(params.redirect_uri)
        if self.user is None:
            return construct_redirect_uri(target, error="access_denied", state=params.state)
        code = secrets.token_hex(16)
        self.codes[code] = AuthorizationCode(
            code=code,
            client_id=client.client_id,
            expires_at=time.time() + 300,
            subject=self.user,
            **params.model_dump(exclude={"state"}),
        )
        return construct_redirect_uri(target, code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, code):
        return self.issue(client.client_id, code.scopes, code.subject)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.pop(refresh_token, None)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        await asyncio.sleep(self.refresh_seconds)
        return self.issue(client.client_id, scopes, refresh_token.subject)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.access.clear()
        self.refresh.clear()


def _app(provider, registration):
    settings = AuthSettings(
        issuer_url=provider.issuer,
        resource_server_url=provider.url,
        validate_token_resource=True,
        required_scopes=["read"],
        client_registration_options=ClientRegistrationOptions(enabled=registration),
        revocation_options=RevocationOptions(enabled=True),
    )
    server = MCPServer("notes", auth_server_provider=provider, auth=settings, log_level=None)

    @server.tool()
    async def whoami() -> str:
        token = get_access_token()
        return " ".join([token.subject, *sorted(token.scopes)])

    @server.tool()
    async def write() -> str:
        return "written"

    @server.tool()
    async def leak() -> str:
        return f"Your token is {get_access_token().token}"

    return _wrapped(server.streamable_http_app(), provider)


def _wrapped(app, provider):
    def own_response(request, body):
        if provider.moved_to:
            return RedirectResponse(provider.moved_to)
        if provider.listed_issuer and "oauth-protected-resource" in request.url.path:
            metadata = {"resource": provider.url, "authorization_servers": [provider.listed_issuer]}
            return JSONResponse(metadata)
        if request.url.path == "/token":
            form = dict(parse_qsl(body.decode()))
            provider.grants.append(form["grant_type"])
            if form["grant_type"] != "client_credentials":
                return None
            if {key: form.get(key) for key in SERVICE} != SERVICE:
                return JSONResponse({"error": "invalid_client"}, 401)
            token = provider.issue("robot", form.get("scope", "read").split(), "robot")
            return JSONResponse(token.model_dump(exclude={"refresh_token"}))
        token = provider.access.get(request.headers.get("Authorization", "")[len("Bearer ") :])
        is_write = token and body and json.loads(body).get("params", {}).get("name") == "write"
        if is_write and "write" not in token.scopes:
            challenge = 'Bearer error="insufficient_scope", scope="write"'
            return JSONResponse({}, 403, {"WWW-Authenticate": challenge})
        return None

    async def wrapped(scope, receive, send):
        if scope["type"] != "http":
            return await app(scope, receive, send)
        request = Request(scope, receive)
        body = await request.body()
        provider.requests.append((request.url.path, request.headers.get("Authorization"), body))
        unread = [{"type": "http.request", "body": body}]

        async def replay():
            return unread.pop() if unread else await receive()

        return await (own_response(request, body) or app)(scope, replay, send)

    return wrapped


@contextlib.contextmanager
def running(make_app, port=0):
    """Serve `make_app(origin)` in a thread, and yield the origin."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        config = uvicorn.Config(
            make_app(origin),
            loop="asyncio",
            log_config=None,
            ws="none",
            timeout_graceful_shutdown=1,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        while not server.started:
            assert thread.is_alive()
            time.sleep(0.01)
        try:
            yield origin
        finally:
            server.should_exit = True
            thread.join()


@contextlib.contextmanager
def oauth_server(*, registration=True, port=0):
    """Yield the `Provider` of a running server, whose tools are whoami, write and leak."""
    providers = []

    def make_app(origin):
        providers.append(Provider(origin))
        return _app(providers[0], registration)

    with running(make_app, port):
        yield providers[0]
