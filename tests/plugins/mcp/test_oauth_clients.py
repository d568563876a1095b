"""Registered clients, client credentials, `connect(auth=)` and static tokens."""

import json
import socket
from pathlib import Path

import httpx2
import pytest
from mcp.client.oauth import BearerAuth, BrowserAuth, ClientCredentialsAuth

from oauth_mcp_server import SERVICE, oauth_server
from oauth_user import advised_command, configure, log_in
from toolcrib import Executor, ToolcribError, discover, load
from toolcrib_mcp import connect

SECRET = "app-s3cret"


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture
def notes():
    with oauth_server(registration=False) as provider:
        yield provider


def whoami():
    with load() as executor:
        return executor.call_sync("notes_whoami").content


def test_a_server_that_registers_no_clients_says_what_to_set(notes):
    configure(url=notes.url)
    run = log_in()
    assert (run.returncode, f"registered with {notes.issuer}" in run.stderr) == (1, True)


@pytest.mark.parametrize("has_issuer", [False, True])
def test_a_registered_client(notes, port, has_issuer, cli):
    uri = f"http://127.0.0.1:{port}/back"
    notes.register("app", SECRET, uri)
    keys = {"client_id": "app", "client_secret": SECRET, "redirect_uri": uri}
    keys |= {"issuer": notes.issuer} if has_issuer else {}
    configure(url=notes.url, scopes=["read", "write"], **keys)
    login = log_in(*advised_command(cli("list").stderr))
    notes.access.clear()
    assert whoami() == "ann read write"
    assert "revoked." in cli("logout", "notes").stdout
    assert (notes.access, SECRET in login.stderr + cli("config").stdout) == ({}, False)
    assert {path for path, _, body in notes.requests if SECRET.encode() in body} == {
        "/token",
        "/revoke",
    }


def test_a_secret_stays_with_the_issuer_of_the_first_login(notes, port):
    uri = f"http://127.0.0.1:{port}/back"
    notes.register("app", SECRET, uri)
    configure(url=notes.url, client_id="app", client_secret=SECRET, redirect_uri=uri)
    assert f"names {notes.issuer} as its issuer" in log_in().stderr
    assert SECRET.encode() not in Path("user/toolcrib/logins/oauth.sqlite3").read_bytes()
    with oauth_server() as other:
        notes.listed_issuer = other.issuer
        run = log_in()
    assert (run.returncode, "set its issuer" in run.stderr, other.requests) == (1, True, [])


@pytest.mark.parametrize("client", ["Claude Code", "Cursor", "VS Code", "opencode", "opencode 2"])
def test_the_oauth_keys_of_an_imported_file(notes, port, client, monkeypatch):
    monkeypatch.setenv("SECRET", SECRET)
    uri = f"http://localhost:{port}/callback"
    own = {"redirect_uri": uri}
    oauth = {"clientId": "app", "clientSecret": "{env:SECRET}", "scope": "read write"}
    remote = {"type": "remote", "url": notes.url}
    match client:
        case "Claude Code":
            oauth = {"clientId": "app", "callbackPort": port, "scopes": "read write"}
            oauth["authServerMetadataUrl"] = (
                f"{notes.issuer}/.well-known/oauth-authorization-server"
            )
            root = {"mcpServers": {"notes": {"type": "http", "url": notes.url, "oauth": oauth}}}
            own = {"client_secret": SECRET}
        case "Cursor":
            auth = {"CLIENT_ID": "app", "CLIENT_SECRET": "${env:SECRET}"}
            auth["scopes"] = ["read", "write"]
            root = {"mcpServers": {"notes": {"url": notes.url, "auth": auth}}}
        case "VS Code":
            root = {"servers": {"notes": {"url": notes.url, "oauth": {"clientId": "app"}}}}
            own |= {"client_secret": SECRET, "scopes": ["read", "write"]}
        case "opencode":
            root = {"mcp": {"notes": remote | {"oauth": oauth}}}
        case _:
            oauth = {"client_id": "app", "client_secret": "{env:SECRET}", "scope": "read write"}
            root, own = {"mcp": {"servers": {"notes": remote | {"oauth": oauth | own}}}}, {}
    notes.register("app", SECRET, uri)
    Path("mcp.json").write_text(json.dumps(root))
    configure(head='allow = ["mcp"]\n[plugins.mcp]\nimport = "mcp.json"', **own)
    assert log_in().returncode == 0
    assert whoami() == "ann read write"


def test_client_credentials_need_no_login_and_no_file(notes):
    configure(url=notes.url, issuer=notes.issuer, scopes=["read"], **SERVICE)
    with load() as executor:
        assert executor.call_sync("notes_whoami").content == "robot read"
        notes.access.clear()
        assert executor.call_sync("notes_leak").content == "Your token is ***"
        assert "Check its scopes" in executor.call_sync("notes_write").content
    assert (set(notes.grants), Path("user").exists()) == ({"client_credentials"}, False)


