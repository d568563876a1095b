"""Making a manifest that has nothing of this machine in it.

A plugin may read variables, the home folder or the working folder as soon as it is imported. So it
is described in a new process, which has empty folders, almost no variables and no configuration.
This module is both sides: `describe_in_isolation` starts the process, which runs `_main`.
"""

import os
import site
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from toolcrib._config.config import Config
from toolcrib._errors import NeedsSettingsError, ToolcribError
from toolcrib._labels.alone import with_requirements
from toolcrib._labels.describing import declared_settings, describe, describe_with_tools
from toolcrib._labels.lookup import Found, find_installed, manifest_file
from toolcrib._labels.placeholders import placeholder
from toolcrib._plugins.manifest import (
    Manifest,
    ManifestError,
    map_texts,
    read_manifest,
    write_manifest,
)
from toolcrib._plugins.records import Plugin
from toolcrib._text import describe_exception

_TIMEOUT_SECONDS = 120
# Python, or a compiled dependency, may not start without these.
_KEPT_VARIABLES = ("PATH", "PYTHONHOME", "SYSTEMROOT", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
_SHORT_PATH_PARTS = 2  # a path such as /app may be in a description for another reason
_MANIFEST_FILE = "manifest.json"
_PROBLEM_FILE = "problem.txt"


class Described(NamedTuple):
    """A new manifest. `problem` says why it lacks the plugin's tools, if it does."""

    manifest: Manifest
    problem: str | None = None


def describe_in_isolation(found: Found, config: Config) -> Described:
    """Return the manifest that a plugin should have. Of `config`, only the deny list is used.

    Raises:
        ToolcribError: The plugin cannot be imported, or fails with its default settings.
    """
    if found.plugin is None:
        return Described(Manifest())
    failure = f'The plugin "{found.installed_name}" cannot be described'
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        folder = Path(temporary).resolve()
        try:
            status = _run_process(found.installed_name, config, folder)
            manifest = read_manifest(folder / _MANIFEST_FILE)
        except subprocess.TimeoutExpired:
            raise ToolcribError(f"{failure}: it took over {_TIMEOUT_SECONDS} seconds.") from None
        except ManifestError as error:
            raise ToolcribError(f"{failure} in a manifest: {error}.") from None
        problem_file = folder / _PROBLEM_FILE
        problem = problem_file.read_text("utf-8") if problem_file.exists() else None
    if manifest is None:
        raise ToolcribError(
            f"{failure} without your variables and configuration. "
            f"{problem or f'Its process ended with status {status}.'}"
        )
    return Described(manifest, problem)


def _run_process(name: str, config: Config, folder: Path) -> int:
    home, working_folder = folder / "home", folder / "work"
    home.mkdir()
    working_folder.mkdir()
    env = {variable: os.environ[variable] for variable in _KEPT_VARIABLES if variable in os.environ}
    env |= dict.fromkeys(("HOME", "USERPROFILE"), str(home))
    env |= dict.fromkeys(("USER", "USERNAME"), "user")
    env |= {
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONHASHSEED": "0",  # so that a set has the same order each time
        "PYTHONUTF8": "1",
    }
    # These keep out required plugins. The caller has decided that this one may be imported.
    denied = [
        pattern.text
        for pattern in config.lists.deny
        if pattern.tool == "*" and not pattern.matches_plugin(name)
    ]
    process = subprocess.run(
        [sys.executable, "-m", __name__, str(folder), name, *denied],
        cwd=working_folder,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        timeout=_TIMEOUT_SECONDS,
    )
    return process.returncode


def _main(folder: Path, name: str, denied: list[str]) -> None:
    """Write a manifest, a problem or both into the folder."""
    config = Config({}, deny=denied)
    try:
        found = find_installed(name, config)
        assert found.plugin is not None
        stand_ins = _stand_ins_for_local_paths(found)
        manifest, problem = _describe_with_placeholders(found.plugin, config)
        portable = map_texts(manifest, lambda text: _replace_paths(text, stand_ins))
        write_manifest(folder / _MANIFEST_FILE, portable)
    except (Exception, SystemExit) as error:
        problem = str(error) if isinstance(error, ToolcribError) else describe_exception(error)
    if problem:
        (folder / _PROBLEM_FILE).write_text(problem, "utf-8", errors="backslashreplace")


def _describe_with_placeholders(plugin: Plugin, config: Config) -> Described:
    """Describe a plugin with its default settings, and placeholders for the required ones."""
    plugins = with_requirements(plugin, config)
    required = {each.name: _placeholders(each, with_optional=False) for each in plugins}
    try:
        try:
            return Described(describe(plugins, Config({}, plugins=required)))
        except NeedsSettingsError:  # such as a token that is None by default
            more = {each.name: _placeholders(each, with_optional=True) for each in plugins}
            return Described(describe(plugins, Config({}, plugins=more)))
    except ToolcribError as error:
        if not isinstance(error, NeedsSettingsError) and not any(required.values()):
            raise  # the placeholders are not to blame
        manifest = describe_with_tools(plugin, ())._replace(tools_depend_on_settings=True)
        has_own_tools = bool({"toolcrib_tools", "toolcrib_toolsets"} & {*manifest.hooks})
        return Described(manifest, str(error) if has_own_tools else None)


def _placeholders(plugin: Plugin, *, with_optional: bool) -> dict[str, Any]:
    """Return a value for each required setting, and perhaps for secrets and those with examples."""
    return {
        entry.name: placeholder(entry.name, schema, root)
        for entry, schema, root, _ in declared_settings(plugin)
        if entry.required or (with_optional and (entry.secret or "examples" in schema))
    }


def _stand_ins_for_local_paths(found: Found) -> dict[str, str]:
    """Return what to write for each local path that a default or a description might mention."""
    stand_ins = {os.getcwd(): ".", os.environ["HOME"]: "~", sys.executable: "python"}
    if sys.prefix != sys.base_prefix:  # a system's own prefix, such as /usr, is too common a text
        stand_ins[sys.prefix] = "<environment>"
    if file := manifest_file(found):
        stand_ins[str(file.parent)] = "<package>"
        # In a checkout, a default may be a path in the project, above the package or its src/.
        for levels, parent in enumerate(file.parent.parents[:2], 1):
            if len(parent.parts) > _SHORT_PATH_PARTS:
                stand_ins[str(parent)] = "<package>" + "/.." * levels
    return stand_ins


def _replace_paths(text: str, stand_ins: Mapping[str, str]) -> str:
    for path in sorted(stand_ins, key=len, reverse=True):  # one may be inside another
        text = text.replace(path, stand_ins[path])
    return text


if __name__ == "__main__":
    _main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
