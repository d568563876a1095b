"""What the file tools keep out of."""

import asyncio
import os
import threading
from pathlib import Path

import pytest

from toolcrib import Answer, Permissions, discover, load

KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\n-----END OPENSSH PRIVATE KEY-----\n"


def every_use(call, path):
    return [
        call("read_file", path=path),
        call("search_files", pattern="hunter", path=path),
        call("edit_file", path=path, old="hunter2", new="x"),
        call("write_file", path=path, content="x"),
    ]


@pytest.mark.parametrize(
    "path",
    [
        *("../root-2/s.txt", "{outside}/s.txt", "a/../../root-2/s.txt", "~/s.txt"),
        *("file", "folder/s.txt", "folder/new/t.txt", "dangling", "loop/../file", "chain"),
    ],
)
def test_nothing_outside_the_roots_is_touched(call, root, path, monkeypatch):
    (outside := root.parent / "root-2").mkdir()
    (outside / "s.txt").write_text("hunter2")
    monkeypatch.setenv("HOME", str(outside))
    links = {"file": "s.txt", "folder": ".", "dangling": "made.txt", "loop": root / "loop"}
    for name, target in (links | {"chain": root / "file"}).items():
        (root / name).symlink_to(outside / target)
    path = path.format(outside=outside)
    for result in [*every_use(call, path), call("list_files", path=path)]:
        assert "outside the folders" in result.content
    assert {p.name: p.read_text() for p in outside.iterdir()} == {"s.txt": "hunter2"}
    assert call("search_files", pattern="hunter").content.startswith("No matches")
    assert call("list_files", pattern="**").content == "loop"
    for pattern in ("../*/*", f"{outside}/*", "folder/*", "{..,a}/*"):
        assert "s.txt" not in call("list_files", pattern=pattern).content


def test_a_link_that_appears_meanwhile_is_not_followed(call, root, tmp_path):
    for folder, text in ((tmp_path / "out", "hunter2"), (root / "real", "fine")):
        folder.mkdir()
        (folder / "f").write_text(text)
    (root / "link").symlink_to(tmp_path / "out")
    done = threading.Event()

    def swap():
        while not done.is_set():
            for name in ("real", "link"):
                os.rename(root / name, root / "d")
                os.rename(root / "d", root / name)

    (swapper := threading.Thread(target=swap)).start()
    seen = {call("read_file", path="d/f").content for _ in range(500)}
    done.set(), swapper.join()
    assert "hunter2" not in seen


def test_links_and_further_roots_work_inside(files, root, tmp_path):
    (other := tmp_path / "other").mkdir()
    (other / "a.txt").write_text("one")
    (root / "link").symlink_to(other / "a.txt")
    call = files(roots=[root, other])
    assert call("write_file", path="link", content="two").ok
    assert (root / "link").is_symlink()
    assert call("read_file", path=str(other / "a.txt")).content == "two"
    assert call("search_files", pattern="two").content == "link:1: two"
    assert not call("read_file", path="a.txt").ok


@pytest.mark.parametrize(
    "path",
    [
        *("toolcrib.toml", "sub/toolcrib.lock", "Toolcrib.TOML", "toolcrib.toml.", "real.toml"),
        *(".git/hooks/pre-commit", "sub/.GIT/config", "sub/.git", "to-git/config"),
        *("config/toolcrib/grants.json", "named.toml"),
    ],
)
def test_our_own_files_and_git_are_never_written(call, root, path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(root / "config"))
    monkeypatch.setenv("TOOLCRIB_CONFIG", str(root / "named.toml"))
    (root / "toolcrib.toml").symlink_to("real.toml")
    (root / "to-git").symlink_to(".git")
    assert "protected" in call("write_file", path=path, content="x").content
    assert "protected" in call("edit_file", path=path, old="a", new="b").content
    assert sorted(os.listdir(root)) == ["to-git", "toolcrib.toml"]


