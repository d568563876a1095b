"""Checking a plugin's entry points, its import, and the declarations of its hooks."""

import contextlib
import difflib
import inspect
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from importlib.metadata import Distribution, EntryPoint
from typing import Any

import toolcrib
from toolcrib_devtools._check.findings import ERROR, WARNING, Finding

PLUGINS_GROUP = "toolcrib.plugins"

_GROUPS = {PLUGINS_GROUP, "toolcrib.commands", "toolcrib.models"}
_HOOKS = [
    "toolcrib_requires",
    "toolcrib_addhooks",
    "toolcrib_settings",
    "toolcrib_tools",
    "toolcrib_toolsets",
    "toolcrib_registry",
    "toolcrib_middleware",
    "toolcrib_listeners",
]
_SLOW_SECONDS = 0.25
_TOO_SLOW_SECONDS = 1
_DEFER_WORK = "Leave heavy imports, files and connections until a tool is first called."


def check_entry_points(distribution: Distribution) -> Iterator[Finding]:
    """Check a distribution that has no plugin entry point, in case it was meant to have one."""
    groups = distribution.entry_points.groups
    misspelt = [group for group in sorted(groups - _GROUPS) if "toolcrib" in group.lower()]
    fix = f'For tools, put it under [project.entry-points."{PLUGINS_GROUP}"], and install it again.'
    for group in misspelt:
        yield Finding(ERROR, None, f'Nothing reads the entry points "{group}".', fix)
    if not misspelt and not groups & _GROUPS:
        yield Finding(WARNING, None, "It has no entry point, so it is never discovered.", fix)


def check_import(entry: EntryPoint, findings: list[Finding]) -> Any:
    """Import an entry point, and add any problems to `findings`.

    Returns:
        The entry point's object, or None if it cannot be imported.
    """
    # Load the core's lazy names first, so that their time is not counted against the plugin.
    for name in toolcrib.__all__:
        getattr(toolcrib, name)
    loaded = None
    started = time.perf_counter()
    with _stdout_as_finding(findings):
        try:
            loaded = entry.load()
        except (Exception, SystemExit) as error:
            problem = f"{entry.value} cannot be imported: {type(error).__name__}: {error}"
            findings.append(
                Finding(ERROR, None, problem, f'Try: python -c "import {entry.module}"')
            )
    seconds = time.perf_counter() - started
    if seconds > _SLOW_SECONDS and entry.group == PLUGINS_GROUP:
        problem = f"Its import is slow: {seconds:.1f} seconds, which delays every command."
        level = ERROR if seconds > _TOO_SLOW_SECONDS else WARNING
        fix = f'{_DEFER_WORK} To find them: python -X importtime -c "import {entry.module}"'
        findings.append(Finding(level, None, problem, fix))
    return loaded


@contextlib.contextmanager
def _stdout_as_finding(findings: list[Finding]) -> Iterator[None]:
    """Capture stdout, even that of C code and child processes. Add a finding if there is any."""
    with tempfile.TemporaryFile() as captured:
        real_stdout = os.dup(1)
        os.dup2(captured.fileno(), 1)
        try:
            with (
                open(1, "w", closefd=False, encoding="utf-8") as out,
                contextlib.redirect_stdout(out),
            ):
                yield
        finally:
            if sys.__stdout__:
                sys.__stdout__.flush()
            os.dup2(real_stdout, 1)
            os.close(real_stdout)
        if size := captured.seek(0, os.SEEK_END):
            problem = f"It prints when it is imported ({size:,} bytes)."
            fix = "Use logging instead. A program may need stdout for a protocol or for its result."
            findings.append(Finding(ERROR, None, problem, fix))


def check_hooks(plugin: Any) -> Iterator[Finding]:
    """Check the plugin's implementations of toolcrib's own hooks.

    A faulty hook is deleted from the plugin, so that the rest can still be checked. Hooks that
    other plugins add are checked later, when the plugin is loaded.
    """
    has_hook = False
    for name, function in inspect.getmembers(plugin, inspect.isroutine):
        options = getattr(function, "toolcrib_impl", None)
        if options:
            finding = _check_decorated(name, function, options)
        else:
            finding = _check_undecorated(name, function)
        if options or finding:
            has_hook = True
        if finding:
            yield finding
            with contextlib.suppress(AttributeError):
                delattr(plugin, name)
    if not has_hook:
        fix = "Return its tools from a toolcrib_tools hook."
        yield Finding(ERROR, None, "It has no hook.", fix)


def _check_decorated(name: str, function: Any, options: dict[str, Any]) -> Finding | None:
    hook = options.get("specname") or name
    if hook in _HOOKS:
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            fix = f"Make it a plain function. {_DEFER_WORK}"
            return Finding(ERROR, None, f"The hook {name} is async.", fix)
        return None
    return None if options.get("optionalhook") else _check_spelling(hook)


def _check_undecorated(name: str, function: Any) -> Finding | None:
    if hasattr(function, "toolcrib_spec"):
        return None
    if name in _HOOKS:
        return Finding(ERROR, None, f"{name} is never called.", "Put @toolcrib.hookimpl on it.")
    return _check_spelling(name) if difflib.get_close_matches(name, _HOOKS, 1, 0.85) else None


def _check_spelling(hook: str) -> Finding | None:
    """Return an error if the name looks like a misspelling of one of toolcrib's hooks."""
    # Leave out the common prefix, which would make all names look alike.
    stems = {known.partition("_")[2]: known for known in _HOOKS}
    close = difflib.get_close_matches(hook.partition("_")[2], stems, 1, 0.85)
    if not close:
        return None
    fix = f'Name it "{stems[close[0]]}", or use the name of another hook.'
    return Finding(ERROR, None, f'There is no hook "{hook}".', fix)
