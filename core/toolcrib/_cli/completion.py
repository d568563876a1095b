"""Shell completion of tool names."""

import contextlib
import io
import logging

import click

from toolcrib._cli.options import config_from_flags
from toolcrib._plugins.assembly import assemble_plugins


def tool_names(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    """Return the names of the allowed tools that start with what has been typed."""
    # Any output, even an error, would land in the line that the user is typing.
    logging.disable()
    with contextlib.suppress(Exception), contextlib.redirect_stdout(io.StringIO()):
        registry = assemble_plugins(config_from_flags(context.params)).registry
        return [name for name in registry.names if name.startswith(typed)]
    return []
