"""The real command line in a pseudo-terminal."""

import contextlib
import os
import select
import subprocess
import sys
import time


class Terminal:
    def __init__(self, process, descriptor):
        self.process = process
        self.screen = ""
        self._descriptor = descriptor
        self._position = 0

    def expect(self, text):
        """Wait for the text, and return what came between it and the last one."""
        deadline = time.monotonic() + 60
        while (found := self.screen.find(text, self._position)) < 0:
            assert time.monotonic() < deadline, self.screen
            assert self._read(), self.screen
        before = self.screen[self._position : found]
        self._position = found + len(text)
        return before

    def answer(self, prompt, line):
        self.expect(prompt)
        self.type(line + "\n")

    def type(self, text):
        os.write(self._descriptor, text.encode())

    def finish(self):
        """Read the rest, and return the exit code."""
        deadline = time.monotonic() + 60
        while self._read():
            assert time.monotonic() < deadline, self.screen
        return self.process.wait(30)

    def _read(self):
        if not select.select([self._descriptor], [], [], 0.1)[0]:
            return True
        try:
            data = os.read(self._descriptor, 65536)
        except OSError:  # the other end has closed
            return False
        self.screen += data.decode(errors="replace").replace("\r", "")
        return bool(data)


@contextlib.contextmanager
def terminal(*arguments, program=("-m", "toolcrib")):
    ours, theirs = os.openpty()
    process = subprocess.Popen(
        [sys.executable, *program, *arguments],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        env=os.environ | {"NO_COLOR": "1", "PYTHONIOENCODING": "utf-8"},
    )
    os.close(theirs)
    try:
        yield Terminal(process, ours)
    finally:
        process.kill()
        process.wait()
        os.close(ours)
