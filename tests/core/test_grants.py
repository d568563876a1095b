"""Stored answers, the question at the terminal, and the clock while a person thinks."""

import asyncio
import json
import os
import select
import subprocess
import sys
import time
from pathlib import Path

import pytest

from toolcrib import Answer, Executor, Permission, Permissions, ToolContext, load, tool

VERSION_1 = (Path(__file__).parents[1] / "stored/grants-v1.json").read_text("utf-8")
SCRIPT = """
import time

from toolcrib import Permission, ToolCall, ToolContext, tool
from toolcrib.cli import echo

@tool(permissions=lambda to: Permission("write", to if ":" in to else f"mail:{to}"))
def send(to: str):
    return f"sent to {to}"

@tool
def chatter():
    time.sleep(0.2)
    echo("noise", err=True)

@tool(timeout=0.5)
async def send_all(context: ToolContext):
    calls = [*(ToolCall("send", {"to": to}) for to in ("a", "b", "a")), ToolCall("chatter")]
    return [result.ok for result in await context.executor.call_many(calls)]
"""


@tool(permissions=lambda to: Permission("write", to if ":" in to else f"mail:{to}"))
def send(to: str):
    return "sent"


def attempt(to, answer=None, **options):
    permissions = Permissions(ask=answer and (lambda _: answer), **{"store": "g.json"} | options)
    return Executor([send], permissions=permissions).call_sync("send", {"to": to})


@pytest.fixture
def user_store(tmp_path):
    Path("tools.py").write_text(SCRIPT)
    (tmp_path / "user/toolcrib").mkdir(parents=True)
    return tmp_path / "user/toolcrib/grants.json"


def test_only_the_always_answers_are_stored():
    for answer in Answer:
        attempt(answer.value, answer)
    assert [answer.value for answer in Answer if attempt(answer.value).ok] == ["allow_always"]
    assert "revoke" in attempt("deny_always", Answer.ALLOW).content
    assert len(json.loads(Path("g.json").read_text())["grants"]) == 2
    assert attempt("allow_always", deny=["write:mail:*"]).error == "denied"
    assert os.name == "nt" or Path("g.json").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_format_1_opens(encoding):
    Path("g.json").write_bytes(VERSION_1.replace("\n", "\r\n").encode(encoding))
    assert [attempt("ada").ok, attempt("bob", Answer.ALLOW).ok] == [True, False]


def test_a_stored_target_is_no_glob():
    attempt("*", Answer.ALLOW_ALWAYS)
    assert [attempt("*").ok, attempt("ada").ok] == [True, False]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n".join(VERSION_1.splitlines()[:5]), "line 5"),
        ('{"version": 2}', "newer toolcrib"),
        ("[]", '"version"'),
        (VERSION_1.replace("deny", "maybe"), "entry 2"),
    ],
)
def test_a_damaged_store_denies_and_is_left_alone(text, cause):
    Path("g.json").write_text(text)
    result = attempt("cy", Answer.ALLOW_ALWAYS)
    assert (result.error, cause in result.content, "g.json" in result.content) == ("denied", 1, 1)
    assert Path("g.json").read_text() == text


def test_a_store_that_cannot_be_written_costs_only_the_storing(caplog):
    Path("file").touch()
    assert attempt("ada", Answer.ALLOW_ALWAYS, store="file/g.json").ok
    assert "this session only" in caplog.text


def test_no_tool_may_write_the_store_or_the_configuration():
    assert attempt("file:g.json", allow=["*"]).error == "denied"
    Path("odd[1].toml").write_text('allow = []\n[permissions]\nallow = ["*"]')
    executor = load("odd[1].toml")
    executor.registry.add(send)
    assert executor.call_sync("send", {"to": "file:other.toml"}).ok
    assert executor.call_sync("send", {"to": "file:odd[1].toml"}).error == "denied"


def test_writers_at_once_lose_nothing_even_when_killed():
    program = """
import itertools, sys
from toolcrib import *
send = tool(lambda to: 1, name="send", permissions=lambda to: Permission("write", "mail:" + to))
always = Permissions(ask=lambda _: Answer.ALLOW_ALWAYS, store="g.json")
executor = Executor([send], permissions=always)
for n in itertools.count():
    executor.call_sync("send", {"to": f"{sys.argv[1]}-{n}"})
    print(f"mail:{sys.argv[1]}-{n}", flush=True)
"""
    command = [sys.executable, "-c", program]
    writers = [subprocess.Popen([*command, n], stdout=subprocess.PIPE, text=True) for n in "abcd"]
    told = [writer.stdout.readline().strip() for writer in writers for _ in range(15)]
    for writer in writers:
        writer.kill()
        told += writer.communicate()[0].split()
    assert attempt("last", Answer.ALLOW_ALWAYS).ok
    stored = {grant["target"] for grant in json.loads(Path("g.json").read_text())["grants"]}
    assert {*told, "mail:last"} <= stored


