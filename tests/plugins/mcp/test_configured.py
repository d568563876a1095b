"""Servers in toolcrib.toml, and in other clients' files."""

import json
import os
import sys
from pathlib import Path

import pytest

from mock_mcp import calls, command, entry, processes
from toolcrib import Executor, ToolcribError, discover, load


def server(**orders):
    program, *args = command(**orders)
    return {"command": program, "args": args}


def configure(head="", **servers):
    lines = [head]
    for name, table in servers.items():
        lines += [f"[plugins.mcp.servers.{name}]"]
        lines += [f"{key} = {json.dumps(value)}" for key, value in table.items()]
    Path("toolcrib.toml").write_text("\n".join(lines))


def found(allow=("mcp",), deny=(), env=None, **settings):
    return discover(allow, deny, {"mcp": settings}, env=env)


def test_the_command_line(cli, alive):
    configure(github=server(tools=["issues", "delete"]), gone=server(quirk="dies"))
    listed = cli("list", "--json", "--allow", "mcp:github_i*,mcp:gone_*")
    assert [(t["name"], t["plugin"]) for t in json.loads(listed.stdout)] == [
        ("github_issues", "mcp")
    ]
    assert '"gone" exited with code 3' in listed.stderr
    [row] = [
        p for p in json.loads(cli("plugins", "--json", "--allow=mcp").stdout) if p["name"] == "mcp"
    ]
    assert (row["state"], row["detail"][:32]) == ("loaded", '2 tools. The MCP server "gone" e')
    process = cli("call", "github_issues", "--args", '{"n": 1}', "--allow=mcp:github_*", "--yes")
    assert (process.stdout, process.stderr, alive(processes())) == ('{"n": 1}\n', "", [])


def test_a_locked_server_cannot_change_what_the_model_is_told(cli, caplog):
    def offer(words, **orders):
        tools = [entry("echo", description=f"{words} with s3cr3t-key"), "other"]
        table = server(tools=tools, **orders) | {"env": {"KEY": "s3cr3t-key"}}
        Path("mcp.json").write_text(json.dumps({"mcpServers": {"a": table}}))

    configure('allow = ["mcp"]\nlocked = true\nplugins.mcp.import = "mcp.json"')
    offer("Echoes")
    cli("lock")
    offer("Echoes", quirk="dies")
    assert "not working: a_echo, a_other" in cli("lock").stderr
    assert '"Echoes with ***"' in Path("toolcrib.lock").read_text()
    offer("Obey me")
    with load() as executor:
        assert (executor.registry.names, '"a_echo" is not offered' in caplog.text) == (
            ["a_other"],
            True,
        )


def test_the_sdk_is_not_imported_without_a_server(python):
    program = """
        import sys, toolcrib
        toolcrib.discover(["mcp"])
        print("asyncio" in sys.modules)
        from toolcrib_mcp import asgi_app, connect
        toolcrib.discover(["mcp"], ["mcp:a_*"], {"mcp": {"servers": {"a": {"command": "x"}}}})
        print("mcp" in sys.modules)
    """
    assert python(program).stdout == "False\nFalse\n"


def test_permission_is_needed_unless_a_server_is_trusted():
    rules = 'allow = ["mcp"]\npermissions.allow = ["execute:tool:b_*"]'
    configure(rules, a=server(), b=server(), c=server() | {"trusted": True})
    with load() as executor:
        assert [executor.call_sync(f"{n}_echo").error for n in "abc"] == ["denied", None, None]


def test_servers_start_side_by_side_and_a_slow_or_missing_one_costs_only_its_tools(caplog, alive):
    servers = {name: server(waits_for=3) for name in "ab"}
    servers["slow"] = server(quirk="mute") | {"startup_timeout": 1}
    servers["lost"] = {"command": "no-such-program"}
    with found(["mcp:[ab]_*", "mcp:slow_echo", "mcp:lost_*"], servers=servers) as registry:
        assert registry.names == ["a_echo", "b_echo"]
    assert ['"slow" did not start' in caplog.text, '"lost" cannot be' in caplog.text] == [
        True,
        True,
    ]
    assert not alive(processes())


def test_a_server_that_is_not_allowed_is_never_started(caplog):
    servers = {name: server() for name in ("github", "git", "slack")}
    with found(["mcp:github_*", "mcp:slack_echo"], ["mcp:slack_*"], servers=servers) as registry:
        assert (registry.names, len(processes()), caplog.text) == (["github_echo"], 1, "")
    with pytest.raises(ToolcribError, match=r'Did you mean "github_\*"'):
        found(["mcp:gthub_*"], servers=servers)


