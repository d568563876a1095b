"""Lets a model run commands, inside a bubblewrap sandbox.

`_tool` is the flow of a call. `_words` reads the command, `_process` runs it in a thread, `_tree`
ends whatever it has started, and `_output` keeps what it prints.
"""

import os
import sys
from pathlib import Path

from toolcrib import PluginHost, Tool, hookimpl
from toolcrib_shell._settings import Settings
from toolcrib_shell._tool import Shell

__all__ = ["Settings"]


@hookimpl
def toolcrib_settings() -> type[Settings]:
    return Settings


@hookimpl
def toolcrib_tools(settings: Settings, host: PluginHost) -> list[Tool]:
    shell = Shell(settings, host)
    if settings.sandbox and (folder := _first_import_folder()).is_relative_to(shell.root):
        host.report(
            f"This Python looks for modules in {folder} first, where sandboxed commands can write, "
            "so one could leave code for it to run. Start `toolcrib` itself, or use `python -P`."
        )
    return [shell.tool()]


def _first_import_folder() -> Path:
    """Return the folder of the script, or the working folder, unless the sandbox protects it."""
    folder = Path(os.path.realpath(sys.path[0]))
    return Path(os.sep) if folder.is_relative_to(os.path.realpath(sys.prefix)) else folder
