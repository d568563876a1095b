"""A Redis server and replicas of `toolcrib serve --http`, which share one folder."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

_TOOLCRIB = sys.executable, "-m", "toolcrib"
_PATIENCE_SECONDS = 600


class Replica(NamedTuple):
    process: subprocess.Popen[bytes]
    port: int


class Start(NamedTuple):
    """A line that a tool wrote as it started."""

    number: int
    tool: str
    caller: str | None
    pid: int


class Servers:
    """Starts processes in a folder. `close` ends them all."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        search_path = os.pathsep.join([str(folder), str(Path(__file__).parent)])
        self._environment = {"PATH": os.defpath, "HOME": str(folder), "PYTHONPATH": search_path}
        self._outputs: dict[subprocess.Popen[bytes], Path] = {}

    def configure(self, configuration: str) -> None:
        """Write toolcrib.toml, and install `team_tools` as a plugin.

        `--load` would not do, since it allows all of a file's tools in every profile.
        """
        (self._folder / "toolcrib.toml").write_text(configuration, "utf-8")
        info = self._folder / "team_tools-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("Name: team_tools\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text("[toolcrib.plugins]\nteam_tools = team_tools\n")

    def start_redis(self) -> str:
        """Start Valkey or Redis, and return its URL."""
        program = shutil.which("valkey-server") or shutil.which("redis-server")
        if program is None:
            raise RuntimeError("Neither Valkey nor Redis is installed.")
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        process = self._start(program, "--bind", "127.0.0.1", "--port", str(port), "--save", "")
        self._wait_for_output(process, "Ready to accept")
        return f"redis://127.0.0.1:{port}/0"

    def start_replicas(self, count: int) -> list[Replica]:
        """Start replicas all at once, and return when they listen."""
        command = *_TOOLCRIB, "serve", "--http", "--port=0", "--no-ask"
        processes = [self._start(*command) for _ in range(count)]
        return [
            Replica(process, int(self._wait_for_output(process, r":(\d+)/mcp")[1]))
            for process in processes
        ]

    def read_starts(self) -> list[Start]:
        """Return what the tools have written, without a last line that is still being written."""
        file = self._folder / "started"
        lines = file.read_text("utf-8").split("\n")[:-1] if file.exists() else []
        return [Start(*json.loads(line)) for line in lines]

    def read_log(self, limit: int) -> list[dict[str, Any]]:
        """Return the audit log, as an operator reads it. Raise if it does not open."""
        command = *_TOOLCRIB, "logs", "--json", "--limit", str(limit)
        output = subprocess.check_output(command, cwd=self._folder, env=self._environment)
        entries: list[dict[str, Any]] = json.loads(output)
        return entries

    def close(self) -> None:
        for process in self._outputs:
            process.kill()
            process.wait()

    def _start(self, *command: str) -> subprocess.Popen[bytes]:
        output = self._folder / f"output{len(self._outputs)}"
        with output.open("w") as file:
            process = subprocess.Popen(
                command, stdout=file, stderr=file, cwd=self._folder, env=self._environment
            )
        self._outputs[process] = output
        return process

    def _wait_for_output(self, process: subprocess.Popen[bytes], pattern: str) -> re.Match[str]:
        def search() -> re.Match[str] | None:
            has_exited = process.poll() is not None
            text = self._outputs[process].read_text("utf-8")
            if has_exited:
                raise RuntimeError(f"A server did not start:\n{text}")
            return re.search(pattern, text)

        return wait_until(search)


def wait_until(condition: Callable[[], T | None]) -> T:
    """Return the condition's first true value."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError("The load has stalled.")
        time.sleep(0.01)
    return value
