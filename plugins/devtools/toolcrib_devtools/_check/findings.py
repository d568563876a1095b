"""The problems that `toolcrib check` reports."""

from typing import NamedTuple

ERROR = "error"
WARNING = "warning"
NOTE = "note"
LEVELS = (ERROR, WARNING, NOTE)  # the most serious first


class Finding(NamedTuple):
    """One problem and how to fix it. `tool` is None if it concerns the whole plugin."""

    level: str
    tool: str | None
    problem: str
    fix: str

    def as_json(self) -> dict[str, str | None]:
        """Return the finding as `--json` prints it, where the key for the fix is "mend"."""
        return {"level": self.level, "tool": self.tool, "problem": self.problem, "mend": self.fix}
