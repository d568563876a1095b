"""What users get: built distributions, in new environments outside the checkout."""

import json
import os
import re
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import portalocker
import pytest

from installing import Environment, commit_all, run, shell

pytestmark = [pytest.mark.install, pytest.mark.timeout(600)]

ROOT = Path(__file__).parents[2]
PLUGINS = sorted(path.parent.name for path in ROOT.glob("plugins/*/pyproject.toml"))
# For each plugin: the siblings it declares, a use of it, and words from that use.
USES = {
    "calculator": ([], ["call", "calculator", "expression=2^10"], "1024"),
    "code": ([], ["call", "run_code", "code=await echo()", "--load", "echo.py"], "heard"),
    "counter": ([], ["call", "counter", "action=increment"], "Counter is now 1"),
    "files": ([], ["call", "read_file", "path=bad.gguf"], "GGUF"),
    "http": ([], ["call", "http_request", "method=GET", "url={url}"], "Status: 200"),
    "websearch": ([], ["call", "web_search", "query=a"], "Title: hello"),
    "database": ([], ["call", "database_query", "query=SELECT 6*7", "database=d"], "[42]"),
    "agent": ([], ["run", "hi", "--model", "openai-chat:m", "--base-url", "{url}"], "hello"),
    "mcp": ([], ["call", "self_echo", "--yes"], "heard"),
    "bridges": ([], ["list"], "No tool plugin"),
    "devtools": ([], ["check", "devtools"], "0 errors"),
    "finder": ([], ["find", "echoes", "--load", "echo.py"], "echo"),
    "celery": ([], ["call", "echo", "--load", "echo.py"], "The broker cannot be reached"),
    "otel": ([], ["call", "echo", "--load", "echo.py"], "heard"),
    "policy": ([], ["logs"], "There is no audit log"),
    "results": ([], ["call", "read_result", "id=x"], "it has expired"),
    "shell": ([], ["call", "run_command", "command=echo hello", "--yes"], "hello\n[Exit"),
    "openapi": (["http"], ["call", "get_greeting"], "hello"),
    "local": (["agent"], ["run", "hi", "--model", "local:bad.gguf"], "llama.cpp cannot load"),
}


@pytest.fixture(scope="module")
def wheels(clone, tmp_path_factory, worker_id):
    """The wheels by name, beside their sdists. One xdist worker builds them for all."""
    own_folder = tmp_path_factory.getbasetemp()
    shared = own_folder if worker_id == "master" else own_folder.parent
    dist = shared / "dist"
    with portalocker.Lock(shared / "dist.lock", timeout=600):
        if not dist.exists():
            run("uv", "build", "--all-packages", "--python", sys.executable, cwd=clone)
            (clone / "dist").rename(dist)
    return {path.name.partition("-")[0].rpartition("_")[2]: path for path in dist.glob("*.whl")}


def test_distributions_hold_only_their_own_package(wheels):
    assert sorted(wheels) == sorted([*PLUGINS, "toolcrib"])
    for wheel in wheels.values():
        package = wheel.name.partition("-")[0]
        with zipfile.ZipFile(wheel) as archive:
            assert f"{package}/py.typed" in archive.namelist()
            has_manifest = f"{package}/toolcrib-manifest.json" in archive.namelist()
            assert has_manifest == (package != "toolcrib")
            assert {name.split("/")[0].split("-")[0] for name in archive.namelist()} == {package}
    with tarfile.open(next(wheels["toolcrib"].parent.glob("toolcrib-*.tar.gz"))) as archive:
        assert {name.split("/")[1] for name in archive.getnames() if name.count("/") > 1} == {
            "core"
        }


def test_every_sdist_has_its_manifest(wheels):
    for name in PLUGINS:
        with tarfile.open(next(wheels[name].parent.glob(f"toolcrib_{name}-*.tar.gz"))) as archive:
            manifest = f"/toolcrib_{name}/toolcrib-manifest.json"
            assert any(member.endswith(manifest) for member in archive.getnames()), name


