"""Lets a model run commands, inside a bubblewrap sandbox.

The plugin provides the tool `run_command`. Configure it in `[plugins.shell]`.
"""

# Start reading at `_tool`, which has the steps of a call. `_words` splits the command, `_process`
# runs it in a thread, `_waiting` awaits it, `_output` collects its output, and `_tree` ends every
# process that it has started.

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
    folder = Path(os.path.realpath(sys.path[0]))  # the script's folder, or the working folder
    is_protected = folder.is_relative_to(os.path.realpath(sys.prefix))
    if settings.sandbox and folder.is_relative_to(shell.root) and not is_protected:
        host.report(
            f"This Python looks for modules in {folder} first, where sandboxed commands can write, "
            "so one could leave code for it to run. Start `toolcrib` itself, or use `python -P`."
        )
    return [shell.tool()]