def test_a_pyproject_can_be_changed_unless_it_configures_us(call, root):
    plain = '[project]\ndependencies = ["toolcrib"]\n'
    assert call("write_file", path="pyproject.toml", content=plain).ok
    for table in ("[tool.toolcrib]", '[tool."toolcr\\u0069b"]', "\ufeff[tool]\rtoolcrib.allow=[]"):
        assert not call("write_file", path="pyproject.toml", content=table).ok
    assert not call("edit_file", path="pyproject.toml", old="project", new="tool.toolcrib").ok
    (root / "pyproject.toml").write_text("[tool.toolcrib]\nread_only = true")
    assert not call("write_file", path="pyproject.toml", content=plain).ok


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *((name, "hunter2") for name in (".env", ".ENV.local", "prod.env", "id_rsa", "tls.pem")),
        ("oauth.sqlite3", "hunter2"),
        ("notes.txt", KEY),
        ("account.json", '{"private_key": "' + KEY.replace("\n", "\\n") + '"}'),
    ],
)
def test_secrets_are_read_only_by_choice(files, call, root, name, text):
    (root / name).write_text(text)
    (root / "alias").symlink_to(name)
    for path in (name, "alias"):
        *reads, _ = every_use(call, path)
        assert all("read_secrets" in result.content for result in reads)
        (root / name).write_text(text)
    assert call("search_files", pattern="hunter").content.startswith("No matches")
    assert files(read_secrets=True)("read_file", path=name).content == text


def test_what_only_looks_secret_is_read(call, root):
    texts = {".env.example": "A=", "id_rsa.pub": "ssh-rsa", "a.py": f'"{KEY.splitlines()[0]}"'}
    for name, text in (texts | {"ca.pem": "-----BEGIN CERTIFICATE-----"}).items():
        (root / name).write_text(text)
        assert call("read_file", path=name).content == text


def test_writes_need_permission_on_the_real_file(files, root):
    (root / "a.txt").write_text("old")
    asked = []
    call = files(Permissions(ask=lambda r: asked.append(str(r.permission)) or Answer.DENY))
    assert [r.error for r in every_use(call, "x/../a.txt")] == [None, None, "denied", "denied"]
    call("write_file", path="../a.txt", content="")
    assert asked == [f"write:file:{root / 'a.txt'}"] * 2
    assert (root / "a.txt").read_text() == "old"


def test_a_deny_rule_holds_inside_a_search_and_a_listing(files, root):
    (root / "hr").mkdir()
    for name in ("hr/pay.txt", "open.txt"):
        (root / name).write_text("hunter2")
    (root / "alias").symlink_to("hr/pay.txt")
    call = files(Permissions(["*"], deny=["read:file:root/hr/*"]))
    assert call("search_files", pattern="hunter").content == "open.txt:1: hunter2"
    assert call("list_files", pattern="**").content == "hr/\nopen.txt"
    assert call("edit_file", path="hr/pay.txt", old="h", new="x").error == "denied"


def test_the_default_root(tmp_path, monkeypatch, cli):
    Path("a.txt").write_text("here")
    assert cli("call", "read_file", "path=a.txt", "--allow", "files").stdout == "here\n"
    monkeypatch.setenv("HOME", str(tmp_path))
    assert "needs the setting" in cli("plugins", "--allow", "files").stdout
    assert len(discover(["files"], settings={"files": {"roots": ["."]}})) == 5
    for folder in (tmp_path, tmp_path.anchor):
        monkeypatch.chdir(folder)
        assert len(discover(["files"])) == 0


