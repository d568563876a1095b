"""Which tools a glob in the settings applies to."""

import difflib
import fnmatch

from toolcrib import PluginHost, Tool, ToolRegistry
from toolcrib_policy._settings import Settings

_CLOSE_ENOUGH = 0.8  # how alike two names must be for one to look like a misspelling


def matches(glob: str, tool: Tool) -> bool:
    """Return whether the glob matches the tool's name or one of its former names."""
    return any(fnmatch.fnmatchcase(name, glob) for name in (tool.name, *tool.descriptor.aliases))


def is_safe_to_repeat(tool: Tool) -> bool:
    """Return whether running a call twice has the same effect as running it once."""
    return bool(tool.read_only or tool.descriptor.idempotent)


def report_ineffective_globs(registry: ToolRegistry, settings: Settings, host: PluginHost) -> None:
    """Warn about a glob that looks misspelled, or that sets retries only for unsafe tools.

    A glob that merely matches nothing is normal, since a profile may leave its tools out.
    """
    for key, globs in ("rate_limits", settings.rate_limits), ("retries", settings.retries):
        for glob in globs:
            subject = f'"{glob}", in the setting {key} of {host.name},'
            tools = [tool for tool in registry if matches(glob, tool)]
            if not tools and (hint := _hint_for(glob, registry)):
                host.report(f"{subject} matches no tool. {hint}")
            elif key == "retries" and tools and not any(map(is_safe_to_repeat, tools)):
                host.report(f"{subject} matches no tool that is read-only or idempotent.")


def _hint_for(glob: str, registry: ToolRegistry) -> str | None:
    """Return advice for a glob that matches no tool, or None if it does not look wrong."""
    if ":" in glob or any(tool.plugin == glob for tool in registry):
        return "Unlike an allow-list, this setting takes only the names of tools, not of plugins."
    close = difflib.get_close_matches(glob, registry.names, n=1, cutoff=_CLOSE_ENOUGH)
    return f'Did you mean "{close[0]}"?' if close else None