def test_the_core_works_alone_and_plugins_come_and_go(wheels, tmp_path):
    environment = Environment(tmp_path / "venv")
    environment.uv("install", wheels["toolcrib"])
    process = environment.toolcrib("list")
    assert (process.returncode, "pip install" in process.stderr) == (0, True)
    assert wheels["files"].name in environment.toolcrib("list", "--allow", "files").stderr
    assert "Sunny in Oban" in run(environment.python, ROOT / "docs/examples/definitions.py").stdout
    environment.uv("install", wheels["calculator"], wheels["counter"])
    assert environment.tools() == ["calculator", "counter"]
    environment.uv("uninstall", "toolcrib-calculator")
    assert environment.tools() == ["counter"]


@pytest.mark.parametrize("plugin", PLUGINS)
def test_a_plugin_needs_only_what_it_declares(wheels, plugin, tmp_path, serve):
    siblings, arguments, words = USES[plugin]
    environment = Environment(tmp_path / "venv")
    environment.uv("install", *(wheels[name] for name in ["toolcrib", *siblings, plugin]))
    modules = [
        f"toolcrib_{plugin}.{path.stem}"
        for path in ROOT.glob(f"plugins/{plugin}/toolcrib_*/*.py")
        # These need an extra; the last is imported only for an agent's events.
        if not path.stem.startswith(("_postgres", "_to_", "_from_", "_meanings", "_runs"))
    ]
    run(environment.python, "-c", f"import {', '.join(modules)}")
    Path("bad.gguf").write_bytes(b"GGUF")
    Path("d.db").touch()
    Path("api.yaml").write_text("openapi: 3.1.0\npaths: {/greeting: {get: {}}}")
    Path("echo.py").write_text(
        "from toolcrib import tool\necho = tool(lambda: 'heard', name='echo')"
    )
    reply = {
        "choices": [{"message": {"content": "hello"}}],
        "results": [{"title": "hello", "url": "u"}],
    }
    url = serve(lambda request: (200, {}, json.dumps(reply).encode()))
    settings = {
        "http": 'hosts = ["127.0.0.1"]',
        "websearch": f'url = "{url}"',
        "celery": f'broker = "{url.replace("http", "redis")}"\nremote = ["echo"]',
        "openapi": f'spec = "api.yaml"\nbase_url = "{url}"',
        "code": "enabled = true",
        "shell": "sandbox = false",
        "database": 'databases = {d = "d.db"}',
        "mcp": f"servers.self = {{command = '{environment.scripts / 'toolcrib'}', "
        "args = ['serve', '--load', 'echo.py']}",
    }
    Path("toolcrib.toml").write_text(
        f"[plugins.{plugin}]\n{settings[plugin]}" if plugin in settings else ""
    )
    process = environment.toolcrib(*(argument.format(url=url) for argument in arguments))
    assert words in process.stdout + process.stderr
    assert (
        json.loads(environment.toolcrib("plugins", plugin, "--json").stdout)["source"] == "manifest"
    )


@pytest.mark.parametrize(
    ("extra", "names"),
    [
        ("langchain", "from_langchain, to_langchain as to"),
        ("openai-agents", "to_openai_agents as to"),
        ("pydantic-ai", "to_pydantic_ai as to"),
    ],
)
def test_a_bridge_needs_only_its_extra(wheels, extra, names, tmp_path):
    environment = Environment(tmp_path / "venv")
    environment.uv("install", wheels["toolcrib"], f"{wheels['bridges']}[{extra}]")
    program = f"from toolcrib_bridges import {names}\ndef ping(): ...\nprint(bool(to([ping])))"
    assert run(environment.python, "-c", program).stdout == "True\n"


def test_the_ag_ui_bridge_needs_only_its_extra_and_the_agent(wheels, tmp_path):
    environment = Environment(tmp_path / "venv")
    environment.uv("install", wheels["toolcrib"], wheels["agent"], f"{wheels['bridges']}[ag-ui]")
    run(environment.python, "-c", "from toolcrib_bridges import to_ag_ui")


