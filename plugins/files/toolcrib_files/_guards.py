"""The built-in protections: files inside the roots that must not be read, or not be written."""

import contextlib
import os
import re
import tomllib
from collections.abc import Collection, Iterator
from pathlib import Path

from toolcrib import ToolError
from toolcrib_files._names import appearance
from toolcrib_files._roots import Place, Roots

_NEVER_WRITTEN = (".git", "toolcrib.toml", "toolcrib.lock")
_SECRET_NAME = re.compile(
    r"""
    \.env([._-].*|rc|~)? | .*\.env
    | id_(rsa|dsa|ecdsa|ed25519)(_sk)? | .*\.(key|p12|pfx|ppk|jks|keystore)
    | [._]netrc | \.pgpass | \.pypirc | \.git-credentials | oauth\.sqlite3(-\w+)?
    """,
    re.VERBOSE | re.DOTALL,
)
_SAMPLE_ENDINGS = (".example", ".sample", ".template", ".dist")
# Key data must follow the BEGIN line, so that a file which only mentions the line is not a secret.
# In a JSON file, the line break between them is written as an escape.
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY( BLOCK)?-----(\s|\\[rn]){1,80}\w")
_PUBLIC_PEM = re.compile(r"-----BEGIN [A-Z ]{0,20}(CERTIFICATE|PUBLIC KEY)")


def check_not_secret(place: Place, head: str) -> None:
    """Raise ToolError if a file's name, or `head`, the start of its text, suggests a secret."""
    names = {_normalize_name(place.path.name), _normalize_name(Path(place.label).name)}
    if (
        any(_SECRET_NAME.fullmatch(name) and not name.endswith(_SAMPLE_ENDINGS) for name in names)
        or any(name.endswith(".pem") and not _PUBLIC_PEM.search(head) for name in names)
        or _PRIVATE_KEY.search(head)
    ):
        raise ToolError(
            f"{place.label} may hold secrets, so it is not read. Ask the user for what you need "
            "from it. They can also turn on the setting read_secrets."
        )


def check_writable(place: Place, roots: Roots, protected: Collection[Path]) -> None:
    """Raise ToolError for a place in .git, or one that configures toolcrib."""
    names = map(_normalize_name, (*place.path.parts, Path(place.label).name))
    folded = Path(str(place.path).casefold())
    own_files = (*protected, *_default_protected_paths(roots))
    if any(name in _NEVER_WRITTEN for name in names) or any(
        folded.is_relative_to(os.path.realpath(path).casefold()) for path in own_files
    ):
        raise _protected_error(place)


def is_pyproject(place: Place) -> bool:
    """Return whether the file, or the link that leads to it, is a pyproject.toml."""
    return "pyproject.toml" in (
        _normalize_name(place.path.name),
        _normalize_name(Path(place.label).name),
    )


def check_pyproject(place: Place, text: str) -> None:
    """Raise ToolError if this text of a pyproject.toml has a [tool.toolcrib] table."""

    configures_toolcrib = "tool.toolcrib" in text
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        configures_toolcrib = "toolcrib" in tomllib.loads(text).get("tool", ())
    if configures_toolcrib:
        raise _protected_error(place)


def _default_protected_paths(roots: Roots) -> Iterator[Path]:
    """Yield the paths that are protected even if the caller passes none in `protect`.

    Any of them may be a link to a file with an ordinary name, which is then protected too.
    """
    for folder in (*roots.folders, Path()):
        yield from (folder / name for name in _NEVER_WRITTEN)
    homes = os.environ.get("XDG_CONFIG_HOME"), os.environ.get("APPDATA"), "~/.config"
    for home in filter(None, homes):
        for name in ("", "toolcrib.toml", "grants.json"):
            yield Path(os.path.expanduser(home), "toolcrib", name)
    if named := os.environ.get("TOOLCRIB_CONFIG"):
        yield Path(os.path.expanduser(named))


def _normalize_name(name: str) -> str:
    """Remove what some file systems ignore in a name.

    That is invisible characters, letter case, an NTFS stream (`name:stream`) and trailing dots.
    """
    return appearance(name).casefold().partition(":")[0].rstrip(". ")


def _protected_error(place: Place) -> ToolError:
    return ToolError(
        f"{place.label} is protected: toolcrib's configuration, grants and lock files, and .git, "
        "are never written. Tell the user what to change there."
    )
