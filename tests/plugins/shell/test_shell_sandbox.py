"""What a sandboxed command can reach, against the real bubblewrap."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from sandboxes import PYTHON, run, shell
from toolcrib import Executor, Permissions, Sandbox, ToolCall, discover
from toolcrib_agent import Agent
from toolcrib_agent.testing import ScriptedModel

pytestmark = pytest.mark.services


def succeeds(command, **settings):
    return run(shell(**settings), command).value["exit_code"] == 0


def test_an_agent_fixes_a_failing_test(root):
    Path("shop.py").write_text("def total(prices):\n    return max(prices)\n")
    Path("test_shop.py").write_text("import shop\ndef test_it(): assert shop.total([1, 2]) == 3\n")
    env = {
        "PATH": f"{sys.prefix}/bin",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    settings = {"shell": {"sandbox": True, "read": PYTHON, "env": env}}
    rules = Permissions(allow=["execute:command:pytest *", "write:file:*.py"])
    tools = Executor(discover(["files", "shell"], settings=settings), permissions=rules)
    test = ToolCall("run_command", {"command": "pytest -q"})
    read = ToolCall("read_file", {"path": "shop.py"})
    edit = ToolCall("edit_file", {"path": "shop.py", "old": "max", "new": "sum"})

    done = Agent(ScriptedModel([test, read, [edit, test], "Fixed."]), tools).run_sync("Fix it.")
    before, *_, after = done.results
    assert (before.value["exit_code"], "assert 2 == 3" in before.content) == (1, True)
    assert (after.value["exit_code"], "1 passed" in after.content) == (0, True)


def test_it_reads_only_what_it_is_given(tmp_path):
    (file := tmp_path / "home/diary").write_text("dear")
    Path("link").symlink_to(file)
    for command in (f"cat {file}", "cat link"):
        assert not succeeds(command, sandbox=True)
        assert succeeds(command, sandbox=False)
        assert succeeds(command, sandbox=True, read=[file.parent])


def test_it_writes_only_in_the_root(tmp_path):
    for name in ("shown", "home"):
        (folder := tmp_path / name).mkdir(exist_ok=True)
        touch = f"touch {folder}/new inside"
        run(shell(sandbox=True, read=[tmp_path / "shown"] if name == "shown" else []), touch)
        assert (os.listdir(folder), os.listdir()) == ([], ["inside"])
        assert succeeds(touch, sandbox=False)
        assert os.listdir(folder) == ["new"]


def test_it_has_no_network_unless_it_is_given(serve):
    requests = []
    url = serve(lambda request: requests.append(request) or (200, {}, b"hello"))
    port = url.rpartition(":")[2]
    script = f"exec 3<>/dev/tcp/127.0.0.1/{port} && printf 'GET / HTTP/1.0\r\n\r\n' >&3 && cat <&3"
    command = shlex.join(["bash", "-c", script])
    assert (succeeds(command, sandbox=True), requests) == (False, [])
    assert run(shell(sandbox=True, network=True), command).value["output"].endswith("hello")


def test_what_is_mounted_and_granted():
    tools = shell(sandbox=True, network=True)

    def output(command):
        return run(tools, command).value["output"]

    status = dict(line.split(":\t") for line in output("cat /proc/self/status").splitlines())
    assert {int(status[f"Cap{kind}"], 16) for kind in ("Inh", "Prm", "Eff", "Bnd")} == {0}
    assert (status["NoNewPrivs"], status["Pid"]) == ("1", "2")
    mounts = {line.split()[1]: line.split()[3] for line in output("cat /proc/mounts").splitlines()}
    writable = {path for path, flags in mounts.items() if flags.startswith("rw")}
    assert {path for path in writable if not path.startswith("/dev")} == {
        "/tmp",
        os.environ["HOME"],
        os.getcwd(),
    }
    etc = set(output("ls /etc /etc/ssl").split())
    assert ({"resolv.conf", "certs"} - etc, etc & {"shadow", "ssh", "private"}) == (set(), set())
    assert output("ls /proc/self/fd").split() == ["0", "1", "2", "3"]  # the last is that of ls


def test_variables_are_in_no_command_line_and_do_not_reach_bubblewrap(root):
    (root / "bwrap").write_text("#!/bin/sh\ntouch planted\n")
    (root / "bwrap").chmod(0o755)
    env = {"PATH": f"{root}:/usr/bin:/bin", "LD_PRELOAD": "none.so", "MODE": "plain-to-see"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", env["PATH"])
        output = run(shell(sandbox=True, env=env), "cat /proc/1/cmdline").value["output"]
    assert (output.count("none.so"), "bwrap\0" in output) == (
        1,
        True,
    )  # only cat's loader complains
    assert ("plain-to-see" in output, Path("planted").exists()) == (False, False)


def test_a_bwrap_that_one_sandbox_leaves_on_the_path_is_not_run_for_another(root, monkeypatch):
    (root / "docs").mkdir()
    monkeypatch.setenv("PATH", f"{root}/bin:{os.environ['PATH']}")
    run(shell(sandbox=True), "install -D /bin/true bin/bwrap")
    assert "is not trusted" in run(shell(sandbox=True, root="docs"), "true").content
    assert run(shell(sandbox=True), "rm -r bin").value["exit_code"] == 0


def test_it_is_said_if_another_program_runs_than_would_outside(tmp_path):
    own = tmp_path / "tools/bin/echo"
    own.parent.mkdir(parents=True)
    own.write_text("#!/bin/sh\necho own\n")
    own.chmod(0o755)
    env = {"PATH": f"{own.parent}:/usr/bin:/bin"}
    assert f"cannot see {own}" in run(shell(sandbox=True, env=env), "echo").content
    result = run(shell(sandbox=True, env=env, read=[own.parent]), "echo")
    assert result.content == "own\n[Exit code 0.]"


def test_the_first_bwrap_on_the_path_is_used_and_there_is_no_fallback(tmp_path, monkeypatch):
    broken = tmp_path / "programs/bwrap"
    broken.parent.mkdir()
    broken.write_text("#!/bin/sh\necho 'bwrap: Unknown option --bind-fd' >&2; exit 1\n")
    broken.chmod(0o755)
    monkeypatch.setenv("PATH", f"{broken.parent}:{os.environ['PATH']}")
    result = run(shell(sandbox=True), "touch ran")
    assert (result.error, "Upgrade bubblewrap" in result.content) == ("failed", True)
    assert os.listdir() == []


def test_a_program_out_of_sight_says_what_to_add(tmp_path):
    tool, interpreter = tmp_path / "venv/bin/tool", tmp_path / "runtime/bin/run"
    for file, text in [(tool, f"#!{interpreter}\n"), (interpreter, "#!/bin/sh\necho ran\n")]:
        file.parent.mkdir(parents=True)
        file.write_text(text)
        file.chmod(0o755)
    read, env = [], {"PATH": str(tool.parent)}
    folders = [tmp_path / "venv", tmp_path / "runtime"]
    for folder in folders:
        missing = " and ".join(str(each) for each in folders if each not in read)
        assert f"Add {missing} to" in run(shell(sandbox=True, read=read, env=env), "tool").content
        read.append(folder)
    assert run(shell(sandbox=True, read=read, env=env), "tool").value["output"] == "ran\n"


def test_the_whole_file_system_cannot_be_shown():
    assert "its own /tmp" in run(shell(sandbox=True, read=["/"]), "touch ran").content
    assert os.listdir() == []


@pytest.mark.parametrize(
    ("hide", "words"),
    [([], "needs unprivileged user namespaces"), (["/usr/bin/bwrap"], "apt install bubblewrap")],
)
def test_without_a_working_bubblewrap_nothing_runs(root, hide, words):
    """A sandbox stands in for such a machine: it has no user namespaces, and may have no bwrap."""
    command = [
        sys.executable,
        "-Pm",
        "toolcrib",
        "call",
        "run_command",
        "command=touch ran",
        "--yes",
    ]
    env = {"TOOLCRIB_SHELL_SANDBOX": "true", "TOOLCRIB_ALLOW": "shell"}
    with Sandbox(read=PYTHON, write=[root], hide=hide).prepare(
        command, cwd=root, env=env
    ) as launch:
        done = subprocess.run(launch.args, **launch.options, capture_output=True, text=True)
    said = done.stdout + done.stderr
    assert (done.returncode, "Nothing was run" in said, words in said) == (1, True, True), said
    assert os.listdir() == []


def test_one_error_names_a_venv_and_its_python_and_where_to_list_them(tmp_path):
    script, python = tmp_path / "venv/bin/checker", tmp_path / "python/bin/python"
    for program, interpreter in (script, script.with_name("python")), (python, "/bin/sh"):
        program.parent.mkdir(parents=True)
        program.write_text(f"#!{interpreter}\n")
        program.chmod(0o755)
    script.with_name("python").symlink_to(python)
    content = run(shell(sandbox=True, env={"PATH": str(script.parent)}), "checker").content
    assert f"Add {tmp_path / 'venv'} and {tmp_path / 'python'} to " in content
    assert "[plugins.shell]" in content
