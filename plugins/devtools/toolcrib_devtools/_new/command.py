"""Creating a plugin's package from the files in `template/`."""

import importlib.metadata
import importlib.resources
import json
import re
import shutil
from pathlib import Path
from string import Template
from urllib.parse import urlsplit
from urllib.request import url2pathname

import click

from toolcrib import ToolcribError, install_command
from toolcrib.cli import echo

# For each template, without its suffix `.in`, the path of the file that is made from it.
_FILES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "toolcrib.toml": "toolcrib.toml",
    "plugin.py": "src/$package/__init__.py",
    "empty": "src/$package/py.typed",
    "manifest.json": "src/$package/toolcrib-manifest.json",
    "test.py": "tests/test_$slug.py",
    "ci.yml": ".github/workflows/ci.yml",
    "gitignore": ".gitignore",
}
_MAX_NAME_LENGTH = 40
_GUESSED_PATHS = {"toolcrib": "../toolcrib", "toolcrib-devtools": "../toolcrib/plugins/devtools"}

Source = dict[str, str | bool]  # one entry of `[tool.uv.sources]`


@click.command()
@click.argument("name")
def new(name: str) -> None:
    """Create a working plugin package in the folder toolcrib-NAME."""
    name = _normalize_name(name)
    folder = Path(f"toolcrib-{name}")
    slug = name.replace("-", "_")
    sources = {distribution: _installed_source(distribution) for distribution in _GUESSED_PATHS}
    placeholders = {
        "name": name,
        "slug": slug,
        "SLUG": slug.upper(),
        "package": f"toolcrib_{slug}",
        "sources": _sources_table(sources),
    }
    _write_package(folder, placeholders)

    if owner := _owner_of(name):
        echo(
            f'Warning: {owner} already has the name "{name}". Nobody could use both plugins, so '
            "choose another name unless yours is meant to replace it.",
            err=True,
            fg="yellow",
        )
    echo(f"Wrote {folder}. Next:\n", err=True)
    for step in (f"cd {folder}", "uv run pytest", f"uv run toolcrib check {name}"):
        echo(f"    {step}", err=True)
    if not all(sources.values()):
        echo(
            "\nThe source of your toolcrib is unknown. First edit pyproject.toml, and point "
            "[tool.uv.sources] at a clone of toolcrib.",
            err=True,
        )
    elif any("path" in source for source in sources.values() if source):
        echo("\nBefore publishing, put toolcrib's git URL in [tool.uv.sources].", err=True)


def _normalize_name(given: str) -> str:
    """Return the name in lower case, with hyphens and no "toolcrib-". Raise if it is invalid."""
    name = re.sub("^toolcrib[-_]", "", given.lower()).replace("_", "-")
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name) or len(name) > _MAX_NAME_LENGTH:
        raise ToolcribError(
            f"A plugin's name starts with a letter, and has up to {_MAX_NAME_LENGTH} letters, "
            f"digits and hyphens; got {name!r}."
        )
    if name in ("devtools", "toolcrib"):
        raise ToolcribError(f'The new package depends on "{name}", so it needs another name.')
    return name


def _owner_of(name: str) -> str | None:
    """Return which installed or official plugin has this name, or None if it is free."""
    for entry in importlib.metadata.entry_points(group="toolcrib.plugins"):
        if entry.dist and entry.name.lower().replace("_", "-") == name:
            return f"The installed distribution {entry.dist.name}"
    if any(importlib.metadata.distributions(name=f"toolcrib-{name}")):
        return f"The installed distribution toolcrib-{name}"
    if "SOURCE" not in install_command(name).split():  # the placeholder for an unknown plugin
        return "A plugin that is published with toolcrib"
    return None


def _sources_table(sources: dict[str, Source | None]) -> str:
    """Return the lines of `[tool.uv.sources]`."""
    tables = {key: source or {"path": _GUESSED_PATHS[key]} for key, source in sources.items()}
    # uv applies a source that has no group even when the plugin is installed by someone else.
    tables["toolcrib"] = tables["toolcrib"] | {"group": "dev"}
    return "\n".join(f"{key} = {_inline_table(table)}" for key, table in tables.items())


def _write_package(folder: Path, placeholders: dict[str, str]) -> None:
    """Create the folder and its files. If that fails, leave nothing behind."""
    templates = importlib.resources.files(__package__) / "template"
    try:
        folder.mkdir()
    except FileExistsError:
        raise ToolcribError(f"{folder} already exists. Nothing was written.") from None
    except OSError as error:
        raise ToolcribError(f"{folder} cannot be created: {error.strerror}.") from None
    try:
        for template, destination in _FILES.items():
            source = (templates / f"{template}.in").read_text("utf-8")
            text = Template(source).substitute(placeholders)
            file = folder / Template(destination).substitute(placeholders)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, "utf-8")
    except BaseException:
        shutil.rmtree(folder)  # This function created the folder, so nothing else is lost.
        raise


def _installed_source(distribution: str) -> Source | None:
    """Return where a distribution was installed from, as a uv source, or None if that is unknown.

    The new package must name a source, because anyone could register the name on a package index.
    """
    record = importlib.metadata.distribution(distribution).read_text("direct_url.json")
    if not record:
        return None
    origin = json.loads(record)
    url = re.sub(r"^(https?://)[^/]*@", r"\1", origin["url"])  # Remove any credentials.
    subdirectory = {"subdirectory": origin["subdirectory"]} if "subdirectory" in origin else {}
    if "vcs_info" in origin:
        return {"git": url, "rev": origin["vcs_info"]["commit_id"], **subdirectory}
    if not url.startswith("file:"):
        return {"url": url, **subdirectory}
    path = Path(url2pathname(urlsplit(url).path)).as_posix()
    # uv treats workspace members as editable, and refuses a package that is listed both ways.
    return {"path": path, "editable": True} if "dir_info" in origin else {"path": path}


def _inline_table(table: Source) -> str:
    pairs = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items())
    return f"{{ {', '.join(pairs)} }}"
