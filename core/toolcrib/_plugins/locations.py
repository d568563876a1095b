"""Finding a plugin's code and its manifest on disk, without running any of that code."""

import importlib.machinery
import importlib.util
import re
from importlib.metadata import Distribution, EntryPoint
from pathlib import Path

PLUGINS_GROUP = "toolcrib.plugins"

_MANIFEST_NAME = "toolcrib-manifest.json"


def locate_manifest(name: str, module: str, distribution: Distribution) -> Path | None:
    """Return where a plugin's manifest belongs, or None if its code is in no folder.

    That is the innermost package of its entry point. If the folder is not the plugin's alone,
    the file's name starts with the plugin's, as in `tides.toolcrib-manifest.json`.

    Args:
        name: The name under which the plugin is installed.
        module: The module of its entry point.
    """
    folder = _folder_of(module)
    if folder is None:
        return None
    is_single_module = not _is_in_package(module)
    has_neighbour = any(
        entry.name != name and _folder_of(module_of(entry)) == folder
        for entry in distribution.entry_points.select(group=PLUGINS_GROUP)
    )
    if is_single_module or has_neighbour:
        safe_name = re.sub(r"[^\w-]", "_", name)
        return folder / f"{safe_name}.{_MANIFEST_NAME}"
    return folder / _MANIFEST_NAME


def module_of(entry: EntryPoint) -> str:
    """Like `entry.module`, which raises if the entry point is malformed."""
    return re.split(r"[:\[]", entry.value)[0].strip()


def locate_module(module: str) -> Path | None:
    """Return the file that a module would be loaded from, or None if there is none.

    Links are resolved, because some installers link each file to a cache or to the source.
    """
    top_level, *parts = module.split(".")
    if not all(part.isidentifier() for part in (top_level, *parts)):
        return None
    # Given a dotted name, `find_spec` would import the parent packages.
    spec = importlib.util.find_spec(top_level)
    if spec is None:
        return None
    if spec.submodule_search_locations is None:
        candidates = [Path(spec.origin)] if spec.has_location and spec.origin else []
    else:
        paths = [Path(location, *parts) for location in spec.submodule_search_locations]
        candidates = [file for path in paths for file in _files_of_module(path)]
    return next((file.resolve() for file in candidates if file.is_file()), None)


def _folder_of(module: str) -> Path | None:
    """Return a package's folder, or the folder that a plain module is in."""
    file = locate_module(module)
    return file.parent if file else None


def _is_in_package(module: str) -> bool:
    spec = importlib.util.find_spec(module.partition(".")[0])
    return spec is not None and spec.submodule_search_locations is not None


def _files_of_module(path: Path) -> list[Path]:
    """Return the files that a module at this path, which has no suffix, could be loaded from."""
    suffixes = importlib.machinery.all_suffixes()
    return [Path(f"{stem}{suffix}") for stem in (path / "__init__", path) for suffix in suffixes]
