"""What an operator can choose."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import attrs
from annotated_types import Gt


@attrs.frozen(kw_only=True)
class Settings:
    roots: Annotated[Sequence[Path] | None, "The folders that the tools may touch"] = None
    read_only: Annotated[bool, "Leave out writing and editing"] = False
    single_tool: Annotated[bool, "Give file_operation instead of the five tools"] = False
    read_secrets: Annotated[bool, "Let .env files and private keys be read"] = False
    search_timeout: Annotated[float, Gt(0), "Seconds for one search or listing"] = 10
    encoding: Annotated[str, "Of text that has no byte order mark and is not UTF-8"] = attrs.field(
        default="cp1252"
    )

    @encoding.validator
    def _is_known(self, _: object, encoding: str) -> None:
        with contextlib.suppress(LookupError, UnicodeError):
            if b"a\n".decode(encoding) == "a\n":
                return
        raise ValueError("encoding must be one that extends ASCII, such as cp1252 or shift_jis")
