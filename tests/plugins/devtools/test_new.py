"""`toolcrib new`. tests/end_to_end/test_install.py installs and checks what it writes."""

import tomllib
from pathlib import Path

import pytest


def test_a_name_is_tidied_and_uv_is_pointed_at_our_source(cli, python):
    assert cli("new", "Toolcrib_My_Tides").returncode == 0
    project = tomllib.loads(Path("toolcrib-my-tides/pyproject.toml").read_text())
    assert project["project"]["entry-points"]["toolcrib.plugins"] == {
        "my-tides": "toolcrib_my_tides"
    }
    assert Path(project["tool"]["uv"]["sources"]["toolcrib"]["path"]) == Path(__file__).parents[3]
    tests = python("-m", "pytest", "toolcrib-my-tides", "-o", "pythonpath=src")
    assert "3 passed" in tests.stdout, tests.stdout


@pytest.mark.parametrize("name", ["taken", "../up", "2fast", "a b", "", "ü", "x" * 41, "devtools"])
def test_nothing_is_overwritten_and_a_bad_name_writes_nothing(cli, name):
    Path("toolcrib-taken").mkdir()
    before = sorted(Path().rglob("*"))
    process = cli("new", name)
    assert (process.returncode, sorted(Path().rglob("*"))) == (2, before)
    assert ("already exists" if name == "taken" else "name") in process.stderr


@pytest.mark.parametrize(
    ("name", "is_taken"), [("files", True), ("agent", True), ("my-own", True), ("tides", False)]
)
def test_a_name_that_is_taken_gets_a_warning(cli, install, name, is_taken):
    install("my_own", "")
    process = cli("new", name)
    assert (process.returncode, "already has the name" in process.stderr) == (0, is_taken)
