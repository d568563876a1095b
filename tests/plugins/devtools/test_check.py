"""`toolcrib check`."""

import json
from pathlib import Path

import pytest

OURS = sorted(
    path.parent.name for path in Path(__file__).parents[3].glob("plugins/*/pyproject.toml")
)

FAULTY = """
    import os, subprocess, time
    from typing import Annotated

    print("Hello")
    time.sleep(0.3)

    @hookimpl
    def toolcrib_listener(): ...

    def toolcrib_midleware(): ...

    def toolcrib_settings(): ...

    @hookimpl
    async def toolcrib_toolsets(): ...

    @attrs.frozen
    class Node:
        '''A node.'''
        kids: "Annotated[list[Node], 'Its kids']"

    def bare(a: int, size: Annotated[int, "How many"] = None):
        open("called", "w")

    def deep(node: Node):
        '''Takes a tree.'''

    either = {"oneOf": [{"required": ["$a"]}, {"required": ["b"]}]}
    either["properties"] = {"$a": {"description": "A"}}

    @hookimpl
    def toolcrib_tools():
        return [bare, deep, tool(lambda _: 0, name="my.tool", description="Does.", schema=either)]
"""
STATEFUL = """
    import functools, logging, os

    TABLE, SEEN, STATE, total = {"a": 1}, [], {"n": 0}, 0

    class Store:
        pass

    STORE = Store()

    def remember(item):
        SEEN.append(item)

    def by_global():
        global total
        total += 1

    def by_item():
        STATE["n"] += 1

    def by_helper():
        remember(1)

    class Kept(Tool):
        def execute(self):
            self.n = 1

    def noting(function):
        @functools.wraps(function)
        def wrapper():
            SEEN.append(1)
        return wrapper

    @noting
    def wrapped(): ...

    class Tally(Tool):
        n, items = 0, []

        def execute(self):
            type(self).n += 1
            self.items += [1]

    def reader():
        global total
        return total, lambda SEEN: SEEN.append(1)

    KEPT = Kept()

    class OnClass(ToolSet):
        notes = []

        @tool
        def on_class(self):
            self.notes.append(1)

    class Given(Tool):
        def __init__(self, store):
            self.store = store

        def execute(self): ...

    class Clean(Tool):
        def __init__(self):
            self.notes, self.table, self.log = [], TABLE, logging.getLogger()

        def execute(self):
            SEEN = []
            SEEN.append(TABLE["a"])
            self.notes.append(TABLE.get("a"))
            self.count = 1
            os.remove("x")

    @hookimpl
    def toolcrib_tools():
        own = []
        fresh = tool(lambda: own.append(1), name="fresh")
        more = [wrapped, Tally(), reader, functools.partial(remember, 1)]
        return [by_global, by_item, by_helper, KEPT, OnClass(), Given(STORE), Clean(), fresh, more]
"""


@pytest.fixture
def check(cli):
    def check(name):
        process = cli("check", name, "--json")
        report = json.loads(process.stdout)
        assert process.returncode == (not report["ok"])
        return report

    return check


def test_every_problem_is_reported_at_once_with_its_fix(install, check):
    install("faulty", FAULTY)
    report = check("faulty")
    lines = ["{level} {tool}: {problem} {mend}".format(**f) for f in report["findings"]]
    for start, words in [
        ("error None", "It prints when it is imported"),
        ("", "Its import is slow"),
        ("error None", 'no hook "toolcrib_listener". Name it "toolcrib_listeners"'),
        ("error None", 'no hook "toolcrib_midleware". Name it "toolcrib_middleware"'),
        ("error None", "toolcrib_settings is never called. Put @toolcrib.hookimpl"),
        ("error None", "toolcrib_toolsets is async"),
        ("error bare", "It has no description"),
        ("error bare", 'The parameter "a" has no description'),
        ("error bare", 'The default of "size", null, does not match its schema'),
        ("error my.tool", 'models see it as "my_tool"'),
        ("warning my.tool", 'Gemini refuses the parameter name "$a"'),
        ("warning my.tool", "a union at the root"),
        ("warning deep", "The schema for Gemini and Ollama cannot express a recursive type"),
    ]:
        assert any(line.startswith(start) and words in line for line in lines), (words, lines)
    assert (report["ok"], Path("called").exists()) == (False, False)
    assert 30 < report["tokens"]["bare"] < report["tokens"]["deep"] < 200


def test_state_that_two_assemblies_share(install, check):
    install("stateful", STATEFUL)
    findings = [f for f in check("stateful")["findings"] if "shared" in f["problem"]]
    assert sorted(f"{f['tool']}: {f['problem'].rpartition(': ')[2]}" for f in findings) == [
        "by_global: total.",
        "by_helper: SEEN.",
        "by_item: STATE.",
        "given: self.store.",
        "kept: self.",
        "on_class: self.notes.",
        "remember: SEEN.",
        "tally: self.items.",
        "tally: type(self).",
        "wrapped: SEEN.",
    ]


@pytest.mark.parametrize(
    ("source", "group", "words"),
    [
        ("import no_such_module", "toolcrib.plugins", "cannot be imported: ModuleNotFoundError"),
        ("x = 1", "toolcrib.plugins", "It has no hook"),
        ("toolcrib_tools = hookimpl(lambda: 1 / 0)", "toolcrib.plugins", "ZeroDivisionError"),
        ("x = 1", "toolcrib.plugin", 'Nothing reads the entry points "toolcrib.plugin"'),
    ],
)
def test_a_plugin_that_cannot_work(install, cli, source, group, words):
    process = cli("check", install("odd", source, group))
    assert (process.returncode, words in process.stdout, "Fix: " in process.stdout) == (
        1,
        True,
        True,
    )


