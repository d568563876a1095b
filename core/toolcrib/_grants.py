"""`grants.json`: the stored "always" and "never" answers to permission questions."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from toolcrib._errors import ToolcribError
from toolcrib._storage import decode, describe_error, locked, user_folder, write_atomically

_FORMAT_VERSION = 1


class GrantKey(NamedTuple):
    """May this tool perform this operation on this target?"""

    tool: str
    operation: str
    target: str


Grants = dict[GrantKey, str]  # the answer is "allow" or "deny"


def user_store(env: Mapping[str, str]) -> Path:
    """Return the store's path. It is never in a project, which could bring its own answers."""
    return user_folder(env) / "grants.json"


def records(grants: Grants) -> list[dict[str, str]]:
    """Return the answers as they are written in JSON, sorted."""
    return [question._asdict() | {"answer": answer} for question, answer in sorted(grants.items())]


class GrantStore:
    """The file of stored answers, which several processes may share."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(os.path.realpath(os.path.expanduser(path)))
        self._last_read: tuple[bytes, Grants] = (b"", {})  # one value, since threads share it

    def read(self) -> Grants:
        """Return the answers. The file is read every time, so a revocation takes effect at once.

        Raises:
            ToolcribError: The file is damaged, unreadable, or from a newer release.
        """
        last_data, grants = self._last_read
        try:
            data = self.path.read_bytes()
            if data != last_data:
                grants = _parse(decode(data).text)
                self._last_read = (data, grants)
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except (OSError, ValueError, RecursionError) as error:
            raise ToolcribError(
                f"The stored answers in {self.path} cannot be read: {describe_error(error)}. "
                "Fix the file, or move it away to start again."
            ) from None
        return grants

    def change(self, update: Callable[[Grants], Grants]) -> None:
        """Replace the answers with `update(answers)`, while other writers wait.

        Raises:
            ToolcribError: The file cannot be read or written.
        """
        try:
            with locked(self.path):
                content = {"version": _FORMAT_VERSION, "grants": records(update(self.read()))}
                write_atomically(self.path, json.dumps(content, indent=2) + "\n")
        except OSError as error:
            cause = describe_error(error)
            raise ToolcribError(f"{self.path} cannot be written: {cause}.") from None


def _parse(text: str) -> Grants:
    if not text.strip():
        return {}
    match json.loads(text):
        case {"version": int(version)} if version > _FORMAT_VERSION:
            raise ValueError(f"a newer toolcrib wrote them (format {version}), so upgrade this one")
        case {"version": int(), "grants": list(entries)}:
            return dict(_parse_entry(entry, number) for number, entry in enumerate(entries, 1))
    raise ValueError('it lacks "version" or "grants"')


def _parse_entry(entry: object, number: int) -> tuple[GrantKey, str]:
    match entry:
        case {
            "tool": str(tool),
            "operation": "read" | "write" | "execute" as operation,
            "target": str(target),
            "answer": "allow" | "deny" as answer,
        }:
            return GrantKey(tool, operation, target), answer
    raise ValueError(f"entry {number} needs a tool, an operation, a target and an answer")
