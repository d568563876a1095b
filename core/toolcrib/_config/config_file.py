"""Finding and reading the configuration file."""

import logging
import os
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from toolcrib._errors import ConfigError
from toolcrib._sandbox.placeholders import PYPROJECT_MARK, is_placeholder
from toolcrib._schema import follow
from toolcrib._schema.encoding import encode_exactly
from toolcrib._storage import LEGACY_ENCODING, Decoded, decode, user_folder

_ERROR_POSITION = re.compile(r"\(at line (\d+), column (\d+)\)$")
_NOT_PLAIN_ASCII = re.compile(r"[^\t -~]")
_START_OF_WORD = re.compile(r"[A-Za-z0-9_.+-]*")

_log = logging.getLogger("toolcrib")


def find_config(path: Path | None, env: Mapping[str, str]) -> Path | None:
    """Return the named file, else the nearest up to the repository's root, else the user's own."""
    if named := path or env.get("TOOLCRIB_CONFIG"):
        return Path(named).expanduser().absolute()
    folders = [Path.cwd(), *Path.cwd().parents]
    root = next((folder for folder in folders if _is_repository(folder)), None)
    if root is not None:
        folders = folders[: folders.index(root) + 1]
    for folder in folders:
        if file := _config_in(folder):
            if root is None and folder != folders[0]:
                _check_owner(file)
            return file
    file = user_folder(env) / "toolcrib.toml"
    return file if os.path.isfile(file) else None


def read_config(file: Path) -> dict[str, Any]:
    """Return the table of a `toolcrib.toml`, or `[tool.toolcrib]` of a `pyproject.toml`."""
    text, encoding = _decode(file, _read(file))
    table = _parse(file, text)
    if encoding == LEGACY_ENCODING:
        _log.warning(
            "%s is not UTF-8, so it was read as Windows-1252 (cp1252). Save it as UTF-8.", file
        )
    if file.name != "pyproject.toml":
        return table
    ours = follow(table, "#/tool/toolcrib")
    if not isinstance(ours, dict):
        raise ConfigError(f"{file} has no [tool.toolcrib] table.")
    return ours


def _is_repository(folder: Path) -> bool:
    return os.path.exists(folder / ".git") and not is_placeholder(folder / ".git")


def _config_in(folder: Path) -> Path | None:
    own, pyproject = folder / "toolcrib.toml", folder / "pyproject.toml"
    if os.path.isfile(own):
        return own
    if not os.path.isfile(pyproject) or not _has_our_table(pyproject):
        return None
    if os.path.lexists(folder / PYPROJECT_MARK):
        raise ConfigError(
            f"{pyproject} appeared while a sandboxed program could write there. If you trust its "
            f"[tool.toolcrib] table, remove the folder {PYPROJECT_MARK} beside it."
        )
    return pyproject


def _has_our_table(pyproject: Path) -> bool:
    """Another tool's file may be broken. That is an error only if the file mentions toolcrib."""
    data = _read(pyproject)
    if b"toolcrib" not in data.replace(b"\0", b""):  # UTF-16 and UTF-32 pad letters with zeros
        return False
    table = _parse(pyproject, _decode(pyproject, data).text)
    return follow(table, "#/tool/toolcrib") is not None


def _check_owner(file: Path) -> None:
    """Refuse another user's file, since anyone can leave one in a shared folder such as /tmp."""
    if hasattr(os, "getuid") and file.stat().st_uid not in (0, os.getuid()):
        raise ConfigError(
            f"{file} belongs to another user. If you trust it, pass it with --config."
        )


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise ConfigError(f"The configuration {file} cannot be read: {error.strerror}.") from None


def _decode(file: Path, data: bytes) -> Decoded:
    try:
        return decode(data)
    except ValueError as error:
        raise ConfigError(f"{file} cannot be read: {error}. Save it as UTF-8.") from None


def _parse(file: Path, text: str) -> dict[str, Any]:
    try:
        return dict(encode_exactly(tomllib.loads(text)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = _name_misleading_character(text, str(error))
        raise ConfigError(f"{file} cannot be read as TOML: {error}.{hint}") from None
    except ValueError as error:
        raise ConfigError(f"{file} has a value that cannot be used: {error}.") from None


def _name_misleading_character(text: str, message: str) -> str:
    """Return a sentence about an invisible or look-alike character near a syntax error, or ""."""
    lines = dict(enumerate(text.split("\n"), 1))
    if position := _ERROR_POSITION.search(message):
        number, column = map(int, position.groups())
        line = lines[number]
        # The error points at the start of a faulty word, and the character may be inside it.
        word = _START_OF_WORD.match(line, column - 1)
        if word and _NOT_PLAIN_ASCII.match(line, word.end()):
            return _describe_character(line[word.end()], number, word.end() + 1)
        lines = {number: line}
    # The cause may be elsewhere, such as a curly quote that was meant to close a string.
    for number, line in lines.items():
        for match in _NOT_PLAIN_ASCII.finditer(line):
            if not match[0].isalpha() and not line.lstrip().startswith("#"):
                return _describe_character(match[0], number, match.start() + 1)
    return ""


def _describe_character(character: str, line: int, column: int) -> str:
    name = unicodedata.name(character, "a character without a name")
    return (
        f" Line {line}, column {column} has U+{ord(character):04X} ({name}). "
        "If it is not meant to be there, delete it or type the plain ASCII character."
    )
