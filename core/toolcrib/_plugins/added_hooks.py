"""The hooks that plugins add with `toolcrib_addhooks`, and call through `host.hook`.

pluggy's own call would give every implementation the same arguments, and would not say whose code
raised. So each implementation is bound to its plugin first, and pluggy calls the bound functions.
"""

import contextlib
import functools
import inspect
from collections.abc import Callable, Container, Generator, Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import pluggy

from toolcrib._errors import ToolcribError, ToolError
from toolcrib._plugins.failures import HookError
from toolcrib._plugins.hooks import hookimpl, hookspec
from toolcrib._plugins.manager import CORE_HOOKS, call_implementation, is_wrapper, priority_of
from toolcrib._plugins.records import Configured, Imported, Plugin
from toolcrib._redaction import redact
from toolcrib._text import close_names, suggest

Arguments = Mapping[str, object]

_OWN_ARGUMENTS = ("settings", "host")  # every implementation may ask for those of its own plugin


class _Specification(NamedTuple):
    """An added hook. It has several owners if there are several instances of the plugin."""

    function: Callable[..., Any]
    signature: inspect.Signature
    first_result_only: bool
    owners: list[Plugin]


class AddedHooks:
    """The added hooks of one assembly.

    Args:
        available: All plugins, whether they are allowed or not.
        left_out: The plugins that must not be called. It grows while the assembly runs.
    """

    def __init__(self, available: Sequence[Plugin], left_out: Container[Plugin]) -> None:
        self._available = available
        self._left_out = left_out
        self._specifications: dict[str, _Specification] = {}
        self._configured: dict[Plugin, Configured] = {}

    def declare(self, owner: Imported) -> Imported:
        """Add the hooks that a plugin specifies. If one is faulty, none is added."""
        specifications: dict[str, _Specification] = {}
        for namespace in owner.hooks.call("toolcrib_addhooks"):
            specifications |= _read_specifications(namespace, owner)
        for name, new in specifications.items():
            existing = self._specifications.get(name)
            if existing is not None and not _is_same_hook(existing, new):
                other = existing.owners[0].name
                raise ToolcribError(f'It adds the hook {name}, but so does the plugin "{other}".')
        for name, new in specifications.items():
            if self._specifications.setdefault(name, new) is not new:
                self._specifications[name].owners.append(owner.plugin)
        return owner

    def check(self, imported: Imported) -> Imported:
        """Check a plugin's implementations, once every plugin has declared its hooks."""
        hooks = imported.hooks
        hooks.check_decorated(name for name in self._specifications if name.startswith("toolcrib_"))
        warnings = []
        for name in hooks.names:
            implementations = hooks.implementations(name)
            if name in self._specifications:
                for each in implementations:
                    _check_implementation(name, each, self._specifications[name])
            elif name not in CORE_HOOKS and not all(each.optionalhook for each in implementations):
                owner = self._absent_owner(name)
                if owner is None:
                    raise ToolcribError(self._describe_unknown_hook(name))
                warnings.append(
                    f'The hook {name} of the plugin "{imported.plugin.name}" is never called, '
                    f'because the plugin "{owner}" is not loaded.'
                )
        return imported._replace(warnings=(*imported.warnings, *warnings))

    def connect(self, configured: Sequence[Configured]) -> None:
        """Let these plugins call and implement the hooks. They are called in this order."""
        self._configured = {each.plugin: each for each in configured}

    def function_for(self, owner: Plugin, name: str) -> Callable[..., Any]:
        """Return what `host.hook.NAME` is for a plugin."""
        own = [hook for hook, each in self._specifications.items() if owner in each.owners]
        if name not in own:
            hint = suggest(name, own, "hooks that it adds")
            raise AttributeError(f'The plugin "{owner.name}" adds no hook "{name}". {hint}')
        return functools.partial(self._call, owner, name)

    def _call(self, owner: Plugin, name: str, /, *positional: object, **keywords: object) -> Any:
        specification = self._specifications[name]
        arguments = _bind(name, specification.signature, positional, keywords)
        caller = self._configured[owner]
        implementations = [
            _BoundImplementation(name, implementation, each, caller)
            for each in self._configured.values()
            if each.plugin not in self._left_out
            for implementation in each.hooks.implementations(name)
        ]
        implementations.sort(key=lambda each: priority_of(each.implementation))

        manager = pluggy.PluginManager("toolcrib")
        specify = hookspec(firstresult=specification.first_result_only)
        namespace: Any = SimpleNamespace(call=specify(lambda arguments: None))
        manager.add_hookspecs(namespace)
        for each in reversed(implementations):  # pluggy calls the last one first
            manager.register(SimpleNamespace(call=each.as_hook_function()))
        return manager.hook.call(arguments=arguments)

    def _absent_owner(self, hook: str) -> str | None:
        """Return PLUGIN if the hook is named `toolcrib_PLUGIN_...`, and that is not loaded."""
        loaded = {each.use or each.name for each in self._available if each not in self._left_out}
        owners = [
            plugin.use or plugin.name
            for plugin in self._available
            if hook.startswith(f"toolcrib_{(plugin.use or plugin.name).replace('-', '_')}_")
        ]
        return next((name for name in owners if name not in loaded), None)

    def _describe_unknown_hook(self, name: str) -> str:
        known = [*CORE_HOOKS, *self._specifications]
        # Compared with their common prefix, all names would look alike.
        stems = {hook.removeprefix("toolcrib_"): hook for hook in known}
        if close := close_names(name.removeprefix("toolcrib_"), stems):
            hint = f'Did you mean "{stems[close[0]]}"?'
        else:
            hint = f"Hooks: {', '.join(known)}."
        return (
            f'There is no hook "{name}". {hint} If another plugin adds this hook, that plugin is '
            "not loaded: install and allow it, or mark the function @hookimpl(optionalhook=True)."
        )


