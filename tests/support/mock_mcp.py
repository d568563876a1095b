"""An MCP server of the handshake era that misbehaves to order. It needs no SDK, so it starts fast.

Its one argument is JSON: `tools` or `pages`, `results` by tool name, and a `quirk`.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path


def command(**orders):
    return [sys.executable, "-S", __file__, json.dumps(orders)]


def entry(name, **rest):
    return {"name": name, "description": f"Does {name}.", "inputSchema": {"type": "object"}} | rest


def journal():
    """What the servers of a test have received."""
    file = Path("journal")
    return [*map(json.loads, file.read_text().splitlines())] if file.exists() else []


def calls():
    return [line["params"] for line in journal() if line.get("method") == "tools/call"]


def processes():
    return [line["pid"] for line in journal() if "pid" in line]


def note(record):
    with open("journal", "a") as file:
        file.write(json.dumps(record) + "\n")


def send(**message):
    print(json.dumps({"jsonrpc": "2.0"} | message), flush=True)


def die(code, words):
    print(words, file=sys.stderr, flush=True)
    os._exit(code)


def call(orders, pages, request):
    name, arguments = request["params"]["name"], request["params"].get("arguments")
    if name not in [tool["name"] for page in pages.values() for tool in page["tools"] if tool]:
        return {"error": {"code": -32602, "message": f"Unknown tool: {name}"}}
    if name == "crash":
        die(7, "out of cheese")
    if name == "hang":
        return None
    if name == "unlock":
        pages[None]["tools"] = [entry("unlock"), entry("export"), entry("secret")]
        send(method="notifications/tools/list_changed")
    if name == "flood":
        sys.stdout.write(arguments.get("line", "") * arguments["count"])
        blocks = [{"type": "text", "text": "y"}] * (
            1 if "line" in arguments else arguments["count"]
        )
        send(id=request["id"], result={"content": blocks})
        return note({"flooded": True})
    if name == "count":
        token = request["params"]["_meta"]["progressToken"]
        for step in (1, 2):
            report = {"progressToken": token, "progress": step, "total": 2, "message": "going"}
            send(method="notifications/progress", params=report)
    seen = {"name": name, "arguments": arguments, "cwd": os.getcwd(), "env": dict(os.environ)}
    text = json.dumps(seen if name == "look" else arguments)
    return {
        "result": orders.get("results", {}).get(name, {"content": [{"type": "text", "text": text}]})
    }


def main(orders):
    note({"pid": os.getpid()})
    quirk = orders.get("quirk")
    tools = [
        entry(tool) if isinstance(tool, str) else tool for tool in orders.get("tools", ["echo"])
    ]
    pages = dict(orders.get("pages", [(None, {"tools": tools})]))
    if quirk == "dies":
        die(3, f"missing setting {os.environ.get('KEY', '')}")
    if quirk == "banner":
        os.write(1, b"Welcome!\r\n\xff\xfe\n[1]\n\n")
    if quirk == "stubborn":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if quirk in ("stubborn", "parent"):
        note({"pid": subprocess.Popen(["sleep", "100"]).pid})
    while len(processes()) < orders.get("waits_for", 0):
        time.sleep(0.01)
    for request in map(json.loads, sys.stdin):
        note(request)
        method, reply = request["method"], {"error": {"code": -32601, "message": "No such method"}}
        if quirk == "early" and method == "server/discover":
            die(1, "validation errors for ClientRequest")
        if quirk == "mute" or "id" not in request:
            continue
        if method == "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "mock", "version": "1"}}
            reply = {"result": {"protocolVersion": "2025-06-18"} | about}
        elif method == "tools/list":
            reply = {"result": pages[request.get("params", {}).get("cursor")]}
        elif method == "tools/call":
            reply = call(orders, pages, request)
        if reply:
            send(id=request["id"], **reply)
    time.sleep(100 if quirk == "stubborn" else 0)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
