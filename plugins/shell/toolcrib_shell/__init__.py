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
    folder = Path(os.path.realpath(sys.path[0]))  # that of the script, or the working folder
    is_protected = folder.is_relative_to(os.path.realpath(sys.prefix))
    if settings.sandbox and folder.is_relative_to(shell.root) and not is_protected:
        host.report(
            f"This Python looks for modules in {folder} first, where sandboxed commands can write, "
            "so one could leave code for it to run. Start `toolcrib` itself, or use `python -P`."
        )
    return [shell.tool()]
