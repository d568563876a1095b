"""The file of answers that hold always."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from toolcrib._errors import ToolcribError
from toolcrib._storage import decode, locked, replace, user_folder

_FORMAT_VERSION = 1


class Question(NamedTuple):
    tool: str
    operation: str
    target: str


Grants = dict[Question, str]  # to "allow" or "deny"


def user_store(env: Mapping[str, str]) -> Path:
    """Never in a project, where a repository could bring answers of its own."""
    return user_folder(env) / "grants.json"


def records(grants: Grants) -> list[dict[str, str]]:
    return [question._asdict() | {"answer": answer} for question, answer in sorted(grants.items())]


class GrantStore:
    """Read at every question, so that a change by another process holds at once."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(os.path.realpath(os.path.expanduser(path)))
        self._last: tuple[bytes, Grants] = b"", {}

    def read(self) -> Grants:
        try:
            data, last = self.path.read_bytes(), self._last
            if data != last[0]:
                last = self._last = data, _parse(decode(data))
            return last[1]
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except (OSError, ValueError, RecursionError) as error:
            raise ToolcribError(
                f"The stored answers in {self.path} cannot be read: {_cause(error)}. "
                "Mend the file, or move it away to start afresh."
            ) from None

    def change(self, changed: Callable[[Grants], Grants]) -> None:
        try:
            with locked(self.path):
                content = {"version": _FORMAT_VERSION, "grants": records(changed(self.read()))}
                replace(self.path, json.dumps(content, indent=2) + "\n")
        except OSError as error:
            raise ToolcribError(f"{self.path} cannot be written: {_cause(error)}.") from None


def _parse(text: str) -> Grants:
    match json.loads(text) if text.strip() else {"version": _FORMAT_VERSION, "grants": []}:
        case {"version": int(version)} if version > _FORMAT_VERSION:
            raise ValueError(f"a newer toolcrib wrote them (format {version}), so upgrade this one")
        case {"version": int(), "grants": list(entries)}:
            return dict(_entry(entry, number) for number, entry in enumerate(entries, 1))
    raise ValueError('it lacks "version" or "grants"')


def _entry(entry: object, number: int) -> tuple[Question, str]:
    match entry:
        case {
            "tool": str(tool),
            "operation": "read" | "write" | "execute" as operation,
            "target": str(target),
            "answer": "allow" | "deny" as answer,
        }:
            return Question(tool, operation, target), answer
    raise ValueError(f"entry {number} needs a tool, an operation, a target and an answer")


def _cause(error: Exception) -> object:
    return getattr(error, "strerror", None) or error
