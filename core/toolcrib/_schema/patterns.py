"""Matching a schema's regular expressions in bounded time.

jsonschema-rs holds the GIL while it matches, and cannot be interrupted. So it gets only the matches
that are certain to be quick. The others go to the `regex` package, which releases the GIL and takes
a timeout.
"""

import contextlib
import functools
import math
import re
import time
from typing import Any

import jsonschema_rs

from toolcrib._schema.budget import checkpoint, is_in_worker_thread, require_worker_thread
from toolcrib._schema.wording import ArgumentsError
from toolcrib._text import shorten

# A pattern without lookaround or backreferences takes at most about 10 ns for each step, where the
# steps are the text's length times the pattern's. Any other may run natively only on a short text,
# with a limit on backtracking.
_LINEAR_ENGINE = jsonschema_rs.RegexOptions()
_MAX_STEPS_ON_LOOP = 1_000_000
_MAX_STEPS_IN_THREAD = 10_000_000
_BACKTRACKING_ENGINE = jsonschema_rs.FancyRegexOptions(backtrack_limit=5000, size_limit=200_000)
_SHORT_TEXT = 500

# The time allowed for one match in the `regex` package.
_BASE_SECONDS = 1
_SECONDS_PER_CHARACTER = 1e-6

# What jsonschema-rs means by these, following ECMA-262, where Python means something else.
_WORD = "A-Za-z0-9_"
_SPACE = r"\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_ESCAPES = {
    r"\d": "[0-9]",
    r"\D": "[^0-9]",
    r"\w": f"[{_WORD}]",
    r"\W": f"[^{_WORD}]",
    r"\s": f"[{_SPACE}]",
    r"\S": f"[^{_SPACE}]",
}
_ESCAPE = r"\\[pPux]\{[^}]*\}|\\k<\w+>|\\c[A-Za-z]|\\."
_TOKEN = re.compile(rf"{_ESCAPE}|\[\^?+\]?(?:\\.|[^\]\\])*\]|[.$]", re.DOTALL)
_TOKEN_IN_A_CLASS = re.compile(rf"{_ESCAPE}|[\[&|~]|(?<=[^^]-)-", re.DOTALL)


class SlowPatternError(ArgumentsError):
    """A text could not be matched against a pattern in the time allowed."""

    def __init__(self, pattern: str, text: str) -> None:
        super().__init__(
            f"the text {shorten(text, 60)!r} could not be checked against the pattern "
            f"{shorten(pattern, 200)} in time. It probably does not match; send a shorter text "
            "that does"
        )


def is_pattern(pattern: str) -> bool:
    """Return whether the validator accepts this regular expression."""
    return _compile_natively(pattern, None) is not None


def matches(pattern: str, text: str) -> bool:
    """Return whether the pattern matches anywhere in the text.

    Raises:
        SlowPatternError: It took longer than a second, plus a second for each million characters.
    """
    verdict = match_natively(pattern, text)
    if verdict is not None:
        return verdict
    require_worker_thread()
    seconds = _BASE_SECONDS + _SECONDS_PER_CHARACTER * len(text)
    compiled = _compile(pattern)
    # `regex` counts the CPU time of the whole process. If other threads used most of it, try again.
    timeout = seconds
    started = time.thread_time()
    with contextlib.suppress(MemoryError):
        while time.thread_time() - started < seconds / 2:
            checkpoint()
            try:
                return compiled.search(text, timeout=timeout, concurrent=True) is not None
            except TimeoutError:
                timeout *= 2
    raise SlowPatternError(pattern, text)


def is_cheap(pattern: str, length: int) -> bool:
    """Return whether the pattern is certain to be quick on any text of this length."""
    max_steps = _MAX_STEPS_IN_THREAD if is_in_worker_thread() else _MAX_STEPS_ON_LOOP
    return _steps_per_character(pattern) * max(length, 1) <= max_steps


@functools.lru_cache(maxsize=2048)
def _steps_per_character(pattern: str) -> float:
    """Overestimate the pattern's length with its counted repeats, such as `{1,20}`, written out."""
    if _compile_natively(pattern, _LINEAR_ENGINE) is None:
        return math.inf
    counts = [max(int(count), 1) for count in re.findall(r"(\d+),?\}", pattern)]
    may_be_nested = "){" in pattern or "}{" in pattern
    return len(pattern) * math.prod(counts) if may_be_nested else len(pattern) + sum(counts)


def match_natively(pattern: str, text: str) -> bool | None:
    """Return whether the pattern matches, or None if jsonschema-rs cannot tell quickly."""
    validator = None
    if is_cheap(pattern, len(text)):
        validator = _compile_natively(pattern, _LINEAR_ENGINE)
    elif len(text) <= _SHORT_TEXT:
        validator = _compile_natively(pattern, _BACKTRACKING_ENGINE)
    if validator is None:
        return None
    try:
        validator.validate(text)
    except jsonschema_rs.ValidationError as error:
        is_mismatch = isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Pattern)
        return False if is_mismatch else None
    return True


@functools.lru_cache(maxsize=2048)
def _compile_natively(pattern: str, engine: Any) -> jsonschema_rs.Validator | None:
    try:
        return jsonschema_rs.validator_for({"pattern": pattern}, pattern_options=engine)
    except ValueError:
        return None


@functools.lru_cache(maxsize=256)
def _compile(pattern: str) -> Any:
    import regex  # rarely needed

    flags = "".join(re.findall(r"^\(\?([a-z]+)\)", pattern))
    replacements = {r"\z": r"\Z"}
    if "s" not in flags:
        replacements["."] = r"[^\n\r\u2028\u2029]"
    if "m" not in flags:
        replacements["$"] = r"\Z"

    def translate(match: re.Match[str]) -> str:
        token = match[0]
        if token in replacements:
            return replacements[token]
        if token.startswith("["):
            return "[" + _TOKEN_IN_A_CLASS.sub(_translate_in_a_class, token[1:])
        return _translate_escape(token)

    try:  # version 1 of the syntax can nest one character class in another
        return regex.compile("(?V1-f)" + _TOKEN.sub(translate, pattern))
    except regex.error as error:
        raise ArgumentsError(
            f"a text of this length cannot be checked against the pattern {pattern} ({error})"
        ) from None


def _translate_in_a_class(match: re.Match[str]) -> str:
    token = match[0]
    return _translate_escape(token) if token.startswith("\\") else f"\\{token}"


def _translate_escape(token: str) -> str:
    if token.startswith((r"\u{", r"\x{")):
        return f"\\U{int(token[3:-1], 16):08x}"
    if token.startswith(r"\k<"):
        return rf"\g{token[2:]}"
    if token.startswith(r"\c") and len(token) == 3:
        return f"\\x{ord(token[2]) % 32:02x}"
    return _ESCAPES.get(token, token)
