import shutil
import sys
from pathlib import Path

import pytest

from toolcrib import ToolcribError, load

FILE = """
allow = ["calculator", "counter"]
timeout = 30
max_output = false

[plugins.counter]
path = "größe/${NAME:-count}.db"

[prefixes]
calculator = "my_"

[profiles.production]
allow = ["calculator"]
timeout = "${LIMIT}"
"""


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_file_reads_alike_however_it_was_saved(tmp_path, monkeypatch, encoding, newline):
    Path("toolcrib.toml").write_text(FILE, encoding=encoding, newline=newline)
    (tmp_path / "deep").mkdir()
    monkeypatch.chdir("deep")
    executor = load()
    assert executor.registry.names == ["my_calculator", "counter"]
    assert (executor.timeout, executor.max_output) == (30, None)
    assert executor.call_sync("counter", {"action": "increment"}).ok
    assert (tmp_path / "größe/count.db").exists()


def test_a_profile_beats_the_file_and_the_environment_beats_both(tmp_path):
    write("toolcrib.toml", FILE)
    executor = load(profile="production", env={"LIMIT": "2.5"})
    assert (executor.registry.names, executor.timeout) == (["my_calculator"], 2.5)
    env = {"TOOLCRIB_PROFILE": "production", "TOOLCRIB_ALLOW": "counter", "TOOLCRIB_TIMEOUT": "9"}
    executor = load(env=env | {"TOOLCRIB_COUNTER_PATH": "other.db"})
    assert (executor.registry.names, executor.timeout) == (["counter"], 9)
    executor.call_sync("counter", {"action": "get"})
    assert (tmp_path / "other.db").exists()


def test_which_file_is_read(tmp_path, monkeypatch):
    write("toolcrib.toml", "timeout = 99")  # above the repository's root
    (tmp_path / "repo/.git").mkdir(parents=True)
    monkeypatch.chdir("repo")
    write("pyproject.toml", "not toml, and not ours")
    assert load().timeout == 60
    write(tmp_path / "user/toolcrib/toolcrib.toml", "timeout = 1")
    assert load().timeout == 1
    write("pyproject.toml", "[tool.toolcrib]\ntimeout = 2")
    assert load().timeout == 2
    write("toolcrib.toml", "timeout = 3")
    assert load().timeout == 3
    write("named.toml", "timeout = 4")
    monkeypatch.setenv("TOOLCRIB_CONFIG", "named.toml")
    assert (load().timeout, load("pyproject.toml").timeout) == (4, 2)


def test_file_rules_start_at_the_files_folder(install):
    install(
        "disk",
        """
        @hookimpl
        def toolcrib_tools():
            needs = lambda path: [Permission("write", f"file:{path}")]
            return [tool(lambda path: 1, name="put", permissions=needs)]
        """,
    )
    write(
        "etc [1]/x.toml", '[permissions]\nallow = ["write:file:docs/*"]\ndeny = ["*:file:docs/b"]'
    )
    executor = load("etc [1]/x.toml")
    paths = ["etc [1]/docs/a", "etc [1]/docs/b", "docs/a"]
    assert [executor.call_sync("put", {"path": path}).ok for path in paths] == [True, False, False]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("alow = []", 'alow: unknown key. Did you mean "allow"'),
        ("[profiles.unused]\ntimout = 1", 'Did you mean "timeout"'),
        ('allow = "calculator"', "allow: expected array of string, got a string"),
        ("timeout = -1", "timeout: expected number (above 0) or false"),
        ('timeout = "${LIMIT}"', "LIMIT, which is not set"),
        ("[plugins.counter]\npth = 1", '[plugins.counter]: pth: unknown key. Did you mean "path"'),
        ("[plugins.calculator]\nx = 1", 'unknown key "x"'),
        ("[plugins.countr]", 'Did you mean "counter"'),
        ('[permissions]\ndeny = ["delete:*"]', "can never match"),
        ("\nallow = [", "cannot be read as TOML"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(text, words):
    write("toolcrib.toml", text)
    with pytest.raises(ToolcribError, match=r"toolcrib\.toml") as caught:
        load()
    assert words in str(caught.value)


def test_a_missing_file_profile_or_wrong_variable_is_named():
    write("toolcrib.toml", FILE)
    with pytest.raises(ToolcribError, match=r"nope\.toml cannot be read"):
        load("nope.toml")
    with pytest.raises(ToolcribError, match='Did you mean "production"'):
        load(profile="prodution")
    with pytest.raises(ToolcribError, match="TOOLCRIB_TIMEOUT"):
        load(env={"TOOLCRIB_TIMEOUT": "soon"})


def test_the_first_releases_configuration_opens_whole(cli, monkeypatch, caplog):
    shutil.copy(Path(__file__).parents[1] / "stored/toolcrib-v1.toml", "toolcrib.toml")
    Path("notes").mkdir()
    Path("mcp.json").write_text('{"mcpServers": {}}')
    monkeypatch.setenv("PYTHON", sys.executable)
    with load() as executor:
        assert (executor.timeout, executor.max_output, executor.max_concurrency) == (
            30,
            10000,
            None,
        )
        assert executor.call_sync("far_calculator", {"expression": "6 * 7"}).content == "42"
        assert executor.call_sync("visits_counter", {"action": "increment"}).ok
        writes = [{"path": path, "content": ""} for path in ("a", "private/a")]
        assert [executor.call_sync("write_file", each).ok for each in writes] == [True, False]
        names = {*executor.registry.names}
    assert {"database_query", "http_request", "web_search"} <= names
    assert ("edit_file" in names, Path("state/count.db").exists()) == (False, True)
    offered = [each["name"] for each in load(profile="large").schemas("mcp")]
    assert (sorted(offered), caplog.text) == (["calculator", "call_tool", "find_tools"], "")
    chat = cli("chat", "--profile=large", stdin="/tools\n")
    assert (chat.returncode, "find_tools" in chat.stdout + chat.stderr) == (0, True)
