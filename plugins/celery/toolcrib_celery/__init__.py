"""Run tools on Celery workers."""

from toolcrib import PluginHost, ToolRegistry, hookimpl
from toolcrib_celery._settings import Settings
from toolcrib_celery._tools import on_workers, served_here

__all__ = ["Settings", "on_workers"]


@hookimpl
def toolcrib_settings() -> type[Settings]:
    return Settings


@hookimpl
def toolcrib_registry(registry: ToolRegistry, settings: Settings, host: PluginHost) -> ToolRegistry:
    # `toolcrib worker` denies "celery", but cannot name every instance. If one sent calls on from
    # there, the workers of two instances could pass a call back and forth.
    if served_here and host.name != "celery":
        return registry
    chosen = host.select(registry, settings.remote)
    remote = on_workers(chosen, settings.broker, backend=settings.backend, queue=settings.queue)
    # `remote.get` would also replace a tool whose name is a remote tool's alias.
    by_name = {tool.name: tool for tool in remote}
    return ToolRegistry(by_name.get(tool.name, tool) for tool in registry) + remote
