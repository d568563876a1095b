"""The one pluggy manager of an assembly.

pluggy calls every plugin's implementation of a hook at once, with the same arguments. Here each
plugin has its own settings and host, and may fail alone, so `PluginHooks` calls one at a time.
"""

import collections
import inspect
from collections.abc import Iterable
from typing import Any, NamedTuple

import pluggy

from toolcrib._errors import ToolcribError
from toolcrib._plugins import hooks
from toolcrib._text import suggest

_HOOK_NAMES = [name for name in vars(hooks) if name.startswith("toolcrib_")]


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
        marked = {
            attribute: options
            for attribute in dir(source)
            if (options := self.parse_hookimpl_opts(source, attribute)) is not None
        }
        _check_hooks(source, marked)
        registration = _Registration(source, list(marked))
        is_taken = self.has_plugin(name)  # a script may have the name of another plugin
        self.register(registration, f"{name} ({id(registration)})" if is_taken else name)
        self._by_plugin.clear()
        return PluginHooks(self, registration)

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
    """The hooks of one plugin."""

    manager: HookManager
    registration: object

    def implements(self, hook: str) -> bool:
        return bool(self.manager.implementations(hook, self.registration))

    def priority(self, hook: str) -> int:
        """Return a sort key among plugins: negative for `tryfirst`, and positive for `trylast`."""
        implementations = self.manager.implementations(hook, self.registration)
        return sum(each.trylast - each.tryfirst for each in implementations)

    def call(self, hook: str, **arguments: object) -> list[Any]:
        """Call this plugin's implementations of a hook. Return the results that are not None."""
        implementations = self.manager.implementations(hook, self.registration)
        if any(each.wrapper or each.hookwrapper for each in implementations):
            # Only pluggy can drive a wrapper. Its way of calling one plugin has to look at all the
            # others, which would take quadratic time if every plugin used it.
            others = self.manager.get_plugins() - {self.registration}
            results = self.manager.subset_hook_caller(hook, others)(**arguments)
        else:
            results = [_call(each, arguments) for each in reversed(implementations)]
        return [result for result in reversed(results) if result is not None]

    def call_for_functions(self, hook: str, **arguments: object) -> list[Any]:
        """Call a hook that returns one function or several, and return them as a flat list."""
        functions: list[Any] = []
        for result in self.call(hook, **arguments):
            functions += result if isinstance(result, Iterable) else [result]
        if not all(map(callable, functions)):
            raise ToolcribError(f"{hook} must return functions.")
        return functions


def _call(implementation: pluggy.HookImpl, arguments: dict[str, object]) -> object:
    """Call an implementation with only the arguments that it names, as pluggy does."""
    required = [arguments[name] for name in implementation.argnames]
    optional = {name: arguments[name] for name in implementation.kwargnames if name in arguments}
    return implementation.function(*required, **optional)


def _check_hooks(source: object, marked: dict[str, pluggy.HookimplOpts]) -> None:
    """Raise for the mistakes that pluggy would accept in silence."""
    hook_names = {name: options.get("specname") or name for name, options in marked.items()}
    for hook in _HOOK_NAMES:
        if inspect.isroutine(getattr(source, hook, None)) and hook not in hook_names.values():
            raise ToolcribError(f"Its function {hook} lacks the decorator @toolcrib.hookimpl.")
    for attribute, hook in hook_names.items():
        if hook not in _HOOK_NAMES and not marked[attribute].get("optionalhook"):
            raise ToolcribError(f'There is no hook "{hook}". {suggest(hook, _HOOK_NAMES, "hooks")}')
        if inspect.iscoroutinefunction(getattr(source, attribute)):
            raise ToolcribError(f"The hook {hook} is async. Hooks are plain functions.")
