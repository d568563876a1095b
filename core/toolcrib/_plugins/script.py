"""A Python file as a plugin, without packaging."""

import ast
import functools
import importlib
import importlib.machinery
import importlib.util
import inspect
import sys
from pathlib import Path
from types import ModuleType

from toolcrib._errors import ToolcribError
from toolcrib._plugins.hooks import hookimpl
from toolcrib._plugins.records import Plugin
from toolcrib._registry import ToolRegistry, listeners_of, middleware_of
from toolcrib._schema.hints import signature_of
from toolcrib._tools.base import Tool
from toolcrib._tools.toolset import ToolSet


def script_plugin(file: Path) -> Plugin:
    """Return a plugin that is named after the file. The file is not run yet."""
    return Plugin(file.stem, functools.partial(_load, file.absolute()), file=file)


def _load(file: Path) -> ModuleType:
    """Run the file. If it has no hook for tools, add one that returns its top-level tools."""
    module = _run(file)
    hooks = {name for name, value in vars(module).items() if _is_hook(name, value)}
    if hooks & {"toolcrib_tools", "toolcrib_toolsets"}:
        return module
    tools = _tools_in(module)
    if not tools and not hooks:
        raise ToolcribError("It has no tools. Put @toolcrib.tool on each function that is one.")
    if not (tools or middleware_of(tools) or listeners_of(tools)):
        return module
    extended = ModuleType(module.__name__)  # a copy, since its package may import the module too
    vars(extended).update(vars(module), toolcrib_tools=hookimpl(lambda: tools))
    return extended


def _is_hook(name: str, value: object) -> bool:
    is_marked = inspect.isfunction(value) and hasattr(value, "toolcrib_impl")
    return is_marked or (name.startswith("toolcrib_") and callable(value))


def _run(file: Path) -> ModuleType:
    """Run the file on its own or, if it has relative imports, as a module of its package."""
    if levels := _relative_import_levels(file):
        return _run_in_package(file.parent.resolve() / file.name, levels)
    name = f"_toolcrib_script_{file.stem}"  # so that json.py does not take the place of json
    while name in sys.modules and sys.modules[name].__file__ != str(file):
        name += "_"  # a file of the same name in another folder has been loaded
    sys.path.append(str(file.parent))
    return _execute(name, file)


def _relative_import_levels(file: Path) -> int:
    """Return the most dots that an import has: 2 for `from ..ports import HOME`, or else 0."""
    nodes = ast.walk(ast.parse(file.read_bytes(), str(file)))
    return max((node.level for node in nodes if isinstance(node, ast.ImportFrom)), default=0)


def _run_in_package(file: Path, levels: int) -> ModuleType:
    """Import the packages around the file, and then the file as their module."""
    # The top package is as far up as the imports reach, or as the files __init__.py go.
    top = file.parents[min(levels, len(file.parents)) - 1]
    while top.parent != top and (top.parent / "__init__.py").is_file():
        top = top.parent
    top_name = _top_package_name(top)
    sys.path.append(str(file.parent))
    if top_name not in sys.modules:
        _create_package(top_name, top)
    package = importlib.import_module(".".join([top_name, *file.parent.relative_to(top).parts]))
    if file.name == "__init__.py":
        return package
    name = f"{package.__name__}.{file.stem.replace('.', '_')}"
    if getattr(sys.modules.get(name), "__file__", None) == str(file):
        return sys.modules[name]  # its package has imported it
    return _execute(name, file)


def _top_package_name(folder: Path) -> str:
    """Return the folder's own name, so that absolute imports work too, unless that is taken."""
    name = folder.name if folder.name.isidentifier() else "_toolcrib_package"
    while (spec := importlib.util.find_spec(name)) is not None:
        if [Path(each).resolve() for each in spec.submodule_search_locations or ()] == [folder]:
            break
        name += "_"
    return name


def _create_package(name: str, folder: Path) -> None:
    """Make one folder importable. Putting its parent on `sys.path` would expose its neighbours."""
    if (folder / "__init__.py").is_file():
        _execute(name, folder / "__init__.py")
        return
    spec = importlib.machinery.ModuleSpec(name, loader=None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    sys.modules[name] = importlib.util.module_from_spec(spec)


def _execute(name: str, file: Path) -> ModuleType:
    loader = importlib.machinery.SourceFileLoader(name, str(file))
    spec = importlib.util.spec_from_file_location(name, file, loader=loader)
    assert spec is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    try:
        loader.exec_module(module)
    except BaseException:
        sys.modules.pop(name, None)
        raise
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
    # `Tool.__init__` passes its arguments on to that of a later base, which may require some.
    first, *later = [base for base in cls.__mro__ if "__init__" in vars(base)]
    constructed = later[0] if first is Tool else cls
    return constructed is object or all(
        parameter.default is not parameter.empty
        or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        for parameter in signature_of(constructed).parameters.values()
    )
