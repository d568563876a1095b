"""Run tools on Celery workers.

Configure the plugin in `[plugins.celery]`, or call `on_workers` for tools that are not in a plugin.
Start the workers with `toolcrib worker`.
"""

# The caller's side is `_tools` and `_caller`. The worker's side is `_command` and `_worker`. They
# exchange `_messages` through the Celery app in `_app`, and `_store` keeps a call from running
# twice.

from toolcrib import PluginHost, ToolRegistry, hookimpl
from toolcrib_celery._settings import Settings
from toolcrib_celery._tools import on_workers, queues_served_here

__all__ = ["Settings", "on_workers"]


@hookimpl
def toolcrib_settings() -> type[Settings]:
    return Settings


@hookimpl
def toolcrib_registry(registry: ToolRegistry, settings: Settings, host: PluginHost) -> ToolRegistry:
    # A worker must not forward calls, or the workers of two instances could pass one back and
    # forth. `toolcrib worker` denies the plugin "celery", but it cannot name every instance.
    if queues_served_here and host.name != "celery":
        return registry
    chosen = host.select(registry, settings.remote)
    remote = on_workers(chosen, settings.broker, backend=settings.backend, queue=settings.queue)
    # Match by exact name. `remote.get` would also replace a tool whose name is an alias of a
    # remote tool.
    by_name = {tool.name: tool for tool in remote}
    return ToolRegistry(by_name.get(tool.name, tool) for tool in registry) + remote
