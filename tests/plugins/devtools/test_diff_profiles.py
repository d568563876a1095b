"""`toolcrib lock` and `toolcrib diff`, for a configuration that has profiles."""

import json
from pathlib import Path

import pytest

from toolcrib import load

PLUGIN = """
    import os

    Settings = attrs.make_class("Settings", {"words": attrs.field(type=str, default="Works.")})
    toolcrib_settings = hookimpl(lambda: Settings)

    @hookimpl
    def toolcrib_tools(settings, host):
        if os.environ.get("BROKEN") == host.name:
            raise OSError("down")
        return tool(lambda: 0, name=f"use_{host.name}", description=settings.words)
"""
TEAM = """
allow = []
locked = true

[profiles.sales]
allow = ["shop"]

[profiles.dev]
allow = ["forge"]
plugins.forge.words = "Builds."
"""


@pytest.fixture(autouse=True)
def team(install):
    for name in "shop", "forge", "unused":
        install(name, PLUGIN)
    Path("toolcrib.toml").write_text(TEAM)


def locked_tools():
    return list(json.loads(Path("toolcrib.lock").read_text())["tools"])


def test_the_bare_commands_cover_each_profile_with_its_own_settings(cli):
    cli("lock")
    assert locked_tools() == ["use_forge", "use_shop"]
    assert load(profile="dev").registry.names == ["use_forge"]
    assert cli("diff").stderr == "Everything matches toolcrib.lock: 2 tools.\n"

    changed = cli("diff", "--json", TOOLCRIB_SHOP_WORDS="Sells.")
    assert [(row["tool"], row["kind"]) for row in json.loads(changed.stdout)] == [
        ("use_shop", "wording")
    ]
    Path("toolcrib.toml").write_text(TEAM.replace('["shop"]', "[]"))
    assert "Removed: use_shop" in cli("lock").stderr


@pytest.mark.parametrize(
    ("flags", "env"),
    [(["--profile=sales"], {}), (["--allow=shop"], {}), ([], {"TOOLCRIB_ALLOW": "shop"})],
)
def test_a_narrower_command_keeps_the_plugins_of_other_profiles(cli, flags, env):
    cli("lock")
    before = Path("toolcrib.lock").read_text()
    for command in "diff", "lock":
        process = cli(command, *flags, **env)
        assert process.returncode == 0
        assert "kept for other profiles: forge." in process.stderr
    assert Path("toolcrib.lock").read_text() == before


def test_a_profile_that_cannot_be_loaded_keeps_its_entries(cli):
    cli("lock")
    process = cli("lock", BROKEN="forge")
    assert (process.returncode, locked_tools()) == (0, ["use_forge", "use_shop"])
    assert 'The profile "dev" could not be checked' in process.stderr
    process = cli("diff", BROKEN="forge")
    assert (process.returncode, "use_forge: it could not be checked" in process.stdout) == (1, True)


def test_two_definitions_of_one_tool_are_reported(cli):
    Path("toolcrib.toml").write_text(TEAM + '[profiles.other]\nallow = ["forge"]')
    assert '"other" defines the tool "use_forge" differently' in cli("lock").stderr
    assert load(profile="dev").registry.names == ["use_forge"]
