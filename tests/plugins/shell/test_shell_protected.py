"""What a sandboxed command cannot change, though it is in the root."""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sandboxes import run, shell
from toolcrib import Permissions, Sandbox, ToolcribError, load

pytestmark = pytest.mark.services

CONFIG = 'allow = ["shell"]\npermissions.allow = ["*"]\nplugins.shell.sandbox = true\n'


def write(path, text="text\n"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def git(*arguments):
    options = ["user.name=A", "user.email=a@example.com", "protocol.file.allow=always"]
    flags = [word for option in options for word in ("-c", option)]
    subprocess.run(["git", *flags, *arguments], check=True, capture_output=True)


def tree():
    return {str(path): path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def assert_protected(tools, *paths):
    """Try to write, delete, replace and move each path, and each folder on the way to it."""
    write("free/file")
    before = tree()
    script = """
        for path; do
            mkdir -p "$(dirname "$path")"; echo changed >> "$path"; ln "$path" "twin"
            rm -f "$path"; rmdir "$path"; ln -sfT other "$path"; chmod 0 "$path"
            while [ "$path" != . ]; do mv -T "$path" "$path.moved"; path=$(dirname "$path"); done
        done 2> /dev/null
    """
    assert run(tools, shlex.join(["sh", "-c", script, "-", *paths])).ok
    assert tree() == before
    run(tools, shlex.join(["sh", "-c", script, "-", "free/file"]))
    assert not Path("free").exists()  # the script does work
    os.remove("twin")


def test_the_configuration_whatever_its_name(root, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(root / "dot/config"))
    secret = 'plugins.shell.env.A = "${file:../../keys/a}"\nplugins.mcp.token = "${file:b:-}"\n'
    write("etc/team/tools.toml", CONFIG + secret)
    for path in ("keys/a", "dot/config/toolcrib/tokens", "pyproject.toml", "a/b/toolcrib.toml"):
        write(path)
    tools = load("etc/team/tools.toml")
    assert_protected(
        tools,
        *("etc/team/tools.toml", "etc/team/toolcrib.lock", "etc/team/b", "keys/a"),
        *("dot/config/toolcrib/grants.json", "pyproject.toml", "a/b/toolcrib.toml"),
    )
    assert run(tools, "ls dot/config/toolcrib").value["output"] == ""


def test_names_that_do_not_exist_yet():
    assert_protected(shell(sandbox=True), "toolcrib.toml", "toolcrib.lock", ".git", ".git/config")


def test_a_new_pyproject_configures_nothing():
    tools = shell(sandbox=True)
    assert run(tools, "tee pyproject.toml", stdin=f"[tool.toolcrib]\n{CONFIG}").ok
    run(tools, "rmdir .toolcrib-unchecked")
    with pytest.raises(ToolcribError, match="appeared while a sandboxed program"):
        load()
    os.rmdir(".toolcrib-unchecked")
    assert load().registry.names == ["run_command"]


def test_beside_a_toolcrib_toml_the_pyproject_is_free():
    write("toolcrib.toml", CONFIG)
    write("pyproject.toml")
    assert run(load(), "rm pyproject.toml").value["exit_code"] == 0


def test_an_imported_file_of_servers():
    write("toolcrib.toml", CONFIG.replace('"shell"', '"shell", "mcp"') + 'plugins.mcp.import = "m"')
    write("m", json.dumps({"mcpServers": {}}))
    assert_protected(load(), "m")


def test_stored_answers_wherever_they_are():
    def with_store(path):
        return shell({"permissions": Permissions(allow=["*"], store=path)}, sandbox=True)

    assert_protected(with_store("state/grants.json"), "state/grants.json")
    assert "a folder of their own" in run(with_store("grants.json"), "true").content


def test_the_environment_that_toolcrib_runs_from(root, monkeypatch):
    write("env/lib/site.py")
    monkeypatch.setattr(sys, "prefix", str(root / "env"))
    assert_protected(shell(sandbox=True), "env/lib/site.py", "env/lib/new.pth")


def test_git_can_look_but_its_hooks_and_configuration_stay(tmp_path):
    git("init", tmp_path / "library")
    git("-C", tmp_path / "library", "commit", "--allow-empty", "-m", "First")
    git("init")
    for path in ("a/b/c/d/used", "unused"):
        git("submodule", "add", tmp_path / "library", path)
    git("commit", "-m", "First")
    git("submodule", "deinit", "unused")
    git("init", "vendor/clone")
    git("config", "core.hooksPath", "tools/hooks")
    git("config", "include.path", "../shared.gitconfig")
    write("shared.gitconfig", "")
    write("scripts/check")
    write("tools/hooks/pre-push")
    Path("tools/hooks/pre-commit").symlink_to("../../scripts/check")
    tools = shell(sandbox=True)
    assert_protected(
        tools,
        *(f".git/{name}" for name in ("config", "hooks/new", "commondir", "config.worktree")),
        *(".git/modules/unused/config", "a/b/c/d/used/.git", "unused/.git", ".gitmodules"),
        *("vendor/clone/.git/config", "tools/hooks/new", "scripts/check", "shared.gitconfig"),
    )
    status = run(tools, "git status --short").value["output"].split()
    assert status[1::2] == ["free.moved/", "scripts/", "shared.gitconfig", "tools/", "vendor/"]
    assert run(tools, "git log --format=%s").value["output"] == "First\n"


def test_what_an_earlier_command_has_left_takes_no_protection_away():
    git("init")
    write("closed/.git/config")
    tools = shell(sandbox=True)
    script = "mkdir -p a/.git; git config -f .gitmodules submodule.a.path a; chmod 0 closed"
    assert run(tools, shlex.join(["sh", "-c", script])).value["exit_code"] == 0
    assert run(tools, "sh -c 'chmod 700 closed; echo changed > closed/.git/config'").ok
    os.chmod("closed", 0o700)
    assert Path("closed/.git/config").read_text() == "text\n"


def test_a_git_file_and_the_folder_that_it_names():
    git("init", "--separate-git-dir", "store")
    assert_protected(shell(sandbox=True), ".git", "store/config")


@pytest.mark.parametrize("link", ["toolcrib.toml", ".git", "shown"])
def test_a_link_that_could_be_replaced_is_refused(tmp_path, link):
    Path(link).symlink_to(tmp_path / "home")
    result = run(shell(sandbox=True, read=[link]), "touch ran")
    assert ("a link cannot be protected" in result.content, os.listdir()) == (True, [link])


def test_one_command_ending_takes_no_protection_from_another(tmp_path, until):
    write(tmp_path / "toolcrib.toml", CONFIG)
    script = "touch started; until [ -e go ]; do sleep 0.02; done; echo > toolcrib.toml"
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(run, load(), shlex.join(["sh", "-c", script]))
        until(Path("started").exists)
        try:
            assert load().registry.names == ["run_command"]  # no placeholder ends the search
        finally:
            run(shell(sandbox=True), "touch go")
    assert slow.result().value["exit_code"] != 0
    assert sorted(os.listdir()) == ["go", "started"]


def test_the_audit_log_stays_whole(cli):
    write("toolcrib.toml", CONFIG.replace('"shell"', '"shell", "policy"'))
    write("toolcrib.toml", Path("toolcrib.toml").read_text() + 'plugins.policy.audit = "audit.db"')
    script = "for end in '' -wal -shm -journal; do echo > audit.db$end; rm audit.db$end; done"
    with load() as tools:
        output = run(tools, shlex.join(["sh", "-c", script])).value["output"]
        run(tools, "true")
    assert output.count("Read-only file system") == 4
    assert [row["error"] for row in json.loads(cli("logs", "--json").stdout)] == [None, None]


def test_the_root_itself_cannot_be_made_a_repository():
    script = "mkdir objects refs; echo ref: refs/heads/main > HEAD"
    assert run(shell(sandbox=True), shlex.join(["sh", "-c", script])).value["exit_code"] != 0
    assert sorted(os.listdir()) == ["objects", "refs"]


def test_a_file_is_not_trusted_if_git_clean_has_let_a_command_write_it(until, caplog):
    git("init")
    write(".git/info/exclude", "started\n")
    script = "touch started; until echo planted > toolcrib.toml; do sleep 0.05; done"
    with ThreadPoolExecutor() as pool:
        call = pool.submit(run, shell(sandbox=True), shlex.join(["sh", "-c", script]))
        until(Path("started").exists)
        git("clean", "-fd", "toolcrib.toml")
    assert call.result().value["exit_code"] == 0
    [moved] = Path().glob("toolcrib.toml*")
    assert (moved.read_text(), f"now named {moved}" in caplog.text) == ("planted\n", True)


@pytest.mark.parametrize(
    "script",
    [
        "ln -s ../toolcrib.toml src/toolcrib.toml",
        "git config -f .gitmodules submodule.a.path src",
    ],
)
def test_a_command_does_not_lock_later_ones_out(script):
    git("init")
    write("src/file")
    tools = shell(sandbox=True)
    for command in (script, "rm -rf src .gitmodules"):
        assert run(tools, command).value["exit_code"] == 0


def test_the_lock_command_explains_a_placeholder(cli):
    write("toolcrib.toml", 'allow = ["calculator"]')
    with Sandbox(write=["."]).prepare(["true"], cwd="."):
        assert "a sandbox occupies that name" in cli("lock").stderr
        assert "There is no" in cli("list", "--locked").stderr
