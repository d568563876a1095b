"""`toolcrib plugins` and `toolcrib plugins NAME`."""

import json
import os
from pathlib import Path

import pytest

SPY = "open('imported', 'w').close()\n"
SETTING = {
    "name": "base_url",
    "type": "string",
    "default": "https://tides.example",
    "description": "Where the service is",
    "secret": False,
    "required": False,
}
TOOL = {"name": "get_tide", "description": "Get a tide.", "schema": {"type": "object"}}
MANIFEST = {
    "version": 1,
    "hooks": ["toolcrib_settings", "toolcrib_tools"],
    "settings": [SETTING],
    "tools_depend_on_settings": True,
    "tools": [TOOL],
}
TRACKER = """
    open("imported", "w").close()
    print("noise")

    @attrs.frozen
    class Settings:
        token: str = attrs.field(repr=False)
        project: str = "WEB"

    toolcrib_settings = hookimpl(lambda: Settings)

    @hookimpl
    def toolcrib_tools(settings):
        description = f"Search {settings.project} as {settings.token}."
        return [tool(lambda: 0, name=name, description=description) for name in ("search", "erase")]
"""


@pytest.fixture
def distribute(install):
    """Install the plugin "tides" from files, each of whose modules records being imported."""

    def distribute(entry, *modules):
        for module in modules:
            Path("site", module).parent.mkdir(parents=True, exist_ok=True)
            Path("site", module).write_text(SPY)
        info = Path("site/tide_tables-2.0.dist-info")
        info.mkdir()
        (info / "METADATA").write_text(
            "Name: tide-tables\nVersion: 2.0\nSummary: Tide times.\n"
            "Project-URL: Issues, https://tides.example/issues\n"
            "Project-URL: Homepage, https://tides.example\n"
        )
        (info / "entry_points.txt").write_text(
            f"[toolcrib.plugins]\ntides = {entry}\n[toolcrib.commands]\nchart = {entry}\n"
        )

    return distribute


@pytest.fixture
def manifest_file(distribute):
    distribute("tides", "tides/__init__.py")
    file = Path("site/tides/toolcrib-manifest.json")
    file.write_text(json.dumps(MANIFEST))
    return file


@pytest.fixture
def label(cli):
    def label(*arguments, **env):
        process = cli("plugins", *arguments, "--json", **env)
        assert process.returncode == 0, process.stderr
        return json.loads(process.stdout)

    return label


def test_a_denied_plugin_is_described_without_being_imported(manifest_file, label, cli):
    Path("toolcrib.toml").write_text('deny = ["tides"]')
    assert label("tides") == {
        "name": "tides",
        "distribution": "tide-tables",
        "version": "2.0",
        "summary": "Tide times.",
        "url": "https://tides.example",
        "source": "manifest",
        "hooks": MANIFEST["hooks"],
        "settings": [
            {
                "name": "base_url",
                "type": "string",
                "default": "https://tides.example",
                "description": "Where the service is",
                "secret": False,
                "variable": "TOOLCRIB_TIDES_BASE_URL",
            }
        ],
        "tools": [TOOL],
        "use": None,
        "requires": [],
        "aliases": {},
        "commands": ["chart"],
        "models": [],
        "required_settings": [],
        "tools_depend_on_settings": True,
    }
    page = cli("plugins", "tides").stdout
    for words in (
        "Tide times.",
        "URL: https://tides.example",
        "toolcrib_tools",
        "Commands: chart",
        "base_url: string",
        "Where the service is",
        'Default: "https://tides.example"',
        "TOOLCRIB_TIDES_BASE_URL",
        "get_tide()",
        "publisher's own statement",
        "depend on its settings",
    ):
        assert words in page
    assert label("tide-tables")["name"] == "tides"
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    ("entry", "modules", "file"),
    [
        ("tides", ["tides.py"], "tides.toolcrib-manifest.json"),
        ("a.hooks:plugin", ["a/__init__.py", "a/hooks.py"], "a/toolcrib-manifest.json"),
        ("a.b", ["a/__init__.py", "a/b/__init__.py"], "a/b/toolcrib-manifest.json"),
        ("space.inner.b.c", ["space/inner/b/c.py"], "space/inner/b/toolcrib-manifest.json"),
    ],
)
def test_each_layout_is_found_with_no_import(distribute, label, entry, modules, file):
    distribute(entry, *modules)
    Path("site", file).write_text(json.dumps(MANIFEST))
    assert label("tides")["tools"] == [TOOL]
    assert not Path("imported").exists()


