"""Finding and reading the configuration file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from toolcrib._errors import ConfigError
from toolcrib._schema import follow
from toolcrib._schema.encoding import to_jsonable
from toolcrib._storage import decode, user_folder


def find_config(path: Path | None, env: Mapping[str, str]) -> Path | None:
    """The named file, else the nearest up to the repository's root, else the user's own."""
    if named := path or env.get("TOOLCRIB_CONFIG"):
        return Path(named).expanduser().absolute()
    folders = [Path.cwd(), *Path.cwd().parents]
    root = next((folder for folder in folders if os.path.exists(folder / ".git")), None)
    for folder in folders[: folders.index(root) + 1] if root else folders:
        for file in (folder / "toolcrib.toml", folder / "pyproject.toml"):
            if os.path.isfile(file) and (file.name == "toolcrib.toml" or _has_our_table(file)):
                if root is None and folder != folders[0]:
                    _check_owner(file)
                return file
    file = user_folder(env) / "toolcrib.toml"
    return file if os.path.isfile(file) else None


def read_config(file: Path) -> dict[str, Any]:
    table = _parse(file)
    if file.name != "pyproject.toml":
        return table
    if not isinstance(ours := follow(table, "#/tool/toolcrib"), dict):
        raise ConfigError(f"{file} has no [tool.toolcrib] table.")
    return ours


def _has_our_table(pyproject: Path) -> bool:
    # Someone else's broken file is no concern of ours unless it mentions us.
    return "toolcrib" in _text(pyproject) and "toolcrib" in _parse(pyproject).get("tool", ())


def _check_owner(file: Path) -> None:
    """Anyone can leave a file in a shared folder such as /tmp."""
    if hasattr(os, "getuid") and file.stat().st_uid not in (0, os.getuid()):
        raise ConfigError(
            f"{file} belongs to another user. If you trust it, pass it with --config."
        )


def _parse(file: Path) -> dict[str, Any]:
    import tomllib

    try:
        return dict(to_jsonable(tomllib.loads(_text(file))))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(f"{file} cannot be read as TOML: {error}.") from None
    except ValueError as error:
        raise ConfigError(f"{file} has a value that cannot be used: {error}.") from None


def _text(file: Path) -> str:
    try:
        return decode(file.read_bytes())
    except OSError as error:
        raise ConfigError(f"The configuration {file} cannot be read: {error.strerror}.") from None
    except ValueError:
        raise ConfigError(f"{file} is not text in a known encoding. Save it as UTF-8.") from None
