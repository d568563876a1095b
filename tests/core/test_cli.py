import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

SCRIPT = """
    import dataclasses, os
    from toolcrib import *

    print("noise at import")

    @dataclasses.dataclass
    class Box:
        width: int

    @tool
    def typed(text: str, n: int = 0, on: bool = False, ids: list[int] = [], box: Box | None = None):
        "宽字符 and \\x1b[31m an escape, in a sentence that is long enough to need wrapping."
        print("noise in the call")
        os.write(1, b"noise from below Python")
        return [text, n, on, ids, box]

    class Risky(ToolSet):
        @tool(approval=True)
        def wipe(self, context: ToolContext):
            context.progress(1, 2, "half")
            return ToolResult("wiped", attachments=[Attachment(b"png", "image/png")])

        @tool
        def boom(self):
            raise RuntimeError("kaboom")
"""


@pytest.fixture
def script():
    Path("json.py.txt").write_text(textwrap.dedent(SCRIPT), encoding="utf-8")
    return "--load", "json.py.txt", "--allow", "calculator"


def test_list_as_json(cli):
    [entry] = json.loads(cli("list", "--json", "--allow", "counter").stdout)
    assert list(entry) == [
        *("name", "description", "plugin", "version", "schema"),
        *("read_only", "hidden", "tags", "needs_permission"),
    ]
    assert (entry["plugin"], entry["version"], entry["schema"]["required"]) == (
        "counter",
        "0.2.0",
        ["action"],
    )


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ([], ["counter"]),
        (["--allow", "counter,calculator"], ["counter", "calculator"]),
        (["--allow", "calculator", "--allow", "counter", "--deny", "counter"], ["calculator"]),
        (["--allow", "c*", "--read-only"], ["calculator"]),
        (["--profile", "strict", "--allow", "c*", "--deny", "calculator"], []),
    ],
)
def test_flags_beat_the_file(cli, flags, names):
    Path("toolcrib.toml").write_text('allow = ["counter"]\n[profiles.strict]\ndeny = ["counter"]')
    assert [entry["name"] for entry in json.loads(cli("list", "--json", *flags).stdout)] == names


def test_a_table_is_aligned_fits_and_is_harmless(cli, script):
    lines = cli("list", *script, COLUMNS="50").stdout.splitlines()
    assert lines[0].split() == ["TOOL", "PLUGIN", "DESCRIPTION"]
    assert max(len(line.encode("gbk")) for line in lines) <= 50  # two bytes for a wide character
    assert lines[1].index("宽") == lines[0].index("DESCRIPTION")
    assert "\\x1b[31m" in lines[1]
    assert "\x1b" not in "".join(lines)


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("no_color", ["", "1"])
def test_colour_on_a_terminal(no_color):
    ours, theirs = os.openpty()
    subprocess.run(
        [sys.executable, "-m", "toolcrib", "list"],
        stdout=theirs,
        env=os.environ | {"NO_COLOR": no_color},
    )
    output = os.read(ours, 10_000)
    os.close(ours)
    os.close(theirs)
    assert (b"\x1b[" in output) is (not no_color)


def test_plugins_shows_every_state_and_other_commands_still_work(cli, install):
    install("exits", "raise SystemExit('bye')")
    install(
        "needy",
        """
        @hookimpl
        def toolcrib_settings():
            return attrs.make_class("Settings", ["token"])
        """,
    )
    Path("toolcrib.toml").write_text('deny = ["counter"]')
    process = cli("plugins", "--json")
    states = {entry["name"]: entry for entry in json.loads(process.stdout)}
    assert list(states["exits"]) == ["name", "distribution", "version", "state", "detail"]
    assert [states[name]["state"] for name in ("calculator", "counter", "exits", "needy")] == [
        "loaded",
        "not allowed",
        "failed",
        "needs settings",
    ]
    assert ("bye" in states["exits"]["detail"], '"token"' in states["needy"]["detail"]) == (
        True,
        True,
    )
    assert "toolcrib.toml" in process.stderr
    process = cli("call", "calculator", "expression=6*7")
    assert (process.stdout, process.returncode) == ("42\n", 0)
    assert 'Warning: The plugin "exits" failed' in process.stderr


def test_nothing_is_imported_until_it_is_asked_for(cli, install):
    install("slow", "open('imported', 'w')")
    install("cmd", "open('imported', 'w')", "toolcrib.commands", ":main")
    assert "Does cmd." in cli("--help").stdout
    assert cli("--version").stdout == "toolcrib 0.2.0\n"
    assert cli("call", "calculator", "expression=1", "--allow", "calculator").stdout == "1\n"
    assert not Path("imported").exists()
    broken = cli("cmd")
    assert (broken.returncode, 'command "cmd" failed to load' in broken.stderr) == (2, True)


