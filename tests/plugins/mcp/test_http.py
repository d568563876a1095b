"""The ASGI app, who may use it, and our client when an HTTP server fails."""

import json
import socket

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import ElicitResult
from starlette.applications import Starlette
from starlette.routing import Mount

from toolcrib import Answer, Executor, Permissions, ToolcribError, tool
from toolcrib_mcp import asgi_app, connect

HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "t", "version": "1"},
    },
}


@tool(approval=True)
def refund() -> str:
    return "done"


def http_client(app, peer="127.0.0.1"):
    """It calls the app in this process, so the addresses are only words."""
    return httpx2.AsyncClient(transport=httpx2.ASGITransport(app, client=(peer, 1)))


@pytest.mark.parametrize(
    ("token", "peer", "headers", "status"),
    [
        (None, "127.0.0.1", {}, 200),
        (None, "::ffff:127.0.0.1", {"Host": "[::1]:80", "Origin": "http://localhost:6274"}, 200),
        (None, "127.0.0.1", {"Origin": "https://app.example"}, 200),
        (None, "127.0.0.1", {"Origin": "https://evil.example"}, 403),
        (None, "127.0.0.1", {"Origin": "http://localhost.evil.example"}, 403),
        (None, "127.0.0.1", {"Origin": "null"}, 403),
        (None, "127.0.0.1", {"Host": "evil.example:8000"}, 403),
        (None, "192.0.2.1", {}, 403),
        ("sesame", "192.0.2.1", {"Host": "tools.example", "Authorization": "bearer sesame"}, 200),
        ("sesame", "127.0.0.1", {}, 401),
        ("sesame", "127.0.0.1", {"Authorization": b"Bearer sesam\xe9"}, 401),
        (
            "sesame",
            "127.0.0.1",
            {"Authorization": "Bearer sesame", "Origin": "http://evil.example"},
            403,
        ),
    ],
)
async def test_who_may_talk_to_it(token, peer, headers, status):
    app = asgi_app([refund], token=token, origins=["https://app.example/"])
    async with http_client(app, peer) as http:
        accept = {"Accept": "application/json, text/event-stream"}
        reply = await http.post("http://localhost/mcp", json=HELLO, headers=accept | headers)
    assert reply.status_code == status
    assert ("www-authenticate" in reply.headers) == (status == 401)


@pytest.mark.parametrize("options", [{"token": ""}, {"origins": ["*"]}, {"origins": "a.example"}])
def test_a_guard_that_would_not_work_is_refused(options):
    with pytest.raises(ToolcribError):
        asgi_app([refund], **options)


@pytest.mark.parametrize(
    ("ask", "words"),
    [(None, "done"), (lambda _: Answer.DEFER, "has not run"), (lambda _: Answer.DENY, "refused")],
)
async def test_it_can_be_mounted_and_the_applications_own_ask_has_the_last_word(ask, words):
    async def accept(context, params):
        return ElicitResult(action="accept")

    app = Starlette(
        routes=[Mount("/tools", asgi_app(Executor([refund], permissions=Permissions(ask=ask))))]
    )
    async with http_client(app) as http:
        transport = streamable_http_client("http://localhost/tools/mcp", http_client=http)
        async with Client(transport, elicitation_callback=accept) as client:
            assert words in (await client.call_tool("refund")).content[0].text


def test_a_token_and_a_server_that_goes_away_and_comes_back(serving):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, headers = f"http://127.0.0.1:{port}/mcp?key=hunter2", {"Authorization": "Bearer sesame"}
    connections = [connect(url=url, headers=headers, protocol=p) for p in ("auto", "handshake")]

    def results():
        return [executor.call_sync("add", {"a": 1, "b": 2}).content for executor in executors]

    with serving("--port", str(port), TOOLCRIB_MCP_TOKEN="sesame") as (_, folder):
        with pytest.raises(ToolcribError, match="HTTP 401: check its headers"), connect(url=url):
            pass
        executors = [Executor(connection.__enter__()) for connection in connections]
        assert results() == ["3", "3"]
    assert (folder / "closed").read_text() == "once"
    assert [word in (folder / "log").read_text() for word in ("sesame", "Traceback")] == [False] * 2
    assert all('"127.0.0.1" cannot be reached' in words for words in results())
    with pytest.raises(ToolcribError, match="cannot be reached") as error, connect(url=url):
        pass
    assert "hunter2" not in str(error.value)
    with serving("--port", str(port), TOOLCRIB_MCP_TOKEN="sesame"):
        assert results() == ["3", "3"]
        for connection in connections:
            connection.__exit__()


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ((200, {"Content-Type": "text/html"}, b"<p>"), "content type: text/html"),
        ((404, {}, b""), "HTTP 404"),
        ((502, {}, b""), "HTTP 502"),
        ((200, {"Content-Type": "application/json"}, b"{"), "JSON"),
    ],
)
def test_a_url_that_is_no_mcp_server(serve, reply, words):
    with pytest.raises(ToolcribError, match=words), connect(url=serve(lambda request: reply)):
        pass


@pytest.mark.parametrize(("status", "words"), [(404, "No such record"), (504, "may have had")])
def test_a_call_that_may_have_run_is_not_sent_again_and_no_url_is_logged(
    serve, caplog, status, words
):
    methods, about = [], {"capabilities": {}, "serverInfo": {"name": "m", "version": "1"}}
    results = {
        "initialize": about | {"protocolVersion": "2025-06-18"},
        "tools/list": {"tools": [{"name": "pay", "inputSchema": {}}]},
        "ping": {},
    }

    def answer(request):
        message = json.loads(request.body or "{}")
        methods.append(message.get("method"))
        if "id" not in message:
            return 202 if message else 405, {}, b""
        reply = {"jsonrpc": "2.0", "id": message["id"]}
        is_known = message["method"] in results
        error = {"error": {"code": -32602, "message": "No such record"}}
        reply |= {"result": results[message["method"]]} if is_known else error
        headers = {"Content-Type": "application/json", "Mcp-Session-Id": "s"}
        return 200 if is_known else status, headers, json.dumps(reply).encode()

    caplog.set_level("DEBUG")
    with connect(url=f"{serve(answer)}/?key=hunter2", protocol="handshake") as registry:
        assert words in Executor(registry).call_sync("pay").content
    assert (methods.count("tools/call"), "hunter2" in caplog.text) == (1, False)
