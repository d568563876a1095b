"""Names that differ only invisibly, and UNC paths."""

import os

import pytest

from toolcrib import Permissions

ON_DISK = "shot 9.15\u202fPM.txt"
TYPED = "shot 9.15 PM.txt"


@pytest.mark.parametrize(
    ("on_disk", "typed"),
    [
        (ON_DISK, TYPED),
        (TYPED, ON_DISK),
        ("cafe\u0301", "caf\xe9"),
        ("caf\xe9", "cafe\u0301"),
        ("a\xa0b\u2011c", "a b-c"),
        ("\u200ea\u200bb\xad ", "ab"),
        ("\u2764\ufe0f", "\u2764"),
    ],
)
def test_the_one_name_that_looks_the_same_is_used(call, root, on_disk, typed):
    (root / on_disk).mkdir()
    (root / on_disk / on_disk).write_text("tea")
    path = f"{typed}/{typed}"
    assert call("read_file", path=path).content == "tea"
    assert call("search_files", pattern="tea", path=typed, glob=typed).content.endswith(":1: tea")
    assert call("edit_file", path=path, old="tea", new="milk").ok
    assert call("write_file", path=f"{typed}/new", content="").ok
    assert (root / on_disk / on_disk).read_text() == "milk"
    assert os.listdir(root) == [on_disk]


def test_a_roots_own_name_may_differ_too(files, tmp_path):
    (tmp_path / ON_DISK).mkdir()
    (tmp_path / ON_DISK / "a").write_text("tea")
    call = files(roots=[tmp_path / ON_DISK])
    assert call("read_file", path=str(tmp_path / TYPED / "a")).content == "tea"
    (tmp_path / TYPED).mkdir()
    assert "outside the folders" in call("read_file", path=str(tmp_path / TYPED / "a")).content


def test_a_write_neither_replaces_a_lookalike_nor_makes_a_twin(call, root):
    (root / ON_DISK).write_text("tea")
    assert r'"shot 9.15\u202fPM.txt" exists' in call("write_file", path=TYPED, content="").content
    assert [path.read_text() for path in root.iterdir()] == ["tea"]
    assert call("write_file", path=ON_DISK, content="").ok


def test_an_ambiguous_name_is_an_error_that_shows_the_difference(files, call, root):
    for name in ("a\xa0b", "a\u202fb"):
        (root / name).write_text(name)
    for result in call("read_file", path="a b"), call("write_file", path="a b/c", content=""):
        assert (result.ok, r'"a\u00a0b", "a\u202fb"' in result.content) == (False, True)
    assert call("read_file", path="a\xa0b").content == "a\xa0b"
    assert files(Permissions(deny=["read:file:root/"]))("read_file", path="a b").error == "denied"


def test_the_real_name_gets_every_check(files, root, tmp_path):
    for file in (tmp_path / "outside", root / ON_DISK, root / ".env", root / "toolcrib.toml"):
        file.write_text("hunter2")
    (root / "a\xa0link").symlink_to(tmp_path)
    (root / "a\xa0loop").symlink_to("a loop")
    call = files(Permissions(["*"], deny=[f"read:file:root/{ON_DISK}"]))
    assert call("read_file", path=TYPED).error == "denied"
    assert "outside the folders" in call("read_file", path="a link/outside").content
    assert "cannot be followed" in call("read_file", path="a loop").content
    assert "read_secrets" in call("read_file", path=".e\u200bnv").content
    assert "protected" in call("edit_file", path="tool\u200bcrib.toml", old="h", new="").content


@pytest.mark.parametrize(
    "path",
    [
        *(r"\\server\share\a", "//server/share/a", r"/\server\share"),
        *(r"\\?\UNC\server\share", r"\\.\pipe\a", r"\??\UNC\server\share"),
    ],
)
def test_a_unc_path_is_refused_before_it_is_resolved(call, path, monkeypatch):
    resolved = []
    monkeypatch.setattr(os.path, "realpath", lambda path, **_: resolved.append(str(path)) or path)
    for result in call("read_file", path=path), call("write_file", path=path, content=""):
        assert "network (UNC) or device path" in result.content
    assert not [each for each in resolved if "server" in each or "pipe\\" in each]


def test_a_doubled_slash_before_a_root_still_works(call, root):
    (root / "a").write_text("tea")
    assert call("read_file", path=f"/{root}/a").content == "tea"


def test_a_write_does_not_replace_a_file_in_a_lookalike_folder(files, root, tmp_path):
    folder = root / "re\xa0port"
    folder.mkdir()
    (folder / "a").write_text("tea")
    result = files()("write_file", path="re port/a", content="")
    assert r'"re\u00a0port/a" exists' in result.content
    assert not files(roots=[folder])("write_file", path=f"{root}/re port/a", content="").ok
    assert (folder / "a").read_text() == "tea"


def test_a_deny_rule_on_the_typed_path_holds(files, root):
    (root / "a\xa0b").mkdir()
    for name in (ON_DISK, "a\xa0b/c"):
        (root / name).write_text("tea")
    call = files(Permissions(["*"], deny=[f"*:file:root/{TYPED}", "*:file:root/a b/c"]))
    assert call("read_file", path=TYPED).error == "denied"
    assert call("read_file", path="a b/c").error == "denied"
    assert call("search_files", pattern="tea", path="a b").content.startswith("No matches")
    call = files(Permissions(["*"], deny=[f"write:file:root/{TYPED}"]))
    assert call("edit_file", path=TYPED, old="tea", new="").error == "denied"
    assert call("read_file", path=TYPED).content == "tea"
