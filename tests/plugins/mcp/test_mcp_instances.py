"""Instances of the plugin, each with servers of its own."""

import json

from mock_mcp import command, processes
from toolcrib import Executor, Permissions, discover


def instance(key, **orders):
    program, *args = command(tools=["look"], **orders)
    notes = {"command": program, "args": args, "env": {"KEY": key}}
    return {"use": "mcp", "servers": {"notes": notes}}


def test_two_instances_with_a_server_of_the_same_name(alive):
    settings = {"home": instance("home-key"), "work": instance("work-key")}
    permissions = Permissions(allow=["execute:tool:*"], deny=["execute:tool:home_*"])
    with Executor(
        discover(["home", "work"], settings=settings), permissions=permissions
    ) as executor:
        assert [(each.name, each.plugin) for each in executor.registry] == [
            ("home_notes_look", "home"),
            ("work_notes_look", "work"),
        ]
        seen = json.loads(executor.call_sync("work_notes_look").content)
        assert (seen["name"], seen["env"]["KEY"]) == ("look", "work-key")
        assert executor.call_sync("home_notes_look").error == "denied"
        assert len(alive(processes())) == 2
    assert alive(processes()) == []


def test_only_the_allowed_instance_starts_its_server():
    settings = {"home": instance("home-key"), "work": instance("work-key")}
    with discover(["work:work_notes_*", "mcp"], settings=settings) as registry:
        assert (registry.names, len(processes())) == (["work_notes_look"], 1)


def test_a_failure_names_the_instance(caplog):
    settings = {"home": instance("home-key", quirk="dies"), "work": instance("work-key")}
    with discover(["home", "work"], settings=settings) as registry:
        assert registry.names == ["work_notes_look"]
    [warning] = caplog.messages
    assert warning.startswith('The MCP server "notes" in [plugins.home] exited')
    assert "home-key" not in warning


def test_a_token_in_an_instance_is_not_ignored_silently(caplog):
    discover(["work"], settings={"work": {"use": "mcp", "token": "a-long-token"}})
    assert "no effect in [plugins.work]" in caplog.text
