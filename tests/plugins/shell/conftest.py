import random

import pytest


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    """A project to work in, beside a home folder of the test's own."""
    for name in ("project", "home"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


@pytest.fixture(
    params=[False, pytest.param(True, marks=pytest.mark.services)], ids=["plain", "bwrap"]
)
def sandbox(request):
    return request.param


@pytest.fixture
def nap():
    """A time for `sleep` by which this test's processes can be told from all others."""
    return f"100.{random.SystemRandom().randrange(10**12)}"