def test_grants_lists_and_revokes(cli, user_store):
    assert cli("grants", "--json").stdout == "[]\n"
    user_store.write_text(VERSION_1)
    executor = load(ask=lambda _: Answer.DENY)
    executor.registry.add(send)
    assert executor.call_sync("send", {"to": "ada"}).ok
    assert json.loads(cli("grants", "--json").stdout) == json.loads(VERSION_1)["grants"]
    assert cli("grants").stdout.split()[4:8] == ["allow", "send", "write", "mail:ada"]
    assert cli("grants", "revoke", "nothing").returncode == 1
    assert cli("grants", "revoke", "write:mail:a*").returncode == 0
    assert not executor.call_sync("send", {"to": "ada"}).ok
    assert [g["target"] for g in json.loads(cli("grants", "--json").stdout)] == ["mail:bob"]


def test_off_a_terminal_nobody_is_asked(cli, user_store):
    call = "call", "send", "to=ada", "--load", "tools.py"
    process = cli(*call, stdin="y\n")
    assert (process.returncode, "--yes" in process.stderr) == (1, True)
    assert cli(*call, "--yes").returncode == 0
    Path("toolcrib.toml").write_text('[permissions]\ndeny = ["write:mail:*"]')
    assert "deny rule" in cli(*call, "--yes").stderr
    assert not user_store.exists()


def at_a_terminal(arguments, replies, pause=0.0):
    """The screen before each reply, and after the last."""
    ours, theirs = pytest.importorskip("pty").openpty()
    command = [sys.executable, "-m", "toolcrib", "call", *arguments, "--load", "tools.py"]
    process = subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, env=os.environ | {"NO_COLOR": "1"}
    )
    screens = []
    for reply in [*replies, None]:
        screen = b""
        while process.poll() is None and (reply is None or b"Allow?" not in screen):
            screen += os.read(ours, 4096) if select.select([ours], [], [], 0.05)[0] else b""
        time.sleep(pause)
        while select.select([ours], [], [], 0)[0]:
            screen += os.read(ours, 4096)
        screens.append(screen.decode())
        os.write(ours, (reply or "").encode())
    os.close(ours), os.close(theirs)
    return screens


def test_the_terminal_asks_and_stores(user_store):
    asked, again, done = at_a_terminal(["send", "to=ada"], ["what\n", "a\n"])
    assert "send asks to write mail:ada" in asked
    assert ("Allow?" in again, "sent to ada" in done) == (True, True)
    assert at_a_terminal(["send", "to=ada"], []) == ["sent to ada\r\n"]


@pytest.mark.parametrize("reply", ["\n", "n\n", "\x04"])
def test_no_answer_is_a_no(reply, user_store):
    assert "Permission denied" in at_a_terminal(["send", "to=ada"], [reply])[1]


def test_a_target_cannot_steer_the_terminal(user_store):
    asked, _ = at_a_terminal(["send", "to=a\x1b[2J\nb\r\u202e\u200b"], ["n\n"])
    assert r"mail:a\x1b[2J\nb\r\u202e\u200b" in asked
    assert asked.replace("\r\n", "").isprintable()


def test_a_batch_is_asked_one_question_at_a_time_and_off_the_clock(user_store):
    *questions, done = at_a_terminal(["send_all"], ["s\n", "s\n"], pause=0.6)
    for question in questions:
        assert (question.count("Allow?"), question.endswith(": ")) == (1, True)
    assert "noise" in questions[1] + done
    assert "[true, true, true, true]" in done


def test_an_answer_typed_ahead_is_not_for_the_next_question(user_store):
    # The calls ask in any order. If b comes first, each call for a is asked about.
    screens = at_a_terminal(["send_all"], ["s\na\n", "n\n", "n\n"])
    assert ("false" in "".join(screens), user_store.exists()) == (True, False)


async def slowly(request):
    await asyncio.sleep(0.6)
    return Answer.ALLOW


@pytest.mark.parametrize(("work", "error"), [(0, None), (5, "timeout")])
def test_only_the_wait_for_a_person_is_off_the_clock(work, error):
    def inner(context: ToolContext):
        context.executor.call_sync("send", {"to": "ada"})
        time.sleep(work)

    async def outer(context: ToolContext):
        return await context.executor.call("inner")

    executor = Executor([send, inner, outer], timeout=0.4, permissions=Permissions(ask=slowly))
    assert executor.call_sync("outer").error == error


@pytest.mark.parametrize(
    ("options", "granted"),
    [({}, False), ({"ask": slowly}, True), ({"ask": lambda _: Answer.DEFER}, False)],
)
def test_a_running_tool_can_ask(options, granted):
    async def wander(context: ToolContext):
        return await context.permits(Permission("write", "mail:ada"))

    executor = Executor([wander], timeout=0.4, permissions=Permissions(**options))
    assert executor.call_sync("wander").value is granted


def test_a_file_is_revoked_by_its_path(cli, user_store):
    assert cli("call", "write_file", "path=a", "content=").returncode == 1
    at_a_terminal(["write_file", "path=a", "content="], ["a\n"])
    assert "Revoked 1 answer." in cli("grants", "revoke", "a").stderr
