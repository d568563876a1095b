"""The servers in the configuration, as one toolset."""

import asyncio
from collections.abc import Iterator

import attrs

from toolcrib import PluginHost, Tool, ToolcribError, ToolSet
from toolcrib_mcp._client.loop import run_on_loop, submit, wait_for
from toolcrib_mcp._client.questions.terminal import ask_at_terminal, is_terminal_available
from toolcrib_mcp._client.remote import RemoteServer
from toolcrib_mcp._client.server_list import ServerList, instance_suffix
from toolcrib_mcp._settings import Settings


class ConfiguredServers(ToolSet):
    """The tools of all configured servers.

    The servers start in parallel. One that fails is reported and left out. A call after `close`
    starts its server again.
    """

    def __init__(self, settings: Settings, host: PluginHost) -> None:
        self._host = host
        ask = ask_at_terminal if is_terminal_available() else None
        endpoints = ServerList.read(settings, host).allowed_endpoints()
        self._remotes = [RemoteServer(attrs.evolve(endpoint, ask=ask)) for endpoint in endpoints]

    def tools(self) -> Iterator[Tool]:
        listings = {remote: submit(remote.list_tools()) for remote in self._remotes}
        server_by_tool: dict[str, RemoteServer] = {}
        for remote, listing in listings.items():
            try:
                tools, warnings = listing.result()
            except ToolcribError as error:
                self._host.report(str(error), missing=remote.server.prefix)
                continue
            for warning in warnings:
                self._host.report(warning)
            for tool in tools:
                first = server_by_tool.setdefault(tool.name, remote)
                if first is remote:
                    yield tool
                else:
                    self._report_conflict(tool, first, remote)

    def close(self) -> None:
        wait_for(submit(self._stop()))

    async def aclose(self) -> None:
        await run_on_loop(self._stop(), detached=True)

    def _report_conflict(self, tool: Tool, first: RemoteServer, second: RemoteServer) -> None:
        self._host.report(
            f'The MCP servers "{first.name}" and "{second.name}"{instance_suffix(self._host)} '
            f'both provide a tool named "{tool.name}". '
            "The first is kept; to have both, change a prefix."
        )

    async def _stop(self) -> None:
        await asyncio.gather(*(remote.stop() for remote in self._remotes))
