"""A user of `toolcrib login`, whose browser is an HTTP client."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import httpx2


def configure(*, head='allow = ["mcp"]', file="toolcrib.toml", **keys):
    """Write a configuration with one trusted server, "notes"."""
    lines = [f"{key} = {json.dumps(value)}" for key, value in ({"trusted": True} | keys).items()]
    Path(file).write_text("\n".join([head, "[plugins.mcp.servers.notes]", *lines]))


def advised_command(message):
    """Return the arguments of the command that a message tells the user to run."""
    return shlex.split(re.search(r"`toolcrib (login .*?)`", message)[1])


def log_in(*arguments):
    """Run `toolcrib` with the arguments, visit the address that it prints, and return the run."""
    command = [sys.executable, "-m", "toolcrib", *(arguments or ["login", "notes"]), "--no-browser"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            errors = ""
            for line in process.stderr:
                errors += line
                if line.startswith("http://127.0.0.1:"):
                    page = httpx2.get(line.strip(), follow_redirects=True, trust_env=False)
                    assert page.is_success, page.text
            output = process.stdout.read()
            return subprocess.CompletedProcess(command, process.wait(), output, errors)
        finally:
            process.kill()
