"""`toolcrib check`."""

import contextlib
import json
import logging
from collections.abc import Iterator
from pathlib import Path

import click

from toolcrib import NeedsSettingsError, ToolcribError
from toolcrib.cli import InstalledPlugin, echo, stdout_to_stderr
from toolcrib_devtools._check.definitions import (
    check_definition,
    check_descriptions_differ,
    tokens,
)
from toolcrib_devtools._check.findings import ERROR, NOTE, WARNING, Finding
from toolcrib_devtools._check.importing import (
    PLUGINS_GROUP,
    check_entry_points,
    check_hooks,
    check_import,
)
from toolcrib_devtools._check.state import check_state

_CONFIGURE = "Correct that in toolcrib.toml or the environment, so that everything is checked."
_COLOURS = {ERROR: "red", WARNING: "yellow", NOTE: "cyan"}  # in the order of the output

Costs = dict[str, int]  # the tokens that each tool's definition takes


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
    installed = InstalledPlugin.find(plugin)
    findings: list[Finding] = []
    with stdout_to_stderr():
        costs = _check(plugin, installed, findings)
    findings = sorted(dict.fromkeys(findings), key=lambda each: list(_COLOURS).index(each.level))
    counts = {level: sum(each.level == level for each in findings) for level in _COLOURS}
    is_ok = not (counts[ERROR] or (strict and counts[WARNING]))
    if as_json:
        records = [finding.as_json() for finding in findings]
        report = {"plugin": plugin, "ok": is_ok, "tokens": costs, "findings": records}
        echo(json.dumps(report, indent=2))
    else:
        _print(findings, costs)
        totals = (f"{count} {level}{'' if count == 1 else 's'}" for level, count in counts.items())
        echo(f"{plugin}: {', '.join(totals)}.", bold=True)
    click.get_current_context().exit(0 if is_ok else 1)


def _check(name: str, plugin: InstalledPlugin, findings: list[Finding]) -> Costs:
    """Run each check that the earlier ones leave possible, and add to the findings."""
    if conflict := plugin.version_conflict:
        fix = "Install a version of toolcrib that it accepts, or correct its dependencies."
        findings.append(Finding(ERROR, None, conflict, fix))
        return {}
    if not any(entry.group == PLUGINS_GROUP for entry in plugin.entry_points):
        findings += check_entry_points(plugin.distribution)

    costs: Costs | None = {}
    for entry in plugin.entry_points:
        loaded = check_import(entry, findings)
        if loaded is None:
            costs = None
        elif entry.group == PLUGINS_GROUP:
            findings += check_hooks(loaded)
            costs = _check_tools(plugin, entry.module.partition(".")[0], findings)
    if costs is None:
        return {}
    findings += _check_manifest(name, plugin)
    return costs


def _check_tools(plugin: InstalledPlugin, package: str, findings: list[Finding]) -> Costs | None:
    """Assemble the plugin twice, and check its tools. Return None if it fails to load."""
    try:
        with (
            _warnings_as_findings(findings),
            plugin.assemble() as first,
            plugin.assemble() as second,
        ):
            for tool in first:
                findings += check_definition(tool)
                if twin := second.get(tool.name):
                    findings += check_state(tool, twin, package)
            findings += check_descriptions_differ(first)
            return {tool.name: tokens(tool) for tool in first}
    except NeedsSettingsError as error:
        findings.append(Finding(WARNING, None, f"No tool was checked. {error}", _CONFIGURE))
        return {}
    except Exception as error:
        cause = str(error) if isinstance(error, ToolcribError) else repr(error)
        findings.append(Finding(ERROR, None, cause, "Correct that, and check again."))
        return None


def _check_manifest(name: str, plugin: InstalledPlugin) -> Iterator[Finding]:
    fix = f"Run: toolcrib manifest {name}"
    try:
        has_manifest = plugin.check_manifest()
    except ToolcribError as error:
        yield Finding(ERROR, None, str(error), fix)
        return
    if not has_manifest:  # only a note, so that a plugin from before manifests passes --strict
        problem = "It has no manifest, so users must run its code to see what it provides."
        yield Finding(NOTE, None, problem, fix)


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


def _print(findings: list[Finding], costs: Costs) -> None:
    for level, tool, problem, fix in findings:
        echo(f"{level:<7}  ", nl=False, fg=_COLOURS[level], bold=True)
        echo(f"{tool}: {problem}" if tool else problem)
        echo(f"{'':9}Fix: {fix}", dim=True)
    if findings and costs:
        echo("")
    if costs:
        echo(f"About {sum(costs.values()):,} tokens in every request:")
        for name, cost in costs.items():
            echo(f"{cost:>7,}  {name}")
