"""The audit log has every call, and a call that it cannot have does not run."""

import asyncio
import contextlib
import datetime
import os
import shutil
import sqlite3
import stat
import sys
from pathlib import Path
from typing import Any

import pytest

from toolcrib import (
    Answer,
    Permission,
    Permissions,
    ToolCall,
    ToolContext,
    ToolcribError,
    ToolError,
    discover,
    load,
    tool,
)

AUDIT = {"audit": "audit.db"}
ANN = ToolContext(caller="ann")
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files and processes")


def echo(value: Any) -> Any:
    """Return the value."""
    return value


def refuse() -> None:
    """Fail."""
    raise ToolError("No.")


@tool(approval=True)
def deploy() -> str:
    """Deploy."""
    return "deployed"


async def hang() -> None:
    """Never end."""
    await asyncio.Event().wait()


def touch() -> None:
    """Leave a trace."""
    Path("ran").touch()


@contextlib.contextmanager
def locked():
    with contextlib.closing(sqlite3.connect("audit.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


def test_an_entry_says_who_called_what_and_how_it_ended(logged):
    Path("toolcrib.toml").write_text(
        'allow = ["calculator", "policy"]\n[plugins.policy]\naudit = "audit.db"'
    )
    before = datetime.datetime.now(datetime.UTC)
    load().call_sync("calculator", {"expression": "6 * 7"}, context=ANN)
    [entry] = logged()
    assert (
        before
        <= datetime.datetime.fromisoformat(entry.pop("time"))
        <= datetime.datetime.now(datetime.UTC)
    )
    assert entry.pop("duration") > 0
    assert entry == {
        "caller": "ann",
        "tool": "calculator",
        "plugin": "calculator",
        "arguments": {"expression": "6 * 7"},
        "error": None,
        "content": "42",
    }


async def test_every_kind_of_ending_is_recorded_once(governed, logged):
    executor = governed([echo, refuse, deploy, hang], AUDIT, timeout=0.05)
    deferring = ToolContext(permissions=Permissions(ask=lambda _: Answer.DEFER))
    await executor.call("nope", '{"a": 1}')
    await executor.call("echo", '{"value": ')
    await executor.call("refuse")
    await executor.call("deploy")
    await executor.call("deploy", context=deferring)
    await executor.call("hang")
    assert [(entry["tool"], entry["error"]) for entry in logged()] == [
        ("nope", "unknown_tool"),
        ("echo", "invalid_arguments"),
        ("refuse", "failed"),
        ("deploy", "denied"),
        ("deploy", "pending"),
        ("hang", "timeout"),
    ]
    assert logged()[1]["arguments"] == '{"value": '


def test_interrupted_calls_are_recorded_even_if_they_never_started(governed, logged, until):
    executor = governed([hang], AUDIT, max_concurrency=1)

    async def cancel_a_batch():
        batch = asyncio.create_task(executor.call_many([ToolCall("hang", id="same")] * 3))
        while not logged():
            await asyncio.sleep(0.01)
        batch.cancel()

    asyncio.run(cancel_a_batch())  # the loop closes at once
    until(lambda: [entry["error"] for entry in logged()] == ["interrupted"] * 3)


def test_it_says_who_approved_what(governed, logged):
    def ask(request):
        request.decided_by("bob")
        return Answer.ALLOW_SESSION

    executor = governed([deploy], AUDIT, permissions=Permissions(ask=ask))
    executor.call_sync("deploy", context=ANN)
    executor.call_sync("deploy", context=ToolContext(permissions=Permissions(deny=["*"])))
    assert [entry["permissions"] for entry in logged()] == [
        [{"permission": "execute:tool:deploy", "answer": "allow_session", "by": "bob"}],
        [{"permission": "execute:tool:deploy", "answer": "deny", "by": "a deny rule"}],
    ]


def test_the_entry_is_there_when_the_tool_starts_with_the_arguments_that_it_gets(governed, logged):
    @tool(approval=True, inline=True)
    def look(value: Any) -> list[Any]:
        """Read the log, and spoil the arguments."""
        value.clear()
        return logged()

    async def rewrite(call, next):
        return await next(call.replace(arguments={"value": {"to": "bob"}}))

    executor = governed([look], AUDIT, middleware=[rewrite], permissions=Permissions.allow_all())
    [seen] = executor.call_sync("look", {"value": {}}).value
    assert (seen["error"], seen["duration"], seen["content"]) == ("unfinished", None, None)
    assert seen["permissions"][0]["by"] == "an allow rule"
    assert [entry["arguments"] for entry in [seen, *logged()]] == [{"value": {"to": "bob"}}] * 2


def test_nested_calls_and_handovers_have_entries_under_the_same_name(governed, logged):
    async def outer(context: ToolContext) -> ToolCall:
        """Make a call, and hand over."""
        await context.executor.call("echo", {"value": 1}, context=ToolContext())
        return ToolCall("echo", {"value": 2})

    governed([outer, echo], AUDIT).call_sync("outer", context=ANN)
    assert [(entry["caller"], entry["tool"], entry["content"]) for entry in logged()] == [
        ("ann", "outer", "2"),
        ("ann", "echo", "1"),
        ("ann", "echo", "2"),
    ]


def test_each_set_of_arguments_that_middleware_tries_has_an_entry(governed, logged):
    async def fan_out(call, next):
        for value in 1, 2, 2, 3:
            result = await next(call.replace(arguments={"value": value}))
        return result

    guarded = tool(echo, approval=lambda value: value == 3)
    governed([guarded], AUDIT, middleware=[fan_out]).call_sync("echo", {"value": 0})
    assert sorted((entry["arguments"]["value"], entry["error"]) for entry in logged()) == [
        (1, "unfinished"),
        (2, "unfinished"),
        (3, "denied"),
    ]


def test_two_registries_with_the_same_log_record_a_call_once(governed, logged):
    again = discover(allow=["policy"], settings={"policy": AUDIT})
    assert governed([echo, again], AUDIT).call_sync("echo", {"value": 1}).ok
    assert len(logged()) == 1


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("echo", {"value": "\ud800 \x00"}),
        ("echo", {"value": float("nan")}),
        ("echo", {"value": object()}),
        ("echo", "[" * 5000),
        ("echo", b"\xff"),
        ("\ud800", "\ud800"),
        (None, None),
        ("x" * 10**6, "{}"),
    ],
    ids=range(8),
)
def test_no_call_is_too_odd_to_be_recorded(governed, logged, name, arguments):
    executor = governed([echo], AUDIT | {"redact": ["secret"]})
    result = executor.call_sync(name, arguments, context=ToolContext(caller="\udc80"))
    [entry] = logged()
    assert entry["error"] == result.error
    assert "audit log" not in result.content


