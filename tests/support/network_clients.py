"""One request from each plugin that uses HTTP, and a server's answers to them.

As a program, it takes `CLIENT=URL` arguments, and prints the outcome of each as JSON.
"""

import json
import sys

from toolcrib import Executor, ToolcribError
from toolcrib.testing import assemble
from toolcrib_agent import Agent, ModelError
from toolcrib_mcp import connect

JSON = {"Content-Type": "application/json"}
MCP_RESULTS = {
    "initialize": {
        "capabilities": {},
        "serverInfo": {"name": "m", "version": "1"},
        "protocolVersion": "2025-06-18",
    },
    "tools/list": {"tools": [{"name": "reached", "inputSchema": {}}]},
}


def answer(request):
    """Reply as a search service, a model, an MCP server or the hub, depending on the path."""
    if "/search" in request.path:
        body = {"results": [{"title": "reached", "url": "https://a.test/"}]}
    elif "/chat/completions" in request.path:
        message = {"role": "assistant", "content": "reached"}
        body = {"choices": [{"message": message, "finish_reason": "stop"}]}
    elif "/resolve/" in request.path:
        return 418, {}, b""
    else:
        message = json.loads(request.body or "{}")
        if "id" not in message:
            return 202 if message else 405, {}, b""
        body = {"jsonrpc": "2.0", "id": message["id"], "result": MCP_RESULTS[message["method"]]}
    return 200, JSON, json.dumps(body).encode()


def websearch(url):
    executor = Executor(assemble("toolcrib_websearch", {"url": url}))
    result = executor.call_sync("web_search", {"query": "tide", "max_results": 1})
    return result.value[0].title if result.ok else result.content


def agent(url):
    options = {"base_url": url, "max_retries": 0}
    return Agent("openai-chat:m", model_options=options).run_sync("hi").output


def mcp(url):
    with connect(url=f"{url}/mcp", protocol="handshake") as registry:
        return registry.names[0]


def hub(url):
    """The hub's client takes the URL from HF_ENDPOINT. Its refusal shows that it was reached."""
    try:
        return Agent("local:owner/repository/model.gguf").run_sync("hi").output
    except ModelError as error:
        return "reached" if "HTTP 418" in str(error) else str(error)


CLIENTS = {"websearch": websearch, "agent": agent, "mcp": mcp, "hub": hub}


def outcome(client, url):
    """Return "reached", or the error's message."""
    try:
        return CLIENTS[client](url)
    except (ModelError, ToolcribError) as error:
        return str(error)


if __name__ == "__main__":
    print(json.dumps([outcome(*argument.split("=", 1)) for argument in sys.argv[1:]]))
