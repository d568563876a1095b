"""Holding an assembly to its lock file."""

import logging
from pathlib import Path

from toolcrib._plugins.lock import differences, entry_of, read_lock
from toolcrib._plugins.plugin import Plugin
from toolcrib._registry import ToolRegistry

_log = logging.getLogger("toolcrib")
_ADVICE = "`toolcrib diff` shows what is different, and `toolcrib lock` accepts it."


class Gate:
    """With no file, it lets everything pass."""

    def __init__(self, file: Path | None) -> None:
        self._lock = read_lock(file) if file else None
        self.withheld: dict[tuple[str | None, str], str] = {}  # why, by plugin and tool

    def admits(self, plugin: Plugin) -> bool:
        if self._lock is None:
            return True
        entry = self._lock["plugins"].get(plugin.name)
        if entry is None:
            plugin.detail = "it is not in toolcrib.lock"
        elif entry.get("distribution") != plugin.release[0]:
            plugin.detail = f"toolcrib.lock has it from {entry.get('distribution') or 'a file'}"
        else:
            return True
        _log.warning('The plugin "%s" is not imported: %s. %s', plugin.name, plugin.detail, _ADVICE)
        return False

    def withholds_any(self, registry: ToolRegistry) -> bool:
        """If so, all is put together again without them, so that no registry hook holds one."""
        if self._lock is None:
            return False
        known = len(self.withheld)
        for tool in registry:
            if (entry := self._lock["tools"].get(tool.name)) is None:
                self.withheld[tool.plugin, tool.name] = "it is not in toolcrib.lock"
            elif parts := differences(entry, entry_of(tool)):
                changed = " and ".join(f'"{part}"' for part in parts)
                self.withheld[tool.plugin, tool.name] = f"toolcrib.lock has another {changed}"
        return len(self.withheld) > known

    def report(self, plugins: list[Plugin]) -> None:
        for plugin in plugins:
            reasons = {
                name: why for (giver, name), why in self.withheld.items() if giver == plugin.name
            }
            for name, why in reasons.items():
                _log.warning('The tool "%s" is not offered: %s. %s', name, why, _ADVICE)
            if reasons:
                plugin.detail = (
                    f"Not as in toolcrib.lock: {', '.join(reasons)}. {plugin.detail}".strip()
                )