def test_what_is_too_long_is_cut_with_a_notice(governed, logged):
    governed([echo], AUDIT, max_output=None).call_sync("echo", {"value": "x" * 500_000})
    [entry] = logged()
    for text in entry["arguments"]["value"], entry["content"]:
        assert "characters cut" in text
        assert len(text) <= 100_000


async def test_a_call_waits_for_a_busy_log_without_holding_up_the_loop(governed, logged):
    executor = governed([touch], AUDIT)
    with locked():
        call = asyncio.create_task(executor.call("touch"))
        await asyncio.sleep(0.3)  # this returns only if the loop is free
        assert not call.done()
        assert not Path("ran").exists()
    assert (await call).ok
    assert len(logged()) == 1


async def test_calls_do_not_run_while_the_log_stays_locked(governed, logged, caplog):
    executor = governed([touch], AUDIT)
    with locked():
        results = await asyncio.gather(*(executor.call("touch") for _ in range(100)))
    assert {result.content for result in results} == {
        "The call was not run, because it could not be recorded in the audit log."
    }
    assert not Path("ran").exists()
    assert "cannot be written: database is locked. A call to touch is refused." in caplog.text
    assert (await executor.call("touch")).ok


@posix
@pytest.mark.parametrize("is_replaced", [False, True])
def test_calls_do_not_run_once_the_log_is_gone(governed, is_replaced):
    executor = governed([echo, touch], AUDIT)
    assert executor.call_sync("echo", {"value": 1}).ok
    os.rename("audit.db", "old.db")
    if is_replaced:
        shutil.copy("old.db", "audit.db")
    assert executor.call_sync("touch").error == "failed"
    assert not Path("ran").exists()


@posix
def test_a_log_that_is_moved_while_in_use_keeps_its_entries(python, logged):
    program = """
        import os
        from toolcrib import Executor, discover

        settings = {"policy": {"audit": "audit.db"}}
        executor = Executor(discover(["policy", "calculator"], settings=settings))
        executor.call_sync("calculator", {"expression": "1"})
        os.rename("audit.db", "old.db")
        """
    assert python(program).returncode == 0
    assert "audit.db-wal is still there" in python(program).stderr
    for leftover in Path().glob("audit.db-*"):
        leftover.unlink()
    os.rename("old.db", "audit.db")
    assert [entry["content"] for entry in logged()] == ["1"]


def another_database():
    with contextlib.closing(sqlite3.connect("audit.db")) as connection:
        connection.execute("CREATE TABLE calls (number)")


def a_later_format():
    discover(allow=["policy"], settings={"policy": AUDIT})
    with contextlib.closing(sqlite3.connect("audit.db")) as connection:
        connection.execute("PRAGMA user_version = 2")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Path("audit.db").write_text("Dear diary. " * 100), "file is not a database"),
        (another_database, "not an audit log"),
        (a_later_format, "format version 2"),
    ],
)
def test_a_file_that_is_no_audit_log_stops_the_start_and_is_left_alone(make, cause):
    make()
    before = Path("audit.db").read_bytes()
    with pytest.raises(ToolcribError, match=cause):
        discover(allow=["pol*"], settings={"policy": AUDIT})  # even if it is not named outright
    assert Path("audit.db").read_bytes() == before


@pytest.mark.parametrize("path", ["missing/audit.db", "."])
def test_a_log_that_cannot_be_created_stops_the_start(path):
    with pytest.raises(ToolcribError, match="cannot be written"):
        discover(allow=["policy"], settings={"policy": {"audit": path}})


@posix
def test_only_its_owner_can_read_a_new_log_whatever_its_name(governed):
    assert governed([echo], {"audit": "a?b#c%41 é.db"}).call_sync("echo", {"value": 1}).ok
    modes = [stat.S_IMODE(path.stat().st_mode) for path in Path().glob("a*")]
    assert modes == [0o600] * 3


@pytest.mark.parametrize("name", ["audit.db", "./audit.db-wal"])
def test_no_tool_may_use_the_log(governed, name):
    @tool(permissions=lambda path: [Permission("write", f"file:{path}")])
    def erase(path: str) -> None:
        """Erase a file."""
        touch()

    executor = governed([erase], AUDIT, permissions=Permissions.allow_all())
    assert executor.call_sync("erase", {"path": name}).error == "denied"
    assert not Path("ran").exists()
    assert executor.call_sync("erase", {"path": "notes.txt"}).ok


def test_a_policy_that_is_set_up_but_not_allowed_is_reported(caplog):
    discover(allow=["calculator"], deny=["policy"], settings={"policy": AUDIT})
    assert not caplog.text
    discover(allow=["calculator"], settings={"policy": AUDIT})
    assert "calls run without it. Add it to `require`" in caplog.text
