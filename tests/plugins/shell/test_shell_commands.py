"""Reading a command, asking for it, and the settings."""

import shlex
import subprocess
from pathlib import Path

import pytest

from sandboxes import run, shell
from toolcrib import Answer, Permissions, ToolcribError


@pytest.mark.parametrize(
    "command",
    [
        *(f"touch ran {text} b" for text in ("|", "&", "&&", ";", "<", ">", "2>&1", "\n", "#")),
        *(f"touch ran {text}" for text in ("a;b", "(a)", "$(a)", "`a`", "$A", "${A}", "$'a'")),
        *(f"touch ran {text}" for text in ('"$A"', '"$(a)"', '"`a`"', "~", "~/a", "A=~/a")),
        *(f"touch ran {text}" for text in ("*.py", "a?", "[ab]", "'a'*", "{a,b}", "{1..3}")),
        "A=1 touch ran",
        "cd ran",
    ],
)
def test_what_only_a_shell_would_do_is_refused(command):
    result = run(shell(sandbox=False), command)
    assert (result.error, "sh -c '" in result.content) == ("failed", True)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        r""" "a|b" 'c;d' e\&f \; {} HEAD~1 HEAD@{1} a#b x=1 '' [ """,
        r""" '$A' "\$A" "a\"b" "a\b" 'a\b' "^a$" a$ '*' \* "~" Grüße """,
        "'two\nlines' a\\\nb \"c\\\nd\" \\\n e\\ \n",
    ],
)
def test_words_are_those_that_a_shell_would_pass(arguments):
    command = f"printf '<%s>' {arguments}"
    expected = subprocess.run(["sh", "-c", command], capture_output=True, encoding="utf-8").stdout
    assert run(shell(sandbox=False), command).value == {"exit_code": 0, "output": expected}


@pytest.mark.parametrize(
    ("command", "words"),
    [(" ", "empty"), ("'' a", "empty"), ("echo 'a", "not closed"), ("echo \0", "NUL")],
)
def test_a_malformed_command(command, words):
    assert words in run(shell(sandbox=False), command).content


def test_the_advice_can_be_followed():
    tools = shell(sandbox=False)
    advice = run(tools, "echo 'a b' | wc -w").content.partition("shell, run: ")[2]
    assert run(tools, advice).value["output"].strip() == "2"


def test_a_rule_allows_one_program():
    tools = shell({"permissions": Permissions(allow=["execute:command:echo *"])}, sandbox=False)
    assert run(tools, "  'ec'ho   a").ok
    assert run(tools, "echo '; touch ran'").value["output"] == "; touch ran\n"
    for command in ("echo a; touch ran", "sh -c 'echo a; touch ran'", "'echo a' b"):
        assert not run(tools, command).ok
    assert not Path("ran").exists()


def test_an_answer_covers_no_other_input():
    asked = []

    def ask(request):
        asked.append(request.permission.target.partition("<")[:2])
        return Answer.ALLOW_SESSION

    tools = shell({"permissions": Permissions(ask=ask)}, sandbox=False)
    for stdin in (None, "echo a", "echo a", "echo b"):
        assert run(tools, '"sh"', stdin=stdin).ok
    assert asked == [("command:sh", ""), ("command:sh ", "<"), ("command:sh ", "<")]


def test_cwd_stays_in_the_root(root, sandbox):
    (root / "a b").mkdir()
    (root / "out").symlink_to(root.parent)
    tools = shell(sandbox=sandbox)
    assert run(tools, "pwd", cwd="a b").value["output"] == f"{root}/a b\n"
    for cwd in ("..", "out", "a b/../..", str(root.parent)):
        assert "must be within" in run(tools, "pwd", cwd=cwd).content
    assert "not a folder" in run(tools, "pwd", cwd="none").content


def test_a_program_that_cannot_run(sandbox):
    Path("data").write_text("")
    tools = shell(sandbox=sandbox)
    for name in ("no-such-program", "--version", "./none"):
        result = run(tools, name)
        assert (result.error, f'"{name}" was not found' in result.content) == ("failed", True)
    assert "Cannot run ./data: Permission denied" in run(tools, "./data").content


def test_the_environment(sandbox, monkeypatch):
    monkeypatch.setenv("PRIVATE", "not-for-commands")
    monkeypatch.setenv("PASSED", "on")
    for env, expected in [({"MODE": "test"}, "MODE=test"), (["PASSED", "UNSET"], "PASSED=on")]:
        lines = run(shell(sandbox=sandbox, env=env), "env").value["output"].splitlines()
        others = ("TMPDIR=", "PYTHONUNBUFFERED=")
        harmless = ("PATH=", "HOME=", "PWD=", "TERM=", "LANG=", "LC_", "TZ=", "USER=", "LOGNAME=")
        assert [line for line in lines if not line.startswith((*harmless, *others))] == [expected]


def test_a_plain_word_in_a_variable_named_key_is_no_secret():
    tools = shell(sandbox=False, env={"SORT_KEY": "name", "API_KEY": "tiger", "MY_KEY": "a1-b2"})
    assert run(tools, "echo name tiger a1-b2").value["output"] == "name *** ***\n"


def test_secrets_are_hidden_in_output_and_progress():
    Path("key").write_text("first-line-1\nsecond-line-2\n")
    env = {"API_TOKEN": "swordfish", "A": "${file:key}", "DB": "postgres://me:hunter2@db/shop"}
    reports = []

    def on_event(event):
        if message := getattr(event, "message", None):
            reports.append(message)
            Path("seen").touch()

    script = 'printf "$DB\n$A\nsword"; until [ -e seen ]; do sleep 0.02; done; echo fish'
    result = run(
        shell({"on_event": on_event}, sandbox=False, env=env), shlex.join(["sh", "-c", script])
    )
    assert result.value["output"] == "postgres://me:***@db/shop\n***\n***\n***\n"
    assert reports[0] == "postgres://me:***@db/shop\n***\n***"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"sandbox": False, "network": False}, "only the sandbox enforces"),
        ({"sandbox": False, "read": ["."]}, "only the sandbox enforces"),
        ({"sandbox": True, "read": ["none"]}, "does not exist"),
        ({"sandbox": True, "root": "none"}, "is not a folder"),
        ({"sandbox": True, "env": ["A=1"]}, "not the name of a variable"),
        ({"sandbox": True, "env": {"A": "\0--bind"}}, "NUL"),
    ],
)
def test_wrong_settings(settings, words):
    with pytest.raises(ToolcribError, match=words):
        shell(**settings)


@pytest.mark.parametrize(("settings", "key"), [({}, "sandbox"), ({"sandbox": True}, "root")])
def test_neither_the_sandbox_nor_the_home_folder_is_a_default(settings, key, monkeypatch, caplog):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    assert shell(**settings).registry.names == []
    assert f'needs the setting "{key}"' in caplog.text


def test_a_root_that_python_imports_from_is_reported(root, monkeypatch, caplog):
    shell(sandbox=True)
    assert not caplog.messages
    monkeypatch.syspath_prepend(root)
    shell(sandbox=True)
    assert "python -P" in caplog.text
