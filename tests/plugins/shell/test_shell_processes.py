"""Output, deadlines and the end of the process tree, with and without the sandbox."""

import asyncio
import os
import shlex
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sandboxes import run, running, shell
from toolcrib import ToolCall


def sh(script):
    return shlex.join(["sh", "-c", script])


def family(nap, sandbox):
    """Children that ignore SIGTERM and leave the group or the session. One may be an orphan too."""
    orphan = f"(setsid sleep {nap} &);" if sandbox else ""
    return sh(
        f"trap '' TERM; sleep {nap} & setsid sleep {nap} & (timeout 99 sleep {nap} &); {orphan} "
        "echo started; touch started; wait"
    )


def is_attending():
    return any(thread.name == "toolcrib-shell" for thread in threading.enumerate())


def test_a_failure_is_a_normal_result(sandbox):
    tools = shell(sandbox=sandbox)
    result = run(tools, sh('echo \\"out\\"; echo bwrap: err >&2; exit 1'))
    assert (result.ok, result.content) == (True, '"out"\nbwrap: err\n[Exit code 1.]')
    assert result.value == {"exit_code": 1, "output": '"out"\nbwrap: err\n'}
    assert run(tools, sh("kill -9 $$")).value["exit_code"] == 137
    assert run(tools, sh("exec >&- 2>&-; sleep 0.05; exit 3")).value["exit_code"] == 3


def test_long_output_keeps_its_head_and_tail_in_little_memory():
    tools = shell({"max_output": 500}, sandbox=False)
    run(tools, "true")
    tracemalloc.start()
    try:
        result = run(tools, sh("echo first; yes €€ | head -n 8000000; echo last"))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 10_000_000
    assert (result.content[:6], len(result.content) <= 500) == ("first\n", True)
    assert result.content.endswith(
        "last\n[Exit code 0. The middle 23,804,011 of 24,000,011 characters were dropped. "
        "To see them, send the output to a file.]"
    )
    head, notice, tail = result.value["output"].partition("[... 23,804,011 characters dropped ...]")
    assert (set(head[5:] + tail[:-5]), bool(notice)) == ({"€", "\n"}, True)


def test_large_input_whether_or_not_it_is_read(sandbox):
    tools, text = shell(sandbox=sandbox), "é" * 90_000
    assert run(tools, "cat", stdin=text).value["output"] == text
    assert run(tools, "true", stdin=text).value["exit_code"] == 0
    assert run(tools, "cat").value == {"exit_code": 0, "output": ""}


def test_a_child_in_the_background_ends_with_the_command(sandbox, nap, until):
    assert run(shell(sandbox=sandbox), sh(f"sleep {nap} & echo done")).value["output"] == "done\n"
    until(lambda: not running(nap))


async def test_no_process_outlives_the_deadline(sandbox, nap, until):
    tools = shell(sandbox=sandbox)
    await tools.call("run_command", {"command": "true"})  # which does the slow imports
    until(lambda: not is_attending())
    tools = tools.replace(timeout=1.2)
    call = asyncio.create_task(tools.call("run_command", {"command": family(nap, sandbox)}))
    while not is_attending() and not call.done():
        await asyncio.sleep(0)
    # Holding the loop keeps the deadline from passing before a slow machine has started them all.
    until(lambda: Path("started").exists())
    until(lambda: len(running(nap)) >= 5)
    result = await call
    assert (result.error, result.value) == ("timeout", {"exit_code": None, "output": "started\n"})
    assert result.content.startswith("started\n[Stopped: it did not finish within 1.2 seconds")
    until(lambda: not running(nap))


def test_what_python_has_printed_survives_its_death():
    command = shlex.join([sys.executable, "-c", "import os; print('a'); os.kill(os.getpid(), 9)"])
    assert run(shell(sandbox=False), command).value == {"exit_code": 137, "output": "a\n"}


def test_a_process_that_is_started_on_sigterm_ends_too(nap, until):
    command = sh(f"trap 'timeout 99 sleep {nap}' TERM; sleep 99 & wait")
    assert run(shell(sandbox=False, timeout=1), command).error == "timeout"
    until(lambda: not running(nap))


def test_a_command_can_have_its_own_deadline(nap):
    result = run(shell({"timeout": None}, sandbox=False, timeout=0.4), f"sleep {nap}")
    assert (result.error, "within 0.4 seconds" in result.content) == ("timeout", True)


async def test_cancelling_ends_every_process(sandbox, nap, until):
    results = []
    calls = [ToolCall("run_command", {"command": family(nap, sandbox)})]
    call = asyncio.create_task(shell(sandbox=sandbox).call_many(calls, into=results))
    await asyncio.to_thread(until, lambda: Path("started").exists())
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    assert os.listdir() == ["started"]
    assert (results[0].error, results[0].content[-16:]) == ("interrupted", "so far:\nstarted\n")
    until(lambda: not running(nap))


def test_commands_end_when_toolcrib_is_killed(sandbox, nap, until):
    command = family(nap, True) if sandbox else sh(f"sleep {nap} & sleep 0.1; touch started; wait")
    env = os.environ | {"TOOLCRIB_SHELL_SANDBOX": str(sandbox).lower()}
    arguments = ["call", "run_command", f"command={command}", "--allow", "shell", "--yes"]
    with subprocess.Popen([sys.executable, "-Pm", "toolcrib", *arguments], env=env) as process:
        until(lambda: Path("started").exists())
        process.kill()
    until(lambda: not running(nap))
    run(shell(sandbox=sandbox), "true")  # which clears what the killed one has left
    assert os.listdir() == ["started"]


def test_progress_comes_while_it_runs_and_is_not_one_event_a_line():
    reports = []

    def on_event(event):
        if hasattr(event, "done"):
            reports.append(event)
            if (event.message or "").endswith("5000"):
                Path("seen").touch()

    script = "seq 5000; until [ -e seen ]; do sleep 0.02; done"
    assert run(shell({"on_event": on_event}, sandbox=False), sh(script)).ok
    assert len(reports) < 10
    assert max(len(report.message or "") for report in reports) <= 4000


def test_from_threads_and_under_uvloop(sandbox):
    uvloop = pytest.importorskip("uvloop")
    tools = shell(sandbox=sandbox)

    def call(number):
        if number % 2:
            return run(tools, f"echo {number}")
        return uvloop.run(tools.call("run_command", {"command": f"echo {number}"}))

    with ThreadPoolExecutor(4) as pool:
        contents = [result.content for result in pool.map(call, range(12))]
    assert contents == [f"{number}\n[Exit code 0.]" for number in range(12)]
    assert os.listdir() == []
