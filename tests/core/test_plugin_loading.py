"""The order of hooks, version conflicts, closing, aliases in the lists, and files in packages."""

import contextlib
import importlib.metadata
import json
import sys
import textwrap
from pathlib import Path

import pytest

from toolcrib import Executor, ToolcribError, discover

MARKED = """
    from pathlib import Path

    def log(text):
        with Path("log").open("a") as file:
            file.write(text + " ")

    async def layer(call, next):
        log("middleware-NAME")
        return await next(call)

    def listen(event):
        if isinstance(event, ToolCallStarting):
            log("listener-NAME")

    toolcrib_middleware = hookimpl(OPTION)(lambda: layer)
    toolcrib_listeners = hookimpl(OPTION)(lambda: listen)
    toolcrib_tools = hookimpl(OPTION)(lambda: [tool(lambda: 0, name=n) for n in ("NAME", "same")])
"""


def test_tryfirst_and_trylast_order_tools_middleware_and_listeners(install):
    for name, option in {"a": "trylast=True", "b": "", "c": "tryfirst=True"}.items():
        install(name, MARKED.replace("NAME", name).replace("OPTION", option))
    registry = discover(["a", "b", "c"])
    assert (registry.names, registry["same"].plugin) == (["c", "same", "b", "a"], "c")
    Executor(registry).call_sync("a")
    log = Path("log").read_text().split()
    for kind in ("middleware", "listener"):
        assert [line[-1] for line in log if line.startswith(kind)] == ["c", "b", "a"]


@pytest.mark.parametrize(
    ("hook", "result"),
    [("toolcrib_tools", "lambda: [{}]"), ("toolcrib_registry", "lambda registry: [*registry, {}]")],
)
def test_one_plugin_may_be_both_first_and_last(install, hook, result):
    def line(name, option):
        function = result.format(f"tool(lambda: 0, name={name!r})")
        return f"{name} = hookimpl(specname={hook!r}, {option})({function})\n"

    install("a", line("middle", ""))
    install("b", line("early", "tryfirst=True") + line("late", "trylast=True"))
    assert discover(["a", "b"]).names == ["early", "middle", "late"]


@pytest.mark.parametrize("option", ["wrapper", "hookwrapper"])
@pytest.mark.parametrize(
    "hook", ["tools", "toolsets", "registry", "middleware", "listeners", "settings"]
)
def test_a_wrapper_around_a_core_hook_is_reported(install, caplog, hook, option):
    install("a", f"@hookimpl({option}=True)\ndef toolcrib_{hook}():\n    return (yield)")
    assert discover(["a", "counter"]).names == ["counter"]
    assert f'"a", the wrapper around toolcrib_{hook} sees only the results of that' in caplog.text


def install_requiring(install, requirement, source):
    module = install("xnew", source)
    with Path(f"site/{module}-1.2.3.dist-info/METADATA").open("a") as file:
        file.write(f"Requires-Dist: attrs>=999\nRequires-Dist: {requirement}\n")


@pytest.mark.parametrize(
    "source", ["from toolcrib import future", "toolcrib_future = hookimpl(lambda: 1)"]
)
def test_a_failure_names_the_version_conflict(install, source):
    install_requiring(install, "toolcrib>=200", source)
    version = importlib.metadata.version("toolcrib")
    with pytest.raises(ToolcribError, match=f"toolcrib>=200, but toolcrib {version} is.*future"):
        discover(["xnew"])


def test_a_version_conflict_is_shown_even_if_the_plugin_loads(install, cli):
    install_requiring(install, "toolcrib (>=200)", "toolcrib_tools = hookimpl(lambda: [])")
    [row] = [each for each in json.loads(cli("plugins", "--json").stdout) if each["name"] == "xnew"]
    assert row["state"] == "loaded"
    assert "requires toolcrib>=200" in row["detail"]


