"""Running one command from start to end, in a thread of its own.

A sandbox is killed when the thread that started it ends, so a thread from a pool cannot be used.
The thread also keeps all waiting off the event loop, so any kind of event loop works.
"""

import contextlib
import contextvars
import os
import selectors
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import attrs

from toolcrib import Sandbox, ToolcribError, ToolError
from toolcrib_shell._output import Output
from toolcrib_shell._tree import killing_tree_on_exit

_POLL_SECONDS = 0.02
_CHUNK_BYTES = 2**16
_LARGEST_PIPE_BYTES = 2**20
_SIGNAL_BASE = 128  # as in a shell, death by signal 9 is the exit code 137


@attrs.frozen(kw_only=True)
class Process:
    """A command that is ready to run."""

    words: Sequence[str]
    cwd: Path
    env: Mapping[str, str] = attrs.field(repr=False)
    stdin: bytes = attrs.field(repr=False)
    sandbox: Sandbox | None
    output: Output
    _stopping: threading.Event = attrs.field(factory=threading.Event, init=False)

    def start(self) -> Future[int | None]:
        """Start the command, and return a future of its exit code, or of None if it is stopped.

        The future is done when all of the command's processes have ended. If the command could not
        be started, the future raises `ToolError`.
        """
        future: Future[int | None] = Future()
        future.set_running_or_notify_cancel()

        def work() -> None:
            try:
                if self.sandbox:
                    future.set_result(self._run_confined(self.sandbox))
                else:
                    future.set_result(self._run_unconfined())
            except BaseException as error:
                future.set_exception(error)

        context = contextvars.copy_context()
        threading.Thread(
            target=context.run, args=[work], name="toolcrib-shell", daemon=True
        ).start()
        return future

    def stop(self) -> None:
        """Ask the thread to end the command. This does not wait."""
        self._stopping.set()

    def _run_unconfined(self) -> int | None:
        options = {"cwd": self.cwd, "env": self.env, "start_new_session": True}
        try:
            return _exit_code(self._run_process(self.words, options))
        except OSError as error:
            if error.filename != self.words[0]:
                raise
            if isinstance(error, FileNotFoundError):
                advice = "Check its name, or install it."
                if "/" in self.words[0]:
                    advice = f"A relative path starts at {self.cwd}."
                raise ToolError(
                    f'The program "{self.words[0]}" was not found, or its interpreter was not. '
                    f"{advice}"
                ) from None
            raise ToolError(f"Cannot run {self.words[0]}: {error.strerror}.") from None

    def _run_confined(self, sandbox: Sandbox) -> int | None:
        try:
            with sandbox.prepare(self.words, cwd=self.cwd, env=self.env) as launch:
                self.output.warning = launch.warning
                returncode = self._run_process(launch.args, launch.options)
                if returncode is not None:
                    launch.check(returncode, self.output.text()[0])
        except ToolcribError as error:
            raise ToolError(f"Nothing was run. {error}") from error
        return _exit_code(returncode)

    def _run_process(self, args: Sequence[str], options: Mapping[str, Any]) -> int | None:
        """Run a process and collect its output. Return its return code, or None if stopped."""
        if self._stopping.is_set():
            return None
        with tempfile.TemporaryFile() as stdin:  # unlike a pipe, it never waits for its reader
            stdin.write(self.stdin)
            stdin.seek(0)
            process = subprocess.Popen(
                args, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options
            )
        with process:
            assert process.stdout
            pipe = process.stdout.fileno()
            with killing_tree_on_exit(process, is_confined=self.sandbox is not None):
                os.set_blocking(pipe, False)
                self._read_while_running(process, pipe)
                returncode = process.poll()
            self.output.add(_read(pipe, _LARGEST_PIPE_BYTES) or b"", is_last=True)
        return returncode

    def _read_while_running(self, process: subprocess.Popen[bytes], pipe: int) -> None:
        """Collect output until the process exits or is stopped.

        The end of the pipe is not enough, because a child can keep it open after the process exits.
        """
        with selectors.DefaultSelector() as selector:
            selector.register(pipe, selectors.EVENT_READ)
            while process.poll() is None and not self._stopping.is_set():
                if not selector.get_map():
                    _wait_briefly(process)
                elif selector.select(_POLL_SECONDS):
                    if (chunk := _read(pipe, _CHUNK_BYTES)) == b"":
                        selector.unregister(pipe)
                    self.output.add(chunk or b"")


def _read(pipe: int, size: int) -> bytes | None:
    """Read without blocking. Return None if the pipe is empty, and `b""` if it is closed."""
    try:
        return os.read(pipe, size)
    except BlockingIOError:
        return None


def _wait_briefly(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_POLL_SECONDS)


def _exit_code(returncode: int | None) -> int | None:
    """Convert the negative return code for death by a signal to the exit code that a shell uses."""
    if returncode is not None and returncode < 0:
        return _SIGNAL_BASE - returncode
    return returncode
