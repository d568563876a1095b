"""The thread that drives one program, and its interface for the event loop."""

import asyncio
import atexit
import contextlib
import os
import queue
import threading
from collections.abc import Sequence
from typing import Self

from toolcrib import ToolError
from toolcrib_code._printout import Printout
from toolcrib_code._sandbox import Sandbox
from toolcrib_code._steps import Program, Request, Results, Step, Waiting

_EXIT_SECONDS = 5

_running: set["ProgramThread"] = set()


class ProgramThread:
    """Runs a program within an `async with` block, and ends it when the block ends.

    Each program has its own thread, so that a busy one keeps no other call waiting.

    Attributes:
        printout: What the program has printed.
    """

    def __init__(self, program: Program) -> None:
        self._loop = asyncio.get_running_loop()
        self._sandbox = Sandbox(program.settings)
        self.printout = Printout(on_overflow=self._sandbox.kill)
        self._steps = asyncio.Queue[Step | Exception]()
        self._replies = queue.SimpleQueue[Results | None]()
        self._has_ended = asyncio.Event()
        self._thread = threading.Thread(
            target=self._run, args=[program], name="toolcrib-code", daemon=True
        )

    async def __aenter__(self) -> Self:
        self._thread.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        self.stop()
        await self._has_ended.wait()

    async def next_step(self) -> Step:
        """Wait until the program waits for calls, or has ended."""
        step = await self._steps.get()
        if isinstance(step, Exception):
            raise step
        return step

    def reply(self, results: Results) -> None:
        """Send a waiting program the results of its calls."""
        self._replies.put(results)

    def stop(self) -> None:
        """End the program, whether it is computing, sleeping or waiting."""
        self._sandbox.kill()
        self._replies.put(None)

    def join(self) -> None:
        self._thread.join(_EXIT_SECONDS)

    def _run(self, program: Program) -> None:
        _running.add(self)
        try:
            from toolcrib_code._interpreter import Interpreter  # too slow for the event loop

            interpreter = Interpreter(program, self._sandbox, self.printout)
            self._post(interpreter.run(self._wait_for_results))
        except Exception as error:
            self._post(error)
        finally:
            _running.discard(self)
            with contextlib.suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._has_ended.set)

    def _wait_for_results(self, requests: Sequence[Request]) -> Results:
        self._post(Waiting(requests))
        results = self._replies.get()
        if results is None:
            raise ToolError("The program was stopped.")
        return results

    def _post(self, step: Step | Exception) -> None:
        try:
            self._loop.call_soon_threadsafe(self._steps.put_nowait, step)
        except RuntimeError:  # the loop has closed
            self.stop()


@atexit.register
def _end_programs() -> None:
    """End all programs. Python aborts if a thread returns from monty's code during shutdown."""
    threads = _running.copy()
    for thread in threads:
        thread.stop()
    for thread in threads:
        thread.join()


if hasattr(os, "register_at_fork"):  # a child must not end its parent's programs
    os.register_at_fork(after_in_child=_running.clear)
