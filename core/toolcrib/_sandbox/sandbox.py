"""The public class: what a program may reach, and how to start it so."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

from toolcrib._errors import ToolcribError
from toolcrib._sandbox import bubblewrap
from toolcrib._sandbox.launch import Launch, wait_until_empty
from toolcrib._sandbox.layout import Layout, Mount
from toolcrib._sandbox.placeholders import Placeholders
from toolcrib._sandbox.programs import explain_missing, explain_substitute
from toolcrib._sandbox.protected import protected_paths
from toolcrib._sandbox.trails import open_exactly
from toolcrib._storage import describe_error, user_folder

StrPath = str | os.PathLike[str]


class Sandbox:
    """Confines programs with bubblewrap, on Linux. They see the system's folders and little else.

    ```python
    with Sandbox(write=["out"]).prepare(["make"], cwd="out") as launch:
        done = subprocess.run(launch.args, **launch.options, capture_output=True, text=True)
        launch.check(done.returncode, done.stderr)
    ```

    Args:
        read: More files and folders to show, read-only.
        write: Those that may be changed. In them, `.git`, toolcrib's configuration and the Python
            that runs toolcrib stay read-only, and so do the answers that the permissions of
            `ToolContext.current()` have stored.
        network: Share this machine's network, including its loopback.
        protect: More paths that can be neither changed nor created, such as a plugin's
            `host.protected_paths`. The collection is read anew for each program.
        hide: Paths to cover, though a folder that is shown holds them.
    """

    def __init__(
        self,
        *,
        read: Iterable[StrPath] = (),
        write: Iterable[StrPath] = (),
        network: bool = False,
        protect: Collection[StrPath] = (),
        hide: Iterable[StrPath] = (),
    ) -> None:
        if any(isinstance(paths, str | os.PathLike) for paths in (read, write, protect, hide)):
            raise ToolcribError("Sandbox: read, write, protect and hide must be lists of paths.")
        if not isinstance(network, bool):
            raise ToolcribError(f"Sandbox: network must be True or False; got {network!r}.")
        self._read, self._write, self._hide = _absolute(read), _absolute(write), _absolute(hide)
        self._network = network
        self._protect = protect

    @contextlib.contextmanager
    def prepare(
        self, command: Sequence[str], *, cwd: StrPath, env: Mapping[str, str] | None = None
    ) -> Iterator[Launch]:
        """Return a context manager that gives the arguments with which to start one program.

        Start it inside the block, from a thread that outlives it, since it dies with that thread.
        Give it pipes or files, not a terminal. Before the block ends, let it exit or kill its
        process group. Entering and leaving the block may block for a moment.

        Args:
            command: The program and its arguments.
            cwd: Where it starts. If the sandbox does not show that folder, it is empty inside.
            env: Its variables, besides HOME and PWD. They are in no command line, and do not
                affect bubblewrap.

        Raises:
            ToolcribError: Bubblewrap is missing, or the paths cannot be confined as asked.
        """
        if isinstance(command, str) or not command:
            raise ToolcribError('Sandbox: a command is a list, such as ["program", "argument"].')
        with contextlib.ExitStack() as stack:
            try:
                launch = self._set_up(command, Path(os.path.realpath(cwd)), env or {}, stack)
            except OSError as error:
                cause = ": ".join(filter(None, [error.filename, describe_error(error)]))
                raise ToolcribError(f"The sandbox cannot be set up: {cause}.") from None
            yield launch

    def _set_up(
        self, command: Sequence[str], cwd: Path, env: Mapping[str, str], stack: contextlib.ExitStack
    ) -> Launch:
        writable = [Path(os.path.realpath(path)) for path in self._write]
        program = bubblewrap.find_bubblewrap(writable)
        placeholders = stack.enter_context(contextlib.closing(Placeholders()))
        layout = self._layout()
        env = {"HOME": str(layout.add_home()), **env}
        protected = [*_absolute(tuple(self._protect)), *protected_paths(writable, cwd)]
        layout.protect(protected, placeholders)

        status = stack.enter_context(_anonymous_file()).fileno()
        stack.callback(_wait_for_end, status, placeholders)
        descriptors = [status]

        def open_path(path: Path) -> int:
            descriptors.append(open_exactly(path))
            stack.callback(os.close, descriptors[-1])
            return descriptors[-1]

        options = [
            *bubblewrap.isolation_options(env, network=self._network),
            *bubblewrap.mount_options(layout, cwd, open_path),
            *("--json-status-fd", str(status)),
        ]
        source = stack.enter_context(_options_file(options)).fileno()
        lookup = command[0], cwd, env.get("PATH", os.defpath), layout
        return Launch(
            [program, "--args", str(source), "--", *command],
            {"env": {}, "cwd": "/", "pass_fds": [source, *descriptors], "start_new_session": True},
            explain_substitute(*lookup),
            status,
            functools.partial(explain_missing, *lookup),
        )

    def _layout(self) -> Layout:
        layout = Layout()
        layout.add_system(self._hide, network=self._network)
        layout.add(self._read, Mount.READ)
        layout.add(self._write, Mount.WRITE)
        layout.hide([*self._hide, user_folder(os.environ).absolute()])  # it has login tokens
        return layout


def _wait_for_end(status: int, placeholders: Placeholders) -> None:
    if not wait_until_empty(status):
        placeholders.abandon()


def _absolute(paths: Iterable[StrPath]) -> list[Path]:
    return [Path(os.path.expanduser(path)).absolute() for path in paths]


def _anonymous_file() -> IO[bytes]:
    """Return a file with no name, which is only in memory if this build of Python can do that."""
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("toolcrib"), "w+b")
    return tempfile.TemporaryFile()


def _options_file(options: Sequence[str]) -> IO[bytes]:
    """Return the options in a file, since anyone can read a command line."""
    if any("\0" in option for option in options):  # it would start another option
        raise ToolcribError("A variable for the sandbox has a NUL character.")
    data = b"".join(os.fsencode(option) + b"\0" for option in options)
    file = _anonymous_file()
    file.write(data)
    file.seek(0)
    return file
