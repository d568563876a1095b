"""Gateways: plugins that offer other tools through tools of their own.

A gateway keeps a tool from the model's list with `tool.replace(hidden=NAME)`, where NAME is the
gateway's own plugin name. Its own tools then search for the hidden ones, or hand calls over to
them. Any plugin can do this, and this module holds all of the core's support for it.
"""

from collections.abc import Sequence

from toolcrib._plugins.records import Plugin
from toolcrib._tools.base import Tool


def gateway_of(tool: Tool) -> str | None:
    """Return the name of the plugin through which a hidden tool is offered, if there is one."""
    return tool.hidden if isinstance(tool.hidden, str) and tool.hidden else None


def is_hidden_entirely(tool: Tool) -> bool:
    """Return whether the model is offered the tool neither directly nor through a gateway.

    This is the `hidden` flag of the lock, so one lock holds with a gateway and without it.
    """
    return bool(tool.hidden) and gateway_of(tool) is None


def keep_read_only(tools: Sequence[Tool], plugins: Sequence[Plugin]) -> tuple[Tool, ...]:
    """Return the read-only tools, and the gateways' tools that the model needs to reach them.

    A tool that hands calls over cannot be marked read-only, since it normally reaches tools that
    write. It can stay, because only read-only tools remain for it to reach.
    """
    needed = {gateway_of(tool) for tool in tools if tool.read_only} - {None}
    # An instance of a gateway may hide tools under the name of the plugin that it uses.
    uses: dict[str | None, str | None] = {plugin.name: plugin.use for plugin in plugins}

    def is_entrance(tool: Tool) -> bool:
        own_names = {tool.plugin, uses.get(tool.plugin)} - {None}
        is_behind_own_gateway = gateway_of(tool) in own_names
        is_needed = not needed.isdisjoint(own_names)
        return is_needed and not is_behind_own_gateway and not is_hidden_entirely(tool)

    return tuple(tool for tool in tools if tool.read_only or is_entrance(tool))
