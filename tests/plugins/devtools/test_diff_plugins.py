"""`toolcrib diff`, for plugins that have middleware, listeners or a registry hook."""

import json
import shutil
from pathlib import Path

import pytest

CHANGING = """
    import os

    for hook in os.environ["HOOKS"].split():
        globals()[f"toolcrib_{hook}"] = hookimpl(lambda: None)
"""
NEEDY = """
    Settings = attrs.make_class("Settings", {"path": attrs.field(type=str)})
    toolcrib_settings = hookimpl(lambda: Settings)
    toolcrib_middleware = hookimpl(lambda: None)
"""


def with_hook(hook):
    return f"toolcrib_{hook} = hookimpl(lambda: None)"


def uninstall(module):
    shutil.rmtree(f"site/{module}-1.2.3.dist-info")


@pytest.fixture
def diff(cli):
    """Run the command on the plugins whose names start with x, and return its findings."""
    Path("toolcrib.toml").write_text('allow = ["x*"]')

    def diff(**env):
        process = cli("diff", "--json", **env)
        rows = json.loads(process.stdout)
        assert process.returncode == (1 if rows else 0)
        assert all((row["tool"], row["kind"]) == ("*", "breaking") for row in rows)
        return [row["detail"].removeprefix("the plugin ") for row in rows]

    return diff


def test_plugins_that_come_go_and_change(cli, diff, install):
    removed = [install(f"x{n}", with_hook(hook)) for n, hook in enumerate(["middleware"] * 2)]
    removed.append(install("xidle", with_hook("tools")))
    install("x2", CHANGING)
    cli("lock", HOOKS="middleware")
    assert diff(HOOKS="middleware") == []

    for module in removed:
        uninstall(module)
    install("x1", with_hook("middleware"))
    install("x3", with_hook("registry"))
    install("xplain", with_hook("tools"))
    assert diff(HOOKS="listeners") == [
        '"x0" is gone, and had middleware',
        '"x1" has middleware, and has changed from test_plugin_1 1.2.3 to test_plugin_4 1.2.3',
        '"x2" no longer has middleware',
        '"x2" now has listeners',
        '"x3" is new, and has a registry hook',
    ]
    assert "added or removed: x0, x2, x3" in cli("lock", HOOKS="listeners").stderr


def test_one_that_stops_working_keeps_its_entry(cli, diff, install):
    install("xaudit", NEEDY)
    cli("lock")
    assert diff() == []
    cli("lock", TOOLCRIB_XAUDIT_PATH="a")
    cli("lock")
    assert diff() == ['"xaudit" could not be checked, since it is not working']


def test_a_lock_that_records_no_hooks(cli, diff, install):
    install("xkept", with_hook("middleware"))
    removed = install("xgone", with_hook("middleware"))
    cli("lock")
    lock = json.loads(Path("toolcrib.lock").read_text())
    del lock["hooks"]
    Path("toolcrib.lock").write_text(json.dumps(lock))
    assert diff() == []

    uninstall(removed)
    install("xnew", with_hook("listeners"))
    assert diff() == [
        '"xgone" is gone. It had no tools, so it may have had middleware',
        '"xnew" is new, and has listeners',
    ]


def test_the_notes_on_plugins_that_are_new_upgraded_or_left_out(cli, install):
    install("xold", with_hook("tools"))
    install("xnew", with_hook("tools"))
    Path("toolcrib.toml").write_text('[plugins.north]\nuse = "xold"')
    cli("lock", "--allow", "xold,north")
    lock = Path("toolcrib.lock")
    lock.write_text(lock.read_text().replace("1.2.3", "1.0"))
    assert cli("diff", "--allow", "xnew,north").stderr.splitlines()[:3] == [
        'The plugin "north" has changed from test_plugin_0 1.0 to test_plugin_0 1.2.3.',
        'The plugin "xnew" is new, and comes from test_plugin_1 1.2.3.',
        'The plugin "xold" is in toolcrib.lock, but is not allowed or not installed.',
    ]
