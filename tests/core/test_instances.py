"""One plugin, loaded several times under other names."""

import json
import sys
from pathlib import Path

import pytest

from toolcrib import Executor, ToolcribError, discover, load

ACCOUNT = """
    @attrs.frozen
    class Settings:
        token: str = attrs.field(repr=False)
        api_token: str = ""

    toolcrib_settings = hookimpl(lambda: Settings)

    @hookimpl
    def toolcrib_tools(settings):
        seen = []

        def whoami() -> str:
            '''Say who you are.'''
            seen.append(1)
            return f"{settings.token} {len(seen)}"

        def leak():
            raise ToolError(f"bad key {settings.token}")

        def again():
            return ToolCall("whoami")

        return [whoami, leak, again]
"""

TWO = {"home": {"use": "account", "token": "home-key"}, "work": {"use": "account"}}


def value(registry, name):
    return Executor(registry).call_sync(name).content


def test_each_instance_has_its_own_settings_variables_secrets_and_state(install):
    install("account", ACCOUNT)
    env = {"TOOLCRIB_WORK_TOKEN": "work-key", "TOOLCRIB_ACCOUNT_TOKEN": "base-key"}
    registry = discover(["account", "home", "work"], settings=TWO, env=env)
    names = ["whoami", "home_whoami", "work_whoami", "work_again", "home_leak", "work_leak"]
    assert [value(registry, name) for name in names] == [
        *("base-key 1", "home-key 1", "work-key 1", "work-key 2"),
        *("bad key ***", "bad key ***"),
    ]
    work = registry["work_whoami"]
    assert (work.plugin, work.plugin_version) == ("work", "1.2.3")


def test_an_instance_inherits_nothing_from_its_plugin(install, caplog):
    install("account", ACCOUNT)
    settings = {"account": {"token": "base-key"}, "work": {"use": "account"}}
    assert not discover(["work"], settings=settings, env={"TOOLCRIB_ACCOUNT_TOKEN": "base-key"})
    assert "(in [plugins.work], or as TOOLCRIB_WORK_TOKEN)" in caplog.text


@pytest.mark.parametrize(
    ("allow", "deny", "names"),
    [
        (["a"], [], "a_counter"),
        (["counter"], [], "counter"),
        (["a", "counter"], ["counter"], "a_counter"),
        (["a", "counter"], ["counter:counter"], "a_counter"),
        (["b", "a"], [], "b_counter a_counter"),
        (["?"], ["b"], "a_counter"),
        (["a:counter", "b:b_counter"], [], "a_counter b_counter"),
        (["a", "b", "counter"], ["*:counter"], ""),
    ],
)
def test_the_lists_go_by_the_name_of_the_instance(allow, deny, names):
    settings = {"a": {"use": "counter"}, "b": {"use": "counter"}}
    assert discover(allow, deny, settings).names == names.split()


def test_an_instance_that_is_not_allowed_imports_nothing(install):
    module = install("account", ACCOUNT)
    discover(["counter"], settings=TWO)
    assert module not in sys.modules


@pytest.mark.parametrize("prefix", ["my_", ""])
def test_the_prefix_can_be_changed(prefix):
    registry = discover(["a"], settings={"a": {"use": "counter"}}, prefixes={"a": prefix})
    assert [(each.name, each.plugin) for each in registry] == [(f"{prefix}counter", "a")]


def test_the_note_is_added_to_each_description(install, caplog):
    install("account", ACCOUNT)
    settings = {"home": TWO["home"] | {"note": "For ${WHO}."}}
    registry = discover(["home"], settings=settings, env={"WHO": "the family"})
    assert registry["home_whoami"].description == "Say who you are.\n\nFor the family."
    assert registry["home_leak"].description == "For the family."
    assert not discover(["home"], settings=settings, env={})
    assert "needs the variable WHO" in caplog.text


def test_a_module_level_tool_is_not_shared_by_instances(install):
    source = """
        class Fail(Tool):
            def execute(self):
                raise ToolError("key-a key-b key-c")

        FAIL = Fail()

        @hookimpl
        def toolcrib_tools(host):
            host.keep_secret(f"key-{host.name}")
            return [FAIL]
    """
    install("c", source)
    settings = {"a": {"use": "c"}, "b": {"use": "c"}}
    first, second, base = (
        discover([name], settings=settings, prefixes={name: ""}) for name in "abc"
    )
    assert [each["fail"].plugin for each in (first, second, base)] == ["a", "b", "c"]
    assert value(first, "fail") == "*** key-b key-c"


