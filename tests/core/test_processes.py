import asyncio
import importlib
import os
import sys
import threading
import time

import psutil
import pytest

from toolcrib import run_in_process, run_sync
from toolcrib._runtime import process_queue, processes

JOBS = """
import os, pathlib, re, subprocess, sys, threading, time

class Awkward(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")

def fail_awkwardly():
    raise Awkward(1, 2)

def hang(pid_file):
    pathlib.Path(pid_file).write_text(str(os.getpid()))
    re.match("(a+)+$", "a" * 99 + "b")

def start_a_process(pid_file):
    process = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)"])
    pathlib.Path(pid_file).write_text(str(process.pid))
    process.wait()

def thread_id():
    return threading.get_ident()

class UnpicklingThread:
    def __reduce__(self):
        return thread_id, ()

def import_slowly():
    for number in range(20):
        __import__(f"slow_{number}")
    return os.getpid()
"""


@pytest.fixture
def jobs(tmp_path, monkeypatch):
    """A module that only this process's `sys.path` leads to."""
    (tmp_path / "process_jobs.py").write_text(JOBS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "process_jobs", raising=False)
    return importlib.import_module("process_jobs")


@pytest.fixture
def two_cpus(monkeypatch):
    monkeypatch.setattr(process_queue, "_count_cpus", lambda: 2)
    monkeypatch.setattr(processes, "_queue", process_queue.ProcessQueue())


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


def test_a_burst_shares_few_processes_though_the_imports_are_slow(jobs, tmp_path, two_cpus):
    for number in range(20):
        (tmp_path / f"slow_{number}.py").write_text("import time; time.sleep(0.05)")

    async def main():
        return await asyncio.gather(*(run_in_process(jobs.import_slowly) for _ in range(30)))

    assert len(set(asyncio.run(main()))) <= 6  # it is 2, unless the machine stalls


def test_one_function_cannot_take_every_process(two_cpus, monkeypatch):
    monkeypatch.setattr(process_queue, "MAX_PROCESSES", 6)

    async def main():
        stuck = [asyncio.create_task(run_in_process(time.sleep, 99, timeout=99)) for _ in range(8)]
        late = asyncio.create_task(run_in_process(time.sleep, 0, timeout=1))
        await asyncio.sleep(1.2)
        assert await run_in_process(abs, -1) == 1
        assert not any(task.done() for task in [*stuck, late])  # waiting does not use up `timeout`
        for task in [*stuck, late]:
            task.cancel()
        await run_in_process(time.sleep, 0)  # the cancelled calls have freed their places

    asyncio.run(main())


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_a_process_that_the_function_started_is_killed_too(jobs, tmp_path):
    pid_file = tmp_path / "pid"

    async def main():
        call = asyncio.create_task(run_in_process(jobs.start_a_process, pid_file))
        while not (pid_file.exists() and pid_file.read_text()):
            await asyncio.sleep(0.01)
        call.cancel()

    asyncio.run(main())
    wait_until_ended(int(pid_file.read_text()))


def test_a_reply_is_not_unpickled_on_the_event_loop(jobs):
    assert asyncio.run(run_in_process(jobs.UnpicklingThread)) != threading.get_ident()


def test_only_a_few_idle_processes_stay(monkeypatch):
    monkeypatch.setattr(process_queue, "_count_cpus", lambda: 8)
    monkeypatch.setattr(processes, "_queue", process_queue.ProcessQueue())

    async def main():
        return await asyncio.gather(*(run_in_process(os.getpid) for _ in range(60)))

    pids = set(asyncio.run(main()))
    assert 1 < len(pids) <= 16
    while sum(map(psutil.pid_exists, pids)) > 4:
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
