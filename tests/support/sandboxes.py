"""What the tests of commands and sandboxes share."""

import contextlib
import sys
from pathlib import Path

import psutil

from toolcrib import Executor, Permissions, discover

# This Python, and the working tree that it imports toolcrib from.
PYTHON = [sys.prefix, sys.base_prefix, str(Path(__file__).parents[2])]


def shell(executor=None, **settings):
    """An executor that allows every command."""
    registry = discover(["shell"], settings={"shell": settings})
    return Executor(registry, **{"permissions": Permissions.allow_all()} | (executor or {}))


def run(executor, command, **arguments):
    return executor.call_sync("run_command", {"command": command, **arguments})


def running(mark):
    """The live processes that have this text in their command line."""
    found = []
    for process in psutil.Process(1).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if any(mark in word for word in process.cmdline()):
                found.append(process)
    return found