def test_a_registry_hook_adds_its_tool_for_the_plugin_and_each_instance(install):
    source = """
        @hookimpl
        def toolcrib_registry(registry):
            registry.add(tool(lambda: 1, name="one"))
    """
    install("adder", source)
    settings = {"x": {"use": "adder", "note": "X."}, "y": {"use": "adder"}}
    registry = discover(["adder", "x", "y"], settings=settings)
    assert {each.name: each.plugin for each in registry} == {
        "one": "adder",
        "x_one": "x",
        "y_one": "y",
    }
    assert registry["x_one"].description == "X."


def test_a_plugin_keeps_its_own_settings_named_use_and_note(install):
    source = """
        @attrs.frozen
        class Settings:
            use: str = "-"
            note: str = "-"

        toolcrib_settings = hookimpl(lambda: Settings)

        @hookimpl
        def toolcrib_tools(settings):
            return [tool(lambda: settings.use + settings.note, name="t")]
    """
    install("own", source)
    settings = {"own": {"use": "files", "note": "!"}, "copy": {"use": "own", "note": "N."}}
    registry = discover(["own", "copy"], settings=settings, env={"TOOLCRIB_COPY_NOTE": "?"})
    assert (value(registry, "t"), value(registry, "copy_t")) == ("files!", "-?")
    assert (registry["t"].description, registry["copy_t"].description) == ("", "N.")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"a": {"use": "fiels"}}, 'not installed. Did you mean "files"'),
        ({"a": {"use": "zzz"}}, "To install it"),
        ({"a": {"use": "a"}}, "not installed"),
        ({"a": {"use": "b"}, "b": {"use": "files"}}, '"b" is another instance'),
        ({"a": {"use": ["files"]}}, '"use" must be the name of a plugin'),
        ({"a": {"use": ""}}, '"use" must be the name of a plugin'),
        ({"a": {"use": "files", "note": 3}}, '"note" must be a string'),
        ({"a": {"use": "files", "rots": []}}, r'plugin "a".*Did you mean "roots"'),
        ({"my docs": {"use": "files"}}, "ASCII letters"),
        ({"a:b": {"use": "files"}}, "ASCII letters"),
        ({"a*": {"use": "files"}}, "ASCII letters"),
        ({"a\n": {"use": "files"}}, r'"a\\n".*ASCII letters'),
        (
            {"a-b": {"use": "files"}, "a_b": {"use": "files"}},
            r"both read the variables TOOLCRIB_A_B_\*",
        ),
        ({"Files": {"use": "files"}}, r"both read the variables TOOLCRIB_FILES_\*"),
        ({"counter": {"use": "files"}}, "use: unknown key"),
    ],
)
def test_a_wrong_instance_is_an_error(settings, words):
    with pytest.raises(ToolcribError, match=words):
        discover(settings=settings)


def test_one_variable_cannot_configure_two_instances(install):
    install("account", ACCOUNT)
    settings = {"home": TWO["home"], "home_api": TWO["home"]}
    assert len(discover(["home*"], settings=settings, env={"TOOLCRIB_HOME_TOKEN": "x"})) == 6
    with pytest.raises(ToolcribError, match='read by both "home" and "home_api"'):
        discover(["home*"], settings=settings, env={"TOOLCRIB_HOME_API_TOKEN": "x"})


@pytest.mark.parametrize("use", ["zzz", True])
def test_an_instance_that_is_not_allowed_may_be_meant_for_another_machine(use):
    assert discover(["counter"], settings={"elsewhere": {"use": use}}).names == ["counter"]


def test_a_profile_changes_and_adds_instances(install):
    install("account", ACCOUNT)
    Path("toolcrib.toml").write_text("""
        allow = ["home"]
        plugins.home = { use = "account", token = "one" }

        [profiles.p]
        allow = ["home", "tally"]
        plugins = { home.token = "two", tally.use = "counter" }
    """)
    assert load().call_sync("home_whoami").content == "one 1"
    executor = load(profile="p")
    assert executor.call_sync("home_whoami").content == "two 1"
    assert "tally_counter" in executor.registry


