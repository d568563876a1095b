"""Whether a process that has used `run_code` exits cleanly: `nox -s bench -- exits [RUNS]`.

Each case runs in new processes, four at a time, beside one busy process for each core. A clean exit
has the code 0, and prints nothing.
"""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

HOST = """
import asyncio, threading
from toolcrib import Executor
from toolcrib_code import programmable

has_started = threading.Event()

def start() -> int:
    has_started.set()
    return 7

executor = Executor(programmable([start], compute_seconds=500, max_calls=10**6), timeout=None)

def abandon(code):
    arguments = ["run_code", {"code": code}]
    threading.Thread(target=executor.call_sync, args=arguments, daemon=True).start()
    has_started.wait()
"""
CASES = {
    "after a sync call": """
assert executor.call_sync("run_code", {"code": "await start()"}).value == 7""",
    "after an async call": """
assert asyncio.run(executor.call("run_code", {"code": "await start()"})).value == 7""",
    "while a program computes": r'abandon("await start()\nwhile True: pass")',
    "while a program sleeps": r'abandon("await start()\nimport time\ntime.sleep(500)")',
    "while a program makes calls": 'abandon("while True: await start()")',
}


@contextlib.contextmanager
def busy_machine() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for _ in range(os.cpu_count() or 1):
            process = subprocess.Popen([sys.executable, "-c", "while True: pass"])
            stack.callback(stack.enter_context(process).kill)
        yield


def exits_cleanly(case: str) -> bool:
    command = [sys.executable, "-c", HOST + CASES[case]]
    process = subprocess.run(command, capture_output=True, text=True, timeout=100)
    sys.stderr.write(process.stderr)
    return process.returncode == 0 and not process.stderr


def main(runs: int = 50) -> bool:
    with busy_machine(), ThreadPoolExecutor(4) as pool:
        outcomes = {case: pool.map(exits_cleanly, [case] * runs) for case in CASES}
        counts = {case: sum(each) for case, each in outcomes.items()}
    for case, count in counts.items():
        print(f"{case:28} {count} of {runs}")
    return all(count == runs for count in counts.values())


if __name__ == "__main__":
    sys.exit(0 if main(*map(int, sys.argv[1:])) else "A process did not exit cleanly.")
