"""The servers of the configuration, as one toolset."""

import asyncio
from collections.abc import Iterator

import attrs

from toolcrib import PluginHost, Tool, ToolcribError, ToolSet
from toolcrib_mcp._client.imported import is_disabled, read_entries, to_server
from toolcrib_mcp._client.loop import on_loop, submit
from toolcrib_mcp._client.remote import Remote
from toolcrib_mcp._settings import Server, Settings, secrets_of


class ConfiguredServers(ToolSet):
    """They start side by side, and one that fails is reported. After `close`, a call reopens."""

    def __init__(self, settings: Settings, host: PluginHost) -> None:
        self._host = host
        self._remotes = [
            Remote(name, server, _place(host)) for name, server in _wanted(settings, host)
        ]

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
                        f'The MCP servers "{first.name}" and "{remote.name}"{_place(self._host)} '
                        f'both give a tool named "{tool.name}". '
                        "The first is kept; to have both, change a prefix."
                    )

    def close(self) -> None:
        submit(self._stop()).result()

    async def aclose(self) -> None:
        await on_loop(self._stop(), detached=True)

    async def _stop(self) -> None:
        await asyncio.gather(*(remote.stop() for remote in self._remotes))


def _place(host: PluginHost) -> str:
    """Return the words that follow a server's name in a message, if an instance has the server."""
    return "" if host.name == "mcp" else f" in [plugins.{host.name}]"


def _wanted(settings: Settings, host: PluginHost) -> Iterator[tuple[str, Server]]:
    """Those of which some tool may be allowed. No other is started."""
    imported = read_entries(settings.import_) if settings.import_ else {}
    for name in {**settings.servers, **imported}:
        server = settings.servers.get(name, Server())
        prefix = f"{name}_" if server.prefix is None else server.prefix
        is_whole = server.command or server.url
        if not is_whole and not settings.import_:
            raise ToolcribError(f'The server "{name}" needs a command or a url.')
        if not is_whole and name not in imported:
            problem = f'{settings.import_} has no server "{name}" to amend{_place(host)}.'
            host.report(problem, missing=prefix)
            continue
        is_off = (not is_whole and is_disabled(imported[name])) or "*" in server.deny
        if is_off or server.allow in ([], ()) or not host.wants(prefix):
            continue
        try:
            server = server if is_whole else to_server(imported[name], server, host)
        except (ValueError, ToolcribError) as error:
            subject = f'The MCP server "{name}" of {settings.import_}{_place(host)}'
            host.report(f"{subject} is left out: {error}.", missing=prefix)
            continue
        host.keep_secret(*secrets_of(server))
        cwd = host.folder / (server.cwd or "") if server.command else None
        yield name, attrs.evolve(server, prefix=prefix, cwd=cwd)
