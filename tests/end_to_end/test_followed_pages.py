"""Pages of the manual, followed step by step in a new environment."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from installing import Environment, shell

pytestmark = [pytest.mark.install, pytest.mark.timeout(600)]

ROOT = Path(__file__).parents[2]


def page(name):
    return (ROOT / name).read_text("utf-8")


def follow(text, clone, folder, **env):
    """Write a page's files, apply its changes and run its commands, in a new environment."""
    environment = Environment(folder / "venv", "--seed")
    env |= {"CLONE": str(clone), "PATH": f"{environment.scripts}{os.pathsep}{os.environ['PATH']}"}
    for language, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", text):
        if language == "diff":
            apply_changes(Path(block.split()[1]), block)
        elif language != "console":
            Path(block.split()[1]).write_text(block, "utf-8")
        for command, expected in re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", block):
            if command.startswith("cd "):
                os.chdir(command.removeprefix("cd "))
                continue
            process = shell(command, **env)
            assert all(line in process.stdout for line in expected.splitlines()), process.stdout
            assert expected or process.returncode == 0, process.stdout


def apply_changes(file, block):
    text = file.read_text("utf-8")
    for removed, added in re.findall(r"(?m)((?:^-.*\n)+)((?:^\+.*\n)+)", block):
        old, new = (re.sub(r"(?m)^.", "", lines) for lines in (removed, added))
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    file.write_text(text, "utf-8")


def test_the_first_commands_of_the_readme(clone, tmp_path):
    first_block = re.search(r"(?ms)^```console\n.*?^```", page("README.md"))[0]
    os.chdir(shutil.copytree(clone, tmp_path / "clone"))
    follow(first_block, clone, tmp_path)


def test_the_tutorial(clone, tmp_path):
    follow(page("docs/tutorial.md"), clone, tmp_path)


def test_writing_a_policy_plugin(clone, tmp_path):
    follow(page("docs/policy-plugin.md"), clone, tmp_path)


def test_releasing_a_new_version(clone, tmp_path):
    command = [sys.executable, ROOT / "docs/examples/tracker_service.py", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service:
        try:
            url = service.stdout.readline().strip()
            uv = {"UV_PYTHON": sys.executable, "UV_PROJECT_ENVIRONMENT": ".venv"}
            follow(page("docs/releasing.md"), clone, tmp_path, TRACKER_URL=url, **uv)
        finally:
            service.terminate()
