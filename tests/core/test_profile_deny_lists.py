"""A profile's deny lists add to the file's."""

import json
from pathlib import Path

import pytest

from toolcrib import Permission, ToolcribError, load

GATE = """
    @attrs.frozen
    class Server:
        allow: list[str] = attrs.field(factory=list)
        deny: list[str] = attrs.field(factory=list)
        env: dict[str, str] = attrs.field(factory=dict)

    @attrs.frozen
    class Settings:
        servers: dict[str, Server]

    toolcrib_settings = hookimpl(lambda: Settings)
    toolcrib_tools = hookimpl(lambda settings: tool(lambda: settings.servers["a"], name="server"))
"""
ENV = {"COUNTER": "counter", "CALCULATOR": "calculator", "BOTH": "x, y", "EMPTY": "", "BAD": "[x"}


def load_profile(text):
    Path("toolcrib.toml").write_text(text)
    return load(profile="p", env=ENV)


@pytest.mark.parametrize(
    ("in_file", "in_profile", "offered"),
    [
        ('["counter"]', '["calculator"]', []),
        ('"${COUNTER}"', '["calculator"]', []),
        ('["counter"]', '"${CALCULATOR}"', []),
        ('"${COUNTER}"', '"${CALCULATOR}"', []),
        ('["counter"]', '"${EMPTY}"', ["calculator"]),
        ('["counter"]', "[]", ["calculator", "counter"]),
    ],
)
def test_the_deny_list(in_file, in_profile, offered):
    text = f'allow = ["calculator", "counter"]\ndeny = {in_file}\nprofiles.p.deny = {in_profile}'
    assert load_profile(text).registry.names == offered


@pytest.mark.parametrize(("in_file", "words"), [("${UNSET}", "UNSET"), ("${BAD}", "deny")])
def test_a_faulty_list_is_not_hidden_by_the_profile(in_file, words):
    with pytest.raises(ToolcribError, match=words):
        load_profile(f'deny = "{in_file}"\nprofiles.p.deny = ["counter"]')


@pytest.mark.parametrize(("rules", "expected"), [('["write:file:b"]', True), ("[]", False)])
def test_permission_rules(rules, expected):
    text = f'allow = []\npermissions.deny = ["write:file:a"]\nprofiles.p.permissions.deny = {rules}'
    permissions = load_profile(text).permissions
    for target in ("file:a", "file:b"):
        assert permissions.forbids(Permission("write", target)) == expected


@pytest.mark.parametrize(
    ("in_file", "in_profile", "denied"),
    [
        ('["x"]', '["x", "z"]', ["x", "z"]),
        ('"${BOTH}"', '["z"]', ["x", "y", "z"]),
        ('["x"]', "[]", []),
    ],
)
def test_lists_in_a_plugins_table(install, in_file, in_profile, denied):
    install("gate", GATE)
    executor = load_profile(f"""
        allow = ["gate"]
        [plugins.gate.servers]
        a = {{ allow = ["1"], deny = {in_file}, env.deny = "${{BOTH}}" }}
        [profiles.p.plugins.gate.servers]
        a = {{ allow = ["2"], deny = {in_profile}, env.deny = "${{COUNTER}}" }}
    """)
    server = executor.call_sync("server").value
    assert (server.allow, server.deny, server.env) == (["2"], denied, {"deny": "counter"})


def test_config_shows_each_sum_and_its_origins(cli):
    Path("toolcrib.toml").write_text("""
        allow = ["mcp"]
        deny = "${COUNTER}"
        permissions.deny = ["write:file:a"]
        plugins.mcp.servers.a = { command = "a", deny = ["x"] }
        plugins.mcp.servers.b = { command = "b", deny = ["x"] }
        plugins.mcp.servers.c = { command = "c", deny = "${UNSET}" }
        [profiles.p]
        deny = ["calculator"]
        permissions.deny = ["write:file:b"]
        plugins.mcp.servers = { a.deny = ["y"], b.deny = [], c.deny = ["y"] }
    """)
    report = json.loads(cli("config", "--json", "--profile=p", "--deny=http", **ENV).stdout)
    assert {
        each["key"]: (each["value"], " ".join(source["kind"] for source in each["sources"]))
        for each in report["values"]
        if each["key"].endswith("deny")
    } == {
        "deny": (["counter", "calculator", "http"], "file profile expansion flag"),
        "permissions.deny": (["write:file:a", "write:file:b"], "file profile"),
        "plugins.mcp.servers.a.deny": (["x", "y"], "file profile"),
        "plugins.mcp.servers.b.deny": ([], "profile"),
        "plugins.mcp.servers.c.deny": (["${UNSET}", "y"], "file profile expansion"),
    }


@pytest.mark.parametrize(
    ("file", "flags", "expected"),
    [
        ("tools", "--allow counter", "read erase counter"),
        ("tools", "--allow tools:read", "read"),
        ("tools", "--allow tools:read,*:erase", "read erase"),
        ("tools", "--allow tools --deny tools:erase", "read"),
        ("tools", "--allow tools --deny *:er*", "read"),
        ("tools", "--allow counter --deny tools", "counter"),
        ("tools", "--deny *", "read erase"),
        ("counter", "--allow counter --deny counter", "read erase"),
    ],
)
def test_the_lists_choose_among_the_tools_of_a_loaded_file(cli, file, flags, expected):
    Path(f"{file}.py").write_text(
        "from toolcrib import tool\n"
        "read = tool(lambda: 1, name='read')\n"
        "erase = tool(lambda: 1, name='erase')\n"
    )
    process = cli("list", "--json", "--load", f"{file}.py", *flags.split())
    assert [entry["name"] for entry in json.loads(process.stdout)] == expected.split()


def test_an_empty_variable_does_not_make_a_path_the_working_folder(caplog):
    Path("toolcrib.toml").write_text('allow = ["files"]\nplugins.files.roots = ["${SHARED}"]')
    assert load(env={"SHARED": ""}).registry.names == []
    assert "needs a path in ${SHARED}, which is empty" in caplog.text
