"""What plugins share in one assembly, what they keep apart, and gateways."""

import json
import sys
import tomllib
from pathlib import Path

import pytest

import toolcrib
from toolcrib import Executor, ToolcribError, discover, hookimpl, load, tool
from toolcrib.testing import assemble

GREETER = """
    @attrs.frozen
    class Settings:
        word: str

    toolcrib_settings = hookimpl(lambda: Settings)

    @hookimpl
    def toolcrib_tools(settings, host):
        host.report(f"I say {settings.word}.")
        return [tool(lambda: settings.word, name="greet")]
"""

NOTES = """
    @hookimpl
    def toolcrib_tools():
        return [
            tool(lambda: "read", name="read_note", read_only=True),
            tool(lambda: "erased", name="erase_note"),
        ]
"""

MENU = """
    def order(name: str):
        return ToolCall(name)

    @hookimpl
    def toolcrib_tools():
        return [tool(lambda: 0, name="reset_menu"), tool(lambda: 0, name="purge", hidden=True)]

    @hookimpl
    def toolcrib_registry(registry):
        return [order, *(t if t.hidden else t.replace(hidden="menu") for t in registry)]
"""


def test_two_entry_points_may_name_one_module(install, caplog):
    module = install("english", GREETER)
    with Path(f"site/{module}-1.2.3.dist-info/entry_points.txt").open("a") as file:
        file.write(f"french = {module}\n")
    registry = discover(
        ["english", "french"],
        settings={"english": {"word": "hello"}, "french": {"word": "salut"}},
        prefixes={"french": "fr_"},
    )
    answers = {each.plugin: Executor(registry).call_sync(each.name).value for each in registry}
    assert answers == {"english": "hello", "french": "salut"}
    assert caplog.messages == ["I say hello.", "I say salut."]


def test_scripts_and_an_installed_plugin_may_share_a_name(cli, install):
    install("notes", NOTES)
    for folder in ("a", "b"):
        Path(folder).mkdir()
        Path(folder, "notes.py").write_text(f"""
from __future__ import annotations
import attrs
from toolcrib import hookimpl, tool

Only_{folder} = int

@attrs.frozen
class Settings:
    size: Only_{folder} = 1

toolcrib_settings = hookimpl(lambda: Settings)
toolcrib_tools = hookimpl(lambda: [tool(lambda: 0, name="{folder}")])
""")
    process = cli("plugins", "--json", "--allow=notes", "--load=a/notes.py", "--load=b/notes.py")
    details = [each["detail"] for each in json.loads(process.stdout) if each["name"] == "notes"]
    assert details == ["1 tool", "1 tool", "2 tools"]


@pytest.mark.parametrize("fault", ["def toolcrib_tools(setings): ...", "def toolcrib_zzz(): ..."])
def test_a_failed_registration_leaves_nothing_behind(install, caplog, fault):
    install("xbroken", f"toolcrib_listeners = hookimpl(lambda: [print])\n@hookimpl\n{fault}")
    install("xnotes", NOTES)
    executor = Executor(discover(["x*"]))
    assert executor.registry.names == ["read_note", "erase_note"]
    assert not executor.handlers()
    assert len(caplog.records) == 1


def test_a_wrapper_wraps_only_its_own_plugin(install):
    install("notes", NOTES)
    source = """
        toolcrib_tools = hookimpl(lambda: [tool(lambda: 0, name="own")])

        @hookimpl(wrapper=True, specname="toolcrib_tools")
        def rename():
            results = yield
            return [ToolRegistry(results).prefixed("wrapped_")]
    """
    install("wrapping", source)
    assert discover(["notes", "wrapping"]).names == ["read_note", "erase_note", "wrapped_own"]


def test_hooks_may_be_methods_of_any_kind():
    class Plugin:
        @hookimpl
        def toolcrib_tools(self, settings=None):
            return [tool(lambda: 0, name="from_instance")]

        @hookimpl
        @staticmethod
        def toolcrib_toolsets():
            return [tool(lambda: 0, name="from_static")]

        @hookimpl
        @classmethod
        def toolcrib_registry(cls, registry):
            registry.add(tool(lambda: 0, name="from_class"))

    assert assemble(Plugin()).names == ["from_instance", "from_static", "from_class"]