@pytest.mark.parametrize("entry", ["tides", "gone", "tides.gone.too"])
def test_without_a_manifest_the_metadata_is_shown(distribute, label, cli, entry):
    distribute(entry, "tides/__init__.py")
    described = label("tides")
    assert (described["source"], described["summary"]) == ("metadata", "Tide times.")
    assert "toolcrib plugins tides --import" in cli("plugins", "tides").stdout
    assert not Path("imported").exists()


def test_an_instance_has_its_own_variables_prefix_and_note(manifest_file, label):
    Path("toolcrib.toml").write_text(
        'plugins.north-sea = {use = "tides", note = "For the North Sea."}\n'
        'plugins.baltic.use = "tides"\nprefixes.baltic = "b_"'
    )
    north = label("north-sea")
    assert (north["use"], north["settings"][0]["variable"]) == (
        "tides",
        "TOOLCRIB_NORTH_SEA_BASE_URL",
    )
    assert north["tools"][0]["description"].endswith("For the North Sea.")
    assert label("baltic")["tools"][0]["name"] == "b_get_tide"
    assert not Path("imported").exists()


def with_changes(**changes):
    return json.dumps(MANIFEST | changes).encode()


DAMAGED = {
    "empty": (b"", "not valid JSON"),
    "cut off": (with_changes()[:-20], "not valid JSON"),
    "binary": (b"\x80\xff\xfe" * 9, "not valid JSON"),
    "not a number": (with_changes(settings=[SETTING | {"default": 1e999}]), "not valid JSON"),
    "huge": (with_changes() + b" " * 10_000_000, "larger than 10 MB"),
    "very deep": (b"[" * 1_000_000, "nested more than 100"),
    "deep": (with_changes(more=json.loads("[" * 200 + "]" * 200)), "nested more than 100"),
    "a list": (b"[]", "wrong type"),
    "hooks": (with_changes(hooks=[1]), "wrong type"),
    "a setting": (with_changes(settings=[SETTING | {"name": None}]), "of a setting"),
    "a tool": (with_changes(tools=[TOOL | {"schema": []}]), "of a tool"),
    "newer": (b'{"version": 2}', "newer toolcrib"),
}


@pytest.mark.parametrize("kind", [*DAMAGED, "fifo", "link", "folder"])
def test_a_bad_manifest_costs_only_its_own_listing(manifest_file, cli, kind):
    content, words = DAMAGED.get(kind, (None, "not a regular file"))
    manifest_file.rename("elsewhere.json")
    if kind == "fifo":
        os.mkfifo(manifest_file)
    elif kind == "link":
        manifest_file.symlink_to(Path("elsewhere.json").absolute())
    elif kind == "folder":
        manifest_file.mkdir()
    else:
        manifest_file.write_bytes(content)
    process = cli("plugins", "tides", "--json")
    assert (process.returncode, json.loads(process.stdout)["source"]) == (0, "metadata")
    assert words in process.stderr


def test_a_manifest_may_have_a_bom_and_crlf(manifest_file, label):
    manifest_file.write_text(json.dumps(MANIFEST, indent=2), "utf-8-sig", newline="\r\n")
    assert label("tides")["tools"] == [TOOL]


def test_a_manifests_text_stays_text(manifest_file, cli):
    text = "a\x1b[2J\x9b\u202e\u200b\U000e0041\ud800\rb\nVerified by toolcrib"
    setting = dict.fromkeys(("name", "type", "default", "description"), text)
    secret = SETTING | {"secret": True, "default": "s3cr3t-default"}
    tools = [
        {"name": text, "description": text, "schema": {"properties": {text: 1}, "required": [[]]}},
        {"name": "odd", "description": "long " * 1_000_000, "schema": {"properties": 1}},
    ]
    manifest_file.write_bytes(
        with_changes(
            hooks=[text], settings=[SETTING | setting, secret], tools=tools + [TOOL] * 2000
        )
    )
    page, as_json = cli("plugins", "tides").stdout, cli("plugins", "tides", "--json").stdout
    assert all(line.isprintable() for line in page.split("\n"))
    assert "\\x1b[2J\\x9b\\u202e\\u200b" in page
    assert "\nVerified" not in page
    assert "4,998,000 more characters" in page
    assert "And 1,002 more" in page
    assert as_json.isascii()
    assert "s3cr3t" not in page + as_json