def test_a_plugins_command_gets_the_common_options(cli, install):
    source = """
        import click
        from toolcrib.cli import pass_executor

        @click.command()
        @click.argument("word")
        @pass_executor
        def main(executor, word):
            print(word, *executor.registry.names)
    """
    install("hello", source, "toolcrib.commands", ":main")
    assert cli("hello", "hi", "--allow", "counter").stdout == "hi counter\n"


def test_show(cli, script):
    rows = [line.split()[:3] for line in cli("show", "typed", *script).stdout.splitlines()]
    assert ["text", "string", "required"] in rows
    assert ["box.width", "integer", "required"] in rows
    definition = json.loads(cli("show", "counter", "--format", "openai-chat").stdout)
    assert definition["function"]["name"] == "counter"


def test_values_are_read_by_the_parameters_type(cli, script):
    pairs = ["text=007=x", "n=+07", "on=yes", "ids=1,2", "ids=3", 'box={"width": 2}']
    assert json.loads(cli("call", "typed", *pairs, *script).stdout) == [
        "007=x",
        7,
        True,
        [1, 2, 3],
        {"width": 2},
    ]
    process = cli(
        "call", "typed", "n=1", "--args", "-", *script, stdin='\ufeff{"text": "a", "n": 5}'
    )
    assert json.loads(process.stdout)[:2] == ["a", 1]


def test_permission_progress_and_json(cli, script):
    denied = cli("call", "wipe", "--json", *script)
    assert (denied.returncode, json.loads(denied.stdout)["error"]) == (1, "denied")
    granted = cli("call", "wipe", "--yes", "--json", *script)
    assert json.loads(granted.stdout)["attachments"][0]["data"] == "cG5n"
    assert "[1/2] half" in granted.stderr
    Path("toolcrib.toml").write_text('[permissions]\ndeny = ["execute:tool:wipe"]')
    assert "deny rule" in cli("call", "wipe", "--yes", *script).stderr


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["call", "boom"], 1, "kaboom"),
        (["call", "typd"], 1, 'Did you mean "typed"'),
        (["call", "typed", "text=a", "n=x"], 1, 'n: expected integer, got "x"'),
        (["call", "typed", "text"], 2, "Expected KEY=VALUE"),
        (["call", "typed", "--args", "{"], 2, "not valid JSON"),
        (["show", "typd"], 2, 'Did you mean "typed"'),
        (["show", "typed", "--format", "x"], 2, "openai-chat"),
        (["list", "--allow", "countr"], 2, 'Did you mean "counter"'),
        (["list", "--profile", "x"], 2, "no profile"),
        (["lst"], 2, 'Did you mean "list"'),
    ],
)
def test_failures_go_to_stderr_without_a_traceback(cli, script, arguments, code, words):
    process = cli(*arguments, *script)
    assert (process.returncode, process.stdout) == (code, "")
    assert words in process.stderr
    assert "Traceback" not in process.stderr


def test_debug_shows_tracebacks(cli, script):
    assert "Traceback" in cli("call", "boom", "--debug", *script).stderr
    assert "Traceback" in cli("--debug", "list", "--allow", "nope").stderr


@pytest.mark.parametrize(
    ("line", "offers"),
    [
        ("toolcrib r", ["run"]),
        ("toolcrib call co", ["counter"]),
        ("toolcrib run --allow ca", ["calculator"]),
    ],
)
def test_shell_completion(python, line, offers):
    place = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    process = python("-m", "toolcrib", _TOOLCRIB_COMPLETE="bash_complete", **place)
    assert process.stdout.split() == [f"plain,{offer}" for offer in offers]


@pytest.mark.parametrize(
    ("text", "words"), [("def plain(): ...", "@toolcrib.tool"), ("\n\nnope", "(line 3)")]
)
def test_a_file_that_gives_nothing_says_why(cli, text, words):
    Path("mine.py").write_text(text)
    process = cli("list", "--load", "mine.py")
    assert (process.returncode, words in process.stderr) == (2, True)


def test_plugins_still_reports_when_a_setting_is_wrong(cli):
    Path("toolcrib.toml").write_text("[plugins.counter]\npth = 1")
    process = cli("plugins", "--json")
    assert {entry["name"]: entry["state"] for entry in json.loads(process.stdout)}[
        "counter"
    ] == "failed"
    assert process.returncode == 2


def test_wide_and_combining_characters_line_up(cli):
    Path("mine.py").write_text(
        "from toolcrib import tool\n"
        "a = tool(lambda: 0, name='a', description='e\\u0301' * 12 + ' ' + '宽' * 9)",
        encoding="utf-8",
    )
    lines = cli("list", "--load=mine.py", "--deny=*", COLUMNS="26", LC_ALL="C.UTF-8").stdout
    assert [line.split()[-1] for line in lines.splitlines()[1:]] == [
        "e\u0301" * 12,
        "宽" * 6,
        "宽" * 3,
    ]


