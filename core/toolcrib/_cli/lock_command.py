"""The command `lock`, which pins the tool definitions that the model sees."""

import functools
from typing import Any

import click

from toolcrib._cli.lock_survey import updated_lock
from toolcrib._cli.options import Command, pass_config
from toolcrib._cli.terminal import echo, plural
from toolcrib._config.config import Config
from toolcrib._errors import ToolcribError
from toolcrib._plugins.lock import (
    Lock,
    NewerLockError,
    differences,
    locked_hooks,
    locked_name,
    read_lock,
    write_lock,
)


@click.command()
@pass_config
def lock(config: Config) -> None:
    """Write the allowed tools' definitions to toolcrib.lock.

    Without --allow or --profile, this covers every profile of the configuration.
    """
    try:
        old = read_lock(config.lock_file)
    except NewerLockError:
        raise
    except ToolcribError:  # a missing or damaged file is replaced
        old = {"plugins": {}, "tools": {}}
    new, unreachable, _ = updated_lock(config, click.get_current_context().params, old)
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
        "Plugins whose middleware, listeners or registry hooks were added or removed": {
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
        update = updated_lock(config, click.get_current_context().params, old)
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
