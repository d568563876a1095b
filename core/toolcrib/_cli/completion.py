"""Shell completion of tool names."""

import contextlib
import io
import logging

import click

from toolcrib._cli.options import read_flags


def tool_names(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    """Nothing may be printed into the line that the user is typing."""
    from toolcrib._plugins.assembly import Assembly

    logging.disable()
    with contextlib.suppress(Exception), contextlib.redirect_stdout(io.StringIO()):
        names = Assembly(read_flags(dict(context.params))).registry.names
        return [name for name in names if name.startswith(typed)]
    return []
