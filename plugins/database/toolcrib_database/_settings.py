"""What an operator can choose."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import attrs
from annotated_types import Gt


class _Url:
    """Marks the text that is not to be read as a path."""

    pattern = r"^\s*[A-Za-z][A-Za-z0-9+]+://"


def is_url(source: str | Path) -> bool:
    return isinstance(source, str) and re.match(_Url.pattern, source) is not None


@attrs.frozen(kw_only=True)
class Settings:
    databases: Annotated[
        Mapping[str, Annotated[str, _Url()] | Path],
        "For each name, a PostgreSQL URL or a SQLite file",
    ] = attrs.field(repr=False)
    writable: Annotated[Sequence[str], "The databases that a query may change"] = ()
    max_rows: Annotated[int, Gt(0), "How many rows a query gives at most"] = 500
    max_timeout: Annotated[int, Gt(0), "The most seconds that a model may ask for"] = 300

    def __attrs_post_init__(self) -> None:
        if isinstance(self.writable, str) or {*self.writable} - {*self.databases}:
            raise ValueError("writable must list names that are in databases")
        for name, source in self.databases.items():
            # Taken for a file's name, another kind of address would show its password in errors.
            is_address = is_url(source) or re.search(r"\b(jdbc:|(dbname|password) *=)", str(source))
            if is_address and not re.match(r"\s*postgres(ql)?://", str(source)):
                raise ValueError(
                    f'"{name}" must be a postgresql:// URL, or the plain path of a SQLite file'
                )
