"""Noticing that a plugin was made for another version of toolcrib.

An installer checks this, but it can be forced. The core does not depend on `packaging`, so only
what plugins really declare is judged: comparisons of plain release numbers, as in `>=0.2,<1`. A
requirement with an environment marker, and any comparison with a pre-release, is passed over.
"""

import functools
import importlib.metadata
import operator
import re
from collections.abc import Callable

from toolcrib._plugins.records import Plugin

Release = tuple[int, ...]

_NUMBERS = r"\d{1,18}(?:\.\d{1,18})*"
_REQUIREMENT = re.compile(r"toolcrib\s*(?:\[[^]]*\])?\s*\(?([<>=!~][^;()]*)\)?", re.IGNORECASE)
_CLAUSE = re.compile(rf"([<>]=?|[=!~]=)\s*v?({_NUMBERS})(\.\*)?")
_COMPARISONS: dict[str, Callable[[Release, Release], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}


def version_conflict(plugin: Plugin) -> str | None:
    """Return a sentence if the plugin's distribution excludes this version of toolcrib."""
    for requirement in plugin.package_requirements:
        match = _REQUIREMENT.fullmatch(requirement.strip())
        if match is None or (installed := _installed_version()) is None:
            continue
        clauses = [clause.strip() for clause in match[1].split(",")]
        if any(_excludes(clause, installed) for clause in clauses):
            return (
                f"{plugin.package.name} {plugin.package.version} requires "
                f"toolcrib{','.join(clauses)}, but toolcrib {installed} is installed."
            )
    return None


@functools.cache
def _installed_version() -> str | None:
    try:
        return importlib.metadata.version("toolcrib")
    except importlib.metadata.PackageNotFoundError:  # it runs from a copy of its source
        return None


def _excludes(clause: str, installed: str) -> bool:
    """Return True only if it is certain that a clause, such as `>=2`, excludes the version."""
    parsed = _CLAUSE.fullmatch(clause)
    release = re.match(_NUMBERS, installed)
    if parsed is None or release is None:
        return False
    comparison, numbers, wildcard = parsed.groups()
    wanted, actual = _release(numbers), _release(release[0])
    length = len(wanted)
    padded_length = max(length, len(actual))
    wanted, actual = _padded(wanted, padded_length), _padded(actual, padded_length)

    if wildcard:
        return not _COMPARISONS.get(comparison, operator.ge)(actual[:length], wanted[:length])
    if actual == wanted and release[0] != installed:
        return False  # it depends on the suffix, as in 2.0rc1
    if comparison == "~=":
        return actual < wanted or actual[: length - 1] != wanted[: length - 1]
    return not _COMPARISONS[comparison](actual, wanted)


def _release(numbers: str) -> Release:
    return tuple(map(int, numbers.split(".")))


def _padded(release: Release, length: int) -> Release:
    return release + (0,) * (length - len(release))
