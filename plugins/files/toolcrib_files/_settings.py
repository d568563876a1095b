"""The plugin's settings."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import attrs
from annotated_types import Gt


@attrs.frozen(kw_only=True)
class Settings:
    """Settings of the files plugin: which folders the tools can reach, and what they may do there.

    Raises:
        ValueError: `encoding` is unknown, or is not compatible with ASCII.
    """

    roots: Annotated[
        Sequence[Path] | None, "The folders that the tools can reach. Default: the working folder"
    ] = None
    read_only: Annotated[bool, "Leave out the tools that write and edit"] = False
    single_tool: Annotated[bool, "Provide only file_operation instead of the five tools"] = False
    read_secrets: Annotated[bool, "Allow .env files and private keys to be read"] = False
    search_timeout: Annotated[
        float, Gt(0), "The time limit for a search or a listing, in seconds"
    ] = 10
    encoding: Annotated[
        str, "The encoding of text that has no byte order mark and is not UTF-8"
    ] = attrs.field(default="cp1252")

    @encoding.validator
    def _check_encoding(self, _: object, encoding: str) -> None:
        with contextlib.suppress(LookupError, UnicodeError):
            if b"a\n".decode(encoding) == "a\n":
                return
        raise ValueError("encoding must be one that extends ASCII, such as cp1252 or shift_jis")
