import contextlib
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest


@pytest.fixture
def alive():
    """Those of the processes that still run. A zombie has ended, though nobody has reaped it."""

    def alive(pids):
        assert pids
        states = (
            subprocess.run(
                ["ps", "-o", "stat=", "-p", str(pid)], capture_output=True
            ).stdout.strip()
            for pid in pids
        )
        return [pid for pid, state in zip(pids, states, strict=True) if state[:1] not in b"Z"]

    return alive


@pytest.fixture(scope="session")
def serve_command():
    tools = Path(__file__).with_name("served_tools.py")
    return [sys.executable, "-m", "toolcrib", "serve", "--load", str(tools)]


@pytest.fixture(scope="session")
def server_process(serve_command, tmp_path_factory):
    """`toolcrib serve --http` for the length of a block, which gets its URL, folder and process."""

    @contextlib.contextmanager
    def server_process(*options, command=serve_command, config=None, **env):
        folder = tmp_path_factory.mktemp("served")
        (folder / ".git").mkdir()
        if config is not None:
            (folder / "toolcrib.toml").write_text(config)
        own = {k: v for k, v in os.environ.items() if not k.startswith("TOOLCRIB_")}
        with open(folder / "log", "w") as log:
            process = subprocess.Popen(
                [*command, "--http", "--port", "0", *options],
                cwd=folder,
                stderr=log,
                env=own | {"XDG_CONFIG_HOME": str(folder)} | env,
            )
        try:
            while not (url := re.search(r"http://\S+/mcp", (folder / "log").read_text())):
                assert process.poll() is None, (folder / "log").read_text()
                time.sleep(0.02)
            yield url[0], folder, process
        finally:
            process.terminate()
            assert process.wait(15) == 0

    return server_process


@pytest.fixture(scope="session")
def serving(server_process):
    """Like `server_process`, for a block that needs only the URL and the folder."""

    @contextlib.contextmanager
    def serving(*options, **keywords):
        with server_process(*options, **keywords) as (url, folder, _):
            yield url, folder

    return serving


@pytest.fixture(scope="session")
def served(serving):
    with serving() as place:
        yield place
