"""Shell completion of tool names and their parameters."""

import contextlib
import io
import logging
from typing import TYPE_CHECKING

import click

from toolcrib._cli.options import read_flags

if TYPE_CHECKING:
    from toolcrib._tools.base import Tool


def tool_names(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    return [tool.name for tool in _tools(context) if tool.name.startswith(typed)]


def assignments(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    named = (tool for tool in _tools(context) if tool.name == context.params.get("name"))
    words = [
        f"{field.name}={choice}"
        for tool in named
        for field in tool.descriptor.parameters
        for choice in field.choices or [""]
    ]
    return [word for word in words if word.startswith(typed)]


def _tools(context: click.Context) -> list["Tool"]:
    """Nothing may be printed into the line that the user is typing."""
    from toolcrib._plugins.assembly import Assembly

    logging.disable()
    with contextlib.suppress(Exception), contextlib.redirect_stdout(io.StringIO()):
        return Assembly(read_flags(dict(context.params))).registry.tools
    return []
