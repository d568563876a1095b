"""The plugin's settings, and the checks of their paths."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import attrs
from annotated_types import Gt

from toolcrib import NeedsSettingsError, PluginHost


@attrs.frozen(kw_only=True)
class Settings:
    """The settings in `[plugins.shell]`.

    Attributes:
        sandbox: Whether each command runs in a bubblewrap sandbox. If the sandbox cannot start,
            nothing runs. With False, a command has all of your rights. There is no default.
        root: The folder where commands start, and the only one where sandboxed commands can write.
            It defaults to the working folder.
        read: More files and folders that sandboxed commands can read. A listed path inside `root`
            becomes read-only.
        network: Whether sandboxed commands can use the network. By default they cannot.
        timeout: The time limit for each command, in seconds. It defaults to the executor's.
        env: More environment variables for commands. It is either a mapping of names to values, or
            the names of this process's variables to pass on.

    Raises:
        ValueError: A value is invalid, or `read` or `network=False` is set without the sandbox.
    """

    sandbox: Annotated[bool, "Confine commands with bubblewrap; if false, they have your rights"]
    root: Annotated[
        Path | None, "Where commands run and may write; the working folder by default"
    ] = None
    read: Annotated[Sequence[Path], "More paths that sandboxed commands can read"] = ()
    network: Annotated[bool | None, "Let sandboxed commands use the network; off by default"] = None
    timeout: Annotated[
        Annotated[float, Gt(0)] | None, "The time limit for each command, in seconds"
    ] = None
    # `repr=False` would make every value a secret, and hide a word such as "test" in all output.
    env: Annotated[
        Mapping[str, str] | Sequence[str], "Variables with their values, or names to pass on"
    ] = attrs.field(factory=dict, repr=lambda env: repr(list(env)))

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.sandbox, bool) or not isinstance(self.network, bool | None):
            raise ValueError("sandbox and network must be true or false")
        if not self.sandbox and (self.read or self.network is False):
            raise ValueError("only the sandbox enforces read and network: remove them, or use it")
        if isinstance(self.read, str | os.PathLike) or isinstance(self.env, str):
            raise ValueError("read must be a list, and env a list or a table")
        if not all(re.fullmatch(r"(?a)[^\W\d]\w*", name) for name in self.env):
            raise ValueError("env has an entry that is not the name of a variable")
        if isinstance(self.env, Mapping) and any("\0" in value for value in self.env.values()):
            raise ValueError("env has a value with a NUL character")


def real_root(settings: Settings, host: PluginHost) -> Path:
    """Return the real path of `root`. Refuse a default root that contains the home folder."""
    root = Path(os.path.realpath(settings.root or os.curdir))
    if not root.is_dir():
        raise host.settings_error(f"root: {root} is not a folder")
    home = Path(os.path.realpath(os.path.expanduser("~")))
    if settings.root is None and settings.sandbox and home.is_relative_to(root):
        raise NeedsSettingsError(
            f'needs the setting "root" (in [plugins.{host.name}]): the working folder holds all of '
            "your home folder"
        )
    return root


def check_readable(settings: Settings, host: PluginHost) -> None:
    """Raise if a path in `read` is missing, because every command would then fail."""
    for path in settings.read:
        if not os.path.exists(os.path.expanduser(path)):
            raise host.settings_error(f"read: {path} does not exist")
