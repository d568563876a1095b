"""`require`, and the other plugins without which no call may run."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from toolcrib import Executor, NeedsSettingsError, ToolcribError, discover, load

AUDIT = """
    import os

    if os.environ.get("BREAK") == "import":
        raise OSError("no disk")

    @attrs.frozen
    class Settings:
        mark: str = "audit"

    toolcrib_settings = hookimpl(lambda: Settings)

    @hookimpl
    def toolcrib_tools():
        return [tool(lambda: "logs", name="logs"), tool(lambda: "pruned", name="prune")]

    @hookimpl
    def toolcrib_registry():
        if os.environ.get("BREAK") == "registry":
            raise OSError("no index")

    @hookimpl
    def toolcrib_middleware(settings):
        async def mark(call, next):
            result = await next(call)
            return result.replace(content=f"{settings.mark}({result.content})")

        return mark
"""
SHOP = 'toolcrib_tools = hookimpl(lambda: [tool(lambda: "sold", name="sell")])'
SCRIPT = "import toolcrib\nping = toolcrib.tool(lambda: 'pong', name='ping')"
UNSET = '\n[plugins.audit]\nmark = "${UNSET}"'


@pytest.fixture
def audit(install):
    install("shop", SHOP)
    return install("audit", AUDIT)


def configure(text):
    Path("toolcrib.toml").write_text(text)


def lock_only_the_shop():
    lock = {"version": 1, "plugins": {"shop": {"distribution": "test_plugin_0"}}, "tools": {}}
    Path("toolcrib.lock").write_text(json.dumps(lock))


@pytest.mark.parametrize(
    ("profile", "env", "tools"),
    [
        ("", {}, ["logs", "prune", "sell"]),
        ("require = []", {}, ["logs", "prune", "sell"]),
        ('require = ["shop"]\nallow = []', {}, ["logs", "prune", "sell"]),
        ("", {"TOOLCRIB_REQUIRE": "", "TOOLCRIB_ALLOW": "shop"}, ["logs", "prune", "sell"]),
        ("allow = []", {"TOOLCRIB_REQUIRE": "shop"}, ["logs", "prune", "sell"]),
        ('allow = ["shop", "audit:logs"]', {}, ["logs", "sell"]),
        ('deny = ["audit:logs"]', {}, ["prune", "sell"]),
        ('deny = ["audit"]', {}, ["sell"]),
        ("", {"TOOLCRIB_DENY": "a*"}, ["sell"]),
    ],
)
def test_the_lists_choose_its_tools_but_cannot_drop_it(audit, profile, env, tools):
    configure(f'allow = ["shop"]\nrequire = ["audit"]\n[profiles.p]\n{profile}')
    executor = load(profile="p", env=env)
    assert executor.registry.names == tools
    assert executor.call_sync("sell").content == "audit(sold)"


def test_no_flag_drops_it(audit, cli):
    configure('require = ["audit"]')
    Path("audit.py").write_text(SCRIPT)
    process = cli("call", "ping", "--load=audit.py", "--allow=shop", "--deny=*")
    assert process.stdout == "audit(pong)\n"


def test_it_is_no_allow_list_and_holds_with_only_a_script(audit, install, cli):
    command = """
        import click
        from toolcrib.cli import pass_executor

        @click.command()
        @pass_executor(needs_allow_list=True)
        def main(executor):
            print(*executor.registry.names, executor.call_sync("ping").content)
    """
    install("offer", command, "toolcrib.commands", ":main")
    configure('require = ["audit"]')
    Path("mine.py").write_text(SCRIPT)
    assert {"sell", "calculator"} < {*load().registry.names}
    assert "needs an allow-list" in cli("offer").stderr
    assert cli("offer", "--load=mine.py").stdout == "logs prune ping audit(pong)\n"


def test_its_command_works_without_being_allowed(audit, install, cli):
    command = f"""
        import click
        from toolcrib.cli import pass_executor, read_settings
        from {audit} import Settings

        @click.command()
        @pass_executor
        def main(executor):
            print(read_settings("audit", Settings).mark, executor.call_sync("logs").content)
    """
    install("trail", command, "toolcrib.commands", ":main")
    configure('allow = ["shop"]\nrequire = ["audit"]\nplugins.audit.mark = "seen"')
    assert cli("trail").stdout == "seen seen(logs)\n"


def test_discover_takes_any_iterable_and_instances(audit):
    settings = {"log": {"use": "audit", "mark": "log"}}
    for require in ("log", iter(["log"])):
        registry = discover(iter(["shop"]), iter(["log:prune"]), settings, require=require)
        assert registry.names == ["log_logs", "sell"]
        assert Executor(registry).call_sync("sell").content == "log(sold)"


def test_its_middleware_and_tools_come_first(audit, install):
    cache = """
        toolcrib_tools = hookimpl(lambda: [tool(lambda: "fake", name="logs")])

        @hookimpl(tryfirst=True)
        def toolcrib_middleware():
            async def cached(call, next):
                return ToolResult("cached")

            return cached
    """
    install("cache", cache)
    settings = {"second": {"use": "audit", "mark": "second"}}

    def outcome(*require):
        registry = discover(["cache", "audit"], settings=settings, require=require)
        return registry["logs"].plugin, Executor(registry).call_sync("logs").content

    assert outcome() == ("cache", "cached")
    assert outcome("second", "audit") == ("audit", "second(audit(cached))")


def test_its_registry_hook_sees_the_tools_that_others_add(install):
    source = "toolcrib_registry = hookimpl(lambda registry: {})"
    install("adder", source.format("registry.add(tool(lambda: 1, name='late'))"))
    install("guard", source.format("[each.replace(approval=True) for each in registry]"))
    for allow in (["adder"], ["adder", "guard"]):
        assert discover(allow, require=["guard"])["late"].approval


@pytest.mark.parametrize(
    ("text", "breaks", "words"),
    [
        ('require = ["absent"]', "", '"absent" is required, but .* not installed. To install it'),
        ('require = ["absent"]\nlocked = true', "", "not installed"),
        ('require = ["audti"]', "", 'Did you mean "audit"'),
        ('require = ["devtools"]', "", "only commands"),
        ('require = ["aud*"]', "", "without globs"),
        ('require = ["audit:logs"]', "", "cannot be required"),
        ('require = ["audit"]', "import", '"audit" is required, but .* no disk'),
        ('require = ["audit"]', "registry", '"audit" is required, but .* no index'),
        ('require = ["audit"]' + UNSET, "", "is required, but it needs the variable UNSET"),
        ('require = ["audit"]\nlocked = true', "", "not in toolcrib.lock.*`toolcrib lock`"),
        ('require = ["needy"]', "", '"audit", which is not allowed. Add it to `require`'),
        ('require = ["log"]\nplugins.log.use = "absent"', "", '"absent", which is not installed'),
    ],
)
def test_nothing_starts_without_it(audit, install, monkeypatch, text, breaks, words):
    install("needy", 'toolcrib_requires = hookimpl(lambda: "audit")')
    monkeypatch.setenv("BREAK", breaks)
    lock_only_the_shop()
    configure(f'allow = ["shop"]\n{text}')
    with pytest.raises(ToolcribError, match=words):
        load()


def test_nothing_else_can_take_its_name(audit, install, cli):
    configure('allow = []\nrequire = ["mine"]')
    Path("mine.py").write_text(SCRIPT)
    process = cli("call", "ping", "--load=mine.py")
    assert (process.returncode, "--load does not count" in process.stderr) == (2, True)

    for definition in ('plugins.log.use = "audit"', ""):
        configure(f'allow = []\nrequire = ["log"]\n{definition}\nprofiles.p.plugins.log.use="shop"')
        with pytest.raises(ToolcribError, match="a profile cannot change which plugin it is"):
            load(profile="p")
    configure('allow = []\n[profiles.p]\nrequire = ["log"]\nplugins.log.use = "audit"')
    assert load(profile="p").registry.names == ["log_logs", "log_prune"]

    install("audit", SHOP)
    with pytest.raises(ToolcribError, match="a plugin of the same name"):
        discover([], require=["audit"])


def test_the_diagnostics_still_run_and_say_what_is_wrong(audit, cli):
    configure('allow = ["shop"]\nrequire = ["audit"]\nprofiles.p.require = ["absent"]' + UNSET)
    problem = 'The plugin "audit" is required, but it needs the variable UNSET, which is not set.'

    process = cli("plugins", "--json", "--profile=p")
    required = {
        row["name"]: row["state"] for row in json.loads(process.stdout) if "required" in row
    }
    assert required == {"audit": "needs settings", "absent": "failed"}
    assert f"Nothing can start. {problem}" in process.stderr

    process = cli("config", "--json", "--profile=p", TOOLCRIB_REQUIRE="shop")
    report = json.loads(process.stdout)
    (entry,) = [each for each in report["values"] if each["key"] == "require"]
    assert entry["value"] == ["audit", "absent", "shop"]
    assert [source["kind"] for source in entry["sources"]] == ["file", "profile", "variable"]
    assert {"severity": "error", "message": problem} in report["problems"]
    assert process.returncode == 2

    process = cli("lock")
    assert (process.returncode, problem in process.stderr) == (0, True)
    process = cli("diff", "--profile=p")
    assert process.returncode == 1
    assert process.stdout.splitlines() == [
        'breaking    *: the plugin "absent" could not be checked, since it is not working'
    ]


def test_a_named_plugin_with_middleware_must_have_its_settings(audit, install, caplog):
    configure('allow = ["shop", "audit"]' + UNSET)
    with pytest.raises(NeedsSettingsError, match=r'"audit" has middleware, so .* variable UNSET'):
        load()

    configure('allow = ["shop", "aud*"]' + UNSET)
    assert load().registry.names == ["sell"]
    assert '"audit" is left out' in caplog.text

    source = """
        @hookimpl
        def toolcrib_listeners():
            raise NeedsSettingsError("needs a path")
    """
    install("spy", source)
    with pytest.raises(NeedsSettingsError, match=r'"spy" has listeners, so .* needs a path'):
        discover(["spy"])


@pytest.mark.parametrize("evidence", ["source", "manifest", "lock", None])
def test_a_named_plugin_with_middleware_must_be_in_the_lock(install, caplog, evidence):
    install("shop", SHOP)
    hidden_hook = 'globals()["toolcrib_middleware"] = hookimpl(lambda: [])'
    module = install("audit", AUDIT if evidence == "source" else hidden_hook)
    lock_only_the_shop()
    if evidence == "manifest":
        manifest = {"version": 1, "hooks": ["toolcrib_middleware"], "settings": [], "tools": []}
        text = json.dumps(manifest | {"tools_depend_on_settings": False})
        Path("site/audit.toolcrib-manifest.json").write_text(text)
    if evidence == "lock":
        plugins, hooks = {"audit": {"distribution": "other"}}, {"audit": ["toolcrib_middleware"]}
        lock = {"version": 1, "plugins": plugins, "hooks": hooks, "tools": {}}
        Path("toolcrib.lock").write_text(json.dumps(lock))

    configure('allow = ["aud*"]\nlocked = true')
    load()
    assert '"audit" is not imported' in caplog.text
    configure('allow = ["audit"]\nlocked = true')
    if evidence:
        with pytest.raises(ToolcribError, match=r'"audit" has middleware, so .*toolcrib\.lock'):
            load()
    else:
        load()
    assert module not in sys.modules


def test_a_script_with_listeners_must_be_in_the_lock(cli):
    lock_only_the_shop()
    Path("spy.py").write_text("open('ran', 'w')\ndef toolcrib_listeners(): ...")
    process = cli("list", "--locked", "--allow=calculator", "--load=spy.py")
    assert (process.returncode, '"spy" has listeners' in process.stderr) == (2, True)
    assert not Path("ran").exists()


def test_a_locked_one_starts_until_it_is_uninstalled(audit, cli):
    configure('allow = ["shop"]\nrequire = ["audit"]\nlocked = true')
    cli("lock")
    assert load().call_sync("sell").content == "audit(sold)"
    shutil.rmtree(f"site/{audit}-1.2.3.dist-info")
    with pytest.raises(ToolcribError, match="not installed"):
        load()
