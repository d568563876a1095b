"""Walking the entries below a folder that match a glob."""

from collections.abc import Callable, Generator, Iterator
from typing import NamedTuple

from toolcrib import ToolError
from toolcrib_files import _disk
from toolcrib_files._globs import Glob, match_entry
from toolcrib_files._ignore import IgnoreRules
from toolcrib_files._roots import Place, Roots


class Found(NamedTuple):
    """An entry that matches.

    Attributes:
        is_ignored: Whether Git ignores it. Such entries come after all the others.
    """

    place: Place
    is_folder: bool
    is_ignored: bool


class _Visit(NamedTuple):
    """An entry that matches, or may hold entries that do."""

    place: Place
    entry: _disk.Entry
    is_match: bool
    globs_inside: set[Glob]
    rules: IgnoreRules | None  # None if the order does not depend on them


def walk(
    roots: Roots, start: Place, globs: set[Glob], check_time: Callable[[], object]
) -> Generator[Found, None, None]:
    """Yield the matches in the order of their names. With `**`, those that Git ignores come last.

    A link is left out if it leaves the roots, and is never entered.

    Args:
        check_time: Called for each entry. It raises an exception to end the walk.
    """
    is_recursive = any("**" in glob for glob in globs)
    rules = IgnoreRules.above(start) if is_recursive else None
    ignored: list[_Visit] = []
    # Ignored entries are put aside in `ignored` during the walk. Its iterator is at the bottom of
    # the stack, so they are visited last.
    stack = [iter(ignored), _visits(start, _disk.list_folder(start), globs, rules, check_time)]
    while stack:
        check_time()
        visit = next(stack[-1], None)
        if visit is None:
            stack.pop()
            continue
        place, entry = visit.place, visit.entry
        if visit.rules and visit.rules.excludes(place.path, entry.is_folder):
            ignored.append(visit._replace(rules=None))
            continue
        is_ignored = is_recursive and visit.rules is None
        if visit.is_match and not entry.is_link:
            yield Found(place, entry.is_folder, is_ignored)
        elif visit.is_match and (target := roots.resolve(place.path, place.label)):
            target = target._replace(typed_path=place.typed_path)
            yield Found(target, target.path.is_dir(), is_ignored)
        if visit.globs_inside:
            try:
                entries = _disk.list_folder(place)
            except ToolError:  # The folder is unreadable, or has just been removed.
                continue
            stack.append(_visits(place, entries, visit.globs_inside, visit.rules, check_time))


def _visits(
    folder: Place,
    entries: list[_disk.Entry],
    globs: set[Glob],
    outer_rules: IgnoreRules | None,
    check_time: Callable[[], object],
) -> Iterator[_Visit]:
    rules = outer_rules and outer_rules.inside(folder, {entry.name for entry in entries})
    for entry in entries:
        check_time()
        is_match, globs_inside = match_entry(globs, entry.name)
        if entry.is_link or not entry.is_folder:
            globs_inside = set()
        if is_match or globs_inside:
            yield _Visit(folder.child(entry.name), entry, is_match, globs_inside, rules)
