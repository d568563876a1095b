"""From the installed plugins and a configuration to one registry."""

import contextlib
import logging
import traceback
from collections.abc import Iterator
from pathlib import Path

from toolcrib._errors import ConfigError, NeedsSettingsError, ToolcribError
from toolcrib._plugins.config import Config
from toolcrib._plugins.gate import Gate
from toolcrib._plugins.patterns import Lists, Pattern
from toolcrib._plugins.plugin import Plugin, givers_of_commands
from toolcrib._redaction import redact
from toolcrib._registry import ToolRegistry
from toolcrib._text import close_names, describe_exception, suggest
from toolcrib._tools.base import StatelessTool, Tool

_log = logging.getLogger("toolcrib")


class Assembly:
    """Plugins start one by one, so a broken one is left out while the rest work.

    With `lenient`, no plugin's failure or wrong settings raise, as a report needs. With `only`,
    that plugin takes the place of the installed ones.
    """

    def __init__(
        self, config: Config, *, lenient: bool = False, only: Plugin | None = None
    ) -> None:
        self._config, self._lenient, self._only = config, lenient, only
        self.mistake: ConfigError | None = None  # what only `lenient` let pass
        self._lists = Lists(config.allow, config.deny)
        self._seen: dict[Plugin, list[str]] = {}  # every name that a plugin's tools answer to
        self._gate = Gate(config.lock_file if config.locked else None)
        self.plugins = [only] if only else self._scripts() + Plugin.installed()
        self._check_plugin_names()
        started = [p for p in self._allowed() if self._gate.admits(p) and self._start(p)]
        while (registry := self._combine(started)) is None or self._gate.withholds_any(registry):
            started = [plugin for plugin in started if plugin.state == "loaded"]
        for plugin in started:
            plugin.detail = " ".join(plugin.host._problems)
        self._gate.report(self.plugins)
        self._check_tool_names()
        if config.read_only:
            # A plugin that has hidden some of these keeps the tools through which it offers them.
            gates = {tool.hidden for tool in registry if tool.read_only} - {None}
            registry._tools = {t.name: t for t in registry if t.read_only or t.plugin in gates}
        self.registry: ToolRegistry = registry

    def is_named(self, plugin: Plugin) -> bool:
        return plugin.is_script or self._lists.names_outright(plugin.name)

    def _scripts(self) -> list[Plugin]:
        if not self._config.scripts:
            return []
        from toolcrib._plugins.script import script_plugin

        return [script_plugin(file) for file in self._config.scripts]

    def _allowed(self) -> list[Plugin]:
        ranks = {p: -1 if p.is_script else self._lists.rank(p.name) for p in self.plugins}
        return sorted((p for p in ranks if ranks[p] is not None), key=lambda p: ranks[p] or 0)

    def _start(self, plugin: Plugin) -> bool:
        with self._containing(plugin):
            first = next(
                p for p in self.plugins if p.name == plugin.name and p.is_script == plugin.is_script
            )
            if first is not plugin and not plugin.is_script:
                raise ToolcribError(f"{first.release[0]} has a plugin of the same name.")
            plugin.start(self._config, self._lists)
            plugin.state = "loaded"
        return plugin.state == "loaded"

    def _combine(self, plugins: list[Plugin]) -> ToolRegistry | None:
        """None if a registry hook failed: then all is put together again without its plugin."""
        registry = ToolRegistry()
        for plugin in plugins:
            registry._inherit(plugin.offer)
            for tool in plugin.offer:
                self._admit(plugin, tool, registry)
        for plugin in sorted(plugins, key=lambda plugin: plugin.order("toolcrib_registry")):
            if plugin.implements("toolcrib_registry"):
                with self._containing(plugin):
                    self._apply_registry_hook(plugin, registry)
                if plugin.state != "loaded" and self._gate.withheld and not self._lenient:
                    raise ConfigError(  # it may guard the other tools, so they must not run bare
                        f'The plugin "{plugin.name}" cannot work without the tools that are not as '
                        "in toolcrib.lock. `toolcrib diff` shows them."
                    )
                if plugin.state != "loaded":
                    return None
        return registry

    def _apply_registry_hook(self, plugin: Plugin, registry: ToolRegistry) -> None:
        given = registry + ToolRegistry()
        changed = ToolRegistry(plugin.call("toolcrib_registry", registry=given) or given)
        self._check_patterns_of(plugin)
        admitted = {id(tool._crib_provenance) for tool in registry}
        registry._inherit(changed)
        registry._tools = {}
        for tool in changed:
            if id(tool._crib_provenance) in admitted:
                self._keep(tool, registry)
            else:
                self._admit(plugin, tool, registry)

    def _admit(self, plugin: Plugin, tool: Tool, registry: ToolRegistry) -> None:
        prefixed = self._config.prefixes.get(plugin.name, "") + tool.name
        self._seen.setdefault(plugin, []).extend((tool.name, prefixed))
        if plugin.is_script or self._lists.admits(plugin.name, tool.name, prefixed):
            if prefixed != tool.name:
                tool = tool.replace(name=prefixed)
            elif isinstance(tool, StatelessTool):
                tool = tool.replace()  # a module's own function is shared by all assemblies
            vars(tool)["_crib_provenance"] = plugin.provenance
            self._keep(tool, registry)

    def _keep(self, tool: Tool, registry: ToolRegistry) -> None:
        if (tool.plugin, tool.name) in self._gate.withheld:
            return
        if (kept := registry._tools.setdefault(tool.name, tool)) is not tool:
            _log.warning(
                'The plugins "%s" and "%s" both give a tool named "%s". The first is kept; '
                "to have both, give one a prefix under [prefixes].",
                *(kept.plugin, tool.plugin, tool.name),
            )

    @contextlib.contextmanager
    def _containing(self, plugin: Plugin) -> Iterator[None]:
        is_named = self.is_named(plugin)
        try:
            yield
        except KeyboardInterrupt:
            raise
        except ConfigError as error:
            if not self._lenient:
                raise
            plugin.state, plugin.detail, self.mistake = "failed", str(error), error
        except NeedsSettingsError as lack:
            plugin.state, plugin.detail = "needs settings", str(lack)
            is_wanted = is_named or plugin.name in self._config.plugins
            if is_wanted and not self._lenient and plugin is not self._only:
                _log.warning('The plugin "%s" is left out: it %s.', plugin.name, lack)
        except BaseException as error:
            secrets = plugin.provenance.secrets
            cause = str(error) if isinstance(error, ToolcribError) else describe_exception(error)
            frames = traceback.extract_tb(error.__traceback__) if plugin.is_script else []
            lines = [frame.lineno for frame in frames if Path(frame.filename).stem == plugin.name]
            cause += f" (line {lines[-1]})" if lines else ""
            plugin.state, plugin.detail = "failed", redact(cause, secrets)
            _log.debug("%s", redact("".join(traceback.format_exception(error)), secrets))
            message = f'The plugin "{plugin.name}" failed to load: {plugin.detail}'
            if is_named and not self._lenient:
                raise ToolcribError(message) from (None if secrets else error)
            _log.warning("%s", message)

    def _check_plugin_names(self) -> None:
        names = [plugin.name for plugin in self.plugins]
        for pattern in self._lists.allow:
            if pattern.text != "*" and not any(map(pattern.names, names)):
                raise ConfigError(
                    f'"{pattern.text}" is allowed, but no such plugin is installed. '
                    f"{suggest(pattern.plugin, names, 'installed plugins')} "
                    f"A pattern is PLUGIN or PLUGIN:TOOL.{_how_to_get(pattern.plugin, names)}"
                )
        # These may be meant for another machine, so only a likely slip of the pen is an error.
        for name in {*self._config.plugins, *self._config.prefixes} - {*names}:
            if name in givers_of_commands():
                continue
            message = f'{self._config.file or "The settings"}: no plugin "{name}" is installed.'
            if close := close_names(name, names):
                raise ConfigError(f'{message} Did you mean "{close[0]}"?')
            _log.warning("%s%s", message, _how_to_get(name, names))
        for pattern in self._lists.deny:
            if pattern.is_outright and pattern.plugin not in names:
                hint = suggest(pattern.plugin, names, "installed plugins")
                _log.warning(
                    '"%s" is denied, but no such plugin is installed. %s', pattern.text, hint
                )

    def _check_tool_names(self) -> None:
        for pattern in self._lists.allow:
            if hint := self._mismatch(pattern):
                raise ConfigError(f'"{pattern.text}" is allowed, but matches no tool. {hint}')
        for pattern in self._lists.deny:
            if pattern.is_outright and (hint := self._mismatch(pattern)):
                _log.warning('"%s" is denied, but matches no tool. %s', pattern.text, hint)

    def _check_patterns_of(self, plugin: Plugin) -> None:
        names = [each.name for each in self.plugins]
        for pattern in plugin.host._patterns:
            hint = self._mismatch(pattern)
            if not any(map(pattern.names, names)):
                close = suggest(pattern.plugin, names, "installed plugins")
                hint = f"{close} A pattern is PLUGIN or PLUGIN:TOOL."
            if hint:
                raise ConfigError(
                    f'"{pattern.text}" in [plugins.{plugin.name}] matches no tool. {hint}'
                )

    def _mismatch(self, pattern: Pattern) -> str | None:
        """Close names, if the plugins that a pattern names have all loaded without such a tool."""
        named = [] if pattern.tool == "*" else [p for p in self.plugins if pattern.names(p.name)]
        if not named or any(p.state != "loaded" or p.host._excuses(pattern) for p in named):
            return None
        names = dict.fromkeys(name for plugin in named for name in self._seen.get(plugin, ()))
        if pattern.covers(named[0].name, names):
            return None
        groups = [f"{prefix}*" for plugin in named for prefix in plugin.host._unwanted]
        return suggest(pattern.tool, [*names, *groups], "tools")


def _how_to_get(plugin: str, installed: list[str]) -> str:
    from toolcrib._installation import OUR_PLUGINS, install_command

    if plugin in ("agent", "bridges", "devtools", "local"):
        return f" toolcrib-{plugin} gives no tools, and need not be allowed."
    is_a_slip = plugin not in OUR_PLUGINS and close_names(plugin, installed)
    return "" if is_a_slip else f" To install it:\n\n    {install_command(plugin)}"
