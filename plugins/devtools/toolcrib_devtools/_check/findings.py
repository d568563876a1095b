"""What a check has found."""

from typing import NamedTuple

ERROR, WARNING, NOTE = "error", "warning", "note"


class Finding(NamedTuple):
    level: str
    tool: str | None
    problem: str
    mend: str
