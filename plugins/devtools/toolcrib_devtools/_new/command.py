"""`toolcrib new`."""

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
_LONGEST_NAME = 40
_GUESSED_PATHS = {"toolcrib": "../toolcrib", "toolcrib-devtools": "../toolcrib/plugins/devtools"}

Source = dict[str, str | bool]  # one entry of `[tool.uv.sources]`


@click.command()
@click.argument("name")
def new(name: str) -> None:
    """Write the folder toolcrib-NAME, a plugin that is ready to publish."""
    name = _checked_name(name)
    folder = Path(f"toolcrib-{name}")
    slug = name.replace("-", "_")
    sources = {distribution: _source(distribution) for distribution in _GUESSED_PATHS}
    words = {
        "name": name,
        "slug": slug,
        "SLUG": slug.upper(),
        "package": f"toolcrib_{slug}",
        "sources": _sources_table(sources),
    }
    _write(folder, words)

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
        echo("\nFirst point [tool.uv.sources] at a clone of toolcrib: ours is not known.", err=True)
    elif any("path" in source for source in sources.values() if source):
        echo("\nBefore you publish it, give [tool.uv.sources] toolcrib's git URL.", err=True)


def _checked_name(given: str) -> str:
    name = re.sub("^toolcrib[-_]", "", given.lower()).replace("_", "-")
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name) or len(name) > _LONGEST_NAME:
        raise ToolcribError(
            f"A plugin's name starts with a letter, and has up to {_LONGEST_NAME} letters, digits "
            f"and hyphens; got {name!r}."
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
    if "SOURCE" not in install_command(name).split():  # the word stands for an unknown source
        return "A plugin that is published with toolcrib"
    return None


def _sources_table(sources: dict[str, Source | None]) -> str:
    """Return the lines of `[tool.uv.sources]`."""
    tables = {key: source or {"path": _GUESSED_PATHS[key]} for key, source in sources.items()}
    # uv applies a source that has no group even when the plugin is installed by someone else.
    tables["toolcrib"] = tables["toolcrib"] | {"group": "dev"}
    return "\n".join(f"{key} = {_inline(table)}" for key, table in tables.items())


def _write(folder: Path, words: dict[str, str]) -> None:
    templates = importlib.resources.files(__package__) / "template"
    try:
        folder.mkdir()
    except FileExistsError:
        raise ToolcribError(f"{folder} exists already. Nothing was written.") from None
    except OSError as error:
        raise ToolcribError(f"{folder} cannot be made: {error.strerror}.") from None
    try:
        for template, place in _FILES.items():
            text = Template((templates / f"{template}.in").read_text("utf-8")).substitute(words)
            file = folder / Template(place).substitute(words)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, "utf-8")
    except BaseException:
        shutil.rmtree(folder)  # all of it is ours
        raise


def _source(distribution: str) -> Source | None:
    """Where it was installed from, in uv's terms. On an index, the name could be anyone's."""
    record = importlib.metadata.distribution(distribution).read_text("direct_url.json")
    if not record:
        return None
    origin = json.loads(record)
    url = re.sub(r"^(https?://)[^/]*@", r"\1", origin["url"])  # no token is written
    rest = {"subdirectory": origin["subdirectory"]} if "subdirectory" in origin else {}
    if "vcs_info" in origin:
        return {"git": url, "rev": origin["vcs_info"]["commit_id"], **rest}
    if not url.startswith("file:"):
        return {"url": url, **rest}
    path = Path(url2pathname(urlsplit(url).path)).as_posix()
    # uv takes the members of a workspace as editable, and refuses to have one both ways.
    return {"path": path, "editable": True} if "dir_info" in origin else {"path": path}


def _inline(table: Source) -> str:
    pairs = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items())
    return f"{{ {', '.join(pairs)} }}"