def test_a_plugin_that_is_missing_or_lacks_settings(cli, check):
    process = cli("check", "nope")
    assert (process.returncode, "Installed plugins: calculator" in process.stderr) == (2, True)
    assert cli("check", "database", "--strict").returncode == 1
    [finding] = check("database")["findings"]
    assert (finding["level"], 'needs the setting "databases"' in finding["problem"]) == (
        "warning",
        True,
    )


@pytest.mark.parametrize("name", OURS)
def test_our_own_plugins_pass(name, check):
    Path("toolcrib.toml").write_text(
        'locked = true\ndeny = ["*"]\nplugins.database.databases.a = "a.db"'
    )
    report = check(name)
    assert report["ok"], report
    with_tools = "calculator", "counter", "database", "files", "http", "results", "websearch"
    assert bool(report["tokens"]) == (name in with_tools)


PING = 'toolcrib_tools = hookimpl(lambda: [tool(lambda: 0, name="ping", description="Ping.")])'
OWNER = f"""
    open("imported", "w").close()

    class Specifications:
        @hookspec
        def toolcrib_owner_greetings(self, language): ...

    toolcrib_addhooks = hookimpl(lambda: Specifications)
    {PING.replace("ping", "owners_tool")}
"""


def problems(report, *levels):
    return [each["problem"] for each in report["findings"] if each["level"] in levels]


@pytest.mark.parametrize("command", ["check", "manifest"])
@pytest.mark.parametrize("pattern", ["owner", "own*", "owner:*"])
def test_a_denied_plugin_is_not_imported(install, cli, command, pattern):
    install("owner", OWNER)
    Path("toolcrib.toml").write_text(f'deny = ["{pattern}"]')
    process = cli(command, "owner")
    assert (process.returncode, f'denied by "{pattern}"' in process.stderr) == (2, True)
    assert not Path("imported").exists()


@pytest.mark.parametrize("source", [PING, "from toolcrib import OnlyInVersion2"])
def test_a_version_conflict_is_named(install, check, source):
    install("future", source)
    with next(Path("site").glob("*/METADATA")).open("a") as metadata:
        metadata.write("Requires-Dist: toolcrib>=2\n")
    [problem] = problems(check("future"), "error")
    assert "requires toolcrib>=2, but toolcrib 0." in problem


def test_two_tools_with_one_description(install, check):
    names = ("a", "b")
    tools = f'[tool(lambda: 0, name=name, description="Does.") for name in {names}]'
    install("twins", f"toolcrib_tools = hookimpl(lambda: {tools})")
    report = check("twins")
    [finding] = [each for each in report["findings"] if each["level"] == "warning"]
    assert (finding["tool"], 'same description as "a"' in finding["problem"]) == ("b", True)
    assert report["ok"]


@pytest.mark.parametrize("requires", ["", 'toolcrib_requires = hookimpl(lambda: ["owner"])'])
def test_a_plugin_that_implements_anothers_hook(install, check, cli, requires):
    install("owner", OWNER)
    install("extra", f"{requires}\n@hookimpl\ndef toolcrib_owner_greetings(language): ...\n{PING}")
    Path("toolcrib.toml").write_text('allow = ["extra"]')
    assert cli("manifest", "extra").returncode == 0
    label = json.loads(cli("plugins", "extra", "--json").stdout)
    assert "toolcrib_owner_greetings" in label["hooks"]
    assert [tool["name"] for tool in label["tools"]] == ["ping"]
    report = check("extra")
    assert (report["findings"], list(report["tokens"])) == ([], ["ping"])
    assert problems(check("owner"), "error", "warning") == []


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("@hookimpl\ndef toolcrib_owner_greeting(): ...", 'mean "toolcrib_owner_greetings"'),
        ("@hookimpl\ndef toolcrib_owner_greetings(langage): ...", 'no argument "langage"'),
        ("@hookimpl\ndef toolcrib_zzz(): ...", 'no hook "toolcrib_zzz"'),
        ('toolcrib_requires = hookimpl(lambda: ["absent"])', '"absent", which is not installed'),
        (f"def toolcrib_requires(): ...\n{PING}", "toolcrib_requires is never called"),
    ],
)
def test_a_mistake_in_building_on_another_plugin(install, check, source, words):
    install("owner", OWNER)
    install("extra", source)
    [problem] = problems(check("extra"), "error")
    assert words in problem


def test_a_denied_requirement_is_not_imported(install, check):
    install("owner", OWNER)
    install("extra", 'toolcrib_requires = hookimpl(lambda: ["owner"])')
    Path("toolcrib.toml").write_text('deny = ["owner"]')
    [problem] = problems(check("extra"), "error")
    assert ('"owner" is denied' in problem, Path("imported").exists()) == (True, False)


def test_an_instance_is_checked_with_its_own_settings(check):
    Path("toolcrib.toml").write_text('plugins.sales = {use = "database", databases.a = "a.db"}')
    report = check("sales")
    assert list(report["tokens"]) == ["sales_database_query", "sales_describe_database"]
    assert problems(report, "error", "warning") == []


def test_aliases_as_a_class_attribute(install, check):
    source = """
        class Ping(Tool):
            "Ping."
            aliases = ["pong"]
            def execute(self): ...

        toolcrib_tools = hookimpl(lambda: Ping())
    """
    install("ping", source)
    assert "`aliases` has no effect" in str(problems(check("ping"), "warning"))
