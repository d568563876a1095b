"""What a check has found."""

from typing import NamedTuple

ERROR, WARNING, NOTE = "error", "warning", "note"


class Finding(NamedTuple):
    """One problem and how to fix it. `tool` is None if it concerns the whole plugin."""

    level: str
    tool: str | None
    problem: str
    fix: str

    def as_json(self) -> dict[str, str | None]:
        return {"level": self.level, "tool": self.tool, "problem": self.problem, "mend": self.fix}
