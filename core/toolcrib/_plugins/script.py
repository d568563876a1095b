"""A Python file as a plugin, without packaging."""

import functools
import importlib.machinery
import importlib.util
import inspect
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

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
    if not {"toolcrib_tools", "toolcrib_toolsets"} & vars(module).keys():
        vars(module)["toolcrib_tools"] = hookimpl(lambda: _tools_in(module))
    return module


def _tools_in(module: ModuleType) -> ToolRegistry:
    """Its tools, toolsets and registries, and its own such classes that need no arguments."""
    values = [value for name, value in vars(module).items() if not name.startswith("_")]
    registry = ToolRegistry()
    for value in values:
        if isinstance(value, Tool | ToolSet | ToolRegistry):
            registry.merge(ToolRegistry(value))
    for cls in values:
        is_own = isinstance(cls, type) and cls.__module__ == module.__name__
        if is_own and _is_ready(cls) and not any(isinstance(value, cls) for value in values):
            registry.merge(ToolRegistry(cls()))
    return registry


def _is_ready(cls: Any) -> bool:
    if not issubclass(cls, ToolSet if not hasattr(cls, "execute") else Tool | ToolSet):
        return False
    parameters = inspect.signature(cls).parameters.values()
    needs_nothing = all(
        p.default is not p.empty or p.kind.name.startswith("VAR") for p in parameters
    )
    return needs_nothing and not cls.__subclasses__()
