"""Translating VS Code's sandbox rules into rules for toolcrib's sandbox.

The result is never less strict than the original. VS Code lets a server read whatever is not
denied, whereas toolcrib allows only the workspace, the system's folders and what an override adds.
VS Code can allow individual domains, whereas toolcrib turns the network off in that case.
"""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import attrs

from toolcrib_mcp._client.endpoint import Endpoint
from toolcrib_mcp._client.importing.file import Entry
from toolcrib_mcp._client.importing.variables import expand_home
from toolcrib_mcp._settings import SandboxRules

_KEYS = {
    "filesystem": ("allowWrite", "denyRead", "denyWrite"),
    "network": ("allowedDomains", "deniedDomains"),
}


def with_sandbox(
    endpoint: Endpoint, entry: Entry, expand: Callable[[Any], str], workspace: Path
) -> Endpoint:
    """Return the endpoint with the file's sandbox rules.

    An override can allow more, but cannot lift a deny rule.

    Raises:
        ValueError: A rule cannot be applied.
    """
    own = _rules(entry.keys)
    shared = _rules(entry.root)  # As in VS Code, only its deny rules apply.
    override = endpoint.server.sandbox or SandboxRules()
    if override.network and (own["deniedDomains"] or shared["deniedDomains"]):
        raise ValueError('its sandbox has "deniedDomains", and toolcrib allows all domains or none')

    def paths(texts: list[str]) -> list[Path]:
        return [workspace / expand_home(expand(text)) for text in texts]

    denied = [*own["denyRead"], *shared["denyRead"], *own["denyWrite"], *shared["denyWrite"]]
    if any(re.search(r"[*?[]", text) for text in denied):
        raise ValueError("a deny rule of its sandbox has a wildcard, which toolcrib cannot apply")
    hidden = paths([*own["denyRead"], *shared["denyRead"]])
    read_only = paths([*own["denyWrite"], *shared["denyWrite"]])
    requested_writes = [*filter(os.path.exists, paths(own["allowWrite"])), *override.write]
    write = _outside(requested_writes, [*hidden, *read_only])
    refused_writes = [path for path in requested_writes if path not in write]
    read = [*_unless_home(workspace), *override.read, *refused_writes]
    rules = SandboxRules(read=_outside(read, hidden), write=write, network=override.network)
    return attrs.evolve(
        endpoint,
        server=attrs.evolve(endpoint.server, sandbox=rules),
        hidden_paths=hidden,
        read_only_paths=read_only,
        sandbox_notes=_notes(own, paths(own["allowWrite"]), has_network=override.network),
    )


def _rules(table: dict[str, Any]) -> dict[str, list[str]]:
    """Return the lists in a table's `sandbox`. An unknown key raises, because it may restrict."""
    rules: dict[str, list[str]] = {key: [] for keys in _KEYS.values() for key in keys}
    for section, lists in _items(table.get("sandbox"), _KEYS):
        for key, texts in _items(lists, _KEYS[section]):
            if not isinstance(texts, list) or not all(isinstance(each, str) for each in texts):
                raise ValueError(f'the "{key}" of its sandbox must be a list of strings')
            rules[key] = texts
    return rules


def _items(value: Any, known: Iterable[str]) -> Iterable[tuple[str, Any]]:
    if not isinstance(value, dict | None):
        raise ValueError('its "sandbox", and each section of that, must be an object')
    if unknown := sorted((value or {}).keys() - set(known)):
        raise ValueError(f'toolcrib does not know the key "{unknown[0]}" of its sandbox')
    return (value or {}).items()


def _outside(paths: Iterable[Path], folders: Sequence[Path]) -> list[Path]:
    """Return the paths that are in none of the folders, after following symbolic links."""
    real = [os.path.realpath(folder) for folder in folders]
    return [p for p in paths if not any(map(Path(os.path.realpath(p)).is_relative_to, real))]


def _unless_home(workspace: Path) -> list[Path]:
    """Return the workspace in a list, or an empty list if it contains the whole home folder."""
    return [workspace] if _outside([Path(os.path.expanduser("~"))], [workspace]) else []


def _notes(own: dict[str, list[str]], writable: list[Path], *, has_network: bool) -> list[str]:
    """Return a warning for each rule that toolcrib applies more strictly than VS Code."""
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
