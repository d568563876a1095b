"""What happens when a plugin is imported, and whether its hooks will be called."""

import contextlib
import difflib
import inspect
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from importlib.metadata import EntryPoint
from typing import Any

import toolcrib
from toolcrib_devtools._check.findings import ERROR, WARNING, Finding

_HOOKS = [
    f"toolcrib_{name}"
    for name in ("settings", "tools", "toolsets", "registry", "middleware", "listeners")
]
_SLOW_SECONDS, _TOO_SLOW_SECONDS = 0.25, 1
_FIRST_CALL = "Leave heavy imports, files and connections to a tool's first call."


def check_import(entry: EntryPoint, findings: list[Finding]) -> Any:
    """The entry's object, or None."""
    for name in toolcrib.__all__:  # the core's own time is not the plugin's
        getattr(toolcrib, name)
    loaded, started = None, time.perf_counter()
    with _printing(findings, "It prints when it is imported"):
        try:
            loaded = entry.load()
        except (Exception, SystemExit) as error:
            problem = f"{entry.value} cannot be imported: {type(error).__name__}: {error}"
            findings.append(
                Finding(ERROR, None, problem, f'Try: python -c "import {entry.module}"')
            )
    seconds = time.perf_counter() - started
    if seconds > _SLOW_SECONDS and entry.group == "toolcrib.plugins":
        problem = f"Its import is slow: {seconds:.1f} seconds, which every command pays."
        level = ERROR if seconds > _TOO_SLOW_SECONDS else WARNING
        mend = f'{_FIRST_CALL} To find them: python -X importtime -c "import {entry.module}"'
        findings.append(Finding(level, None, problem, mend))
    return loaded


@contextlib.contextmanager
def _printing(findings: list[Finding], problem: str) -> Iterator[None]:
    with tempfile.TemporaryFile() as caught:
        true_stdout = os.dup(1)
        os.dup2(caught.fileno(), 1)
        try:
            with (
                open(1, "w", closefd=False, encoding="utf-8") as out,
                contextlib.redirect_stdout(out),
            ):
                yield
        finally:
            if sys.__stdout__:
                sys.__stdout__.flush()
            os.dup2(true_stdout, 1)
            os.close(true_stdout)
        if size := caught.seek(0, os.SEEK_END):
            mend = (
                "Use logging. In a program that imports it, stdout may be a protocol or a result."
            )
            findings.append(Finding(ERROR, None, f"{problem} ({size:,} bytes).", mend))


def check_hooks(plugin: Any) -> Iterator[Finding]:
    """A faulty hook is taken off the plugin, so that the rest of it can still be checked."""
    has_any = False
    for name, function in inspect.getmembers(plugin, inspect.isroutine):
        options = getattr(function, "toolcrib_impl", None)
        hook = (options and options.get("specname")) or name
        close = difflib.get_close_matches(hook, _HOOKS, 1, 0.0 if options else 0.85)
        if not close or (options and options.get("optionalhook") and hook not in _HOOKS):
            continue
        has_any = True
        if hook not in _HOOKS:
            fault = f'There is no hook "{hook}".', f'Name it "{close[0]}", or another of the hooks.'
        elif inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            fault = f"The hook {name} is async.", f"Make it a plain function. {_FIRST_CALL}"
        elif options is None:
            fault = f"{name} is never called.", "Put @toolcrib.hookimpl on it."
        else:
            continue
        yield Finding(ERROR, None, *fault)
        with contextlib.suppress(AttributeError):
            delattr(plugin, name)
    if not has_any:
        yield Finding(
            ERROR, None, "It has no hook.", "Return its tools from a toolcrib_tools hook."
        )
