"""The files of Claude Desktop, Claude Code, Cursor, VS Code, Cline and opencode."""

import json
import os
import shlex
from pathlib import Path

import pytest

from mock_mcp import command, processes
from toolcrib import Executor, Permissions, discover

TOOLS = ["look", "delete_one", "delete_all"]


def server(**keys):
    program, *args = command(tools=TOOLS)
    return {"command": program, "args": args} | keys


def local(**keys):
    return {"type": "local", "command": command(tools=TOOLS)} | keys


def imported(root, file="mcp.json", **own):
    Path(file).parent.mkdir(exist_ok=True)
    Path(file).write_text(json.dumps(root))
    return discover(["mcp"], settings={"mcp": {"import": file, "servers": own}})


def environment(root, **options):
    with Executor(imported(root, **options), permissions=Permissions(allow=["execute:*"])) as tools:
        return json.loads(tools.call_sync("a_look").content)["env"]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.mark.parametrize(
    "root",
    [
        {"mcpServers": {"a": server()}, "preferences": {}},
        {"mcpServers": {"a": server(type="stdio", env={}, alwaysAllow=["look"], tools=["*"])}},
        {"servers": {"a": server(sandboxEnabled=False, sandbox={"network": {}})}, "inputs": []},
        {"mcpServers": {"a": server(isEnabled=True, tools="*", disabledAutoApproveTools=["look"])}},
        {"mcpServers": {"a": server(tools=[{"name": name} for name in TOOLS], interactive=False)}},
        {"mcpServers": {"a": server()}, "mcp": {"allowed": ["a"], "excluded": ["b"]}},
        {"mcp.servers": {"a": server()}},
        {"mcp": {"a": local(), "servers": local(enabled=False)}},
        {"editor.fontSize": 12, "mcp": {"servers": {"a": server()}}},
        {"mcpServers": {"a": server(transportType="stdio", autoApprove=["look"], timeout=60)}},
        {"mcpServers": {"a": {"transport": server(type="stdio"), "disabled": False}}},
        {"mcp": {"a": local(enabled=True)}, "permission": {"*": "ask", "bash": {"rm *": "deny"}}},
        {"mcp": {"timeout": {"startup": 1}, "servers": {"a": local()}}},
    ],
)
def test_each_layout(root, caplog):
    with imported(root) as registry:
        assert (registry.names, caplog.text) == ([f"a_{name}" for name in TOOLS], "")


def test_claude_codes_own_file_has_servers_for_each_project(tmp_path):
    projects = {
        str(tmp_path): {"mcpServers": {"here": server()}, "disabledMcpServers": ["off"]},
        str(tmp_path.parent): {"mcpServers": {"elsewhere": server()}},
    }
    root = {"mcpServers": {"user": server(), "off": server()}, "projects": projects}
    with imported(root) as registry:
        assert {name.partition("_")[0] for name in registry.names} == {"user", "here"}


@pytest.mark.parametrize(
    "root",
    [
        {"mcpServers": {"a": server(disabledTools=["delete_one", "delete_all", "gone"])}},
        {"mcpServers": {"a": server(excludeTools=["delete_*"])}},
        {"mcpServers": {"a": server(allowedTools=["look"])}},
        {"mcpServers": {"a": server()}, "excludeTools": ["delete_one", "delete_all"]},
        {"mcpServers": {"a": server()}, "permissions": {"deny": ["Bash", "mcp__a__delete_*"]}},
        {"mcpServers": {"a": server(includeTools=["look"])}},
        {"mcpServers": {"a": server(type="local", tools=["look"])}},
        {"mcp": {"a": local()}, "tools": {"a_delete*": False}},
        {"mcp": {"a": local()}, "tools": {"a*": False, "a_look": True}},
        {"mcp": {"a": local()}, "permission": {"*": "deny", "a_l??k": "ask"}},
        {"mcp": {"a": local()}, "permission": {"*_delete_*": {"*": "deny"}}},
        {
            "mcp": {"servers": {"a": local()}},
            "permissions": [{"action": "a_delete_*", "resource": "*", "effect": "deny"}],
        },
    ],
)
def test_a_tool_that_the_file_turns_off_stays_off(root, caplog):
    with imported(root, a={"allow": ["*"], "prefix": "x_"}) as registry:
        assert (registry.names, caplog.text) == (["x_look"], "")


