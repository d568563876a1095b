"""`toolcrib logs`."""

import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

import pytest

from toolcrib import Permissions, ToolContext, tool

STORED = Path(__file__).parents[2] / "stored/audit-v1.db"


def get_text(text: str) -> str:
    """Return the text."""
    return text


@pytest.fixture
def executor(governed):
    Path("toolcrib.toml").write_text('[plugins.policy]\naudit = "audit.db"')
    tools = [get_text, tool(get_text, name="send", approval=True)]
    return governed(tools, {"audit": "audit.db"}, permissions=Permissions.allow_all())


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", "0 1 2 3"),
        ("--tool get_*", "0 2"),
        ("--tool [!g]*", "1 3"),
        ("--caller bob", "2 3"),
        ("--caller %", ""),
        ("--failed", "3"),
        ("--limit 2", "2 3"),
        ("--caller ann --limit 1", "1"),
    ],
)
def test_filters(executor, logged, flags, expected):
    calls = [("ann", "get_text"), ("ann", "send"), ("bob", "get_text"), ("bob", "nope")]
    for number, (caller, name) in enumerate(calls):
        executor.call_sync(name, {"text": str(number)}, context=ToolContext(caller=caller))
    assert [entry["arguments"]["text"] for entry in logged(*flags.split())] == expected.split()


def test_the_table_has_a_line_for_each_call_and_nothing_that_controls_a_terminal(executor, cli):
    harmful = "\x1b[2J\r\nforged\u202e\u200b\x9b"
    executor.call_sync("send", {"text": "hello"}, context=ToolContext(caller="ann"))
    executor.call_sync("get_text", {"text": harmful}, context=ToolContext(caller=harmful))
    executor.call_sync(harmful, harmful)
    header, first, *others = cli("logs").stdout.splitlines()
    assert header.split() == ["TIME", "CALLER", "TOOL", "OUTCOME", "TOOK", "CALL"]
    assert first.split()[2:5] == ["ann", "send", "ok"]
    assert first.endswith('[execute allowed by an allow rule] {"text": "hello"} -> hello')
    assert len(others) == 2
    assert all(line.isprintable() and r"\x1b[2J\r\nforged" in line for line in others)


def test_a_call_has_one_line_on_a_wide_terminal_and_two_on_a_narrow_one(executor, cli):
    for name in "send", "get_text":
        executor.call_sync(name, {"text": "x" * 500}, context=ToolContext(caller="ann"))
    lines = cli("logs", COLUMNS="120").stdout.splitlines()
    assert [len(line) for line in lines[1:]] == [120, 120]
    _, *lines = cli("logs", COLUMNS="80").stdout.splitlines()
    assert [line.split()[2:4] for line in lines[::2]] == [["ann", "send"], ["ann", "get_text"]]
    assert [(len(line), '{"text": "xxx' in line) for line in lines[1::2]] == [(80, True)] * 2


def test_the_table_says_when_it_leaves_older_calls_out(executor, cli, logged):
    for number in range(51):
        executor.call_sync("get_text", {"text": f"#{number}#"})
    shown = cli("logs")
    assert (len(shown.stdout.splitlines()), "#0#" in shown.stdout) == (51, False)
    assert "newest 50" in shown.stderr
    assert len(logged()) == 51


def test_pruning_deletes_only_what_is_old(executor, cli, logged):
    for text in "old", "new", "old":
        executor.call_sync("get_text", {"text": text})
    with contextlib.closing(sqlite3.connect("audit.db", isolation_level=None)) as connection:
        connection.execute("UPDATE calls SET time = time - 31 * 86400 WHERE content = 'old'")
    assert cli("logs", "--prune", "30", "--caller", "ann").returncode == 2
    assert cli("logs", "--prune", "30").stdout == "Deleted 2 entries.\n"
    assert Path("audit.db-wal").stat().st_size == 0
    assert executor.call_sync("get_text", {"text": "later"}).ok
    assert [entry["content"] for entry in logged()] == ["new", "later"]


def test_the_log_is_found_from_the_configuration_of_any_folder(executor, cli, monkeypatch):
    executor.call_sync("get_text", {"text": "a"})
    Path("other.toml").write_text('[plugins.watch]\nuse = "policy"\naudit = "audit.db"')
    Path("below").mkdir()
    monkeypatch.chdir("below")
    assert len(json.loads(cli("logs", "--json").stdout)) == 1
    assert (
        len(json.loads(cli("logs", "--json", "--config=../other.toml", "--instance=watch").stdout))
        == 1
    )


def test_without_a_log(cli):
    unset = cli("logs")
    assert unset.returncode == 2
    assert 'Set audit = "audit.db" under [plugins.policy]' in unset.stderr
    missing = cli("logs", "--json", TOOLCRIB_POLICY_AUDIT="audit.db")
    assert (missing.stdout, Path("audit.db").exists()) == ("[]\n", False)
    assert "does not exist" in missing.stderr


def test_a_log_of_format_1_opens_and_grows(governed, logged):
    shutil.copy(STORED, "audit.db")
    assert governed([get_text], {"audit": "audit.db"}).call_sync("get_text", {"text": "new"}).ok
    assert [(entry["caller"], entry["tool"], entry["error"]) for entry in logged()] == [
        ("ann", "deploy", None),
        (None, "nope", "unknown_tool"),
        ("bob", "crash", "unfinished"),
        (None, "get_text", None),
    ]
    assert logged()[0]["permissions"][0]["by"] == "an allow rule"
