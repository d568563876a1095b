"""Run tools on Celery workers."""

from toolcrib import PluginHost, ToolRegistry, hookimpl
from toolcrib_celery._settings import Settings
from toolcrib_celery._tools import on_workers

__all__ = ["Settings", "on_workers"]


@hookimpl
def toolcrib_settings() -> type[Settings]:
    return Settings


@hookimpl
def toolcrib_registry(registry: ToolRegistry, settings: Settings, host: PluginHost) -> ToolRegistry:
    chosen = host.select(registry, settings.remote)
    remote = on_workers(chosen, settings.broker, backend=settings.backend, queue=settings.queue)
    return ToolRegistry(remote.get(tool.name) or tool for tool in registry) + remote