@pytest.mark.parametrize(
    "root",
    [
        {"mcp": {"a": local(enabled=False)}},
        {"mcpServers": {"a": server()}, "mcp": {"excluded": ["a"]}},
        {"mcpServers": {"a": server()}, "mcp": {"allowed": ["b"]}},
        {"mcpServers": {"a": server()}, "deniedMcpServers": [{"serverName": "a"}]},
        {"mcpServers": {"a": server()}, "permissions": {"deny": ["mcp__a"]}},
        {"mcp": {"servers": {"a": server()}}, "chat.mcp.access": "none"},
        {"mcpServers": {"a": {"transport": server(disabled=False), "disabled": True}}},
        {"mcp": {"a": {"enabled": False}}},
        {"mcp": {"servers": {"a": local(disabled=True)}}},
        {"mcp": {"a": local()}, "tools": {"a": False}},
        {"mcp": {"a": local()}, "tools": {"a_*": False, "bash": True}},
        {"mcp": {"a": local()}, "permission": "deny"},
        {"mcpServers": {"a": {"transport": server(), "disabled": True}}},
    ],
)
def test_a_server_that_the_file_turns_off_is_not_started(root, caplog):
    assert (imported(root).names, processes(), caplog.text) == ([], [], "")


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"url": "http://127.0.0.1:1", "sandboxEnabled": True}, "only a program can run in a"),
        (server(blockedTools=["look"]), '"blockedTools", which may restrict it'),
        (server(readOnly=True), '"readOnly", which may restrict it'),
        (server(isActive=False), '"isActive", which may restrict it'),
        (server(allowedPaths=[]), '"allowedPaths", which may restrict it'),
        (server(disabled="true"), '"disabled" must be true or false'),
        (server(disabledTools="look"), '"disabledTools" must be a list'),
        (server(envFile="none.env"), "none.env cannot be read: No such file"),
        (server(env={"A": "${config:python.path}"}), "only VS Code can fill in"),
        ({"url": "http://127.0.0.1:1", "headersHelper": "get-token"}, '"headersHelper" is not run'),
        ({"url": "http://127.0.0.1:1", "transportType": "sse"}, "neither stdio nor"),
        (None, 'neither a "command" nor a "url"'),
    ],
)
def test_what_cannot_be_honoured_leaves_out_that_server(entry, words, caplog):
    with imported({"servers": {"a": entry, "b": server()}}, a={"trusted": True}) as registry:
        assert ({name[0] for name in registry.names}, len(processes())) == ({"b"}, 1)
    [message] = caplog.messages
    assert ('"a" of' in message, words in message) == (True, True), message


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_env_file(encoding):
    text = "A=Grüße # a comment\r\nexport B='x ${A}'\nC=file\nD=file\nE=file\nF\n"
    Path(".env").write_bytes(text.encode(encoding))
    entry = server(envFile="${workspaceFolder}/.env", env={"C": "entry", "E": None})
    env = environment({"servers": {"a": entry}}, file=".vscode/mcp.json", a={"env": {"D": "own"}})
    assert [env.get(name) for name in "ABCDEF"] == ["Grüße", "x ${A}", "entry", "own", None, None]


def test_the_values_of_an_env_file_are_secret(caplog):
    Path(".env").write_text("KEY=s3cr3t-key")
    program, *args = command(quirk="dies")
    imported({"mcpServers": {"a": {"command": program, "args": args, "envFile": ".env"}}})
    assert "missing setting ***" in caplog.text


def test_the_variables_of_editors(tmp_path, home):
    written = {
        "A": "a${pathSeparator}b${/}c",
        "B": "${workspaceFolderBasename} ${userHome}",
        "C": "{env:HOME}",
        "HOME": None,
        "PATH": "/mine",
    }
    env = environment({"servers": {"a": server(env=written)}})
    assert [env.get(name) for name in written] == [
        "a/b/c",
        f"{tmp_path.name} {home}",
        "{env:HOME}",
        None,
        f"/mine:{os.environ['PATH']}",
    ]


def test_the_variables_of_opencode(home):
    Path("config").mkdir()
    Path("config/key").write_text("beside\n")
    (home / "key").write_text("at home")
    written = {"A": "{env:HOME}", "B": "{file:./key}", "C": "{file:~/key}"}
    env = environment({"mcp": {"a": local(environment=written)}}, file="config/opencode.json")
    assert [env[name] for name in written] == [str(home), "beside", "at home"]


@pytest.mark.parametrize("program", ["start", "ssh"])
def test_a_tilde_is_the_home_folder_of_this_machine_only(program, home):
    (home / program).write_text(f'#!/bin/sh\nARGS="$*" exec {shlex.join(command(tools=TOOLS))}')
    (home / program).chmod(0o755)
    entry = {"command": f"~/{program}", "args": ["~", "~/notes", "~root", "a~/b"]}
    start = home if program == "start" else "~"
    assert environment({"mcpServers": {"a": entry}})["ARGS"] == f"{start} {start}/notes ~root a~/b"
    with discover(["mcp"], settings={"mcp": {"servers": {"a": entry}}}) as registry:
        assert len(registry) == len(TOOLS)


@pytest.mark.parametrize("key", ["allowedMcpServers", "deniedMcpServers"])
def test_a_rule_that_is_not_a_name_leaves_the_server_out_with_a_warning(key, caplog):
    root = {"mcpServers": {"a": server()}, key: [{"serverCommand": ["npx", "a"]}]}
    assert (imported(root).names, processes()) == ([], [])
    assert "by more than their name" in caplog.text
