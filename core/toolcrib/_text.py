"""Small helpers for the wording of messages."""

import functools
import re
from collections.abc import Iterable

_MOST_NAMES_LISTED = 40
_LONGEST_NAME = 1000


def clip(text: str, limit: int | None) -> str:
    """Keep the head and the tail of a long text, and say how much was cut."""
    if limit is None or len(text) <= limit:
        return text
    half = max(limit - 40, limit // 2) // 2  # the notice takes about 40 characters
    cut = len(text) - 2 * half
    return f"{text[:half]}\n[... {cut:,} characters cut ...]\n{text[half + cut :]}"


def shorten(text: str, limit: int = 80) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def visible(text: str) -> str:
    """One line in which nothing hides: line ends and invisible characters are escapes too."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


@functools.lru_cache(maxsize=4096)
def _without_style(name: str) -> str:
    """What `max_results`, `maxResults` and `Max Results` share. `A-` is not `A`, nor `1.5` `15`."""

    def between_words(gap: re.Match[str]) -> str:
        before, after = gap.string[gap.start() - 1], gap.string[gap.end()]
        return gap[0].replace("_", "-") if before.isdigit() and after.isdigit() else ""

    gaps = r"(?<=[^\W_])(?:_+|[ .-])(?=[^\W_])"
    return re.sub(gaps, between_words, name.strip()).casefold()


def same_but_for_style(name: str, names: Iterable[str]) -> str | None:
    """The one of the names that differs only in case or style, if there is just one."""
    if len(name) > _LONGEST_NAME:
        return None
    plain = _without_style(name)
    matches = {known for known in names if _without_style(known) == plain}
    return matches.pop() if len(matches) == 1 else None


def close_names(name: str, names: Iterable[str]) -> list[str]:
    import difflib

    by_lower = {known.lower(): known for known in names}
    return [by_lower[match] for match in difflib.get_close_matches(name[:200].lower(), by_lower)]


def suggest(name: str, names: Iterable[str], label: str) -> str:
    """Sentences that offer the names close to a wrong one, then all of them if they are few."""
    known = list(names)
    close = " or ".join(f'"{match}"' for match in close_names(name, known))
    hint = f"Did you mean {close}? " if close else ""
    if len(known) > _MOST_NAMES_LISTED:
        return hint.strip() or f"None of the {len(known):,} {label} has a name like it."
    return f"{hint}{label.capitalize()}: {', '.join(known) or 'none'}."


def describe_exception(exception: BaseException) -> str:
    """The exception's type and message, even if its own `__str__` is broken."""
    try:
        message = str(exception)
        if isinstance(exception, BaseExceptionGroup):
            message = "; ".join(map(describe_exception, exception.exceptions))
    except Exception:
        message = ""
    name = type(exception).__name__
    return f"{name}: {message}" if message else name
