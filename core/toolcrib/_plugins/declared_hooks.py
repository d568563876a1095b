"""What can be told about a plugin's hooks without importing it."""

import ast
import contextlib
from collections.abc import Iterator
from pathlib import Path

from toolcrib._plugins.locations import PLUGINS_GROUP, locate_manifest, locate_module, module_of
from toolcrib._plugins.manifest import ManifestError, read_manifest
from toolcrib._plugins.records import Plugin

_MAX_SOURCE_BYTES = 1_000_000


def declared_hooks(plugin: Plugin) -> set[str]:
    """Return the hooks that a plugin's manifest lists, and those that its main module names.

    The result may be incomplete: a manifest is optional, and code can make hooks as it runs.
    """
    hooks = _hooks_in_source(plugin.file)
    if plugin.distribution is None:
        return hooks
    name = plugin.use or plugin.name
    for entry in plugin.distribution.entry_points.select(group=PLUGINS_GROUP, name=name):
        module = module_of(entry)
        hooks |= _hooks_in_manifest(locate_manifest(name, module, plugin.distribution))
        hooks |= _hooks_in_source(locate_module(module))
    return hooks


def _hooks_in_manifest(file: Path | None) -> set[str]:
    with contextlib.suppress(ManifestError):
        if file and (manifest := read_manifest(file)):
            return set(manifest.hooks)
    return set()


def _hooks_in_source(file: Path | None) -> set[str]:
    with contextlib.suppress(OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        if file and file.stat().st_size <= _MAX_SOURCE_BYTES:
            names = _defined_names(ast.parse(file.read_bytes()))
            return {name for name in names if name.startswith("toolcrib_")}
    return set()


def _defined_names(tree: ast.AST) -> Iterator[str]:
    """Yield each name that a module defines, assigns, imports, or gives as a hook's `specname`."""
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name=name) | ast.Name(id=name, ctx=ast.Store()):
                yield name
            case ast.ImportFrom(names=imports):
                yield from (each.asname or each.name for each in imports)
            case ast.keyword(arg="specname", value=ast.Constant(value=str(name))):
                yield name
