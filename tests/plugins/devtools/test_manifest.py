"""`toolcrib manifest`, and how `check` keeps a manifest current."""

import json
import shutil
from pathlib import Path

import pytest

PLUGINS = Path(__file__).parents[3] / "plugins"
OURS = sorted(path.parent.name for path in PLUGINS.glob("*/pyproject.toml"))

TRACKER = """
    import os, pathlib, sys
    from typing import Annotated

    @attrs.frozen
    class Login:
        password: str = attrs.field(repr=False)

    @attrs.frozen(kw_only=True)
    class Settings:
        base_url: Annotated[str, "Where the service is"]
        token: str = attrs.field(repr=False)
        team: str = attrs.field(metadata={"examples": ["T-1"]})
        key: str = attrs.field(default="defaultkey", repr=False)
        mirror: str = "https://mirror.example/?key=defaultkey"
        login: Login = Login("nested-password-1")
        owner: str = os.environ.get("TRACKER_OWNER", "nobody")
        cache: pathlib.Path = pathlib.Path.home() / "cache"
        data: pathlib.Path = pathlib.Path(__file__).parent / "data"
        python: str = sys.executable
        labels: frozenset[str] = frozenset("abcdefgh")
        project: str = "WEB"

        def __attrs_post_init__(self):
            if not self.base_url.startswith("https://") or not self.team.startswith("T-"):
                raise ValueError("base_url or team is wrong")

    toolcrib_settings = hookimpl(lambda: Settings)

    @hookimpl
    def toolcrib_tools(settings):
        description = f"Search {settings.project} with {settings.key} in {os.getcwd()}."
        return [tool(lambda: 0, name="search", description=description)]
"""
PING = 'toolcrib_tools = hookimpl(lambda: [tool(lambda: 0, name="ping", description="Ping.")])\n'


@pytest.fixture
def write(cli):
    """Write a plugin's manifest, and return what `toolcrib plugins NAME` then shows."""

    def write(name, **env):
        process = cli("manifest", name, **env)
        assert process.returncode == 0, process.stderr
        return json.loads(cli("plugins", name, "--json").stdout)

    return write


def test_a_manifest_has_nothing_of_the_publishers(install, write, tmp_path):
    install("tracker", TRACKER)
    Path("toolcrib.toml").write_text(
        'plugins.tracker = {project = "PRIVATE", token = "PRIVATE-1"}\nprefixes.tracker = "PRIVATE"'
    )
    write("tracker", TRACKER_OWNER="PRIVATE", TOOLCRIB_TRACKER_PROJECT="PRIVATE")
    text = Path("site/tracker.toolcrib-manifest.json").read_text()
    for private in ("PRIVATE", "defaultkey", "nested-password", str(tmp_path), "1.2.3"):
        assert private not in text

    Path("toolcrib.toml").unlink()
    label = write("tracker")
    assert Path("site/tracker.toolcrib-manifest.json").read_text() == text
    defaults = {setting["name"]: setting["default"] for setting in label["settings"]}
    assert [defaults[key] for key in ("owner", "cache", "data", "python")] == [
        "nobody",
        "~/cache",
        "<package>/data",
        "python",
    ]
    assert [each["name"] for each in label["settings"] if each["secret"]] == ["token", "key"]
    assert label["required_settings"] == ["base_url", "token", "team"]
    assert [tool["description"] for tool in label["tools"]] == ["Search WEB with *** in .."]


@pytest.mark.parametrize(
    "settings",
    [
        """
        import dataclasses
        @dataclasses.dataclass
        class Settings:
            "Attributes:\\n    size: How many"
            size: int
            from_: list[str] = dataclasses.field(default_factory=list)
            apiKey: str = dataclasses.field(default="s3cr3t-1", repr=False)
        """,
        """
        import pydantic
        class Settings(pydantic.BaseModel):
            size: int = pydantic.Field(ge=5, description="How many")
            from_: list[str] = pydantic.Field(default_factory=list, alias="from")
            api_key: str = pydantic.Field("s3cr3t-1", repr=False, alias="apiKey")
        """,
        """
        import pydantic
        class Settings(pydantic.BaseModel):
            size: int = pydantic.Field(gt=5, description="How many")
            from_: list[str] = []
            apiKey: pydantic.SecretStr | None = "s3cr3t-1"
        """,
    ],
    ids=["dataclass", "pydantic", "SecretStr"],
)
def test_each_kind_of_settings_class(install, write, settings):
    install("kinds", f"{settings}toolcrib_settings = hookimpl(lambda: Settings)\n        {PING}")
    label = write("kinds")
    assert [(s["name"], s["default"], s["secret"]) for s in label["settings"]] == [
        ("size", None, False),
        ("from", [], False),
        ("apiKey", None, True),
    ]
    assert label["settings"][0]["description"] == "How many"
    assert (len(label["tools"]), label["tools_depend_on_settings"]) == (1, False)
    assert "s3cr3t" not in Path("site/kinds.toolcrib-manifest.json").read_text()


