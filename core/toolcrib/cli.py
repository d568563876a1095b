"""The command line, and what a plugin needs to add a command to it."""

from toolcrib._cli.installed_plugin import InstalledPlugin
from toolcrib._cli.keyboard import discard_typed_input, read_line
from toolcrib._cli.lock_command import pass_locks
from toolcrib._cli.main import main
from toolcrib._cli.options import pass_executor, pass_profiles, plugin_hosts, read_settings
from toolcrib._cli.table import print_table
from toolcrib._cli.terminal import echo, exclusive_terminal, printable, stdout_to_stderr

__all__ = [
    "InstalledPlugin",
    "discard_typed_input",
    "echo",
    "exclusive_terminal",
    "main",
    "pass_executor",
    "pass_locks",
    "pass_profiles",
    "plugin_hosts",
    "print_table",
    "printable",
    "read_line",
    "read_settings",
    "stdout_to_stderr",
]