def test_only_registry_hooks_run_again_after_a_plugin_is_left_out(install, caplog):
    source = """
        calls = []

        @hookimpl
        def toolcrib_tools():
            calls.append("tools")
            return [tool(lambda: 0, name="same")]

        @hookimpl
        def toolcrib_registry(registry):
            calls.append(registry.names)
    """
    watcher = install("xa", source)
    install("xb", "toolcrib_tools = hookimpl(lambda: [tool(lambda: 0, name='same')])")
    assert discover(["x*"]).names == ["same"]
    assert sys.modules[watcher].calls == ["tools", ["same"]]

    sys.modules[watcher].calls.clear()
    caplog.clear()
    install("xc", NOTES + "\n    toolcrib_registry = hookimpl(lambda: 1 / 0)")
    assert discover(["x*"]).names == ["same"]
    assert sys.modules[watcher].calls == ["tools", ["same", "read_note", "erase_note"], ["same"]]
    assert caplog.text.count("both provide a tool") == 1


def test_wrong_settings_are_found_before_any_plugin_makes_its_tools(install):
    install(
        "early",
        "toolcrib_tools = hookimpl(lambda: Path('started').touch())\nfrom pathlib import Path",
    )
    install("late", GREETER)
    with pytest.raises(ToolcribError, match='Did you mean "word"'):
        discover(["early", "late"], settings={"late": {"wrod": "hi"}})
    assert not Path("started").exists()


@pytest.mark.parametrize("exception", ["OSError", "NeedsSettingsError"])
def test_a_kept_secret_is_hidden_when_the_same_hook_fails(install, caplog, exception):
    source = f"""
        @hookimpl
        def toolcrib_tools(host):
            host.keep_secret("t-s3cret")
            raise {exception}("needs more than t-s3cret")
    """
    install("xleaky", source)
    discover(["x*"], settings={"xleaky": {}})
    assert "needs more than ***" in caplog.text
    assert "s3cret" not in caplog.text


def test_read_only_mode_keeps_the_entrance_of_any_gateway(install):
    install("notes", NOTES)
    install("menu", MENU)
    Path("toolcrib.toml").write_text('allow = ["notes", "menu"]\nread_only = true')
    executor = load()
    assert executor.registry.names == ["order", "read_note"]
    assert executor.call_sync("order", {"name": "read_note"}).content == "read"
    for name in ("erase_note", "reset_menu", "purge"):
        assert executor.call_sync("order", {"name": name}).error == "unknown_tool"


def test_read_only_mode_drops_a_gateway_that_leads_to_no_read_only_tool(install):
    install("notes", NOTES)
    install("menu", MENU)
    Path("toolcrib.toml").write_text('allow = ["notes:erase_note", "menu"]\nread_only = true')
    assert load().registry.names == []


def test_one_lock_holds_with_a_gateway_and_without_it(cli, install, caplog):
    install("notes", NOTES)
    install("menu", MENU)
    Path("toolcrib.toml").write_text('allow = ["notes", "menu"]\nlocked = true')
    cli("lock")
    entries = json.loads(Path("toolcrib.lock").read_text())["tools"]
    assert [name for name, entry in entries.items() if "hidden" in entry] == ["purge"]
    assert len(load().registry) == len(entries)
    assert load(env={"TOOLCRIB_ALLOW": "notes"}).registry.names == ["read_note", "erase_note"]
    assert caplog.text == ""


def test_the_catalog_of_install_hints_agrees_with_the_plugins():
    catalog = tomllib.loads(Path(toolcrib.__file__).with_name("_catalog.toml").read_text("utf-8"))
    projects = sorted(Path(__file__).parents[2].glob("plugins/*/pyproject.toml"))
    assert list(catalog) == [file.parent.name for file in projects]
    for file in projects:
        entry = catalog[file.parent.name]
        groups = tomllib.loads(file.read_text("utf-8"))["project"].get("entry-points", {})
        assert set(entry.get("commands", ())) == set(groups.get("toolcrib.commands", ()))
        assert entry.get("has_hooks", True) == ("toolcrib.plugins" in groups)
