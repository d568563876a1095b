"""The audit log among several processes, and as they fork, end and are killed."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX processes")

CALLER = """
    import asyncio, os, sys
    from toolcrib import Executor, ToolContext, discover

    async def step(number: int) -> None:
        "Say that it has started."
        os.write(1, f"{sys.argv[1]} {number}\\n".encode())
        await asyncio.sleep(0.001)

    async def calls(start):
        for number in range(start, int(sys.argv[2]), 10):
            result = await executor.call("step", {"number": number}, context=context)
            assert result.ok, result

    async def main():
        await asyncio.gather(*map(calls, range(10)))

    executor = Executor([step, discover(["policy"], settings={"policy": {"audit": "audit.db"}})])
    context = ToolContext(caller=sys.argv[1])
    asyncio.run(main())
"""


def start_callers(count):
    with open("started", "a") as started:
        command = sys.executable, "-c", textwrap.dedent(CALLER)
        return [subprocess.Popen([*command, name, str(count)], stdout=started) for name in "abcd"]


def calls_in(entries):
    return sorted(f"{entry['caller']} {entry['arguments']['number']}" for entry in entries)


def test_processes_create_and_share_one_log(logged):
    assert [process.wait() for process in start_callers(200)] == [0] * 4
    assert calls_in(logged()) == sorted(f"{name} {n}" for name in "abcd" for n in range(200))
    assert logged("--failed") == []


def test_the_log_has_every_call_that_had_started_when_its_process_was_killed(logged, until):
    processes = start_callers(10**6)
    try:
        until(lambda: Path("started").read_text().count("\n") > 500, 60)
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert set(Path("started").read_text().splitlines()) <= set(calls_in(logged()))
    assert {entry["error"] for entry in logged("--failed")} == {"unfinished"}


@posix
def test_forked_workers_go_on_recording(python, logged):
    process = python(
        """
        import os, warnings
        from toolcrib import Executor, discover

        warnings.simplefilter("ignore")
        settings = {"policy": {"audit": "audit.db"}}
        executor = Executor(discover(["policy", "calculator"], settings=settings))
        executor.call_sync("calculator", {"expression": "1"})
        if os.fork() == 0:
            os._exit(not executor.call_sync("calculator", {"expression": "2"}).ok)
        print(os.wait()[1], executor.call_sync("calculator", {"expression": "3"}).ok)
        """
    )
    assert process.stdout == "0 True\n", process.stderr
    assert [entry["content"] for entry in logged()] == ["1", "2", "3"]


@posix
def test_a_fork_amid_calls_leaves_the_child_able_to_record(python):
    process = python(
        """
        import asyncio, os, threading, warnings
        from toolcrib import Executor, discover

        async def quick() -> None:
            "Do nothing."

        def call():
            return asyncio.run(executor.call("quick")).ok

        def call_for_ever():
            while call():
                pass

        warnings.simplefilter("ignore")
        executor = Executor([quick, discover(["policy"], settings={"policy": {"audit": "a.db"}})])
        call()
        for _ in range(4):
            threading.Thread(target=call_for_ever, daemon=True).start()
        for _ in range(20):
            if os.fork() == 0:
                os._exit(not call())
            print(os.wait()[1], end="", flush=True)
        os._exit(0)
        """
    )
    assert process.stdout == "0" * 20, process.stderr


@pytest.mark.skipif(sys.version_info[:2] == (3, 12), reason="may start no thread by then")
def test_a_thread_that_outlives_the_main_one_is_recorded(python, logged):
    process = python(
        """
        import threading
        from toolcrib import Executor, discover

        def late():
            threading.main_thread().join()
            print(executor.call_sync("calculator", {"expression": "1"}).content)

        settings = {"policy": {"audit": "audit.db"}}
        executor = Executor(discover(["policy", "calculator"], settings=settings))
        threading.Thread(target=late).start()
        """
    )
    assert process.stdout == "1\n", process.stderr
    assert [entry["error"] for entry in logged()] == [None]


@posix
def test_ctrl_c_on_the_command_line_is_recorded(logged, until):
    Path("slow.py").write_text(
        "import time, toolcrib\n@toolcrib.tool\ndef slow():\n    'Wait.'\n    time.sleep(60)"
    )
    command = sys.executable, "-m", "toolcrib", "call", "slow", "--load=slow.py", "--allow=policy"
    with subprocess.Popen(
        command, env=os.environ | {"TOOLCRIB_POLICY_AUDIT": "audit.db"}
    ) as process:
        until(logged, 60)
        process.send_signal(signal.SIGINT)
    assert [entry["error"] for entry in logged()] == ["interrupted"]
