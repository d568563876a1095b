"""`lock`: pinning what the model is told."""

import functools
from typing import TYPE_CHECKING, Any

import click

from toolcrib._cli.options import Command, pass_config
from toolcrib._cli.terminal import echo, stdout_to_stderr
from toolcrib._errors import ToolcribError

if TYPE_CHECKING:
    from toolcrib._plugins.assembly import Assembly
    from toolcrib._plugins.config import Config
    from toolcrib._plugins.lock import Lock


@click.command()
@pass_config
def lock(config: "Config") -> None:
    """Write the allowed tools' definitions to toolcrib.lock."""
    from toolcrib._plugins.lock import NewerLockError, differences, read_lock, write_lock

    try:
        old = read_lock(config.lock_file)
    except NewerLockError:
        raise
    except ToolcribError:
        old = {"plugins": {}, "tools": {}}
    assembly, new = _look(config)
    kept = _keep_what_is_out_of_reach(assembly, old, new)
    write_lock(config.lock_file, new)
    was, now = old["tools"], new["tools"]
    news = {
        "New": now.keys() - was.keys(),
        "Changed": {name for name in was.keys() & now if differences(was[name], now[name])},
        "Removed": was.keys() - now.keys(),
        "Kept as they were, since their source is not working": kept,
    }
    for label, names in news.items():
        if names:
            echo(f"{label}: {', '.join(sorted(names))}", err=True)
    echo(f"Locked {len(now)} tool{'' if len(now) == 1 else 's'} in {config.lock_file}", err=True)


def pass_locks(command: Command) -> Command:
    """Give a click command the common options, and two first arguments.

    They are the contents of `toolcrib.lock`, and what would be in it if it were written now.
    In the second, `out_of_reach` names the tools that are kept as their source is not working.
    """

    @pass_config
    @functools.wraps(command)
    def with_locks(config: "Config", /, **flags: Any) -> Any:
        from toolcrib._plugins.lock import read_lock

        old = read_lock(config.lock_file)
        assembly, new = _look(config)
        new["out_of_reach"] = sorted(_keep_what_is_out_of_reach(assembly, old, new))
        return command(old, new, **flags)

    return with_locks


def _look(config: "Config") -> tuple["Assembly", "Lock"]:
    from toolcrib._plugins.assembly import Assembly
    from toolcrib._plugins.lock import lock_of

    with stdout_to_stderr():
        assembly = Assembly(config._replace(locked=False))
        for plugin in assembly.plugins:  # one that is named outright has had its warning
            if plugin.state == "needs settings" and not assembly.is_named(plugin):
                echo(f'The plugin "{plugin.name}" gives no tools: it {plugin.detail}.', err=True)
        with assembly.registry:
            return assembly, lock_of(assembly.plugins, assembly.registry)


def _keep_what_is_out_of_reach(assembly: "Assembly", old: "Lock", new: "Lock") -> set[str]:
    """A server that is down, or a key that this machine lacks, must not cost its tools' entries."""
    down = {p.name for p in assembly.plugins if p.state in ("failed", "needs settings")}
    hosts = {p.name: p.host for p in assembly.plugins if p.state == "loaded"}
    kept = {
        name: entry
        for name, entry in old["tools"].items()
        if name not in new["tools"]
        and ((giver := entry["plugin"]) in down or (giver in hosts and hosts[giver]._misses(name)))
    }
    new["tools"] |= kept
    new["plugins"] |= {name: old["plugins"][name] for name in down & old["plugins"].keys()}
    return set(kept)