def test_plugins_that_need_conflicting_libraries_share_a_registry(wheels, tmp_path):
    """The recipe of the MCP plugin's README."""

    def package(name, version, source, needs="", entry=""):
        folder = tmp_path / f"{name}-{version}"
        folder.mkdir()
        (folder / f"{name}.py").write_text(source)
        (folder / "pyproject.toml").write_text(
            'build-system = {requires = ["hatchling"], build-backend = "hatchling.build"}\n'
            f'[project]\nname = "{name}"\nversion = "{version}"\ndependencies = [{needs}]\n' + entry
        )
        return folder

    def plugin(name, version):
        source = (
            "import crib_test_library as library, toolcrib\n@toolcrib.hookimpl\n"
            f"def toolcrib_tools(): return [toolcrib.tool(lambda: library.V, name='{name}_v')]"
        )
        entry = f'entry-points."toolcrib.plugins".{name} = "{name}"'
        return [
            package(name, 1, source, f'"crib_test_library=={version}"', entry),
            package("crib_test_library", version, f"V = {version}"),
        ]

    old, new = plugin("legacy", 1), plugin("modern", 2)
    main, apart = Environment(tmp_path / "main"), Environment(tmp_path / "apart")
    main.uv("install", wheels["toolcrib"], wheels["mcp"], *new)
    apart.uv("install", wheels["toolcrib"], wheels["mcp"], *old)
    with pytest.raises(AssertionError, match="unsatisfiable"):
        main.uv("install", "--offline", *new, old[0])
    Path("toolcrib.toml").write_text(f"""
        allow = ["modern", "mcp"]
        [plugins.mcp.servers.legacy]
        command = "apart/{apart.scripts.name}/toolcrib"
        args = ["serve", "--allow", "legacy"]
        prefix = ""
        trusted = true
    """)
    program = (
        "import toolcrib\nwith toolcrib.load() as e:\n"
        "    print({name: e.call_sync(name).content for name in e.registry.names})"
    )
    process = run(main.python, "-c", program)
    assert process.stdout + process.stderr == "{'modern_v': '2', 'legacy_v': '1'}\n"


def test_pip_installs_from_git(clone, tmp_path):
    url = f"git+{clone.as_uri()}"
    environment = Environment(tmp_path / "venv", "--seed")
    run(environment.python, "-m", "pip", "install", url, f"{url}#subdirectory=plugins/calculator")
    assert environment.toolcrib("call", "calculator", "expression=6*7").stdout == "42\n"


def sources(clone, wheels, kind, *plugins):
    url = f"git+{clone.as_uri()}"
    return {
        "folders": [clone, *(clone / "plugins" / name for name in plugins)],
        "wheels": [wheels[name] for name in ("toolcrib", *plugins)],
        "git": [url, *(f"{url}#subdirectory=plugins/{name}" for name in plugins)],
    }[kind]


@pytest.mark.parametrize(
    ("kind", "name"), [("folders", "tides"), ("wheels", "a" * 40), ("git", "my-git")]
)
def test_a_new_plugin_passes_its_own_ci_untouched(clone, wheels, kind, name, tmp_path, monkeypatch):
    environment = Environment(tmp_path / "venv")
    environment.uv("install", *sources(clone, wheels, kind, "devtools"))
    assert environment.toolcrib("new", name).returncode == 0
    monkeypatch.chdir(f"toolcrib-{name}")
    steps = re.findall(r"- run: (.*)", Path(".github/workflows/ci.yml").read_text())
    steps = steps if kind == "wheels" else steps[-1:]  # the others are the same from any source
    env = {"UV_PYTHON": sys.executable, "UV_PROJECT_ENVIRONMENT": ".venv"}
    for step in [*steps, "uv build --wheel", "uv run toolcrib list"]:
        process = shell(step, **env)
        assert process.returncode == 0, process.stdout
    assert f"{name.replace('-', '_')}_greet" in process.stdout