def test_read_only_and_single_tool(files, root):
    def names(**settings):
        return discover(["files"], settings={"files": settings}).names

    assert names(read_only=True) == ["read_file", "list_files", "search_files"]
    assert names(single_tool=True) == ["file_operation"]
    write = {"operation": "write", "path": "d/a.txt", "content": "hi"}
    assert files(Permissions(), single_tool=True)("file_operation", **write).error == "denied"
    assert not files(single_tool=True, read_only=True)("file_operation", **write).ok
    call = files(single_tool=True)
    assert call("file_operation", **write).content == "Successfully wrote to d/a.txt"
    assert not call("file_operation", operation="write", path="d/a.txt").ok
    assert call("file_operation", operation="read", path="d/a.txt").content == "hi"
    assert call("file_operation", operation="list", path="d").content == "d/a.txt"


def test_a_pipe_a_device_and_a_slow_pattern_do_not_hang(files, root):
    os.mkfifo(root / "pipe")
    (root / "a.txt").write_text("a" * 60 + "!")
    call = files(roots=[root, "/dev"], search_timeout=0.5)
    for result in every_use(call, "pipe") + every_use(call, "/dev/zero")[:2]:
        assert "a pipe, a socket or a device" in result.content
    assert call("search_files", pattern="!").ok
    assert "time limit" in call("search_files", pattern="(a+)+$").content


@pytest.mark.parametrize("path", ["a\0b", "x" * 300, "a/" * 3000, "\ud800", "", "new/"])
def test_a_bad_path_is_a_plain_error(call, path, caplog):
    assert not call("write_file", path=path, content="").ok
    assert not call("read_file", path=path).ok
    assert not caplog.records


@pytest.mark.parametrize("rule", ["private", "private/", "private/*", "**/private", "**/a.txt"])
def test_a_deny_rule_on_a_folder_holds_within_it(files, root, rule):
    for name in ("private/a.txt", "private-not/b.txt"):
        (root / name).parent.mkdir()
        (root / name).write_text("tea")
    call = files(Permissions(deny=[f"read:file:root/{rule}"]))
    assert call("read_file", path="private/a.txt").error == "denied"
    assert call("search_files", pattern="tea").content == "private-not/b.txt:1: tea"


def test_an_allow_rule_on_a_folder_needs_its_slash(files):
    call = files(Permissions(allow=["write:file:root/a/", "write:file:root/b"]))
    assert [call("write_file", path=f"{f}/x/y", content="").ok for f in "ab"] == [True, False]


def test_a_link_that_changes_during_the_question_changes_nothing(files, root):
    (root / "link").symlink_to("harmless")

    def ask(request):
        (root / "link").unlink()
        (root / "link").symlink_to("forbidden")
        return Answer.ALLOW

    call = files(Permissions(deny=["write:file:root/forbidden"], ask=ask))
    assert call("write_file", path="link", content="x").ok
    assert {path.name for path in root.iterdir()} == {"harmless", "link"}


@pytest.mark.parametrize("path", [".", "a.txt"])
def test_a_search_that_runs_out_of_time_says_so(files, root, path):
    (root / "a.txt").write_text("a" * 100 + "!")
    result = files(search_timeout=0.5)("search_files", pattern="(a+)+$", path=path)
    assert (result.error, "time limit of 0.5" in result.content) == ("failed", True)


def test_waiting_for_a_person_is_not_searching(files, root):
    class Slow:
        async def decide(self, request):
            await asyncio.sleep(1.2 * request.permission.target.endswith("a.txt"))
            return Answer.ALLOW

    for name in ("a.txt", "b.txt"):
        (root / name).write_text("tea")
    found = files(Slow(), search_timeout=1)("search_files", pattern="tea").content
    assert found == "a.txt:1: tea\nb.txt:1: tea"


def test_what_the_configuration_names_is_not_written():
    Path("team.toml").write_text(
        'allow = ["files"]\npermissions.allow = ["*"]\n'
        'profiles.other.plugins.mcp.token = "${file:token}"'
    )
    tools = load("team.toml")
    results = [tools.call_sync("write_file", {"path": p, "content": "a"}) for p in ("token", "b")]
    assert ["is protected" in result.content for result in results] == [True, False]
