"""The output of the command `config`."""

import json
import os
import re
from typing import Any

import click

from toolcrib._cli.options import overrides_from_flags
from toolcrib._cli.table import print_table
from toolcrib._cli.terminal import echo, print_json, stdout_to_stderr
from toolcrib._config.config import ConfigFile, open_config
from toolcrib._config.profiles import Key
from toolcrib._config_report.effective import EffectiveConfig, effective_config
from toolcrib._config_report.inspecting import Problem
from toolcrib._config_report.masking import MASK, mask_urls
from toolcrib._config_report.origins import Entry, Source
from toolcrib._errors import ConfigError

_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")
_SOURCE_LABELS = {
    "default": "default",
    "file": "file",
    "profile": "profile {}",
    "variable": "{}",
    "flag": "{}",
    "expansion": "${{{}}}",
    "secret_file": "${{file:{}}}",
}


def print_config(flags: dict[str, Any], *, as_json: bool) -> None:
    """Print the effective configuration and its problems. Exit with 2 if one of them is fatal."""
    written = ConfigFile(None, {}, None)
    try:
        written = open_config(flags["config"], flags["profile"], os.environ)
    except ConfigError as error:
        effective = EffectiveConfig([], {}, [Problem(str(error), is_fatal=True)])
    else:
        with stdout_to_stderr():
            overrides = overrides_from_flags(flags)
            effective = effective_config(written, os.environ, overrides, flags["load"])

    if as_json:
        print_json(_record(written, effective))
    elif effective.entries:
        print_table(("KEY", "VALUE", "SOURCE"), [_row(entry) for entry in effective.entries])
        _print_notes(written, effective)
    for problem in effective.problems:
        if problem.is_fatal:
            echo(f"Error: {problem.message}", err=True, fg="red")
        else:
            echo(f"Warning: {problem.message}", err=True, fg="yellow")
    if any(problem.is_fatal for problem in effective.problems):
        raise click.exceptions.Exit(2)


def _record(written: ConfigFile, effective: EffectiveConfig) -> dict[str, Any]:
    return {
        "file": str(written.path) if written.path else None,
        "profile": written.profile,
        "values": [
            {
                "key": _dotted(entry.key),
                "value": entry.value,
                "sources": [source._asdict() for source in entry.sources],
                "missing": entry.missing,
            }
            for entry in effective.entries
        ],
        "not_imported": effective.not_imported,
        "problems": [
            {"severity": "error" if problem.is_fatal else "warning", "message": problem.message}
            for problem in effective.problems
        ],
    }


def _row(entry: Entry) -> tuple[str, str, str]:
    if entry.value is None:
        value = "not set"
    else:
        value = MASK if entry.value == MASK else json.dumps(entry.value, ensure_ascii=False)
    notes = [", ".join(map(_label, entry.sources))] if entry.sources else []
    notes += [f"needs {phrase}" for phrase in entry.missing]
    return _dotted(entry.key), value, "; ".join(notes)


def _label(source: Source) -> str:
    return _SOURCE_LABELS[source.kind].format(source.name)


def _dotted(key: Key) -> str:
    """Return a key as TOML writes it, such as `plugins.http.hosts."api.example"`."""
    return ".".join(
        part if _BARE_KEY.fullmatch(part) else json.dumps(mask_urls(part), ensure_ascii=False)
        for part in key
    )


def _print_notes(written: ConfigFile, effective: EffectiveConfig) -> None:
    profile = f", with the profile {written.profile}" if written.profile else ""
    echo(f"Configuration: {written.path or 'none found'}{profile}", err=True, dim=True)
    for name, reason in effective.not_imported.items():
        echo(f'All settings of "{name}" are masked: {reason}.', err=True, dim=True)
