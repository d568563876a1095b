"""A server that quotes a key in its error, in any spelling, does not get it printed."""

import json
import urllib.parse

import pytest

from toolcrib import Executor, ToolcribError
from toolcrib.testing import assemble
from toolcrib_agent import Agent, ModelError
from toolcrib_mcp import connect

KEY = "hunter/2+s3cret=."
SPELLINGS = {
    "plain": KEY,
    "url": urllib.parse.quote(KEY, safe=""),
    "json": KEY.replace("/", "\\/"),
}
JSON = {"Content-Type": "application/json"}


@pytest.fixture(params=SPELLINGS)
def echo(request):
    return SPELLINGS[request.param]


def assert_hidden(text):
    assert "***" in text
    assert "hunter" not in text
    assert "s3cret" not in text


def fetch(url):
    settings = {"hosts": ["127.0.0.1"], "secret_headers": {"127.0.0.1": {"X-Key": KEY}}}
    with Executor(assemble("toolcrib_http", settings)) as executor:
        return executor.call_sync("http_request", {"method": "GET", "url": url})


def search(**settings):
    executor = Executor(assemble("toolcrib_websearch", settings))
    return executor.call_sync("web_search", {"query": "tide"}).content


@pytest.mark.parametrize("padding", [0, 475], ids=["short", "where the message is cut"])
def test_agent(serve, echo, padding):
    url = serve(lambda _: (401, {}, f"{'x' * padding} {echo}".encode()))
    agent = Agent("openai-chat:m", model_options={"base_url": url, "api_key": KEY})
    with pytest.raises(ModelError) as caught:
        agent.run_sync("hi")
    assert_hidden(str(caught.value))


@pytest.mark.parametrize("padding", [0, 390], ids=["short", "where the message is cut"])
def test_websearch(serve, echo, padding):
    body = json.dumps({"error": f"{'x' * padding} {echo}"}).encode()
    url = serve(lambda _: (400, JSON, body))
    assert_hidden(search(backend="brave", url=url, api_key=KEY))


def test_websearch_hides_a_short_key(serve):
    url = serve(lambda _: (400, JSON, b'{"error": "Bad key k3y"}'))
    assert "Bad key ***" in search(backend="brave", url=url, api_key="k3y")


def test_websearch_hides_the_password_in_its_url(serve, echo):
    body = json.dumps({"results": [], "unresponsive_engines": [[echo, "timeout"]]}).encode()
    url = serve(lambda _: (200, JSON, body))
    assert_hidden(search(url=url.replace("//", f"//ada:{SPELLINGS['url']}@")))


def test_http(serve, echo):
    result = fetch(serve(lambda _: (401, {"WWW-Authenticate": echo}, echo.encode())))
    assert_hidden(result.content)
    assert_hidden(str(result.value))


@pytest.mark.parametrize("padding", [185, 485], ids=["quoted target", "whole target"])
def test_http_redirect_that_is_shortened(serve, echo, padding):
    location = f"bad://{'x' * padding}/{echo}"
    assert_hidden(fetch(serve(lambda _: (302, {"Location": location}, b""))).content)


def mcp_server(serve, replies):
    """Start a server that answers each method with its entry in `replies`."""

    def answer(request):
        message = json.loads(request.body or "{}")
        if "id" not in message:
            return 202 if message else 405, {}, b""
        reply = {"jsonrpc": "2.0", "id": message["id"]} | replies[message["method"]]
        return 200, JSON, json.dumps(reply).encode()

    return connect(url=serve(answer), headers={"X-Key": KEY}, protocol="handshake")


def test_mcp_server_that_refuses_to_start(serve, echo):
    replies = {"initialize": {"error": {"code": -32600, "message": f"Bad key {echo}"}}}
    with pytest.raises(ToolcribError) as caught, mcp_server(serve, replies):
        pass
    assert_hidden(str(caught.value))


def test_mcp_tool_that_fails(serve, echo):
    about = {"capabilities": {}, "serverInfo": {"name": "m", "version": "1"}}
    replies = {
        "initialize": {"result": about | {"protocolVersion": "2025-06-18"}},
        "tools/list": {"result": {"tools": [{"name": "pay", "inputSchema": {}}]}},
        "tools/call": {"result": {"isError": True, "content": [{"type": "text", "text": echo}]}},
    }
    with mcp_server(serve, replies) as registry:
        assert_hidden(Executor(registry).call_sync("pay").content)
