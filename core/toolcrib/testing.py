"""For tests: mocks that record their calls, and the tools of a plugin that is not installed."""

import contextlib
import importlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from toolcrib._calls import ToolCall
from toolcrib._config.config import Config
from toolcrib._context import ToolContext
from toolcrib._errors import ToolcribError
from toolcrib._plugins.assembly import assemble_plugins
from toolcrib._plugins.manager import HookManager
from toolcrib._plugins.records import Plugin
from toolcrib._plugins.requirements import required_names
from toolcrib._plugins.sources import installed_plugins
from toolcrib._registry import ToolRegistry, ToolSource, build_registry, listeners_of, middleware_of
from toolcrib._tools.base import Tool, ToolCopy
from toolcrib._tools.definition import Definition
from toolcrib._tools.function import as_tool, tool

__all__ = ["MockRegistry", "MockTool", "assemble"]


class MockTool(ToolCopy):
    """A tool that does nothing but record its calls.

    Args:
        like: A tool or a function, whose schema, permissions and limits it keeps. Or a name, for
            a tool that takes any arguments.
        returns: A value to return, an exception to raise, or a function of the arguments' dict.

    Attributes:
        calls: The arguments of each call that was valid and permitted.
    """

    def __init__(self, like: Tool | Callable[..., Any] | str, returns: Any = "Done.") -> None:
        if isinstance(like, str):
            like = tool(lambda _: None, name=like, description="A mock.", schema={"type": "object"})
        super().__init__(as_tool(like))
        self.calls: list[dict[str, Any]] = []
        self._observers: list[Callable[[ToolCall], None]] = []

        def answer(arguments: dict[str, Any], context: ToolContext) -> Any:
            self.calls.append(arguments)
            for observer in self._observers:
                observer(ToolCall(context.call.name, arguments))
            if isinstance(returns, BaseException):
                raise returns
            if inspect.isclass(returns) and issubclass(returns, BaseException):
                raise returns()
            return returns(arguments) if callable(returns) else returns

        self._set_options({"handler": answer})

    def execute(self, *_: Any, **__: Any) -> None:
        """Raise an error, so that the real tool cannot be run by mistake."""
        raise ToolcribError(f'"{self.name}" is a mock. Call it through an Executor.')

    @property
    def was_called(self) -> bool:
        """Whether at least one call was valid and permitted."""
        return bool(self.calls)

    def _toolcrib_define(self) -> Definition:
        """Closing a mock leaves the real tool alone."""
        return super()._toolcrib_define()._replace(origin=self, resource=lambda: None)


class MockRegistry(ToolRegistry):
    """A registry with a `MockTool` in place of each of the given tools.

    Args:
        tools: A registry, or anything that one can be made from. Its middleware and listeners stay.
        returns: What each mock returns, by tool name. The others return "Done.".

    Attributes:
        calls: The calls to all of them, in order and without their ids.
    """

    def __init__(self, tools: ToolSource = (), returns: Mapping[str, Any] | None = None) -> None:
        real = ToolRegistry(tools)
        # Looking up each name raises an error for a misspelt one.
        answers = {real[name].name: answer for name, answer in (returns or {}).items()}
        mocks = [MockTool(each, answers.get(each.name, "Done.")) for each in real]
        self.calls: list[ToolCall] = []
        for mock in mocks:
            mock._observers.append(self.calls.append)
        hooks = build_registry([], middleware=middleware_of(real), listeners=listeners_of(real))
        super().__init__([mocks, hooks])


def assemble(
    plugin: object,
    settings: Any = None,
    *,
    env: Mapping[str, str] | None = None,
    others: Mapping[str, Any] | None = None,
) -> ToolRegistry:
    """Return the registry of one plugin, as `discover` would if the plugin were installed.

    The installed plugins that it requires are loaded too, but their tools are not returned.

    Args:
        plugin: The module or the object that has the hooks, or the name of the module.
        settings: A mapping, or an instance of the plugin's settings class.
        env: The environment variables that the plugin sees. The process's own are not used.
        others: The settings of installed plugins to load with it, by name. Their tools are returned
            as well, so that a plugin that extends another can be tested through that one's tools.

    Raises:
        NeedsSettingsError: A required setting is missing.
        ToolcribError: A setting is wrong, or the plugin fails in any other way.
    """
    source = importlib.import_module(plugin) if isinstance(plugin, str) else plugin
    module_name = source.__name__ if inspect.ismodule(source) else source.__module__
    name = module_name.partition(".")[0].removeprefix("toolcrib_")
    tables = {**(others or {}), name: {} if settings is None else settings}
    plugins = [Plugin(name, load=lambda: source)]
    plugins += [each for each in installed_plugins() if each.name != name]

    allowed = _with_requirements(list(tables), plugins)
    config = Config(env or {}, allow=[each for each in allowed if each != name], plugins=tables)
    registry = assemble_plugins(config, plugins=plugins, on_failure="raise").registry
    tools = [each for each in registry if each.plugin in tables]
    return build_registry(tools, inherit_from=[registry])


def _with_requirements(names: list[str], plugins: Sequence[Plugin]) -> list[str]:
    """Return the names, and those of the available plugins that these require at any depth."""
    by_name = {plugin.name: plugin for plugin in reversed(plugins)}
    found = list(names)
    for name in found:  # it grows on the way
        with contextlib.suppress(Exception, SystemExit):  # the assembly reports any fault
            required = required_names(HookManager().add(name, by_name[name].load()))
            found += [each for each in required if each in by_name and each not in found]
    return found
