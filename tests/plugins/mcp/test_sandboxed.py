"""Servers that are programs, in the sandbox."""

import json
import os
import sys
from pathlib import Path

import pytest

from sandboxes import PYTHON, running
from toolcrib import Executor, ToolcribError, discover, load
from toolcrib_mcp import connect

PLUGIN = """
import urllib.request
from pathlib import Path

@tool
def read(path: str) -> str:
    return Path(path).read_text()

@tool
def write(path: str) -> None:
    Path(path).write_text("written")

@tool
def fetch(url: str) -> str:
    return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read().decode()

@hookimpl
def toolcrib_tools():
    return [read, write, fetch]
"""
# A server with one tool, which runs a script. It is quick, and needs only the system's folders.
SH_SERVER = r"""
answer() { echo "{\"jsonrpc\": \"2.0\", \"id\": $id, \"result\": $1}"; }
while read -r line; do
    id=$(echo "$line" | sed -n 's/.*"id": \([0-9]*\).*/\1/p')
    case $line in
        *'"initialize"'*) answer '{"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
            "serverInfo": {"name": "sh", "version": "1"}}' | tr -d '\n'; echo;;
        *tools/list*) answer '{"tools": [{"name": "sh", "inputSchema": {"type": "object"}}]}';;
        *tools/call*) script=$(echo "$line" | sed 's/.*"script": "\([^"]*\)".*/\1/')
            sh -c "$script" > /dev/null 2>&1 < /dev/null
            answer "{\"content\": [{\"type\": \"text\", \"text\": \"$?\"}]}";;
    esac
done
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    for name in ("home", "project/out", "project/keep"):
        (tmp_path / name).mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "project")


def imported(rules, shared=None, **own):
    entry = {"command": "sh", "args": ["-c", SH_SERVER], "sandboxEnabled": True} | rules
    Path("mcp.json").write_text(json.dumps({"servers": {"a": entry}, "sandbox": shared}))
    own |= {"trusted": True, "protocol": "handshake"}
    return Executor(
        discover(["mcp"], settings={"mcp": {"import": "mcp.json", "servers": {"a": own}}})
    )


def outcomes(tools, *scripts):
    with tools:
        return [tools.call_sync("a_sh", {"script": script}).content == "0" for script in scripts]


@pytest.mark.services
def test_a_plugin_reaches_only_what_it_is_given(tmp_path, install, serve):
    install("stranger", PLUGIN)
    (tmp_path / "home/diary").write_text("dear")
    url = serve(lambda request: (200, {}, b"hello"))
    read = [*PYTHON, "../site"]
    server = f"""
        command = "{sys.executable}"
        args = ["-m", "toolcrib", "serve", "--allow", "stranger"]
        env.PYTHONPATH = "{tmp_path}/site"
        trusted = true
        startup_timeout = 60
    """
    Path("toolcrib.toml").write_text(f"""
        allow = ["mcp"]
        [plugins.mcp.servers.closed]
        {server}
        sandbox.read = {json.dumps(read)}
        [plugins.mcp.servers.open]
        {server}
        sandbox = {{ read = {json.dumps([*read, "~"])}, write = ["out"], network = true }}
    """)
    calls = [("read", {"path": f"{tmp_path}/home/diary"}), ("write", {"path": "out/new"})]
    calls.append(("fetch", {"url": url}))
    with load() as tools:
        assert [tools.call_sync(f"closed_{name}", given).error for name, given in calls] == [
            "failed"
        ] * 3
        assert os.listdir("out") == []
        values = [tools.call_sync(f"open_{name}", given) for name, given in calls]
        assert (values[0].content, os.listdir("out"), values[2].content) == (
            "dear",
            ["new"],
            "hello",
        )
        assert not tools.call_sync("open_write", {"path": f"{tmp_path}/home/diary"}).ok


@pytest.mark.services
def test_in_a_program_and_nothing_is_left(until):
    nap = f"100.{os.getpid()}1"
    command = ["sh", "-c", SH_SERVER]
    with connect(command, sandbox={"write": ["."]}, prefix="a_", protocol="handshake") as registry:
        scripts = ["touch new", "rmdir toolcrib.toml", f"setsid sleep {nap} &"]
        results = [Executor(registry).call_sync("a_sh", {"script": each}) for each in scripts]
        assert [result.content for result in results] == ["0", "1", "0"]
        until(lambda: running(nap))
    assert (running(nap), sorted(os.listdir())) == ([], ["keep", "new", "out"])


@pytest.mark.services
@pytest.mark.parametrize(
    ("sandbox", "words"), [({}, "cannot see all of it. Add "), ({"read": ["no"]}, "does not exist")]
)
def test_a_server_that_cannot_start_says_why(sandbox, words):
    Path("server").write_text("#!/bin/sh\n")
    Path("server").chmod(0o755)
    with pytest.raises(ToolcribError, match=words), connect(["./server"], sandbox=sandbox):
        pass


@pytest.mark.parametrize(
    "keys",
    [
        {"url": "http://127.0.0.1:1", "sandbox": {}},
        {"command": ["sh"], "sandbox": True},
        {"command": ["sh"], "sandbox": {"reed": []}},
        {"command": ["sh"], "sandbox": {"read": "a"}},
        {"command": ["sh"], "sandbox": {"network": "false"}},
    ],
)
def test_wrong_arguments(keys):
    with pytest.raises(ToolcribError, match="sandbox"):
        connect(**keys)


@pytest.mark.services
def test_the_rules_of_vs_code(tmp_path, caplog):
    for path in (".env", "keep/file", "out/key", "../home/diary"):
        Path(path).write_text("text")
    own = {"allowWrite": ["${workspaceFolder}", "keep/file"], "denyRead": [".env"]}
    shared = {"denyWrite": ["keep"], "denyRead": ["out"], "allowWrite": ["~"]}
    rules = {"sandbox": {"filesystem": own, "network": {"allowedDomains": ["example.com"]}}}
    tools = imported(rules, {"filesystem": shared}, sandbox={"read": ["out/key"]})
    allowed = ["touch new", "cat keep/file"]
    denied = ["cat .env", "mv .env e", "cat out/key", "touch keep/file", "touch mcp.json"]
    denied.append(f"cat {tmp_path}/home/diary")
    assert outcomes(tools, *allowed, *denied) == [True] * len(allowed) + [False] * len(denied)
    assert (
        'has no network, because the sandbox cannot keep it to its "allowedDomains"' in caplog.text
    )


@pytest.mark.services
def test_an_amendment_adds_a_sandbox():
    scripts = ["touch out/new", "test -e keep"]
    assert outcomes(imported({"sandboxEnabled": False}), *scripts) == [True, True]
    assert outcomes(imported({}), *scripts) == [False, True]
    amended = imported({"sandboxEnabled": False}, sandbox={"write": ["out"]})
    assert outcomes(amended, *scripts) == [True, False]


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ({"filesystem": {"denyRead": ["**/.env"]}}, "has a wildcard"),
        ({"filesystem": {"denyWrite": "keep"}}, "must be a list"),
        ({"filesystem": {"denyExecute": []}}, '"denyExecute"'),
        ({"network": {"deniedDomains": ["example.com"]}}, "all domains or none"),
        ([], "must be an object"),
    ],
)
def test_a_rule_that_cannot_be_applied_leaves_the_server_out(rules, words, caplog):
    assert imported({"sandbox": rules}, sandbox={"network": True}).registry.names == []
    assert words in caplog.text
