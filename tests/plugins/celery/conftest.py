import os
import runpy
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import redis

from toolcrib import Tool
from toolcrib_celery import on_workers

TOOLS = Path(__file__).with_name("worker_tools.py")


class Cluster:
    """A Redis or Valkey server and workers, all in the test's own folder."""

    def __init__(self, until):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.url, self._until = f"redis://:s3cret@127.0.0.1:{self._port}/1", until
        self._processes, self._registries = [], []
        self.redis = redis.Redis.from_url(self.url, retry=None)

    def start_broker(self):
        program = shutil.which("valkey-server") or shutil.which("redis-server")
        assert program, "neither Valkey nor Redis is installed"
        options = (
            "--bind",
            "127.0.0.1",
            "--port",
            self._port,
            "--save",
            "",
            "--requirepass",
            "s3cret",
        )
        [self.broker] = self._start([[program, *options]], "Ready to accept")

    def start_workers(self, count=1, *options, **env):
        command = [sys.executable, "-m", "toolcrib", "worker", "--load", TOOLS, *options]
        env |= {"TOOLCRIB_CELERY_BROKER": self.url, "TOOLCRIB_CELERY_REMOTE": "worker_tools"}
        return self._start([command] * count, "Ready to run", **env)

    def tools(self, *more):
        found = [t for t in runpy.run_path(TOOLS).values() if isinstance(t, Tool)]
        self._registries.append(on_workers([found, more], self.url))
        return self._registries[-1]

    def ran(self):
        return Path("ran").read_text().splitlines() if Path("ran").exists() else []

    def stop(self):
        for registry in self._registries:
            registry.__exit__()
        self.redis.close()
        for process in reversed(self._processes):
            process.kill()
            process.wait()

    def _start(self, commands, sign, **env):
        for command in commands:
            with open(f"{len(self._processes)}.log", "w") as log:
                process = subprocess.Popen(
                    [*map(str, command)], stdout=log, stderr=log, env=os.environ | env
                )
            process.log = Path(log.name).read_text
            self._processes.append(process)
        started = self._processes[-len(commands) :]
        self._until(lambda: all(sign in p.log() or p.poll() is not None for p in started), 60)
        assert all(p.poll() is None for p in started), [p.log() for p in started]
        return started


@pytest.fixture
def cluster(until):
    cluster = Cluster(until)
    try:
        cluster.start_broker()
        yield cluster
    finally:
        cluster.stop()
