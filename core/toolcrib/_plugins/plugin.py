"""One plugin: importing it and calling its hooks."""

import functools
import importlib.metadata
import inspect
from collections.abc import Callable, Iterable
from typing import Any

import pluggy

from toolcrib._errors import ToolcribError
from toolcrib._plugins import hooks
from toolcrib._plugins.config import Config
from toolcrib._plugins.host import PluginHost
from toolcrib._plugins.patterns import Lists
from toolcrib._plugins.settings import build_settings, secrets_of
from toolcrib._registry import ToolRegistry
from toolcrib._text import suggest
from toolcrib._tools.definition import Provenance

_HOOKS = [name for name in vars(hooks) if name.startswith("toolcrib_")]


class Plugin:
    """`state` is "loaded", "not allowed", "needs settings" or "failed"; `detail` says more."""

    def __init__(
        self, name: str, load: Callable[[], object], source: importlib.metadata.Distribution | None
    ) -> None:
        self.name, self._load, self._source = name, load, source
        self.state, self.detail = "not allowed", ""
        self.provenance = Provenance()
        self.offer = ToolRegistry()  # its tools, middleware and listeners, before any list applies
        self.settings: Any = None
        self.host: Any = None

    @classmethod
    def installed(cls) -> list["Plugin"]:
        """Every installed plugin by name, from metadata alone: none is imported."""
        entries = importlib.metadata.entry_points(group="toolcrib.plugins")
        in_order = sorted(entries, key=lambda entry: (entry.name, entry.value))
        return [cls(entry.name, entry.load, entry.dist) for entry in in_order]

    @property
    def is_script(self) -> bool:
        return self._source is None

    @functools.cached_property
    def release(self) -> tuple[str | None, str | None]:
        """The distribution's name and version."""
        metadata = self._source and self._source.metadata
        return (metadata["Name"], metadata["Version"]) if metadata else (None, None)

    def start(self, config: Config, lists: Lists) -> None:
        """Import the plugin, read its settings, and take what it offers."""
        self._manager = pluggy.PluginManager("toolcrib")
        self._manager.add_hookspecs(hooks)
        self._manager.register(module := self._load(), self.name)
        self._check_hooks(module)
        cls = next(iter(self.call("toolcrib_settings")), None)
        given = config.plugins.get(self.name, {})
        self.settings = build_settings(self.name, cls, given, config.env, config.file)
        self.provenance = Provenance(self.name, self.release[1], tuple(secrets_of(self.settings)))
        lists = Lists(None, ()) if self.is_script else lists
        self.host = PluginHost(self.name, config, lists, self.provenance.secrets)
        self.offer = ToolRegistry([self.call("toolcrib_tools"), self.call("toolcrib_toolsets")])
        self.provenance = self.provenance._replace(secrets=self.host._secrets)
        self.offer._middleware = self._functions("toolcrib_middleware")
        self.offer._listeners = self._functions("toolcrib_listeners")

    def implements(self, hook: str) -> bool:
        return bool(getattr(self._manager.hook, hook).get_hookimpls())

    def order(self, hook: str) -> int:
        """Below 0 if its hook wants to come before other plugins', and above 0 if after."""
        implementations = getattr(self._manager.hook, hook).get_hookimpls()
        return sum(each.trylast - each.tryfirst for each in implementations)

    def call(self, hook: str, **arguments: Any) -> list[Any]:
        """What each implementation of a hook returned, in the order pluggy found them."""
        caller = getattr(self._manager.hook, hook)
        return list(reversed(caller(settings=self.settings, host=self.host, **arguments)))

    def _functions(self, hook: str) -> tuple[Any, ...]:
        found = [f for r in self.call(hook) for f in (r if isinstance(r, Iterable) else [r])]
        if not all(map(callable, found)):
            raise ToolcribError(f"{hook} must return functions.")
        return tuple(found)

    def _check_hooks(self, module: object) -> None:
        for name in _HOOKS:
            if inspect.isroutine(getattr(module, name, None)) and not self.implements(name):
                raise ToolcribError(f"Its function {name} lacks the decorator @toolcrib.hookimpl.")
        for name, caller in vars(self._manager.hook).items():
            for implementation in caller.get_hookimpls():
                if name not in _HOOKS and not implementation.optionalhook:
                    raise ToolcribError(
                        f'There is no hook "{name}". {suggest(name, _HOOKS, "hooks")}'
                    )
                if inspect.iscoroutinefunction(implementation.function):
                    raise ToolcribError(f"The hook {name} is async. Hooks are plain functions.")


def givers_of_commands() -> set[str]:
    """NAME for each distribution toolcrib-NAME with a command: it may have settings and no hook."""
    entries = importlib.metadata.entry_points(group="toolcrib.commands")
    return {entry.dist.name.removeprefix("toolcrib-") for entry in entries if entry.dist}
