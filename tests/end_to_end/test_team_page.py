"""An operator follows the manual's page on teams, in one shell."""

import contextlib
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

PAGE = Path(__file__).parents[2] / "docs/team.md"

pytestmark = pytest.mark.services


def with_free_ports(text):
    with contextlib.ExitStack() as stack:
        for port in "8001", "8002", "6390":
            free = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            text = re.sub(rf"\b{port}\b", str(free.getsockname()[1]), text)
    return text


@pytest.fixture
def run(until):
    """Run a command, and wait until it has ended and the expected lines have been printed."""
    transcript = Path("transcript")
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def run(command, expected):
        start = len(transcript.read_text())
        shell.stdin.write(f"{command}\necho END\n")
        shell.stdin.flush()
        pieces = re.split(r"\.\.\.|\n", expected)  # the page leaves out what varies
        wanted = ".*".join(r"\s+".join(map(re.escape, piece.split())) for piece in pieces)
        try:
            until(lambda: "END\n" in transcript.read_text()[start:], 60)
            until(lambda: re.search(wanted, transcript.read_text()[start:], re.DOTALL), 30)
        finally:
            print(f"$ {command}\n{transcript.read_text()[start:]}")

    with transcript.open("a") as output:
        streams = {"stdin": subprocess.PIPE, "stdout": output, "stderr": output}
        with subprocess.Popen(["bash"], text=True, env=env, **streams) as shell:
            yield run
            for process in psutil.Process(shell.pid).children(recursive=True):
                process.kill()


def test_the_page_takes_an_operator_from_nothing_to_two_replicas(run):
    page = with_free_ports(PAGE.read_text("utf-8"))
    commands = 0
    for language, block in re.findall(r"(?ms)^```(toml|console)\n(.*?)^```", page):
        if language == "toml":
            Path(block.split()[1]).write_text(block, "utf-8")
        for command, expected in re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", block):
            run(command, expected)
            commands += 1
    assert commands == page.count("\n$ ")
    assert Path("shared/drafts/plan.txt").exists()
    assert not Path("shared/plan.txt").exists()