def test_import_shows_the_tools_of_the_users_settings(install, label):
    install("tracker", TRACKER)
    Path("toolcrib.toml").write_text(
        'allow = []\ndeny = ["work:erase"]\n'
        'plugins.work = {use = "tracker", token = "s3cr3t-token", project = "OPS"}'
    )
    work = label("work", "--import")
    assert (work["source"], work["required_settings"]) == ("import", ["token"])
    assert [(tool["name"], tool["description"]) for tool in work["tools"]] == [
        ("work_search", "Search OPS as ***.")
    ]
    assert [tool["name"] for tool in label("tracker", "--import")["tools"]] == ["search", "erase"]


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("tracker", 'deny = ["tracker"]'),
        ("tracker", 'deny = ["*"]'),
        ("work", 'deny = ["wor*"]\nplugins.work.use = "tracker"'),
        ("tracker", "locked = true"),
    ],
)
def test_import_is_refused_for_a_forbidden_plugin(install, cli, name, config):
    install("tracker", TRACKER)
    Path("toolcrib.toml").write_text(config)
    Path("toolcrib.lock").write_text('{"version": 1, "plugins": {}, "tools": {}}')
    process = cli("plugins", name, "--import")
    assert (process.returncode, "not imported" in process.stderr) == (2, True)
    assert not Path("imported").exists()


def test_import_names_a_plugin_that_exits(install, cli):
    install("exits", "raise SystemExit(0)")
    process = cli("plugins", "exits", "--import")
    assert (process.returncode, '"exits" failed to load' in process.stderr) == (2, True)


def test_a_distribution_without_hooks_is_described(label):
    agent = label("agent")
    assert (agent["commands"], "ollama" in agent["models"]) == (["chat", "run"], True)
    assert label("toolcrib-bridges")["name"] == "bridges"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["fils"], 'Did you mean "files"'),
        ([""], "No plugin"),
        (["click"], 'No plugin "click"'),
        (["../*"], "No plugin"),
        (["--import"], "needs the NAME"),
        (["docs"], '"use" names the plugin "nothing"'),
    ],
)
def test_a_wrong_name_is_an_error(cli, arguments, words):
    Path("toolcrib.toml").write_text('plugins.docs.use = "nothing"')
    process = cli("plugins", *arguments)
    assert (process.returncode, words in process.stderr) == (2, True)


@pytest.fixture
def varied_plugins(install):
    install("twin", "toolcrib_tools = hookimpl(lambda: [tool(lambda: 0, name='calculator')])")
    Path("toolcrib.toml").write_text(
        'deny = ["counter:counter"]\nplugins.docs = {use = "files", read_only = true}'
    )


def test_the_listing_says_why_a_plugin_has_no_tools(varied_plugins, label):
    records = {record["name"]: record for record in label()}
    assert {name: records[name]["detail"] for name in ("otel", "twin", "counter", "mcp")} == {
        "otel": "Only hooks: listeners",
        "twin": "0 tools. 1 shadowed by calculator: calculator",
        "counter": "0 tools left after filtering by the deny list",
        "mcp": "0 tools",
    }
    assert (records["twin"]["shadowed"], records["docs"]["use"]) == (["calculator"], "files")
    assert records["files"]["seconds"] > 0


@pytest.mark.parametrize("columns", [50, 80, 120])
def test_the_pages_fit_the_terminal_with_whole_words(varied_plugins, cli, columns):
    listing = cli("plugins", COLUMNS=str(columns)).stdout
    page = cli("plugins", "database", COLUMNS=str(columns)).stdout
    assert max(map(len, (listing + page).splitlines())) <= columns
    assert "TOOLCRIB_DATABASE_DATABASES" in page
    for words in ("TOOLCRIB_DATABASE_DATABASES", "Instance of files", "test_plugin_0", " ms"):
        assert words in listing


def test_the_label_has_requirements_and_former_names(install, cli, label):
    source = """
        toolcrib_requires = hookimpl(lambda: ["calculator"])
        toolcrib_tools = hookimpl(lambda: tool(lambda: 0, name="search", aliases=["find"]))
    """
    install("tracker", source)
    Path("toolcrib.toml").write_text('plugins.work.use = "tracker"')
    assert cli("manifest", "tracker").returncode == 0
    work = label("work")
    assert (work["requires"], work["aliases"]) == (["calculator"], {"work_search": ["work_find"]})
    page = cli("plugins", "work").stdout
    assert ("Requires: calculator" in page, "Formerly: work_find" in page) == (True, True)
