import textwrap

import psutil
import pytest

from toolcrib import Executor
from toolcrib_code import programmable


@pytest.fixture
def run():
    """Run a program with some tools. `limits` are for the plugin, and the rest for the executor."""

    def run(code, *tools, limits=None, **options):
        executor = Executor(programmable(tools, **limits or {}), **options)
        return executor.call_sync("run_code", {"code": textwrap.dedent(code).strip()})

    return run


@pytest.fixture
def sandboxes():
    """Return the processes in which this process's programs run."""
    return lambda: [child for child in psutil.Process().children() if child.name() == "monty"]
