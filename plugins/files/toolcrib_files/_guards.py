"""The files inside the roots that are still not to be read, or not to be written."""

import contextlib
import os
import re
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
# The mark alone is only a mention, as in this line. In JSON, the line end after it is an escape.
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY( BLOCK)?-----(\s|\\[rn]){1,80}\w")
_PUBLIC_PEM = re.compile(r"-----BEGIN [A-Z ]{0,20}(CERTIFICATE|PUBLIC KEY)")


def check_not_secret(place: Place, head: str) -> None:
    """Raise ToolError if a file's name, or `head`, the start of its text, suggests a secret."""
    names = {_plain(place.path.name), _plain(Path(place.label).name)}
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
    names = map(_plain, (*place.path.parts, Path(place.label).name))
    folded = Path(str(place.path).casefold())
    own_files = (*protected, *_usual_files(roots))
    if any(name in _NEVER_WRITTEN for name in names) or any(
        folded.is_relative_to(os.path.realpath(path).casefold()) for path in own_files
    ):
        raise _protected(place)


def is_pyproject(place: Place) -> bool:
    """Return whether the file, or the link that leads to it, is a pyproject.toml."""
    return "pyproject.toml" in (_plain(place.path.name), _plain(Path(place.label).name))


def check_pyproject(place: Place, text: str) -> None:
    """Raise ToolError if this text of a pyproject.toml has a [tool.toolcrib] table."""
    import tomllib

    is_ours = "tool.toolcrib" in text
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        is_ours = "toolcrib" in tomllib.loads(text).get("tool", ())
    if is_ours:
        raise _protected(place)


def _usual_files(roots: Roots) -> Iterator[Path]:
    """Yield what is protected even without a host. Each may be a link to an ordinary name."""
    for folder in (*roots.folders, Path()):
        yield from (folder / name for name in _NEVER_WRITTEN)
    homes = os.environ.get("XDG_CONFIG_HOME"), os.environ.get("APPDATA"), "~/.config"
    for home in filter(None, homes):
        for name in ("", "toolcrib.toml", "grants.json"):
            yield Path(os.path.expanduser(home), "toolcrib", name)
    if named := os.environ.get("TOOLCRIB_CONFIG"):
        yield Path(os.path.expanduser(named))


def _plain(name: str) -> str:
    """Drop what some file systems ignore: invisible characters, case, a stream and final dots."""
    return appearance(name).casefold().partition(":")[0].rstrip(". ")


def _protected(place: Place) -> ToolError:
    return ToolError(
        f"{place.label} is protected: toolcrib's configuration, grants and lock files, and .git, "
        "are never written. Tell the user what to change there."
    )
