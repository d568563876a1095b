import asyncio
import importlib
import os
import sys
import time

import psutil
import pytest

from toolcrib import run_in_process, run_sync

JOBS = """
import os, pathlib, re

class Awkward(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")

def fail_awkwardly():
    raise Awkward(1, 2)

def hang(pid_file):
    pathlib.Path(pid_file).write_text(str(os.getpid()))
    re.match("(a+)+$", "a" * 99 + "b")
"""


@pytest.fixture
def jobs(tmp_path, monkeypatch):
    """A module that only this process's `sys.path` leads to."""
    (tmp_path / "process_jobs.py").write_text(JOBS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "process_jobs", raising=False)
    return importlib.import_module("process_jobs")


def run(function, *args, **limits):
    return run_sync(run_in_process(function, *args, **limits))


def wait_until_ended(pid):
    try:
        while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.01)
    except psutil.NoSuchProcess:
        pass


def test_one_process_serves_several_event_loops():
    pid = run(os.getpid)
    assert pid != os.getpid()
    assert asyncio.run(run_in_process(os.getpid)) == pid
    assert run(bytes.upper, b"a" * 5_000_000) == b"A" * 5_000_000


def test_the_functions_exception_is_raised(jobs):
    with pytest.raises(ValueError, match="invalid literal") as caught:
        run(int, "x")
    assert "Traceback" in str(caught.value.__cause__)
    with pytest.raises(RuntimeError, match="Awkward: 1 and 2"):
        run(jobs.fail_awkwardly)
    with pytest.raises(TypeError, match="top-level function"):
        run(lambda: 1)


def test_a_timeout_or_a_crash_does_not_harm_the_next_call():
    with pytest.raises(TimeoutError, match=r"0\.2 seconds"):
        run(time.sleep, 100, timeout=0.2)
    with pytest.raises(ChildProcessError, match="exit code 7"):
        run(os._exit, 7)
    idle = psutil.Process(run(os.getpid))
    idle.kill()
    wait_until_ended(idle.pid)
    assert run(abs, -1) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits memory")
def test_the_memory_limit_is_that_of_each_call():
    assert run(abs, -1, max_memory=2**20) == 1
    assert len(run(bytes, 20 * 2**20)) == 20 * 2**20
    with pytest.raises(MemoryError, match="50 MiB"):
        run(bytes, 200 * 2**20, max_memory=50 * 2**20)


def test_a_stuck_call_holds_up_no_other_and_is_killed_when_cancelled(jobs, tmp_path):
    pid_file = tmp_path / "pid"

    async def main():
        stuck = asyncio.create_task(run_in_process(jobs.hang, pid_file, timeout=1000))
        while not (pid_file.exists() and pid_file.read_text()):
            await asyncio.sleep(0.01)
        assert await run_in_process(abs, -1) == 1
        stuck.cancel()

    asyncio.run(main())
    wait_until_ended(int(pid_file.read_text()))


def test_many_calls_share_a_bounded_number_of_processes():
    async def main():
        return await asyncio.gather(*(run_in_process(os.getpid, timeout=100) for _ in range(60)))

    pids = set(asyncio.run(main()))
    assert 1 < len(pids) <= 32
    while sum(map(psutil.pid_exists, pids)) > 4:  # only a few stay
        time.sleep(0.05)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_script_without_a_main_guard_can_print_fork_and_exit_cleanly(python):
    process = python(
        """
        import os, sys, warnings
        from toolcrib import run_in_process, run_sync

        warnings.simplefilter("always", ResourceWarning)
        warnings.simplefilter("ignore", DeprecationWarning)
        print("started", flush=True)
        run_sync(run_in_process(os.write, 1, b"noise"))
        worker = run_sync(run_in_process(os.getpid))
        if os.fork() == 0:
            print(run_sync(run_in_process(os.getppid)) == os.getpid())
            sys.exit()
        os.wait()
        print(run_sync(run_in_process(os.getpid)) == worker)
        """
    )
    assert (process.stdout.split(), process.stderr) == (["started", "True", "True"], "")


def test_a_worker_ends_when_its_parent_dies(python):
    process = python("""
        import os
        from toolcrib import run_in_process, run_sync

        print(run_sync(run_in_process(os.getpid)), flush=True)
        os._exit(0)
    """)
    wait_until_ended(int(process.stdout))