def test_installing_a_new_plugin_from_git_keeps_the_users_core(clone, wheels, tmp_path):
    publisher = Environment(tmp_path / "publisher")
    publisher.uv("install", *sources(clone, wheels, "git", "devtools"))
    assert publisher.toolcrib("new", "tides").returncode == 0
    commit_all("toolcrib-tides")
    plugin = f"git+{Path('toolcrib-tides').absolute().as_uri()}"
    run("git", "clone", clone, "fork")
    commit_all("fork")
    core = f"git+{Path('fork').absolute().as_uri()}"

    user = Environment(tmp_path / "user-venv")
    user.uv("install", core)
    for packages in ([plugin], ["--reinstall-package=toolcrib-tides", core, plugin]):
        user.uv("install", *packages)
        assert f"toolcrib @ {core}@" in run("uv", "pip", "freeze", "--python", user.python).stdout
    assert user.tools() == ["tides_greet"]
    label = json.loads(user.toolcrib("plugins", "tides", "--json").stdout)
    assert (label["source"], label["tools"][0]["name"]) == ("manifest", "tides_greet")


@pytest.mark.parametrize(
    "options",
    [["--editable"], ["--link-mode=symlink"], ["--config-settings=editable_mode=strict", "-e"]],
    ids=["import hook", "linked to a cache", "linked to the source"],
)
def test_a_manifest_is_found_however_the_package_is_installed(wheels, options, tmp_path):
    package = Path("project/lib")
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("open('imported', 'w')")
    (package / "hooks.py").touch()
    shutil.copy(ROOT / "plugins/calculator/toolcrib_calculator/toolcrib-manifest.json", package)
    Path("project/pyproject.toml").write_text("""
        build-system = {requires = ["setuptools"], build-backend = "setuptools.build_meta"}
        [project]
        name = "sums"
        version = "1"
        entry-points."toolcrib.plugins".sums = "sums.hooks"
        [tool.setuptools]
        packages = ["sums"]
        package-dir = {sums = "lib"}
        package-data = {sums = ["*.json"]}
    """)
    environment = Environment(tmp_path / "venv")
    environment.uv("install", wheels["toolcrib"], *options, "./project")
    label = json.loads(environment.toolcrib("plugins", "sums", "--json").stdout)
    assert (label["source"], Path("imported").exists()) == ("manifest", False)


@pytest.mark.parametrize(
    ("installer", "kind"),
    [
        ("pip", "wheels"),
        ("uv pip", "folders"),
        ("uv tool", "git"),
        ("uv tool", "folders"),
        ("uv tool", "editable"),
        ("pipx", "wheels"),
    ],
)
def test_the_command_in_a_message_installs_what_is_missing(
    clone, wheels, installer, kind, tmp_path
):
    core, counter = sources(clone, wheels, kind.replace("editable", "folders"), "counter")
    edit = "-editable" * (kind == "editable")
    environment = Environment(tmp_path / "my venv", *["--seed"] * (installer == "pip"))
    env = dict.fromkeys(("UV_TOOL_BIN_DIR", "PIPX_BIN_DIR"), str(environment.scripts))
    env |= dict.fromkeys(("UV_TOOL_DIR", "PIPX_HOME", "PIPX_MAN_DIR"), str(tmp_path / "tools"))
    env |= {
        "UV_PYTHON": sys.executable,
        "PATH": f"{environment.scripts}{os.pathsep}{os.environ['PATH']}",
    }
    if installer == "pipx":
        environment.uv("install", "pipx")
    process = shell(
        {
            "pip": f"python -m pip install {core} {counter}",
            "uv pip": f"uv pip install --python '{environment.python}' {core} {counter}",
            "uv tool": f"uv tool install {edit and '-e'} {core} --with{edit} '{counter}'",
            "pipx": f"pipx install {core} && pipx inject toolcrib {counter}",
        }[installer],
        **env,
    )
    assert process.returncode == 0, process.stdout
    for missing in (["call", "calculator", "expression=1"], ["new", "tides"])[
        : 1 + (installer == "uv tool")
    ]:
        command = environment.toolcrib(*missing).stderr.splitlines()[-1]
        assert f"{installer} {'inject' if installer == 'pipx' else 'install'} " in command
        process = shell(command, **env)
        assert environment.toolcrib(*missing).returncode == 0, (command, process.stdout)
    assert environment.tools() == ["calculator", "counter"]
