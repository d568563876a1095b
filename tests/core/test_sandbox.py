"""`Sandbox` on its own. The shell and MCP plugins' tests show what it confines."""

import re
import sys
from pathlib import Path

import pytest

from toolcrib import Sandbox, ToolcribError


@pytest.mark.services
def test_the_example_of_the_manual(python):
    """Unlike the manual's other code, it needs bubblewrap."""
    page = (Path(__file__).parents[2] / "docs/sandbox.md").read_text("utf-8")
    [code] = re.findall(r"(?ms)^```py\n(.*?)^```", page)
    assert python(code).stdout.splitlines() == re.findall(r"# > (.*)", code)


@pytest.mark.services
def test_a_variable_cannot_add_an_option():
    preparing = Sandbox().prepare(["true"], cwd=".", env={"A": "a\0--share-net"})
    with pytest.raises(ToolcribError, match="NUL"), preparing:
        pass


def test_another_system_is_refused(monkeypatch):
    preparing = Sandbox().prepare(["true"], cwd=".")
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(ToolcribError, match="only for Linux"), preparing:
        pass


@pytest.mark.parametrize(
    ("rules", "command"),
    [({"read": "/usr"}, ["true"]), ({"network": "false"}, ["true"]), ({}, "true"), ({}, [])],
)
def test_wrong_arguments(rules, command):
    with (
        pytest.raises(ToolcribError, match=r"^Sandbox: "),
        Sandbox(**rules).prepare(command, cwd="."),
    ):
        pass