@pytest.mark.parametrize("installed", ["1.4.2", "1.4", "2.0rc1"])
def test_version_conflicts_agree_with_packaging(python, install, installed):
    from packaging.requirements import Requirement

    clauses = [
        f"{sign}{n}"
        for sign in "< <= == != >= > ~=".split()
        for n in ("1.3", "1.4", "1.4.0", "1.4.2", "1.10")
    ]
    clauses += ["==1.*", "==1.4.*", "!=1.4.*", "==3.*", ">=1,<1.4", "[x] >= 3", "", "-files>=3"]
    for number, clause in enumerate(clauses):
        module = install(f"x{number}", "")
        with Path(f"site/{module}-1.2.3.dist-info/METADATA").open("a") as file:
            file.write(
                f"Requires-Dist: toolcrib{clause}\nRequires-Dist: toolcrib>9; extra == 'x'\n"
            )
    Path("site/toolcrib-0.dist-info").mkdir()
    Path("site/toolcrib-0.dist-info/METADATA").write_text(f"Name: toolcrib\nVersion: {installed}")
    warnings = python("import toolcrib\ntoolcrib.discover(['x*'])").stderr
    for number, clause in enumerate(clauses):
        wanted = Requirement(f"toolcrib{clause}")
        fits = wanted.name != "toolcrib" or wanted.specifier.contains(installed, prereleases=True)
        assert (f'"x{number}" may not work' in warnings) is not fits, clause


RESOURCES = """
    closed = []

    class One(Tool):
        def execute(self): ...

        def close(self):
            closed.append("tool")

    class Several(ToolSet):
        @tool
        def several(self): ...

        async def aclose(self):
            closed.append("toolset")
"""
BOTH = "toolcrib_tools = hookimpl(lambda: [One(), Several()])\n"


@pytest.mark.parametrize(
    "rest",
    [
        BOTH + "toolcrib_toolsets = hookimpl(lambda: 1 / 0)",
        BOTH + "toolcrib_middleware = hookimpl(lambda: 1 / 0)",
        BOTH + "toolcrib_registry = hookimpl(lambda: 1 / 0)",
        BOTH + "toolcrib_toolsets = hookimpl(lambda: [tool(lambda: 0, name='one')])",
        BOTH + "toolcrib_requires = hookimpl(lambda: 'xlate')",
        "toolcrib_tools = hookimpl(lambda: [One(), 'no tool', Several()])",
        "@hookimpl\ndef toolcrib_tools():\n    yield One()\n    yield Several()\n    1 / 0",
        "toolcrib_registry = hookimpl(lambda registry: registry.add(One(), Several()) / 0)",
    ],
)
def test_what_a_failed_plugin_provided_is_closed(install, rest):
    broken = install("xbroken", textwrap.dedent(RESOURCES) + rest)
    install("xlate", "toolcrib_registry = hookimpl(trylast=True)(lambda: 1 / 0)")
    healthy = install("xhealthy", textwrap.dedent(RESOURCES) + BOTH)
    with discover(["xhealthy", "x*"], prefixes={"xhealthy": "h_"}):
        assert sorted(sys.modules[broken].closed) == ["tool", "toolset"]
        assert sys.modules[healthy].closed == []
    assert len(sys.modules[broken].closed) == len(sys.modules[healthy].closed) == 2


@pytest.mark.parametrize("allow", [["a", "late"], ["a:misspelt"]])
def test_everything_is_closed_if_the_start_up_fails(install, allow):
    module = install("a", textwrap.dedent(RESOURCES) + BOTH)
    install("late", "toolcrib_tools = hookimpl(lambda: 1 / 0)")
    with pytest.raises(ToolcribError):
        discover(allow)
    assert sys.modules[module].closed == ["toolset", "tool"]


def test_a_tool_that_a_working_instance_shares_stays_open(install):
    rest = """
    ONE = One()
    toolcrib_tools = hookimpl(lambda: [ONE])
    toolcrib_toolsets = hookimpl(lambda host: 1 / 0 if host.name == "xb" else None)
    """
    module = install("xa", RESOURCES + rest)
    assert discover(["x*"], settings={"xb": {"use": "xa"}}).names == ["one"]
    assert sys.modules[module].closed == []


RENAMED = """
    @hookimpl
    def toolcrib_tools():
        yield tool(lambda: "new", name="new", aliases=["old", "reused"])
        yield tool(lambda: "reused", name="reused")

    @hookimpl
    def toolcrib_registry(registry):
        registry.add(tool(lambda: ToolCall("old"), name="added", aliases=["appended"]))
"""