def test_a_login_that_has_ended_is_not_replaced_by_the_client(notes, port, caplog):
    uri = f"http://127.0.0.1:{port}/back"
    notes.register(*SERVICE.values(), uri)
    configure(url=notes.url, issuer=notes.issuer, redirect_uri=uri, **SERVICE)
    log_in()
    assert whoami() == "ann read"
    notes.access.clear()
    notes.refresh.clear()
    for _ in range(2):
        assert load().registry.names == []
    assert (caplog.text.count("needs a new login"), "client_credentials" in notes.grants) == (
        2,
        False,
    )


def test_a_wrong_client_secret(notes, caplog):
    configure(url=notes.url, issuer=notes.issuer, client_id="robot", client_secret=SECRET)
    assert load().registry.names == []
    assert "'invalid_client'. Check its client_id, client_secret and scopes." in caplog.text
    assert SECRET not in caplog.text


def test_connect_takes_the_sdks_auth_objects():
    async def open_url(url):
        async with httpx2.AsyncClient(follow_redirects=True, trust_env=False) as client:
            await client.get(url)

    with oauth_server() as notes:
        auths = {
            "robot": ClientCredentialsAuth(notes.url, issuer=notes.issuer, scopes=[], **SERVICE),
            "ann": BrowserAuth("test", open_url=open_url),
            "bob": BearerAuth(notes.issue("app", ["read"], "bob").access_token),
        }
        for user, auth in auths.items():
            with connect(url=notes.url, auth=auth) as registry:
                assert Executor(registry).call_sync("whoami").content == f"{user} read"
                assert Executor(registry).call_sync("leak").content == "Your token is ***"
        wrong = connect(url=notes.url, auth=BearerAuth("wrong"))
        with pytest.raises(ToolcribError, match="rejected the access token"), wrong:
            pass
    with pytest.raises(ToolcribError, match="auth needs a url"):
        connect(["program"], auth=auths["bob"])


@pytest.mark.parametrize(
    ("header", "status", "words"),
    [
        ("Authorization", 401, "refused the credentials with HTTP 401: check its headers. The to"),
        ("Authorization", 403, "refused the credentials with HTTP 403: check its headers. The to"),
        ("X-Api-Key", 401, "answered HTTP 401: check its headers, since a token may be missing"),
        ("X-Api-Key", 403, "refused the credentials with HTTP 403: check its headers. The to"),
    ],
)
def test_a_wrong_static_token(serve, header, status, words, caplog):
    url = serve(lambda request: (status, {}, b"no"))
    server = {"url": url, "headers": {header: "Bearer hunter2"}}
    discover(["mcp"], settings={"mcp": {"servers": {"a": server}}})
    [message] = caplog.messages
    assert message.startswith(f'The MCP server "a" {words}')
    assert ("hunter2" in message, "-32603" in message) == (False, False)


def test_a_server_that_wants_a_login_only_for_methods_that_it_does_not_know(serve):
    about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "a", "version": "1"}}
    results = {
        "initialize": {"protocolVersion": "2025-06-18"} | about,
        "tools/list": {"tools": [{"name": "t", "inputSchema": {"type": "object"}}]},
    }

    def answer(request):
        message = json.loads(request.body or "{}")
        if message.get("method") == "notifications/initialized":
            return 202, {}, b""
        if message.get("method") not in results:
            return 401, {}, b""
        reply = {"jsonrpc": "2.0", "id": message["id"], "result": results[message["method"]]}
        return 200, {"Content-Type": "application/json"}, json.dumps(reply).encode()

    with discover(["mcp"], settings={"mcp": {"servers": {"a": {"url": serve(answer)}}}}) as tools:
        assert tools.names == ["a_t"]


def test_a_server_with_no_handshake_is_still_reported_as_needing_a_login(serve, caplog):
    challenge = {"WWW-Authenticate": 'Bearer resource_metadata="http://127.0.0.1:1/"'}
    url = serve(lambda request: (400 if b"initialize" in request.body else 401, challenge, b""))
    discover(["mcp"], settings={"mcp": {"servers": {"a": {"url": url}}}})
    assert caplog.messages == ['The MCP server "a" needs a login. Run `toolcrib login a`.']


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"url": None, "command": "x", "client_id": "a"}, "a command can have no client_id"),
        ({"headers": {"authorization": "a"}, "scopes": ["a"]}, "header can have no scopes"),
        ({"client_secret": "hunter2"}, "client_secret needs a client_id"),
        ({"scopes": ["read write"]}, "single scopes"),
        ({"issuer": "example.com"}, "issuer must be a URL"),
        ({"redirect_uri": "https://example.com/back"}, "redirect_uri must be like"),
    ],
)
def test_mistakes_in_the_oauth_keys(keys, words):
    server = {"url": "http://127.0.0.1:1/mcp"} | keys
    with pytest.raises(ToolcribError, match=words):
        discover(["mcp"], settings={"mcp": {"servers": {"a": server}}})
