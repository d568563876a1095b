"""The one pluggy manager of an assembly.

pluggy calls every plugin's implementation of a hook at once, with the same arguments. Here each
plugin has its own settings and host, and may fail alone, so `PluginHooks` calls one at a time.
"""

import collections
import inspect
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import pluggy

from toolcrib._errors import ToolcribError
from toolcrib._plugins import hooks

CORE_HOOKS = tuple(name for name in vars(hooks) if name.startswith("toolcrib_"))

# The hooks whose results see every call. A plugin that has one may be a guard or an audit.
CALL_HOOKS = ("toolcrib_listeners", "toolcrib_middleware")

# Where an implementation stands among those of all plugins: `tryfirst`, unmarked, `trylast`.
PRIORITIES = (-1, 0, 1)


class _Registration:
    """Stands for a plugin in the manager, which would refuse to register one module twice.

    It has the plugin's hook functions as attributes, and lists nothing else.
    """

    def __init__(self, source: object, attributes: list[str]) -> None:
        self.registered_object = source
        self._attributes = attributes
        vars(self).update({name: getattr(source, name) for name in attributes})

    def __dir__(self) -> list[str]:
        return self._attributes


class HookManager(pluggy.PluginManager):
    """A pluggy manager that checks each plugin's hooks, and can call them for one plugin alone."""

    def __init__(self) -> None:
        super().__init__("toolcrib")
        self.add_hookspecs(hooks)
        self._by_plugin: dict[str, dict[object, list[pluggy.HookImpl]]] = {}  # for each hook

    def add(self, name: str, source: object) -> "PluginHooks":
        """Register the hooks of a module or an object. If any is faulty, none is registered."""
        hook_names = {
            attribute: options.get("specname") or attribute
            for attribute in dir(source)
            if (options := self.parse_hookimpl_opts(source, attribute)) is not None
        }
        for attribute, hook in hook_names.items():
            if inspect.iscoroutinefunction(getattr(source, attribute)):
                raise ToolcribError(f"The hook {hook} is async. Hooks are plain functions.")
        registration = _Registration(source, list(hook_names))
        plugin_hooks = PluginHooks(self, registration, tuple(sorted({*hook_names.values()})))
        plugin_hooks.check_decorated(CORE_HOOKS)

        is_taken = self.has_plugin(name)  # a script may have the name of another plugin
        self.register(registration, f"{name} ({id(registration)})" if is_taken else name)
        self._by_plugin.clear()
        return plugin_hooks

    def parse_hookimpl_opts(self, plugin: object, name: str) -> pluggy.HookimplOpts | None:
        """Read the options of `@hookimpl` at the source, where they may be on a `classmethod`."""
        source = plugin.registered_object if isinstance(plugin, _Registration) else plugin
        return super().parse_hookimpl_opts(source, name)

    def implementations(self, hook: str, registration: object) -> list[pluggy.HookImpl]:
        """Return one plugin's implementations of a hook, in pluggy's order."""
        if hook not in self._by_plugin:
            self._by_plugin[hook] = collections.defaultdict(list)
            for implementation in getattr(self.hook, hook).get_hookimpls():
                self._by_plugin[hook][implementation.plugin].append(implementation)
        return self._by_plugin[hook][registration]


class PluginHooks(NamedTuple):
    """The hooks of one plugin.

    Attributes:
        names: The hooks that it implements, in alphabetical order.
    """

    manager: HookManager
    registration: _Registration
    names: tuple[str, ...]

    def implementations(self, hook: str) -> list[pluggy.HookImpl]:
        return self.manager.implementations(hook, self.registration) if hook in self.names else []

    def has_wrapper(self, hook: str) -> bool:
        return any(map(is_wrapper, self.implementations(hook)))

    def priorities(self, hook: str) -> list[int]:
        """Return the priorities at which it implements a hook. Usually there is at most one."""
        priorities = sorted({priority_of(each) for each in self.implementations(hook)})
        if self.has_wrapper(hook):  # it receives all the results at once, so they stay together
            return [next((priority for priority in priorities if priority != 0), 0)]
        return priorities

    def call(self, hook: str, priority: int | None = None, /, **arguments: object) -> list[Any]:
        """Call this plugin's implementations of a hook. Return the results that are not None.

        Args:
            priority: Call only the implementations at this one of `priorities(hook)`.
        """
        if self.has_wrapper(hook):
            # Only pluggy can drive a wrapper. Its way of calling one plugin has to look at all the
            # others, which would take quadratic time if every plugin used it.
            others = self.manager.get_plugins() - {self.registration}
            results = self.manager.subset_hook_caller(hook, others)(**arguments)
        else:
            results = [
                call_implementation(each, arguments)
                for each in reversed(self.implementations(hook))
                if priority in (None, priority_of(each))
            ]
        return [result for result in reversed(results) if result is not None]

    def check_decorated(self, hook_names: Iterable[str]) -> None:
        """Raise for a function that has the name of a hook but no decorator. pluggy ignores it."""
        source: Any = self.registration.registered_object
        for hook in hook_names:
            if hook in self.names or not inspect.isroutine(getattr(source, hook, None)):
                continue
            if self.manager.parse_hookspec_opts(source, hook) is None:
                raise ToolcribError(f"Its function {hook} lacks the decorator @toolcrib.hookimpl.")


def priority_of(implementation: pluggy.HookImpl) -> int:
    return implementation.trylast - implementation.tryfirst


def is_wrapper(implementation: pluggy.HookImpl) -> bool:
    return implementation.wrapper or implementation.hookwrapper


def call_implementation(implementation: pluggy.HookImpl, arguments: Mapping[str, object]) -> Any:
    """Call an implementation with only the arguments that it names, as pluggy does."""
    required = [arguments[name] for name in implementation.argnames]
    optional = {name: arguments[name] for name in implementation.kwargnames if name in arguments}
    return implementation.function(*required, **optional)
