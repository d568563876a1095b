"""The file of a saved run. Resuming locks it, so that no two processes run the same calls."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from toolcrib import ToolcribError
from toolcrib_agent._run import Run
from toolcrib_agent._run_json import dumps, loads


class RunFile:
    """A saved run's path, and the content that it had when it was last read or written."""

    def __init__(self, path: Path, content: bytes = b"") -> None:
        self.path = Path(os.path.realpath(path))
        self._content = content  # as last read or written through this object

    def read(self) -> Run[Any]:
        with self._reporting_os_errors("read"):
            self._content = self.path.read_bytes()
        run = loads(self._content, str(self.path))
        run._bookmark.file = self
        return run

    def write(self, run: Run[Any]) -> None:
        """Write the run atomically, readable only by its owner. The caller must hold the lock."""
        content = dumps(run).encode()
        draft = Path(f"{self.path}.tmp")
        with self._reporting_os_errors("written"):
            draft.unlink(missing_ok=True)  # left by a crash
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path)
        run._bookmark.file = RunFile(self.path, content)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the file's lock, or raise if it is taken. It is released if the process dies."""
        lock = filelock.FileLock(f"{self.path}.lock", thread_local=False)
        with self._reporting_os_errors("written"):
            try:
                lock.acquire(blocking=False)
            except filelock.Timeout:
                raise ToolcribError(f"The run in {self.path} is being resumed.") from None
        try:
            yield
        finally:
            lock.release()

    def check_unchanged(self) -> None:
        with self._reporting_os_errors("read, so it may have been resumed already"):
            is_unchanged = self.path.read_bytes() == self._content
        if not is_unchanged:
            raise ToolcribError(
                f"The run in {self.path} has been resumed or replaced meanwhile. Load it again."
            )

    @contextlib.contextmanager
    def _reporting_os_errors(self, verb: str) -> Iterator[None]:
        """Turn an `OSError` into a `ToolcribError` that says "The run ... cannot be <verb>"."""
        try:
            yield
        except OSError as error:
            cause = error.strerror or error
            raise ToolcribError(f"The run in {self.path} cannot be {verb}: {cause}.") from None
