"""The servers of one instance of the plugin, from its settings and from its imported file."""

import os
from collections.abc import Iterator, Mapping

import attrs

from toolcrib import NeedsSettingsError, PluginHost, ToolcribError
from toolcrib_mcp._client.endpoint import Endpoint, Login
from toolcrib_mcp._client.importing.entry import to_endpoint
from toolcrib_mcp._client.importing.file import Entry, read_entries
from toolcrib_mcp._client.importing.restrictions import is_disabled
from toolcrib_mcp._settings import Server, Settings, has_own_authorization, secrets_of


@attrs.frozen
class ServerList:
    """The servers of one plugin instance.

    Attributes:
        imported: The entries of the imported file, by name.
    """

    settings: Settings
    host: PluginHost
    imported: Mapping[str, Entry]

    @classmethod
    def read(cls, settings: Settings, host: PluginHost) -> "ServerList":
        """Read the imported file, if the settings name one."""
        imported = read_entries(settings.import_, host.folder) if settings.import_ else {}
        return cls(settings, host, imported)

    @property
    def names(self) -> list[str]:
        return list({**self.settings.servers, **self.imported})

    def allowed_endpoints(self) -> Iterator[Endpoint]:
        """Yield the servers that may have an allowed tool. Report those that cannot be used."""
        for name in self.names:
            own = self._own_settings(name)
            if _is_override(own) and not self.settings.import_:
                raise ToolcribError(f'The server "{name}" needs a command or a url.')
            # An override that matches no imported server is reported, whatever the lists say.
            is_unmatched = _is_override(own) and name not in self.imported
            if not is_unmatched and (self._is_off(name) or not self.host.wants(own.prefix or "")):
                continue
            try:
                endpoint = self.endpoint(name)
            except ToolcribError as error:
                self.host.report(str(error), missing=own.prefix)
            else:
                for note in endpoint.sandbox_notes:
                    self.host.report(f"{endpoint.subject} {note}")
                yield endpoint

    def endpoint(self, name: str) -> Endpoint:
        """Return a server, whether or not it is allowed.

        Raises:
            ToolcribError: The server's settings cannot be used.
        """
        own = self._own_settings(name)
        endpoint = self._import(name, own) if _is_override(own) else Endpoint(name=name, server=own)
        server = endpoint.server
        self.host.keep_secret(*secrets_of(server))
        if server.command:
            command = os.path.expanduser(server.command)
            server = attrs.evolve(
                server, command=command, cwd=self.host.folder / (server.cwd or "")
            )
        login = self.login_for(name) if server.url and not has_own_authorization(server) else None
        return attrs.evolve(
            endpoint,
            server=server,
            name_suffix=instance_suffix(self.host),
            login=login,
            protected_paths=self.host.protected_paths,
        )

    def _own_settings(self, name: str) -> Server:
        """Return the server's table in toolcrib.toml, with the default prefix filled in."""
        server = self.settings.servers.get(name, Server())
        return attrs.evolve(server, prefix=f"{name}_") if server.prefix is None else server

    def _is_off(self, name: str) -> bool:
        own = self._own_settings(name)
        if "*" in own.deny or own.allow in ([], ()):
            return True
        return _is_override(own) and is_disabled(self.imported[name])

    def _import(self, name: str, own: Server) -> Endpoint:
        file, suffix = self.settings.import_, instance_suffix(self.host)
        if file is None:
            raise ToolcribError(f'The server "{name}" needs a command or a url.')
        if name not in self.imported:
            raise ToolcribError(f'{file} has no server "{name}" to override{suffix}.')
        try:
            return to_endpoint(self.imported[name], own, self.host)
        except (ValueError, ToolcribError) as error:
            subject = f'The MCP server "{name}" of {file}{suffix}'
            cause = f"it {error}" if isinstance(error, NeedsSettingsError) else error
            raise ToolcribError(f"{subject} is left out: {cause}.") from None

    def login_for(self, name: str) -> Login:
        """Return what identifies a server's tokens, and the command that logs in to it."""
        full_name = f"{self.host.name}:{name}"
        is_plain = self.host.name == "mcp" and not name.startswith("-") and ":" not in name
        return Login(full_name, self.host.command_line("login", name if is_plain else full_name))


def instance_suffix(host: PluginHost) -> str:
    """Return the words after a server's name that say which plugin instance it belongs to."""
    return "" if host.name == "mcp" else f" in [plugins.{host.name}]"


def _is_override(server: Server) -> bool:
    """Return whether the settings only change an imported server, instead of defining one."""
    return not (server.command or server.url)