class _BoundImplementation(NamedTuple):
    """One plugin's implementation of an added hook, as one owner calls it."""

    hook: str
    implementation: pluggy.HookImpl
    implementer: Configured
    caller: Configured

    def as_hook_function(self) -> Callable[[Arguments], Any]:
        """Return a function for pluggy, which takes all of the hook's arguments as one."""

        def call(arguments: Arguments) -> Any:
            with self._running():
                result = self._start(arguments)
                # Run a generator here, so that its faults are not taken for the caller's.
                return list(result) if inspect.isgenerator(result) else result

        def wrap(arguments: Arguments) -> Generator[None, Any, Any]:
            with self._running():
                return (yield from self._start(arguments))

        options = self.implementation
        mark = hookimpl(wrapper=options.wrapper, hookwrapper=options.hookwrapper)
        return mark(wrap if is_wrapper(options) else call)

    def _start(self, arguments: Arguments) -> Any:
        own = {"settings": self.implementer.settings, "host": self.implementer.host}
        return call_implementation(self.implementation, {**own, **arguments})

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        """Name the implementer in errors, share secrets, and record that it was consulted."""
        caller, implementer = self.caller.notes, self.implementer.notes
        try:
            yield
        except HookError:
            raise  # it already names the plugin that is at fault
        except (Exception, SystemExit) as error:
            _add_secrets(caller.secrets, to=implementer.secrets)  # an argument may have had one
            if isinstance(error, ToolError):
                error.args = (redact(str(error), implementer.secrets),)
                raise
            # The original exception is not redacted, so it is not chained if there are secrets.
            cause = None if implementer.secrets else error
            raise HookError(self.hook, self.implementer, error) from cause
        finally:
            # A result may be an object that works with these secrets inside the caller's tools.
            _add_secrets(implementer.secrets, to=caller.secrets)
            caller.consulted.update({self.implementer.plugin, *implementer.consulted})


def _add_secrets(secrets: Sequence[str], *, to: list[str]) -> None:
    to.extend([secret for secret in secrets if secret not in to])


def _read_specifications(namespace: Any, owner: Imported) -> dict[str, _Specification]:
    specifications = {}
    for name in dir(namespace):
        options = owner.hooks.manager.parse_hookspec_opts(namespace, name)
        if options is None:
            continue
        if name in CORE_HOOKS:
            raise ToolcribError(f"It adds the hook {name}, which is one of toolcrib's own.")
        if options.get("historic"):
            raise ToolcribError(f"It adds the hook {name} as historic, which is not supported.")
        function = getattr(namespace, name)
        parameters = [
            p for p in inspect.signature(function).parameters.values() if p.name != "self"
        ]
        specifications[name] = _Specification(
            function, inspect.Signature(parameters), options["firstresult"], [owner.plugin]
        )
    if not specifications:
        raise ToolcribError(
            "toolcrib_addhooks must return a module or a class with @toolcrib.hookspec functions."
        )
    return specifications


def _is_same_hook(first: _Specification, second: _Specification) -> bool:
    """Return whether two plugins share one specification, or are instances of one plugin."""
    bases = {owner.use or owner.name for owner in (first.owners[0], second.owners[0])}
    return first.function == second.function or len(bases) == 1


def _check_implementation(name: str, each: pluggy.HookImpl, specification: _Specification) -> None:
    known = dict.fromkeys([*specification.signature.parameters, *_OWN_ARGUMENTS])
    for argument in each.argnames:
        if argument not in known:
            hint = suggest(argument, known, "arguments")
            raise ToolcribError(f'The hook {name} has no argument "{argument}". {hint}')
    if is_wrapper(each) and not inspect.isgeneratorfunction(each.function):
        raise ToolcribError(f"Its function {name} is marked as a wrapper, but does not yield.")


def _bind(
    name: str, signature: inspect.Signature, positional: Sequence[object], keywords: Arguments
) -> Arguments:
    """Return a call's arguments by name. The caller may leave out `settings` and `host`."""
    try:
        given = signature.bind_partial(*positional, **keywords).arguments
    except TypeError as error:
        raise TypeError(f"host.hook.{name}() {error}") from None
    defaults = {}
    for argument, parameter in signature.parameters.items():
        if argument in given or argument in _OWN_ARGUMENTS:
            continue
        if parameter.default is parameter.empty:
            raise TypeError(f"host.hook.{name}() lacks the argument {argument!r}")
        defaults[argument] = parameter.default
    return defaults | given