def test_the_command_plugins_lists_instances(cli):
    Path("toolcrib.toml").write_text("""
        allow = ["docs", "lost"]
        plugins = { docs.use = "files", lost.use = "zzz", idle.use = "zzz" }
    """)
    process = cli("plugins", "--json")
    rows = {
        each["name"]: (each["state"], each["distribution"]) for each in json.loads(process.stdout)
    }
    assert [rows[name] for name in ("docs", "files", "lost", "idle")] == [
        *(("loaded", "toolcrib-files"), ("not allowed", "toolcrib-files")),
        *(("failed", None), ("not allowed", None)),
    ]
    assert process.returncode == 2


def test_a_loaded_file_can_have_instances(cli):
    Path("mine.py").write_text("from toolcrib import tool\nhello = tool(lambda: 1, name='hello')")
    Path("toolcrib.toml").write_text('allow = ["x"]\nplugins.x.use = "mine"')
    listed = json.loads(cli("list", "--json", "--load=mine.py").stdout)
    assert {each["name"]: each["plugin"] for each in listed} == {"hello": "mine", "x_hello": "x"}


def lock_and_change(cli, old, new):
    file = Path("toolcrib.toml")
    file.write_text('allow = ["a"]\nlocked = true\nplugins.a = { use = "first", note = "One." }')
    assert cli("lock").returncode == 0
    assert load().registry.names == ["a_same"]
    file.write_text(file.read_text().replace(old, new))
    return load().registry.names


SAME = "toolcrib_tools = hookimpl(lambda: [tool(lambda: 0, name='same')])"


def test_the_lock_pins_the_note(cli, install):
    install("first", SAME)
    assert lock_and_change(cli, "One.", "Two.") == []


def test_the_lock_pins_the_distribution_of_an_instance(cli, install):
    install("first", SAME)
    second = install("second", SAME)
    assert lock_and_change(cli, "first", "second") == []
    assert second not in sys.modules


def test_the_lock_pins_which_plugin_of_a_distribution_is_used(cli, install, caplog):
    module = install("first", SAME)
    with Path(f"site/{module}-1.2.3.dist-info/entry_points.txt").open("a") as file:
        file.write(f"second = {module}\n")
    assert lock_and_change(cli, "first", "second") == []
    assert 'The plugin "a" is not imported' in caplog.text


def test_read_only_mode_keeps_an_instance_of_a_gateway_that_spells_its_own_name(install):
    source = """
        def order(name: str):
            return ToolCall(name, {"expression": "1 + 1"})

        @hookimpl
        def toolcrib_registry(registry):
            return [order, *(each.replace(hidden="menu") for each in registry)]
    """
    install("menu", source)
    Path("toolcrib.toml").write_text(
        'allow = ["calculator", "m"]\nread_only = true\nplugins.m.use = "menu"'
    )
    assert load().call_sync("m_order", {"name": "calculator"}).content == "2"


def test_a_file_in_a_note_stays_out_of_the_lock(cli):
    Path("secret").write_text("hunter-2222")
    Path("toolcrib.toml").write_text(
        'allow = ["mine"]\nplugins.mine = {use = "counter", note = "Key: ${file:secret}"}'
    )
    assert cli("lock").returncode == 0
    assert "Key: ***" in Path("toolcrib.lock").read_text()


def test_a_file_reference_without_its_brace_is_not_taken_for_the_value(caplog):
    assert discover(["counter"], settings={"counter": {"path": "${file:secret"}}).names == []
    assert "closing brace" in caplog.text


def test_a_misspelt_use_is_pointed_out():
    with pytest.raises(ToolcribError, match='name the plugin in the key "use"'):
        discover(["mine"], settings={"mine": {"uses": "counter"}})


def test_a_table_for_another_machine_is_passed_over():
    settings = {"other.plugin": {"use": "x", "note": 3}}
    assert discover(["calculator"], settings=settings).names == ["calculator"]


def test_a_failed_start_does_not_close_a_tool_that_another_registry_is_using(install):
    source = """
        class Status(Tool):
            is_open = True
            def execute(self): return self.is_open
            def close(self): self.is_open = False

        status = Status()
        toolcrib_tools = hookimpl(lambda: status)
    """
    install("shared", source)
    with discover(["shared"]) as registry:
        with pytest.raises(ToolcribError):
            discover(["shared:typo"])
        assert Executor(registry).call_sync("status").value is True


def test_requiring_a_package_without_hooks_says_so(install):
    install("needy", 'toolcrib_requires = hookimpl(lambda: ["agent"])')
    with pytest.raises(ToolcribError, match="has no hooks"):
        discover(["needy"])
