"""`toolcrib check`."""

import contextlib
import importlib.metadata
import json
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from toolcrib import NeedsSettingsError, ToolcribError, ToolRegistry, install_command
from toolcrib.cli import echo, read_settings, stdout_to_stderr
from toolcrib.testing import assemble
from toolcrib_devtools._check.definitions import check_definition, tokens
from toolcrib_devtools._check.findings import ERROR, NOTE, WARNING, Finding
from toolcrib_devtools._check.importing import check_hooks, check_import
from toolcrib_devtools._check.state import check_state

_GROUPS = ("toolcrib.plugins", "toolcrib.commands", "toolcrib.models")
_CONFIGURE = "See to that in toolcrib.toml or the environment, so that every tool is checked."
_COLOURS = {ERROR: "red", WARNING: "yellow", NOTE: "cyan"}


@click.command()
@click.argument("plugin")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Take its settings from this file, not the nearest toolcrib.toml.",
)
@click.option("--profile", metavar="NAME", help="Apply a profile of the configuration.")
@click.option("--strict", is_flag=True, help="Exit 1 on a warning too.")
def check(plugin: str, as_json: bool, strict: bool, **_: object) -> None:
    """Find the faults of an installed plugin. It calls no tool. Exit 1 on an error."""
    findings: list[Finding] = []
    with stdout_to_stderr():
        costs = _check(plugin, findings)
    findings = sorted(dict.fromkeys(findings), key=lambda f: [*_COLOURS].index(f.level))
    counts = {level: sum(f.level == level for f in findings) for level in _COLOURS}
    is_ok = not (counts[ERROR] or (strict and counts[WARNING]))
    if as_json:
        report = {"plugin": plugin, "ok": is_ok, "tokens": costs}
        echo(json.dumps(report | {"findings": [f._asdict() for f in findings]}, indent=2))
    else:
        _print(findings, costs)
        summary = ", ".join(f"{n} {level}{'s' * (n != 1)}" for level, n in counts.items())
        echo(f"{plugin}: {summary}.", bold=True)
    click.get_current_context().exit(0 if is_ok else 1)


def _check(name: str, findings: list[Finding]) -> dict[str, int]:
    for entry in _entries(name, findings):
        plugin = check_import(entry, findings)
        if entry.group != _GROUPS[0] or plugin is None:
            continue
        findings += check_hooks(plugin)
        try:
            with (
                _warnings_as_findings(findings),
                _assembled(plugin, entry.name) as first,
                _assembled(plugin, entry.name) as second,
            ):
                return _check_tools(first, second, entry.module.partition(".")[0], findings)
        except NeedsSettingsError as lack:
            findings.append(Finding(WARNING, None, f"No tool was checked. {lack}", _CONFIGURE))
        except Exception as error:
            cause = str(error) if isinstance(error, ToolcribError) else repr(error)
            findings.append(Finding(ERROR, None, cause, "See to that, and check again."))
    return {}


def _assembled(plugin: Any, name: str) -> ToolRegistry:
    """The configuration gives the settings. Its lists and its lock play no part."""
    cls = plugin.toolcrib_settings() if hasattr(plugin, "toolcrib_settings") else None
    return assemble(plugin, cls and read_settings(name, cls), env=os.environ)


def _check_tools(
    first: ToolRegistry, second: ToolRegistry, package: str, findings: list[Finding]
) -> dict[str, int]:
    for tool in first:
        findings += check_definition(tool)
        if twin := second.get(tool.name):
            findings += check_state(tool, twin, package)
    return {tool.name: tokens(tool) for tool in first}


def _entries(name: str, findings: list[Finding]) -> list[importlib.metadata.EntryPoint]:
    """The plugin's entry point. For a package that has none, those of its commands and models."""
    plugins = importlib.metadata.entry_points(group=_GROUPS[0])
    if name in plugins.names:
        return [plugins[name]]
    for distribution in (f"toolcrib-{name}", name):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            entries = importlib.metadata.distribution(distribution).entry_points
            break
    else:
        installed = ", ".join(sorted(plugins.names)) or "none"
        raise ToolcribError(
            f'No plugin "{name}" is installed. Installed plugins: {installed}. '
            f"To install it:\n\n    {install_command(name)}"
        )
    mend = f'For tools, put it under [project.entry-points."{_GROUPS[0]}"], and install it again.'
    for group in sorted(entries.groups - {*_GROUPS}):
        if "toolcrib" in group.lower():
            findings.append(
                Finding(ERROR, None, f'Nothing reads the entry points "{group}".', mend)
            )
    ours = [entry for entry in entries if entry.group in _GROUPS]
    if not ours and not findings:
        findings.append(
            Finding(WARNING, None, "It has no entry point, so it is never discovered.", mend)
        )
    return [entry for entry in ours if entry.group == _GROUPS[0]][:1] or ours


@contextlib.contextmanager
def _warnings_as_findings(findings: list[Finding]) -> Iterator[None]:
    def take(record: logging.LogRecord) -> bool:
        if record.levelno == logging.WARNING:
            findings.append(Finding(WARNING, None, record.getMessage(), _CONFIGURE))
        return record.levelno != logging.WARNING

    logging.getLogger("toolcrib").addFilter(take)
    try:
        yield
    finally:
        logging.getLogger("toolcrib").removeFilter(take)


def _print(findings: list[Finding], costs: dict[str, int]) -> None:
    for level, tool, problem, mend in findings:
        echo(f"{level:<7}  ", nl=False, fg=_COLOURS[level], bold=True)
        echo(f"{tool}: {problem}" if tool else problem)
        echo(f"{'':9}Mend: {mend}", dim=True)
    if costs:
        echo(f"{chr(10) * bool(findings)}About {sum(costs.values()):,} tokens in every request:")
        for name, cost in costs.items():
            echo(f"{cost:>7,}  {name}")