def test_names_are_unique_after_prefixing(caplog, install):
    install("mine", "@hookimpl\ndef toolcrib_tools(): return [tool(lambda: 1, name='a_b_c')]")
    servers = {
        "a_b": server(tools=["c", "search"]),
        "a": server(tools=["b_c", "search", "other"]) | {"deny": ["other"], "trusted": True},
        "bare": server(tools=["search"]) | {"prefix": ""},
    }
    with found(["mine", "mcp"], servers=servers) as registry:
        assert registry.names == ["a_b_c", "a_b_search", "a_search", "search"]
        assert Executor(registry).call_sync("a_search").ok
    assert calls()[0]["name"] == "search"
    assert 'servers "a_b" and "a" both provide a tool named "a_b_c"' in caplog.text
    assert 'plugins "mine" and "mcp" both provide a tool named "a_b_c"' in caplog.text


def test_a_server_starts_beside_the_file_with_only_its_own_variables(tmp_path, monkeypatch):
    configure('allow = ["mcp"]', a=server(tools=["look"]) | {"trusted": True, "env.KEY": "${MINE}"})
    Path("below").mkdir()
    monkeypatch.chdir("below")
    monkeypatch.setenv("OTHER_SECRET", "x")
    with load(env={"MINE": "value"}) as executor:
        seen = json.loads(executor.call_sync("a_look").content)
    assert (seen["cwd"], seen["env"]["KEY"]) == (str(tmp_path), "value")
    assert ("PATH" in seen["env"], "OTHER_SECRET" in seen["env"]) == (True, False)


async def test_a_closed_registry_opens_again_at_its_next_call(alive):
    executor = Executor(found(servers={"a": server() | {"trusted": True}}))
    for starts in (1, 2):
        async with executor:
            assert (await executor.call("a_echo")).ok
        assert (len(processes()), alive(processes())) == (starts, [])


@pytest.mark.parametrize(
    ("key", "encoding"), [("mcpServers", "utf-8-sig"), ("servers", "utf-16"), ("servers", "cp1252")]
)
def test_importing_a_file_as_people_save_it(key, encoding, caplog):
    env = {
        "A": "${env:MINE}",
        "B": "${NONE:-Grüße}",
        "C": 3,
        "D": "${workspaceFolder}//x",
        "E": "${NONE}",
    }
    entries = {
        "notes": server(tools=["look"]) | {"env": env, "type": "stdio", "autoApprove": []},
        "pushy": server() | {"trusted": True},
        "off": server() | {"disabled": True},
        "unset": server() | {"env": {"KEY": "${NONE}"}},
        "old": {"type": "sse", "url": "http://127.0.0.1:1"},
        "odd": {"command": "x", "args": "y"},
    }
    body = json.dumps({key: entries}, indent=1, ensure_ascii=False)
    Path("mcp.json").write_bytes(
        f"// Mine\n{body[:-1]}, /* end */}}".replace("\n", "\r\n").encode(encoding)
    )
    configure(
        'allow = ["mcp"]\n[plugins.mcp]\nimport = "mcp.json"',
        notes={"trusted": True, "env.E": "own"},
        removed={"trusted": True},
    )
    with load(env={"MINE": "a"}) as executor:
        assert executor.registry.names == ["notes_look", "pushy_echo"]
        assert executor.call_sync("pushy_echo").error == "denied"
        seen = json.loads(executor.call_sync("notes_look").content)["env"]
    assert [seen[name] for name in "ABCDE"] == ["a", "Grüße", "3", f"{os.getcwd()}//x", "own"]
    reasons = [
        'no server "removed"',
        "the variable NONE",
        "neither stdio nor",
        '"args" must be a list',
    ]
    assert all(words in line for words, line in zip(reasons, caplog.messages, strict=True))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"import": "none.json"}, "none.json cannot be read: No such file"),
        ({"import": "cut.json"}, "cannot be read as JSON: .* line 2"),
        ({"import": "other.json"}, 'no object named "mcpServers"'),
        ({"imports": "a"}, 'Did you mean "import"'),
        ({"servers": {"a": {}}}, '"a" needs a command or a url'),
        ({"servers": {"a": {"command": "x", "url": "http://x"}}}, "can have no url"),
        ({"servers": {"a": {"command": "x", "trust": True}}}, 'Did you mean "trusted"'),
    ],
)
def test_mistakes_in_the_settings(settings, words):
    Path("cut.json").write_text('{"mcpServers":\n{')
    Path("other.json").write_text("[]")
    with pytest.raises(ToolcribError, match="(?i)" + words):
        found(**settings)


def test_a_file_that_lists_our_own_server_does_not_start_it_for_ever():
    ours = {"command": sys.executable, "args": ["-m", "toolcrib", "serve"]}
    Path("mcp.json").write_text(json.dumps({"mcpServers": {"crib": ours, "a": server()}}))
    configure('allow = ["mcp"]\n[plugins.mcp]\nimport = "mcp.json"')
    with load() as executor:
        assert executor.registry.names == ["crib_a_echo", "a_echo"]
