"""The plugin's settings."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import attrs
from annotated_types import Gt


class _Url:
    """A schema constraint: text that matches `pattern` stays a string, and is not made a path."""

    pattern = r"^\s*[A-Za-z][A-Za-z0-9+]+://"


def is_url(source: str | Path) -> bool:
    """Return whether a value of the setting `databases` is a URL rather than a path."""
    return isinstance(source, str) and re.match(_Url.pattern, source) is not None


@attrs.frozen(kw_only=True)
class Settings:
    """Settings of the database plugin: the databases, which are writable, and limits on queries.

    Raises:
        ValueError: `writable` has a name that is not in `databases`, or a database is neither a
            `postgresql://` URL nor a path.
    """

    databases: Annotated[
        Mapping[str, Annotated[str, _Url()] | Path],
        "For each name, a PostgreSQL URL or the path of a SQLite file",
    ] = attrs.field(repr=False)
    writable: Annotated[Sequence[str], "The names of the databases that a query may change"] = ()
    max_rows: Annotated[int, Gt(0), "The most rows that one query returns"] = 500
    max_timeout: Annotated[
        int, Gt(0), "The longest timeout that a model may ask for, in seconds"
    ] = 300

    def __attrs_post_init__(self) -> None:
        if isinstance(self.writable, str) or not set(self.writable) <= set(self.databases):
            raise ValueError("writable must list names that are in databases")
        for name, source in self.databases.items():
            # Any other connection string would be treated as a path, and errors would then show
            # its password.
            is_address = is_url(source) or re.search(r"\b(jdbc:|(dbname|password) *=)", str(source))
            if is_address and not re.match(r"\s*postgres(ql)?://", str(source)):
                raise ValueError(
                    f'"{name}" must be a postgresql:// URL, or the plain path of a SQLite file'
                )
