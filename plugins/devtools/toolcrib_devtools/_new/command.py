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

from toolcrib import ToolcribError
from toolcrib.cli import echo

_FILES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "toolcrib.toml": "toolcrib.toml",
    "plugin.py": "src/$package/__init__.py",
    "empty": "src/$package/py.typed",
    "test.py": "tests/test_$slug.py",
    "ci.yml": ".github/workflows/ci.yml",
    "gitignore": ".gitignore",
}
_LONGEST_NAME = 40


@click.command()
@click.argument("name")
def new(name: str) -> None:
    """Write the folder toolcrib-NAME, a plugin that is ready to publish."""
    name = re.sub("^toolcrib[-_]", "", name.lower()).replace("_", "-")
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name) or len(name) > _LONGEST_NAME:
        raise ToolcribError(
            f"A plugin's name starts with a letter, and has up to {_LONGEST_NAME} letters, digits "
            f"and hyphens; got {name!r}."
        )
    if name in ("devtools", "toolcrib"):
        raise ToolcribError(f'The new package depends on "{name}", so it needs another name.')
    folder, slug = Path(f"toolcrib-{name}"), name.replace("-", "_")
    sources = {"toolcrib": _source("toolcrib"), "toolcrib-devtools": _source("toolcrib-devtools")}
    guesses = {"toolcrib": "../toolcrib", "toolcrib-devtools": "../toolcrib/plugins/devtools"}
    tables = {key: source or {"path": guesses[key]} for key, source in sources.items()}
    words = {"name": name, "slug": slug, "package": f"toolcrib_{slug}", "SLUG": slug.upper()}
    words["sources"] = "\n".join(f"{key} = {_inline(table)}" for key, table in tables.items())
    _write(folder, words)

    echo(f"Wrote {folder}. Next:\n", err=True)
    for step in (f"cd {folder}", "uv run pytest", f"uv run toolcrib check {name}"):
        echo(f"    {step}", err=True)
    if not all(sources.values()):
        echo("\nFirst point [tool.uv.sources] at a clone of toolcrib: ours is not known.", err=True)
    elif any("path" in table for table in tables.values()):
        echo("\nBefore you publish it, give [tool.uv.sources] toolcrib's git URL.", err=True)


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


def _source(distribution: str) -> dict[str, str | bool] | None:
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


def _inline(table: dict[str, str | bool]) -> str:
    pairs = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items())
    return f"{{ {', '.join(pairs)} }}"