RICH = """
    import dataclasses
    from typing import Annotated
    from toolcrib import *

    @dataclasses.dataclass
    class Filter:
        state: Annotated[str, Alias("status")] = "open"

    @tool(
        aliases=["list_issues"], title="Search issues", tags=["tracker", "web"], read_only=True,
        idempotent=True, destructive=False, examples=[{"project": "WEB"}], deprecated="Use find.",
    )
    def search_issues(
        project: Annotated[str, Alias("proj")],
        ids: Annotated[list[int], Alias("numbers")] = [],
        where: Filter | None = None,
    ):
        "Search."
        return [project, ids]

    @tool(hidden=True, approval=True, destructive=True)
    def purge():
        "Purge."
"""


@pytest.fixture
def rich():
    Path("rich.py").write_text(textwrap.dedent(RICH))
    return "--load", "rich.py", "--deny", "*"


def test_list_marks_hidden_and_deprecated_tools(cli, rich):
    keys = "read_only", "hidden", "tags", "needs_permission"
    listed = json.loads(cli("list", "--json", *rich).stdout)
    assert [[entry[key] for key in keys] for entry in listed] == [
        [True, False, ["tracker", "web"], False],
        [False, True, [], True],
    ]
    rows = [line.split(maxsplit=2)[2] for line in cli("list", *rich).stdout.splitlines()]
    assert rows[1:] == ["(deprecated) Search.", "(hidden) Purge."]


def test_show_finds_an_alias_and_shows_the_whole_descriptor(cli, rich):
    assert set(cli("show", "list_issues", *rich).stdout.splitlines()) >= {
        "search_issues (rich, read-only, idempotent, not destructive)",
        "Deprecated: Use find.",
        "Title: Search issues",
        "Tags: tracker, web",
        "Aliases: list_issues",
        "Aliases of the parameter project: proj",
        "Aliases of the parameter where.state: status",
        '{"project": "WEB"}',
    }
    assert "(rich, destructive, hidden, needs permission)" in cli("show", "purge", *rich).stdout


@pytest.mark.parametrize(
    "arguments",
    [
        ["proj=007", "numbers=1,2"],
        ["proj=007", "numbers=1", "ids=2"],
        ["proj=007", "ids=1,2", "--args", '{"project": "x", "numbers": [9]}'],
    ],
)
def test_call_takes_former_names(cli, rich, arguments):
    assert json.loads(cli("call", "list_issues", *arguments, *rich).stdout) == ["007", [1, 2]]


@pytest.mark.parametrize("columns", [50, 30, 8])
@pytest.mark.parametrize("command", [["plugins"], ["list"], ["show", "http_request"], ["config"]])
def test_a_narrow_table_splits_no_word(cli, command, columns):
    def words(text):
        return {word.strip("():,").lower() for word in text.split() if not word[0].isdigit()}

    whole = cli(*command).stdout.splitlines()
    narrow = cli(*command, COLUMNS=str(columns)).stdout.splitlines()
    if command[0] == "show":  # its table follows the description
        whole, narrow = whole[3:], narrow[3:]
    assert words(" ".join(whole[1:])) <= words(" ".join(narrow)) <= words(" ".join(whole))
    assert [line for line in narrow if len(line) > columns and " " in line.strip()] == []


def test_one_long_word_leaves_the_other_rows_in_columns(cli):
    Path("mine.py").write_text(
        "from toolcrib import *\n"
        "texts = ['x' * 45, *['Short.'] * 5]\n"
        "tools = ToolRegistry(\n"
        "    tool(lambda: 0, name=f't{n}', description=text) for n, text in enumerate(texts)\n"
        ")"
    )
    lines = cli("list", "--load=mine.py", "--deny=*", COLUMNS="50").stdout.splitlines()
    assert lines[1:5] == ["t0", "  Plugin: mine", "  Description:", "  " + "x" * 45]
    assert lines[5].split() == ["t1", "mine", "Short."]


def test_progress_is_set_apart_from_a_result_that_repeats_it(cli):
    Path("slow.py").write_text(
        "from toolcrib import ToolContext, tool\n"
        "@tool\n"
        "def slow(context: ToolContext):\n"
        "    context.progress(8, message='one\\ntwo')\n"
        "    return 'one two'\n"
    )
    process = cli("call", "slow", "--load", "slow.py", "--deny", "*")
    assert process.stdout == "one two\n"
    assert process.stderr.splitlines() == [
        "[progress: 8] one",
        "[progress: 8] two",
        "[finished] The full result follows.",
    ]
