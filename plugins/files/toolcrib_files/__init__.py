"""Tools that read, write, edit, list and search the files in chosen folders."""

from toolcrib import PluginHost, hookimpl
from toolcrib_files._settings import Settings
from toolcrib_files._tools import Files

__all__ = ["Files", "Settings"]


@hookimpl
def toolcrib_settings() -> type[Settings]:
    return Settings


@hookimpl
def toolcrib_toolsets(settings: Settings, host: PluginHost) -> list[Files]:
    return [Files(settings, protect=host.protected_paths)]
