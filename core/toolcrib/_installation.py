"""Install hints: which plugin provides what, and the command that adds it to this installation.

toolcrib is on no package index, so anyone could take its names there. A command therefore always
names a source, which is the one that the core was installed from.
"""

import functools
import importlib.metadata
import json
import os
import re
import shlex
import sys
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

Origin = dict[str, Any]  # the content of a distribution's direct_url.json


class CatalogEntry(NamedTuple):
    """A plugin that is published with toolcrib. `_catalog.toml` explains the fields."""

    name: str
    tools: Sequence[str] = ()
    commands: Sequence[str] = ()
    requires: Sequence[str] = ()
    has_hooks: bool = True
    starter: bool = False


@functools.cache
def catalog() -> Mapping[str, CatalogEntry]:
    """Return the plugins that are published with toolcrib, by name."""
    tables = tomllib.loads(Path(__file__).with_name("_catalog.toml").read_text("utf-8"))
    return {name: CatalogEntry(name, **table) for name, table in tables.items()}


def install_command(plugin: str) -> str:
    """Return the shell command that installs a plugin beside this copy of toolcrib.

    The command suits the installer that was used for toolcrib: pip, uv, pipx or `uv tool`.

    Args:
        plugin: The name of a plugin that is published with toolcrib, as `NAME` or `NAME[EXTRA]`.
            For any other, the command has the word SOURCE for the user to replace.
    """
    entry = catalog().get(plugin.partition("[")[0])
    if entry is None:
        words = _installer_words(plugin, ["SOURCE"], is_editable=False)
        return f"{_join(words)}  # SOURCE is its folder, wheel or git URL"
    origin = _origin_of("toolcrib")
    requirements = [_requirement_for(each, origin) for each in (*entry.requires, plugin)]
    # uv refuses to mix editable and ordinary installs of one workspace.
    is_editable = bool(origin.get("dir_info", {}).get("editable"))
    command = _join(_installer_words(plugin, requirements, is_editable=is_editable))
    return command if origin else f"{command}  # CLONE is a clone of toolcrib"


def _installer_words(plugin: str, requirements: list[str], *, is_editable: bool) -> list[str]:
    environment = Path(sys.prefix)
    name, has_extras, _ = plugin.partition("[")
    if (environment / "pipx_metadata.json").exists():
        # Without --force, pipx would find the plugin installed, and not add the extras.
        force = ["--force"] if has_extras else []
        return ["pipx", "inject", *force, environment.name, *requirements]
    if (receipt := environment / "uv-receipt.toml").exists():
        current = _uv_tool_arguments(receipt, replacing=f"toolcrib-{name}")
        flag = "--with-editable" if is_editable else "--with"
        return ["uv", "tool", "install", *current, *_each_after(flag, requirements)]
    if _read_metadata_file("toolcrib", "INSTALLER").strip() == "uv":
        arguments = _each_after("--editable", requirements) if is_editable else requirements
        return ["uv", "pip", "install", "--python", sys.executable, *arguments]
    return [sys.executable, "-m", "pip", "install", *requirements]


def _each_after(flag: str, values: list[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]


def _join(words: list[str]) -> str:
    if os.name == "nt":
        return " ".join(f'"{word}"' if re.search(r"[ \[&]", word) else word for word in words)
    return shlex.join(words)


def _requirement_for(plugin: str, core: Origin) -> str:
    """Return where to get a plugin of the catalog, given where the core came from."""
    if not core:
        return f"CLONE/plugins/{plugin}"
    name, has_extras, _ = plugin.partition("[")
    if "dir_info" in core:
        url = f"{core['url'].rstrip('/')}/plugins/{name}"
    elif "vcs_info" not in core and re.search(r"/toolcrib-\d[^/]*$", core["url"]):
        # The core is a wheel or an sdist, and the plugin's lies beside it.
        url = re.sub(r"/toolcrib(?=-[^/]*$)", f"/toolcrib_{name}", core["url"])
    else:  # the repository, or an archive of it
        url = _url_of(core | {"subdirectory": f"plugins/{name}"})
    # An older pip refuses a name before git+file://, so there is none unless extras need it.
    return f"toolcrib-{plugin} @ {url}" if has_extras else url


def _uv_tool_arguments(receipt: Path, replacing: str) -> list[str]:
    """Return arguments for all that is installed, since `uv tool install` drops what it lacks."""
    words: list[str] = []
    for entry in tomllib.loads(receipt.read_text("utf-8"))["tool"]["requirements"]:
        extras = f"[{','.join(entry['extras'])}]" if entry.get("extras") else ""
        if entry["name"] == replacing and not extras:
            continue
        is_main_package = not words
        if "editable" in entry:
            words.append("--editable" if is_main_package else "--with-editable")
            words.append(entry["editable"] + extras)
        else:
            if not is_main_package:
                words.append("--with")
            words.append(_installed_requirement(entry["name"], extras, entry.get("specifier", "")))
    return words


def _installed_requirement(distribution: str, extras: str, specifier: str) -> str:
    if origin := _origin_of(distribution):
        return f"{distribution}{extras} @ {_url_of(origin)}"
    if distribution == "toolcrib":
        return f"CLONE{extras}"
    plugin = distribution.removeprefix("toolcrib-")
    if plugin != distribution and plugin in catalog():
        return f"CLONE/plugins/{plugin}{extras}"
    return distribution + extras + specifier


def _url_of(origin: Origin) -> str:
    url: str = origin["url"]
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    return f"{url}#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else url


def _origin_of(distribution: str) -> Origin:
    """Return where a distribution was installed from. Empty for an index or `--find-links`."""
    origin: Origin = json.loads(_read_metadata_file(distribution, "direct_url.json") or "{}")
    if origin:
        origin["url"] = re.sub(r"^(https?://)[^/]*@", r"\1", origin["url"])  # remove any token
    return origin


def _read_metadata_file(distribution: str, file: str) -> str:
    try:
        return importlib.metadata.distribution(distribution).read_text(file) or ""
    except importlib.metadata.PackageNotFoundError:
        return ""
