"""A Python file as a plugin, without packaging."""

import functools
import importlib.machinery
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from toolcrib._errors import ToolcribError
from toolcrib._plugins.hooks import hookimpl
from toolcrib._plugins.records import Plugin
from toolcrib._registry import ToolRegistry
from toolcrib._schema.hints import signature_of
from toolcrib._tools.base import Tool
from toolcrib._tools.toolset import ToolSet


def script_plugin(file: Path) -> Plugin:
    """Return a plugin that is named after the file. The file is not run yet."""
    return Plugin(file.stem, functools.partial(_load, file.absolute()))


def _load(file: Path) -> ModuleType:
    """Run the file. If it has no hook for tools, add one that returns its top-level tools."""
    module = _run(file)
    hooks = {
        name
        for name, value in vars(module).items()
        if name.startswith("toolcrib_") and callable(value)
    }
    if not hooks & {"toolcrib_tools", "toolcrib_toolsets"}:
        tools = _tools_in(module)
        if not tools and not hooks:
            raise ToolcribError("It has no tools. Put @toolcrib.tool on each function that is one.")
        vars(module)["toolcrib_tools"] = hookimpl(lambda: tools)
    return module


def _run(file: Path) -> ModuleType:
    name = f"_toolcrib_script_{file.stem}"  # so that json.py does not take the place of json
    while name in sys.modules and sys.modules[name].__file__ != str(file):
        name += "_"  # a file of the same name in another folder has been loaded
    loader = importlib.machinery.SourceFileLoader(name, str(file))
    spec = importlib.util.spec_from_file_location(name, file, loader=loader)
    assert spec is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    sys.path.append(str(file.parent))
    loader.exec_module(module)
    return module


def _tools_in(module: ModuleType) -> ToolRegistry:
    """Return the public tools, toolsets and registries, and instances of such classes."""
    public = [value for name, value in vars(module).items() if not name.startswith("_")]
    values = {id(value): value for value in public}.values()  # one object may have two names

    registry = ToolRegistry()
    for value in values:
        if isinstance(value, ToolSet | ToolRegistry):
            registry.merge(ToolRegistry(value))
    registry.add(value for value in values if isinstance(value, Tool) and value not in registry)

    instantiated = {type(value) for value in values}
    for value in values:
        is_own_class = isinstance(value, type) and value.__module__ == module.__name__
        if is_own_class and value not in instantiated and _should_instantiate(value):
            registry.merge(ToolRegistry(value()))  # one of the registries may hold one already
    return registry


def _should_instantiate(cls: type) -> bool:
    """Return whether a class is a complete tool or toolset that needs no arguments."""
    if not issubclass(cls, Tool if hasattr(cls, "execute") else ToolSet):
        return False
    if cls.__subclasses__() and not hasattr(cls, "name"):
        return False  # it is only a base for other classes
    return all(
        parameter.default is not parameter.empty
        or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        for parameter in signature_of(cls).parameters.values()
    )
