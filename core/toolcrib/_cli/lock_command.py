"""The command `lock`, which pins the tool definitions that the model sees."""

import dataclasses
import functools
from typing import Any, NamedTuple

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
    locked_hooks,
    locked_name,
    read_lock,
    write_lock,
)


class _Update(NamedTuple):
    """The lock for the current tools, and what could not be compared with the old one.

    Attributes:
        unreachable_tools: They keep their old entries, since a server may be down, or this machine
            may lack a key.
        unreachable_plugins: Those that are not working, and either keep their old hooks, or
            would keep anything from starting.
    """

    lock: Lock
    unreachable_tools: set[str]
    unreachable_plugins: set[str]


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
    new, unreachable, _ = _update(config, old)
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
        "Plugins whose middleware, listeners or registry hooks have come or gone": {
            name
            for name in {*old["plugins"], *new["plugins"]}
            if "hooks" in old and locked_hooks(old, name) != locked_hooks(new, name)
        },
    }
    for label, names in changes.items():
        if names:
            echo(f"{label}: {', '.join(sorted(names))}", err=True)
    echo(f"Locked {plural(len(after), 'tool')} in {config.lock_file}", err=True)


def pass_locks(command: Command) -> Command:
    """Decorate a click command that compares the lock file with the current tools.

    The command gets the common options, and two dicts as its first arguments: the content of
    `toolcrib.lock`, and what `toolcrib lock` would write now. The second has two extra keys.
    `out_of_reach` names the tools that keep their entries because their source is not working.
    `plugins_out_of_reach` names the plugins that keep their `hooks` for that reason, and those
    whose failure would keep anything from starting. If the file is missing or damaged, the command
    ends with an error before it runs.
    """

    @pass_config
    @functools.wraps(command)
    def with_locks(config: Config, /, **flags: Any) -> Any:
        old = read_lock(config.lock_file)
        update = _update(config, old)
        unreachable = {
            "out_of_reach": sorted(update.unreachable_tools),
            "plugins_out_of_reach": sorted(update.unreachable_plugins),
        }
        return command(old, update.lock | unreachable, **flags)

    return with_locks


def _renames(old: Lock, new: Lock) -> dict[str, str]:
    """Return the current name for each former name of a tool that has been renamed."""
    renames: dict[str, str] = {}
    for name, entry in new["tools"].items():
        former = locked_name(old, name, entry["plugin"], entry.get("aliases", ()), new["tools"])
        if former is not None and former != name:
            renames.setdefault(former, name)
    return renames


def _update(config: Config, old: Lock) -> _Update:
    """Return the lock for the current tools, with the old entries of whatever is not working."""
    with stdout_to_stderr():
        assembly = assemble_plugins(dataclasses.replace(config, locked=False), on_failure="review")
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
        if hooks := locked_hooks(old, name):
            new["hooks"][name] = hooks
    # One that only lacks a setting, as it did when it was locked, has not changed.
    essential = {
        each.plugin.name
        for each in assembly.statuses
        if each.fatal_error and (each.state == "failed" or each.plugin.name not in old["plugins"])
    }
    return _Update(new, unreachable, (down_plugins & new["hooks"].keys()) | essential)
