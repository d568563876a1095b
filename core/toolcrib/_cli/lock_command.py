"""The command `lock`, which pins the tool definitions that the model sees."""

import dataclasses
import functools
from typing import Any

import click

from toolcrib._cli.options import Command, pass_config
from toolcrib._cli.terminal import echo, plural, stdout_to_stderr
from toolcrib._config.config import Config
from toolcrib._errors import ToolcribError
from toolcrib._plugins.assembly import assemble_plugins
from toolcrib._plugins.failures import is_requested
from toolcrib._plugins.lock import (
    Lock,
    NewerLockError,
    differences,
    lock_of,
    locked_name,
    read_lock,
    write_lock,
)


@click.command()
@pass_config
def lock(config: Config) -> None:
    """Write the allowed tools' definitions to toolcrib.lock."""
    try:
        old = read_lock(config.lock_file)
    except NewerLockError:
        raise
    except ToolcribError:  # a missing or damaged file is replaced
        old = {"plugins": {}, "tools": {}}
    new, unreachable = _updated_lock(config, old)
    write_lock(config.lock_file, new)

    before, after = old["tools"], new["tools"]
    in_both = before.keys() & after.keys()
    renames = _renames(old, new)
    changes = {
        "New": after.keys() - before.keys() - set(renames.values()),
        "Renamed": {f"{former} to {name}" for former, name in renames.items()},
        "Changed": {name for name in in_both if differences(before[name], after[name])},
        "Removed": before.keys() - after.keys() - renames.keys(),
        "Kept as they were, since their source is not working": unreachable,
    }
    for label, names in changes.items():
        if names:
            echo(f"{label}: {', '.join(sorted(names))}", err=True)
    echo(f"Locked {plural(len(after), 'tool')} in {config.lock_file}", err=True)


def pass_locks(command: Command) -> Command:
    """Decorate a click command that compares the lock file with the current tools.

    The command gets the common options, and two dicts as its first arguments: the content of
    `toolcrib.lock`, and what `toolcrib lock` would write now. The second has the extra key
    `out_of_reach`, which names the tools that keep their entries because their source is not
    working. If the file is missing or damaged, the command ends with an error before it runs.
    """

    @pass_config
    @functools.wraps(command)
    def with_locks(config: Config, /, **flags: Any) -> Any:
        old = read_lock(config.lock_file)
        new, unreachable = _updated_lock(config, old)
        return command(old, new | {"out_of_reach": sorted(unreachable)}, **flags)

    return with_locks


def _renames(old: Lock, new: Lock) -> dict[str, str]:
    """Return the current name for each former name of a tool that has been renamed."""
    renames: dict[str, str] = {}
    for name, entry in new["tools"].items():
        former = locked_name(old, name, entry["plugin"], entry.get("aliases", ()), new["tools"])
        if former is not None and former != name:
            renames.setdefault(former, name)
    return renames


def _updated_lock(config: Config, old: Lock) -> tuple[Lock, set[str]]:
    """Return the lock for the current tools, and the names of those that could not be reached.

    The latter keep their old entries: a server may be down, or this machine may lack a key.
    """
    with stdout_to_stderr():
        assembly = assemble_plugins(dataclasses.replace(config, locked=False))
        with assembly.registry:
            new = lock_of(assembly)

    down_plugins = set()
    missing_prefixes = {}
    for status in assembly.statuses:
        name = status.plugin.name
        if status.state in ("failed", "needs settings"):
            down_plugins.add(name)
        elif status.state == "loaded":
            missing_prefixes[name] = status.missing_prefixes
        # The assembly has already warned about a plugin that was requested by name.
        if status.state == "needs settings" and not is_requested(status.plugin, config):
            echo(f'The plugin "{name}" provides no tools: it {status.detail}.', err=True)

    unreachable = set()
    for name, entry in old["tools"].items():
        plugin = entry["plugin"]
        is_down = plugin in down_plugins or name.startswith(missing_prefixes.get(plugin, ()))
        if is_down and name not in new["tools"]:
            new["tools"][name] = entry
            unreachable.add(name)
    for name in down_plugins & old["plugins"].keys():
        new["plugins"][name] = old["plugins"][name]
    return new, unreachable
