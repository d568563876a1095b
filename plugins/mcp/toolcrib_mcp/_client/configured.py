"""The servers of the configuration, as one toolset."""

import asyncio
from collections.abc import Iterator

import attrs

from toolcrib import PluginHost, Tool, ToolcribError, ToolSet
from toolcrib_mcp._client.loop import on_loop, submit
from toolcrib_mcp._client.questions.terminal import ask_at_terminal, is_terminal_available
from toolcrib_mcp._client.remote import Remote
from toolcrib_mcp._client.server_list import ServerList, place_of
from toolcrib_mcp._settings import Settings


class ConfiguredServers(ToolSet):
    """They start side by side, and one that fails is reported. After `close`, a call reopens."""

    def __init__(self, settings: Settings, host: PluginHost) -> None:
        self._host = host
        ask = ask_at_terminal if is_terminal_available() else None
        endpoints = ServerList.read(settings, host).wanted()
        self._remotes = [Remote(attrs.evolve(endpoint, ask=ask)) for endpoint in endpoints]

    def tools(self) -> Iterator[Tool]:
        offers = {remote: submit(remote.offer()) for remote in self._remotes}
        givers: dict[str, Remote] = {}
        for remote, offer in offers.items():
            try:
                tools, warnings = offer.result()
            except ToolcribError as error:
                self._host.report(str(error), missing=remote.server.prefix)
                continue
            for warning in warnings:
                self._host.report(warning)
            for tool in tools:
                if (first := givers.setdefault(tool.name, remote)) is remote:
                    yield tool
                else:
                    self._host.report(
                        f'The MCP servers "{first.name}" and "{remote.name}"{place_of(self._host)} '
                        f'both give a tool named "{tool.name}". '
                        "The first is kept; to have both, change a prefix."
                    )

    def close(self) -> None:
        submit(self._stop()).result()

    async def aclose(self) -> None:
        await on_loop(self._stop(), detached=True)

    async def _stop(self) -> None:
        await asyncio.gather(*(remote.stop() for remote in self._remotes))
