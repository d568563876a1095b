"""A Python file as a plugin, without packaging."""

import functools
import importlib.machinery
import importlib.util
import inspect
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from toolcrib._errors import ToolcribError
from toolcrib._plugins.hooks import hookimpl
from toolcrib._plugins.plugin import Plugin
from toolcrib._registry import ToolRegistry
from toolcrib._tools.base import Tool
from toolcrib._tools.toolset import ToolSet


def script_plugin(file: Path) -> Plugin:
    return Plugin(file.stem, functools.partial(_import, file.absolute()), None)


def _import(file: Path) -> ModuleType:
    name = f"_toolcrib_script_{file.stem}"  # so that json.py does not take the place of json
    loader = importlib.machinery.SourceFileLoader(name, str(file))
    spec = importlib.util.spec_from_file_location(name, file, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(file.parent))
    loader.exec_module(module)
    hooks = {
        key
        for key, value in vars(module).items()
        if key.startswith("toolcrib_") and callable(value)
    }
    if not hooks & {"toolcrib_tools", "toolcrib_toolsets"}:
        tools = _tools_in(module)
        if not tools and not hooks:
            raise ToolcribError("It has no tools. Put @toolcrib.tool on each function that is one.")
        vars(module)["toolcrib_tools"] = hookimpl(lambda: tools)
    return module


def _tools_in(module: ModuleType) -> ToolRegistry:
    """Its tools, toolsets and registries, and its own such classes that need no arguments."""
    values = {id(v): v for name, v in vars(module).items() if not name.startswith("_")}.values()
    groups = [ToolRegistry(v) for v in values if isinstance(v, ToolSet | ToolRegistry)]
    registry = functools.reduce(ToolRegistry.merge, groups, ToolRegistry())
    registry.add(value for value in values if isinstance(value, Tool) and value not in registry)
    for cls in values:
        is_own = isinstance(cls, type) and cls.__module__ == module.__name__
        if is_own and _is_ready(cls) and not any(type(value) is cls for value in values):
            registry.merge(ToolRegistry(cls()))  # a registry above may hold one already
    return registry


def _is_ready(cls: Any) -> bool:
    if not issubclass(cls, Tool if hasattr(cls, "execute") else ToolSet):
        return False
    parameters = inspect.signature(cls).parameters.values()
    needs_nothing = all(
        p.default is not p.empty or p.kind.name.startswith("VAR") for p in parameters
    )
    is_only_a_base = cls.__subclasses__() and not hasattr(cls, "name")
    return needs_nothing and not is_only_a_base
