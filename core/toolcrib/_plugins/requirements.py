"""`toolcrib_requires`: the plugins without which a plugin cannot work."""

from collections.abc import Iterable, Mapping, Sequence

from toolcrib._errors import ToolcribError
from toolcrib._installation import catalog, install_command
from toolcrib._plugins.manager import PluginHooks
from toolcrib._plugins.records import Plugin, Status
from toolcrib._plugins.sources import command_providers
from toolcrib._text import close_names


def required_names(hooks: PluginHooks) -> tuple[str, ...]:
    """Return the names of the plugins that a plugin requires."""
    names: list[str] = []
    for result in hooks.call("toolcrib_requires"):
        is_several = isinstance(result, Iterable) and not isinstance(result, str)
        names += result if is_several else [result]
    if not all(isinstance(name, str) and name for name in names):
        raise ToolcribError("toolcrib_requires must return the names of plugins.")
    return tuple(names)


def unmet_requirement(
    names: Iterable[str],
    available: Sequence[Plugin],
    left_out: Mapping[Plugin, Status],
    *,
    is_optional: bool,
) -> str | None:
    """Return a sentence about the first required plugin that is not loaded, or None if all are.

    Args:
        is_optional: Whether the user could do without the plugin that requires them.
    """
    advice = "Allow both, or neither." if is_optional else "Add it to `require` too."
    for name in names:
        candidates = [plugin for plugin in available if name in (plugin.name, plugin.use)]
        if not candidates:
            return f'It requires the plugin "{name}", which {_not_installed(name, available)}'
        if all(plugin in left_out for plugin in candidates):
            # Explain the one that the user tried to load, which may be an instance.
            statuses = [left_out[plugin] for plugin in candidates]
            status = next((each for each in statuses if each.state != "not allowed"), statuses[0])
            subject = "which" if status.plugin.name == name else f'and "{status.plugin.name}"'
            return f'It requires the plugin "{name}", {subject} {_why_left_out(status, advice)}'
    return None


def _not_installed(name: str, available: Sequence[Plugin]) -> str:
    entry = catalog().get(name)
    if name in command_providers() or (entry is not None and not entry.has_hooks):
        return "has no hooks, so it is never loaded. Depend on its distribution instead."
    problem = f"is not installed. To install it, run: {install_command(name)}"
    if close := close_names(name, [plugin.name for plugin in available]):
        return f'{problem} (or did its author mean "{close[0]}"?)'
    return problem


def _why_left_out(status: Status, advice_if_not_allowed: str) -> str:
    if status.state == "needs settings":
        return f"{status.detail}."
    if status.state == "failed":
        return "failed to load."
    if status.detail:
        return f"is not imported: {status.detail}."
    return f"is not allowed. {advice_if_not_allowed}"
