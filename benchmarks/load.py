"""Mixed calls from many callers: `load.py [CALLS [CALLS_OVER_HTTP]]`. See docs/performance.md."""

import contextlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import psutil

LOADS = Path(__file__).parent / "loads"
MOST_SECONDS, EXIT_SECONDS = 3600, 3
MOST_GROWTH = {"MB of memory": 1.05, "threads": 1.4, "open files": 1.1}


class Watched:
    """A process whose resources are sampled from outside, until its work is done."""

    def __init__(self, process: psutil.Popen, errors: IO[str]) -> None:
        self.process, self.errors = process, errors
        self._samples: list[tuple[float, ...]] = []
        self._done, self._started = threading.Event(), time.monotonic()
        threading.Thread(target=self._sample, daemon=True).start()

    def _sample(self) -> None:
        process = self.process
        with contextlib.suppress(psutil.Error):
            while not self._done.wait(0.1):
                memory = process.memory_info().rss / 1e6
                self._samples.append((memory, process.num_threads(), process.num_fds()))
                if time.monotonic() - self._started > MOST_SECONDS:
                    process.kill()

    def finish(self, title: str) -> bool:
        """Wait for the exit, and compare the last third of the run with the one before it."""
        self._done.set()
        ended = time.monotonic()
        code = self.process.wait(60)
        exit_seconds, third = time.monotonic() - ended, len(self._samples) // 3
        print(f"{title}: all right, in {ended - self._started:.0f} s")
        print(f"  exit with code {code} after {exit_seconds:.2f} s (at most {EXIT_SECONDS})")
        is_sound = code == 0 and exit_seconds < EXIT_SECONDS
        for (name, most), series in zip(
            MOST_GROWTH.items(), zip(*self._samples, strict=True), strict=True
        ):
            middle, last = map(statistics.median, (series[third : 2 * third], series[2 * third :]))
            print(f"  {name}: {middle:.1f}, then {last:.1f} (at most {most}×)")
            is_sound &= last <= most * middle
        return is_sound

    def stderr(self) -> str:
        return Path(self.errors.name).read_text("utf-8")


@contextlib.contextmanager
def watched(*arguments: str | Path) -> Iterator[Watched]:
    with tempfile.TemporaryDirectory() as folder, Path(folder, "errors").open("w") as errors:
        env = {"PATH": os.defpath, "HOME": folder}
        with psutil.Popen(
            [sys.executable, *arguments], stdout=subprocess.PIPE, stderr=errors, cwd=folder, env=env
        ) as process:
            try:
                yield Watched(process, errors)
            finally:
                if process.poll() is None:
                    process.kill()


def in_one_process(calls: int) -> bool:
    with watched(LOADS / "callers.py", str(calls)) as callers:
        assert callers.process.stdout.readline(), callers.stderr()
        is_sound = callers.finish(f"{calls:,} calls from tasks and threads")
        assert not callers.stderr(), callers.stderr()
        return is_sound


def over_http(calls: int) -> bool:
    sys.path.append(str(LOADS))
    import clients

    options = "--http", "--port=0", "--load", LOADS / "mix.py"
    with watched("-m", "toolcrib", "serve", *options) as server:
        while not (port := re.search(r":(\d+)/mcp", server.stderr())):
            assert server.process.poll() is None, server.stderr()
            time.sleep(0.05)
        clients.run(int(port[1]), calls)
        server.process.terminate()
        is_sound = server.finish(f"{calls:,} calls from {clients.CLIENTS} HTTP clients")
        unexpected = [line for line in server.stderr().splitlines()[1:] if "crashes" not in line]
        assert not unexpected, unexpected[:20]
        return is_sound


def main(calls: int = 1_000_000, calls_over_http: int = 100_000) -> bool:
    return in_one_process(calls) & over_http(calls_over_http)


if __name__ == "__main__":
    sys.exit(0 if main(*map(int, sys.argv[1:])) else "A resource grows, or the exit is not clean.")
