"""A deny rule matches every reading of its text. An allow rule matches only its glob."""

import sys
from pathlib import Path

import pytest

from toolcrib import Executor, Permission, Permissions, load, tool


@tool(permissions=lambda path: Permission("write", f"file:{path}"))
def save(path: str):
    return "saved"


def from_arguments(rule):
    return Permissions(deny=[rule])


def from_file(rule):
    Path("toolcrib.toml").write_text(f"allow = []\npermissions.deny = ['{rule}']", "utf-8")
    return load().permissions


def allows(rule, path):
    return Executor([save], permissions=Permissions([rule])).call_sync("save", {"path": path}).ok


@pytest.mark.parametrize("make", [from_arguments, from_file])
@pytest.mark.parametrize(
    ("pattern", "path", "is_denied"),
    [
        ("app/[id]/", "app/[id]/page.tsx", True),
        ("app/[id]", "app/[id]", True),
        ("app/[id]/*", "app/[id]/deep/page.tsx", True),
        ("app/[id]/*", "app/i/page.tsx", True),
        ("app/[id]/*", "app/id/page.tsx", False),
        ("app/[id]/[a-c].txt", "app/[id]/b.txt", True),
        ("app/[id]/[a-c].txt", "app/[id]/d.txt", False),
        ("app/[[...slug]]/", "app/[[...slug]]/page.tsx", True),
        ("**/[id]/[tab].*", "app/[id]/[tab].tsx", True),
        ("app/[[]id]/", "app/[id]/page.tsx", True),
    ],
)
def test_a_deny_rule_also_matches_its_literal_text(make, pattern, path, is_denied, monkeypatch):
    Path("site [old]").mkdir()
    monkeypatch.chdir("site [old]")
    assert make(f"read:file:{pattern}").forbids(Permission("read", f"file:{path}")) is is_denied


@pytest.mark.parametrize("make", [from_arguments, from_file])
def test_a_denied_link_with_brackets_in_its_name_is_resolved(make):
    Path("real").mkdir()
    Path("[id]").symlink_to("real")
    assert make("read:file:[id]/*").forbids(Permission("read", "file:[id]/a"))


def test_brackets_are_literal_in_other_kinds_of_target_too():
    permissions = Permissions(deny=["[rw]*:jira:[ops]/*"])
    assert permissions.forbids(Permission("write", "jira:[ops]/1"))


def test_an_allow_rule_is_only_a_glob():
    assert not allows("write:file:app/[id]/", "app/[id]/a")
    assert allows("write:file:app/[[]id]/", "app/[id]/a")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ignores case in every rule")
@pytest.mark.parametrize(
    ("folder", "spelling"),
    [("secrets", "Secrets"), ("donn\xe9es", "donne\u0301es"), ("DONNE\u0301ES", "donn\xe9es")],
)
def test_on_macos_only_deny_rules_ignore_case_and_normalization(folder, spelling, monkeypatch):
    rule, path = f"write:file:{folder}/*", f"{spelling}/a.txt"
    permission = Permission("write", f"file:{path}")
    assert allows(rule, f"{folder}/a.txt")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "linux")
        assert not Permissions(deny=[rule]).forbids(permission)
        patch.setattr(sys, "platform", "darwin")
        assert Permissions(deny=[rule]).forbids(permission)
        assert not allows(rule, path)


def test_on_macos_the_store_is_protected_in_any_case(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        assert Permissions(store="g.json").forbids(Permission("write", "file:G.JSON"))


def test_a_rule_with_accents_holds_under_the_c_locale(python):
    from_file("read:file:données/*")
    program = """
        import os
        from toolcrib import Permission, load

        path = os.fsdecode(b"donn\\xc3\\xa9es/a")
        print(load().permissions.forbids(Permission("read", f"file:{path}")))
    """
    process = python(program, LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert process.stdout == "True\n"
