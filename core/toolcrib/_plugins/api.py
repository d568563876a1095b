"""The two ways for a program to get the installed tools."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolcrib._plugins.assembly import Assembly
from toolcrib._plugins.config import Config, load_config
from toolcrib._registry import ToolRegistry

if TYPE_CHECKING:
    from toolcrib._executor.executor import Executor
    from toolcrib._permissions import Ask


def discover(
    allow: Iterable[str] | None = None,
    deny: Iterable[str] = (),
    settings: Mapping[str, Any] | None = None,
    *,
    prefixes: Mapping[str, str] | None = None,
    env: Mapping[str, str] | None = None,
) -> ToolRegistry:
    """The tools of the installed plugins. It reads no configuration file.

    Args:
        allow: Patterns `PLUGIN` or `PLUGIN:TOOL`, with globs. None allows every plugin.
            A plugin that is not allowed is never imported.
        deny: Patterns like those. They win over `allow`.
        settings: For each plugin by name, a mapping or an instance of its settings class.
        prefixes: For each plugin by name, what to put before the names of its tools.
        env: Stands in for the process's environment.
    """
    config = Config(
        os.environ if env is None else env,
        allow=allow,
        deny=deny,
        plugins=settings or {},
        prefixes=prefixes or {},
    )
    return Assembly(config).registry


def load(
    path: str | os.PathLike[str] | None = None,
    profile: str | None = None,
    *,
    env: Mapping[str, str] | None = None,
    ask: "Ask | None" = None,
) -> "Executor":
    """An executor with everything from `toolcrib.toml`, as the command line would make it.

    It has the user's stored answers. `ask` decides where they and the rules are silent.
    """
    file = None if path is None else Path(path)
    return make_executor(load_config(file, profile, os.environ if env is None else env), ask)


def make_executor(config: Config, ask: "Ask | None", *, yes: bool = False) -> "Executor":
    """With `yes`, whatever no deny rule forbids is granted."""
    from toolcrib._executor.executor import Executor
    from toolcrib._grants import user_store
    from toolcrib._permissions import Permissions
    from toolcrib._rules import never_written

    allow = ["*"] if yes else config.permissions.get("allow", [])
    deny = [*config.permissions.get("deny", []), *(["write:*"] if config.read_only else [])]
    deny += [never_written(file) for file in (config.file, config.lock_file) if file]
    permissions = Permissions(allow, deny, ask, user_store(config.env))
    return Executor(Assembly(config).registry, permissions=permissions, **config.executor_options)
