"""Tools that were given a prefix together still call each other by their plain names."""

from collections.abc import Collection, Iterable
from typing import NamedTuple


class Siblings(NamedTuple):
    """A prefix, and the names that the tools which received it had before."""

    prefix: str
    names: Collection[str]


def sibling_name(name: str, groups: Iterable[Siblings]) -> str:
    """Return the current name of the tool that a member of these groups knows as `name`.

    `groups` has an entry for each prefix that the member has received, earliest first. A sibling
    that has since been removed is still meant, so that no stranger runs in its place.
    """
    for group in groups:
        if name in group.names:
            name = group.prefix + name
    return name