def needy(field, condition):
    return f"""
        @attrs.frozen
        class Settings:
            {field}

        toolcrib_settings = hookimpl(lambda: Settings)

        @hookimpl
        def toolcrib_tools(settings):
            if not ({condition}):
                raise NeedsSettingsError("needs a real token")
            return [tool(lambda: 0, name="ping")]
    """


def test_a_token_that_is_optional_only_in_its_type(install, write):
    field = "token: str | None = attrs.field(default=None, repr=False)"
    install("needy", needy(field, "settings.token"))
    assert [tool["name"] for tool in write("needy")["tools"]] == ["ping"]


def test_a_plugin_that_refuses_placeholders_still_gets_its_settings_listed(install, cli, write):
    install("needy", needy("token: str", "settings.token.startswith('tk-')"))
    warning = cli("manifest", "needy").stderr
    assert ("needs a real token" in warning, '"examples"' in warning) == (True, True)
    label = write("needy")
    assert (len(label["settings"]), label["tools"]) == (1, [])
    assert label["tools_depend_on_settings"]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import no_such_module", "no_such_module"),
        ("toolcrib_tools = hookimpl(lambda: 1 / 0)", "ZeroDivisionError"),
        ("import os; os._exit(3)", "status 3"),
    ],
)
def test_a_broken_plugin_keeps_its_old_manifest(install, cli, source, words):
    install("broken", source)
    file = Path("site/broken.toolcrib-manifest.json")
    file.write_text("old")
    process = cli("manifest", "broken")
    assert (process.returncode, words in process.stderr, file.read_text()) == (2, True, "old")


def test_a_newer_manifest_is_not_overwritten(install, cli):
    install("ping", PING)
    file = Path("site/ping.toolcrib-manifest.json")
    file.write_text('{"version": 2}')
    assert (cli("manifest", "ping").returncode, file.read_text()) == (2, '{"version": 2}')


def test_two_plugins_in_one_package_each_have_a_manifest(install, write):
    module = install("first", None)
    package = Path("site", module)
    package.mkdir()
    for file, name in (("__init__.py", "ping"), ("other.py", "pong")):
        (package / file).write_text("from toolcrib import *\n" + PING.replace("ping", name))
    with next(Path("site").glob("*.dist-info/entry_points.txt")).open("a") as entries:
        entries.write(f"second = {module}.other\n")
    assert [write(name)["tools"][0]["name"] for name in ("first", "second")] == ["ping", "pong"]
    assert len(list(package.glob("*.toolcrib-manifest.json"))) == 2


def test_check_fails_on_a_stale_or_damaged_manifest_but_not_a_missing_one(install, cli, write):
    source = Path("site", install("ping", PING) + ".py")

    def check():
        process = cli("check", "ping", "--strict")
        return process.returncode, process.stdout

    status, output = check()
    assert (status, "toolcrib manifest ping" in output) == (0, True)
    write("ping")
    metadata = next(Path("site").glob("*.dist-info/METADATA"))
    metadata.write_text(metadata.read_text().replace("1.2.3", "2.0"))
    status, output = check()
    assert (status, "manifest" in output) == (0, False)

    source.write_text(source.read_text().replace("Ping.", "Ping a server."))
    status, output = check()
    assert (status, "stale: the tools have changed" in output) == (1, True)
    Path("site/ping.toolcrib-manifest.json").write_text("{")
    status, output = check()
    assert (status, "not valid JSON" in output) == (1, True)
    write("ping")
    assert check()[0] == 0


@pytest.mark.parametrize("name", OURS)
def test_our_own_manifests_are_current(name, cli):
    """If this fails, run `uv run --group plugins toolcrib manifest NAME`."""
    assert (PLUGINS / name / f"toolcrib_{name}" / "toolcrib-manifest.json").is_file()
    findings = json.loads(cli("check", name, "--json").stdout)["findings"]
    assert [each for each in findings if "manifest" in each["problem"]] == []


def test_our_plugins_with_required_settings_list_their_tools(cli):
    label = json.loads(cli("plugins", "database", "--json").stdout)
    assert [tool["name"] for tool in label["tools"]] == ["database_query", "describe_database"]


def test_a_new_plugin_has_a_current_manifest_and_documented_settings(install, cli, write):
    assert cli("new", "my-tides").returncode == 0
    package = Path("site", install("my-tides", None))
    shutil.copytree("toolcrib-my-tides/src/toolcrib_my_tides", package)
    shipped = (package / "toolcrib-manifest.json").read_text()
    label = write("my-tides")
    assert (package / "toolcrib-manifest.json").read_text() == shipped
    assert all(setting["description"] for setting in label["settings"])
