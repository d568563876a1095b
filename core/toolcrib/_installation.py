"""The command that adds a plugin to this very installation.

toolcrib is on no package index, where anyone could take its names. So a command always names a
source, and that is the one from which the core came.
"""

import importlib.metadata
import json
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any

OUR_PLUGINS = (
    *("agent", "bridges", "calculator", "celery", "counter", "database", "devtools"),
    *("files", "finder", "http", "local", "mcp", "otel", "websearch"),
)
OUR_COMMANDS = {
    "run": "agent",
    "chat": "agent",
    "serve": "mcp",
    "find": "finder",
    "worker": "celery",
}
OUR_COMMANDS |= dict.fromkeys(("new", "check", "diff"), "devtools")
OUR_TOOLS = {"calculator": "calculator", "counter": "counter"}
OUR_TOOLS |= {"http_request": "http", "web_search": "websearch"}
OUR_TOOLS |= dict.fromkeys(("database_query", "describe_database"), "database")
OUR_TOOLS |= dict.fromkeys(
    ("read_file", "write_file", "edit_file", "list_files", "search_files"), "files"
)
_NEEDS = {"local": ["agent"]}


def install_command(plugin: str) -> str:
    """The shell command that installs one of toolcrib's plugins, such as `database[postgres]`.

    For any other plugin it has the word SOURCE in the place of its folder, wheel or git URL.
    """
    name = plugin.partition("[")[0]
    is_ours = name in OUR_PLUGINS
    specs = [_ours(each) for each in (*_NEEDS.get(name, ()), plugin)] if is_ours else ["SOURCE"]
    # uv refuses to have one workspace both ways.
    is_editable = is_ours and _origin("toolcrib").get("dir_info", {}).get("editable")
    home = Path(sys.prefix)
    if (home / "pipx_metadata.json").exists():
        again = ["--force"] if "[" in plugin else []  # or it would find the plugin there, and stop
        words = ["pipx", "inject", *again, home.name, *specs]
    elif (receipt := home / "uv-receipt.toml").exists():
        words = ["uv", "tool", "install", *_requirements(receipt, but=f"toolcrib-{name}")]
        words += [
            w for spec in specs for w in ("--with-editable" if is_editable else "--with", spec)
        ]
    elif _record("toolcrib", "INSTALLER").strip() == "uv":
        words = ["uv", "pip", "install", "--python", sys.executable]
        words += [w for spec in specs for w in (("--editable", spec) if is_editable else (spec,))]
    else:
        words = [sys.executable, "-m", "pip", "install", *specs]
    line = " ".join(f'"{w}"' if re.search(r"[ \[&]", w) else w for w in words)
    line = line if os.name == "nt" else shlex.join(words)
    if not is_ours:
        return f"{line}  # SOURCE is its folder, wheel or git URL"
    return line if _origin("toolcrib") else f"{line}  # CLONE is a clone of toolcrib"


def _ours(plugin: str) -> str:
    name, bracket, _ = plugin.partition("[")
    if not (origin := _origin("toolcrib")):
        return f"CLONE/plugins/{plugin}"
    if "vcs_info" in origin:
        place = _place(origin | {"subdirectory": f"plugins/{name}"})
    elif "dir_info" in origin:
        place = f"{origin['url'].rstrip('/')}/plugins/{name}"
    elif re.search(r"/toolcrib-\d[^/]*$", origin["url"]):  # a wheel or an sdist, beside the others
        place = re.sub(r"/toolcrib(?=-[^/]*$)", f"/toolcrib_{name}", origin["url"])
    else:  # an archive of the repository
        place = _place(origin | {"subdirectory": f"plugins/{name}"})
    # An older pip refuses a name before git+file://, so there is none unless extras need it.
    return f"toolcrib-{plugin} @ {place}" if bracket else place


def _requirements(receipt: Path, but: str) -> list[str]:
    """What the tool has now, since `uv tool install` drops all that it is not given again."""
    import tomllib

    words: list[str] = []
    for entry in tomllib.loads(receipt.read_text("utf-8"))["tool"]["requirements"]:
        name, origin = entry["name"], _origin(entry["name"])
        extras = f"[{','.join(entry['extras'])}]" if entry.get("extras") else ""
        if origin:
            spec = f"{name}{extras} @ {_place(origin)}"
        elif name == "toolcrib" or name.removeprefix("toolcrib-") in OUR_PLUGINS:
            spec = re.sub("^toolcrib", "CLONE", name).replace("-", "/plugins/") + extras
        else:
            spec = name + extras + entry.get("specifier", "")
        if "editable" in entry:
            flags, spec = ["--with-editable" if words else "--editable"], entry["editable"] + extras
        else:
            flags = ["--with"] if words else []
        words += [*flags, spec] if name != but or extras else []
    return words


def _place(origin: dict[str, Any]) -> str:
    url: str = origin["url"]
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    return f"{url}#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else url


def _origin(distribution: str) -> dict[str, Any]:
    """Where it was installed from, unless that was an index or `--find-links`."""
    origin: dict[str, Any] = json.loads(_record(distribution, "direct_url.json") or "{}")
    if origin:
        origin["url"] = re.sub(r"^(https?://)[^/]*@", r"\1", origin["url"])  # no token is shown
    return origin


def _record(distribution: str, file: str) -> str:
    try:
        return importlib.metadata.distribution(distribution).read_text(file) or ""
    except importlib.metadata.PackageNotFoundError:
        return ""