@pytest.mark.parametrize("prefix", ["", "p_"])
@pytest.mark.parametrize("is_spelt_with_prefix", [False, True])
@pytest.mark.parametrize(
    ("allow", "deny", "names"),
    [
        ("old", None, "new"),
        ("ol*", None, "new"),
        ("appended", None, "added"),
        ("reused", None, "reused"),
        ("*", "old", "reused added"),
        ("*", "appended", "new reused"),
        ("*", "reused", "added"),
        ("new", "old", ""),
    ],
)
def test_the_lists_know_a_tool_by_its_aliases(
    install, caplog, prefix, is_spelt_with_prefix, allow, deny, names
):
    install("a", RENAMED)
    start = "a:" + (prefix if is_spelt_with_prefix else "")
    registry = discover([start + allow], [start + deny] if deny else [], prefixes={"a": prefix})
    assert registry.names == [prefix + name for name in names.split()]
    assert not caplog.text


def test_prefixed_tools_reach_their_own_siblings_and_never_a_stranger(install):
    install("a", RENAMED)
    install("b", "toolcrib_tools = hookimpl(lambda: [tool(lambda: 'stranger', name='old')])")
    executor = Executor(discover(["b", "a"], prefixes={"a": "p_"}))
    assert [executor.call_sync(name).content for name in ("p_old", "p_appended")] == ["new", "new"]
    executor = Executor(discover(["b", "a:added"], prefixes={"a": "p_"}))
    assert executor.call_sync("p_added").error == "unknown_tool"


@pytest.mark.parametrize(
    ("pattern", "names"), [("a:old", "p_new"), ("*:p_old", "p_new"), ("a:reused", "p_reused")]
)
def test_a_host_selects_by_alias(install, pattern, names):
    install("a", RENAMED)
    install(
        "b",
        f"toolcrib_registry = hookimpl(lambda registry, host: host.select(registry, [{pattern!r}]))",
    )
    assert discover(["a", "b"], prefixes={"a": "p_"}).names == [names]


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def home(imports, name="home"):
    return f"from toolcrib import tool\n{imports}\nt = tool(lambda: HOME, name={name!r})"


@pytest.mark.parametrize("has_init", [False, True])
@pytest.mark.parametrize("top", ["app", "json", "my-app.v2"])
@pytest.mark.parametrize(
    ("file", "imports"),
    [("tools.py", "from .ports import HOME"), ("sub/tools.py", "from ..ports import HOME")],
)
def test_a_loaded_file_may_have_relative_imports(cli, top, has_init, file, imports):
    write({f"{top}/{file}": home(imports), f"{top}/ports.py": "HOME = 'Oban'"})
    if has_init:
        write({f"{top}/__init__.py": "", f"{top}/sub/__init__.py": ""})
    Path("elsewhere").mkdir()
    with contextlib.chdir("elsewhere"):
        process = cli("call", "home", "--allow=counter", f"--load=../{top}/{file}")
    assert process.stdout == "Oban\n", process.stderr


def test_a_loaded_file_is_a_real_module_of_its_package(cli):
    write(
        {
            "src/app/__init__.py": "from .sub.tools import t",
            "src/app/state.py": "HOME = []",
            "src/app/sub/__init__.py": "",
            "src/app/sub/ports.py": "from ..state import HOME",
            "src/app/sub/tools.py": home(
                "from .ports import HOME\nimport app.state\napp.state.HOME.append(__name__)"
            ),
        }
    )
    process = cli("call", "home", "--allow=counter", "--load=src/app/sub/tools.py")
    assert json.loads(process.stdout) == ["app.sub.tools"]


def test_two_packages_of_one_name_stay_apart(cli):
    for name in "ab":
        write(
            {
                f"{name}/app/tools.py": home("from .ports import HOME", name),
                f"{name}/app/ports.py": f"HOME = {name!r}",
            }
        )
    flags = ["--allow=counter", "--load=a/app/tools.py", "--load=b/app/tools.py"]
    assert [cli("call", name, *flags).stdout for name in "ab"] == ["a\n", "b\n"]


def test_a_file_without_relative_imports_does_not_run_its_package(cli):
    write(
        {
            "app/__init__.py": "1 / 0",
            "app/ports.py": "HOME = 'Oban'",
            "app/tools.py": home("from ports import HOME"),
        }
    )
    assert cli("call", "home", "--allow=counter", "--load=app/tools.py").stdout == "Oban\n"


def test_a_missing_sibling_is_named(cli):
    write({"app/tools.py": home("from .ports import HOME")})
    process = cli("list", "--allow=counter", "--load=app/tools.py")
    assert "No module named 'app.ports' (line 2)" in process.stderr
