"""Running the checks on a plugin, and printing the report."""

import contextlib
import json
import logging
from collections.abc import Iterator
from pathlib import Path

import click

from toolcrib import NeedsSettingsError, ToolcribError
from toolcrib.cli import InstalledPlugin, echo, stdout_to_stderr
from toolcrib_devtools._check.definitions import check_definition, check_descriptions_differ
from toolcrib_devtools._check.findings import ERROR, LEVELS, NOTE, WARNING, Finding
from toolcrib_devtools._check.importing import (
    PLUGINS_GROUP,
    check_entry_points,
    check_hooks,
    check_import,
)
from toolcrib_devtools._check.providers import estimate_tokens
from toolcrib_devtools._check.state import check_state

_FIX_CONFIGURATION = (
    "Correct that in toolcrib.toml or the environment, so that everything is checked."
)
_COLOURS = {ERROR: "red", WARNING: "yellow", NOTE: "cyan"}

TokenCounts = dict[str, int]  # the size of each tool's definition, by the tool's name


@click.command()
@click.argument("plugin")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Read the plugin's settings from this file instead of the nearest toolcrib.toml.",
)
@click.option("--profile", metavar="NAME", help="Apply a profile of the configuration.")
@click.option("--strict", is_flag=True, help="Exit with code 1 on a warning too.")
def check(plugin: str, as_json: bool, strict: bool, **_: object) -> None:
    """Look for common mistakes in an installed plugin.

    The plugin is loaded, but no tool is called. The exit code is 1 if there is an error.
    """
    # `InstalledPlugin` reads --config and --profile from click's context.
    installed = InstalledPlugin.find(plugin)
    findings: list[Finding] = []
    with stdout_to_stderr():
        token_counts = _run_checks(plugin, installed, findings)
    findings = sorted(dict.fromkeys(findings), key=lambda each: LEVELS.index(each.level))
    counts = {level: sum(each.level == level for each in findings) for level in LEVELS}
    is_ok = not (counts[ERROR] or (strict and counts[WARNING]))
    if as_json:
        records = [finding.as_json() for finding in findings]
        report = {"plugin": plugin, "ok": is_ok, "tokens": token_counts, "findings": records}
        echo(json.dumps(report, indent=2))
    else:
        _print_report(findings, token_counts)
        totals = (f"{count} {level}{'' if count == 1 else 's'}" for level, count in counts.items())
        echo(f"{plugin}: {', '.join(totals)}.", bold=True)
    click.get_current_context().exit(0 if is_ok else 1)


def _run_checks(name: str, plugin: InstalledPlugin, findings: list[Finding]) -> TokenCounts:
    """Run the checks and add to `findings`. A check is skipped if an earlier error prevents it."""
    if conflict := plugin.version_conflict:
        fix = "Install a version of toolcrib that it accepts, or correct its dependencies."
        findings.append(Finding(ERROR, None, conflict, fix))
        return {}
    if not any(entry.group == PLUGINS_GROUP for entry in plugin.entry_points):
        findings += check_entry_points(plugin.distribution)

    token_counts: TokenCounts | None = {}
    for entry in plugin.entry_points:
        loaded = check_import(entry, findings)
        if loaded is None:
            token_counts = None
        elif entry.group == PLUGINS_GROUP:
            findings += check_hooks(loaded)
            token_counts = _check_tools(plugin, entry.module.partition(".")[0], findings)
    if token_counts is None:
        return {}
    findings += _check_manifest(name, plugin)
    return token_counts


def _check_tools(
    plugin: InstalledPlugin, package: str, findings: list[Finding]
) -> TokenCounts | None:
    """Load the plugin twice, and check its tools. Return None if it fails to load."""
    try:
        with (
            _warnings_as_findings(findings),
            plugin.assemble() as first,
            plugin.assemble() as second,
        ):
            for tool in first:
                findings += check_definition(tool)
                if counterpart := second.get(tool.name):
                    findings += check_state(tool, counterpart, package)
            findings += check_descriptions_differ(first)
            return {tool.name: estimate_tokens(tool) for tool in first}
    except NeedsSettingsError as error:
        findings.append(Finding(WARNING, None, f"No tool was checked. {error}", _FIX_CONFIGURATION))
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
    if not has_manifest:
        # This is only a note, so that a plugin that predates manifests still passes --strict.
        problem = "It has no manifest, so users must run its code to see what it provides."
        yield Finding(NOTE, None, problem, fix)


@contextlib.contextmanager
def _warnings_as_findings(findings: list[Finding]) -> Iterator[None]:
    """Add the warnings that toolcrib logs to `findings`, instead of printing them."""

    def intercept(record: logging.LogRecord) -> bool:
        if record.levelno == logging.WARNING:
            findings.append(Finding(WARNING, None, record.getMessage(), _FIX_CONFIGURATION))
        return record.levelno != logging.WARNING

    logging.getLogger("toolcrib").addFilter(intercept)
    try:
        yield
    finally:
        logging.getLogger("toolcrib").removeFilter(intercept)


def _print_report(findings: list[Finding], token_counts: TokenCounts) -> None:
    for level, tool, problem, fix in findings:
        echo(f"{level:<7}  ", nl=False, fg=_COLOURS[level], bold=True)
        echo(f"{tool}: {problem}" if tool else problem)
        echo(f"{'':9}Fix: {fix}", dim=True)
    if findings and token_counts:
        echo("")
    if token_counts:
        echo(f"About {sum(token_counts.values()):,} tokens in every request:")
        for name, cost in token_counts.items():
            echo(f"{cost:>7,}  {name}")
