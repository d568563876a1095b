"""New virtual environments, and running commands in them."""

import json
import os
import subprocess
import sys


def run(*command, cwd=None, check=True):
    process = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=cwd)
    assert not (check and process.returncode), process.stderr
    return process


class Environment:
    def __init__(self, folder, *options):
        run("uv", "venv", "--python", sys.executable, *options, folder)
        self.scripts = folder / ("Scripts" if os.name == "nt" else "bin")
        self.python = self.scripts / "python"

    def uv(self, action, *packages):
        run("uv", "pip", action, "--python", self.python, *packages)

    def toolcrib(self, *arguments):
        return run(self.scripts / "toolcrib", *arguments, check=False)

    def tools(self):
        return [entry["name"] for entry in json.loads(self.toolcrib("list", "--json").stdout)]


def commit_all(folder):
    options = ["user.name=test", "user.email=test@example.invalid", "commit.gpgsign=false"]
    configured = [word for option in options for word in ("-c", option)]
    for command in (["init"], ["add", "."], ["commit", "--allow-empty", "-m", "Test"]):
        run("git", *configured, *command, cwd=folder)


def shell(line, **env):
    return subprocess.run(
        ["sh", "-c", line],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | env,
    )
