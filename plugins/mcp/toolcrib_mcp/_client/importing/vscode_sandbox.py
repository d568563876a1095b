"""VS Code's `sandboxEnabled` and `sandbox`, as rules for our own sandbox that are never looser.

VS Code lets a server read whatever is not denied. Ours can read the workspace, the system's
folders and what an amendment adds. VS Code can allow single domains. Ours has no network then.
"""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import attrs

from toolcrib_mcp._client.endpoint import Endpoint
from toolcrib_mcp._client.importing.file import Entry
from toolcrib_mcp._client.importing.variables import with_home
from toolcrib_mcp._settings import SandboxRules

_KEYS = {
    "filesystem": ("allowWrite", "denyRead", "denyWrite"),
    "network": ("allowedDomains", "deniedDomains"),
}


def with_sandbox(
    endpoint: Endpoint, entry: Entry, expand: Callable[[Any], str], workspace: Path
) -> Endpoint:
    """Return the server with the file's sandbox. An amendment adds to it, but lifts no deny rule.

    Raises:
        ValueError: A rule cannot be applied.
    """
    own, shared = _rules(entry.keys), _rules(entry.root)  # of the shared, only deny rules count
    added = endpoint.server.sandbox or SandboxRules()
    if added.network and (own["deniedDomains"] or shared["deniedDomains"]):
        raise ValueError('its sandbox has "deniedDomains", and ours allows all domains or none')

    def paths(texts: list[str]) -> list[Path]:
        return [workspace / with_home(expand(text)) for text in texts]

    denied = [*own["denyRead"], *shared["denyRead"], *own["denyWrite"], *shared["denyWrite"]]
    if any(re.search(r"[*?[]", text) for text in denied):
        raise ValueError("a deny rule of its sandbox has a wildcard, which ours cannot apply")
    hidden = paths([*own["denyRead"], *shared["denyRead"]])
    read_only = paths([*own["denyWrite"], *shared["denyWrite"]])
    wanted = [*filter(os.path.exists, paths(own["allowWrite"])), *added.write]
    write = _outside(wanted, [*hidden, *read_only])
    read = [*_unless_home(workspace), *added.read, *(path for path in wanted if path not in write)]
    rules = SandboxRules(read=_outside(read, hidden), write=write, network=added.network)
    return attrs.evolve(
        endpoint,
        server=attrs.evolve(endpoint.server, sandbox=rules),
        hidden_paths=hidden,
        read_only_paths=read_only,
        sandbox_notes=_notes(own, paths(own["allowWrite"]), has_network=added.network),
    )


def _rules(table: dict[str, Any]) -> dict[str, list[str]]:
    """Return each list of a table's `sandbox`. An unknown key may restrict, so it is refused."""
    rules: dict[str, list[str]] = {key: [] for keys in _KEYS.values() for key in keys}
    for section, lists in _items(table.get("sandbox"), _KEYS):
        for key, texts in _items(lists, _KEYS[section]):
            if not isinstance(texts, list) or not all(isinstance(each, str) for each in texts):
                raise ValueError(f'the "{key}" of its sandbox must be a list of texts')
            rules[key] = texts
    return rules


def _items(value: Any, known: Iterable[str]) -> Iterable[tuple[str, Any]]:
    if not isinstance(value, dict | None):
        raise ValueError('its "sandbox", and each section of that, must be an object')
    if unknown := sorted((value or {}).keys() - set(known)):
        raise ValueError(f'toolcrib does not know the key "{unknown[0]}" of its sandbox')
    return (value or {}).items()


def _outside(paths: Iterable[Path], folders: Sequence[Path]) -> list[Path]:
    real = [os.path.realpath(folder) for folder in folders]
    return [p for p in paths if not any(map(Path(os.path.realpath(p)).is_relative_to, real))]


def _unless_home(workspace: Path) -> list[Path]:
    """A working folder that holds the whole home folder is no workspace."""
    return [workspace] if _outside([Path(os.path.expanduser("~"))], [workspace]) else []


def _notes(own: dict[str, list[str]], writable: list[Path], *, has_network: bool) -> list[str]:
    notes = [
        f'cannot write in {path}: that "allowWrite" path does not exist.'
        for path in writable
        if not os.path.exists(path)
    ]
    if own["allowedDomains"] and not has_network:
        notes.append(
            'has no network, because the sandbox cannot keep it to its "allowedDomains". '
            "To allow all domains, give it sandbox.network = true in toolcrib.toml."
        )
    return notes
