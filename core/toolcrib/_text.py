"""Small helpers for the wording of messages."""

import collections
import heapq
import re
from collections.abc import Collection, Iterable

_MAX_NAMES_LISTED = 40
_MAX_NAMES_COMPARED = 40  # difflib takes about 0.1 ms for each
_MAX_NAME_LENGTH = 1000
_WORD_GAP = re.compile(r"(?<=[^\W_])(?:_+|[ .-])(?=[^\W_])")


def clip(text: str, limit: int | None) -> str:
    """Keep the head and the tail of a long text, and say how much was cut."""
    if limit is None or len(text) <= limit:
        return text
    half = max(limit - 40, limit // 2) // 2  # the notice takes about 40 characters
    cut = len(text) - 2 * half
    return f"{text[:half]}\n[... {cut:,} characters cut ...]\n{text[half + cut :]}"


def shorten(text: str, limit: int = 80) -> str:
    """Keep the start of a long text, and end it with `...`."""
    return text if len(text) <= limit else text[: limit - 3] + "..."


def visible(text: str) -> str:
    """Return the text on one line, with line breaks and invisible characters as escapes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def match_ignoring_style(name: str, names: Iterable[str]) -> str | None:
    """Return the one name that differs from `name` only in case or word separators, or None."""
    if len(name) > _MAX_NAME_LENGTH:
        return None
    letters = _without_separators(name)
    candidates = (known for known in names if _without_separators(known) == letters)
    plain = _without_style(name)
    matches = {known for known in candidates if _without_style(known) == plain}
    return matches.pop() if len(matches) == 1 else None


def _without_separators(name: str) -> str:
    """A quick, rough form of `_without_style`, which only rules names out."""
    joined = name.replace("_", "").replace("-", "").replace(".", "").replace(" ", "")
    return joined.strip().casefold()


def _without_style(name: str) -> str:
    """Return what `max_results`, `maxResults` and `Max Results` have in common.

    Separators count at either end and between digits: `A-` is not `A`, and `1.5` is not `15`.
    """

    def replace_gap(gap: re.Match[str]) -> str:
        before, after = gap.string[gap.start() - 1], gap.string[gap.end()]
        return gap[0].replace("_", "-") if before.isdigit() and after.isdigit() else ""

    return _WORD_GAP.sub(replace_gap, name.strip()).casefold()


def close_names(name: str, names: Iterable[str]) -> list[str]:
    """Return up to three names that resemble `name`, the closest first."""
    import difflib  # only error messages need it

    wanted = name[:200].lower()
    by_lower_case = {known.lower(): known for known in names}
    matches = difflib.get_close_matches(wanted, _shortlist(wanted, by_lower_case))
    return [by_lower_case[match] for match in matches]


def _shortlist(name: str, names: Collection[str]) -> list[str]:
    """Return the names that share the most pairs of adjacent characters with `name`."""
    if len(names) <= _MAX_NAMES_COMPARED:
        return list(names)
    shared = collections.Counter[str]()
    for pair in sorted({name[start : start + 2] for start in range(min(len(name), 64))}):
        containing = [known for known in names if pair in known]
        if len(containing) < len(names):  # a pair that all names have tells them nothing apart
            shared.update(containing)
    return heapq.nlargest(
        _MAX_NAMES_COMPARED, names, key=lambda known: (shared[known], -abs(len(known) - len(name)))
    )


def suggest(name: str, names: Iterable[str], label: str) -> str:
    """Return sentences that offer the names close to a wrong one, and all names if they are few."""
    known = list(names)
    close = " or ".join(f'"{match}"' for match in close_names(name, known))
    hint = f"Did you mean {close}? " if close else ""
    if len(known) > _MAX_NAMES_LISTED:
        return hint.strip() or f"None of the {len(known):,} {label} has a name like it."
    return f"{hint}{label.capitalize()}: {', '.join(known) or 'none'}."


def describe_exception(exception: BaseException) -> str:
    """Return an exception's type and message, even if its own `__str__` is broken."""
    try:
        message = str(exception)
        if isinstance(exception, BaseExceptionGroup):
            message = "; ".join(map(describe_exception, exception.exceptions))
    except Exception:
        message = ""
    name = type(exception).__name__
    return f"{name}: {message}" if message else name
