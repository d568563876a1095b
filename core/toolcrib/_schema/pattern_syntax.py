"""Rewriting a regular expression so that JavaScript, Python and Rust all read it alike.

Schemas are written for JavaScript or Python. Our validator and several providers use Rust's engine,
in which `[a[b]` opens a nested class, `[a&&b]` is an intersection, and a lone `{` is an error.
"""

import functools
import re
from collections.abc import Iterator

from toolcrib._schema import Schema

_SURROGATE_PAIR = r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"
_ESCAPE = rf"""
    {_SURROGATE_PAIR} | \\[pPuxN]\{{[^{{}}]*\}} | \\[pP][A-Z] | \\c[A-Za-z] | \\0[0-7]{{0,2}}
    | \\x[0-9a-fA-F]{{2}} | \\u[0-9a-fA-F]{{4}} | \\U[0-9a-fA-F]{{8}} | \\.
"""
_POSIX_CLASSES = {
    "[:alnum:]": "0-9A-Za-z", "[:alpha:]": "A-Za-z", "[:ascii:]": r"\x00-\x7f",
    "[:blank:]": r"\t ", "[:cntrl:]": r"\x00-\x1f\x7f", "[:digit:]": "0-9",
    "[:graph:]": r"!-\x7e", "[:lower:]": "a-z", "[:print:]": r" -\x7e",
    "[:punct:]": r"!-/:-@\[-`{-\x7e", "[:space:]": r"\t-\r ", "[:upper:]": "A-Z",
    "[:word:]": "0-9A-Za-z_", "[:xdigit:]": "0-9A-Fa-f",
}  # fmt: skip
_POSIX_CLASS = "|".join(map(re.escape, _POSIX_CLASSES))

# JavaScript's `[^]` is any character. For Python, a `]` that comes first is a member of the class.
_TOKEN = re.compile(
    rf"""
    (?P<escape> {_ESCAPE} )
    | (?P<anything> \[\^\] (?= [*+?{{)$|] (?:\\.|[^][\\])*+ \[ | (?:\\.|[^]\\])*+ \Z ) )
    | (?P<set> \[ (?P<negation>\^?+) (?P<members> \]?+ (?:{_POSIX_CLASS}|\\.|[^\]\\])*+ ) \] )
    | \[ .*  # a class that is never closed
    | (?P<count> \{{ [ ]* (?:\d+ [ ]* (?:,[ ]*\d*)? | ,\d+) [ ]* \}} )
    | (?P<comment> \(\?\# [^()]* \) )
    | (?P<group> \(\? (?: P?<[A-Za-z_]\w*> | [a-zA-Z-]*[:)] )? )
    | .
    """,
    re.VERBOSE | re.DOTALL,
)
_MEMBER = re.compile(rf"{_POSIX_CLASS} | {_ESCAPE} | .", re.VERBOSE | re.DOTALL)
_SHORTHAND = re.compile(r"\\[dDsSwWpP]|\[:")  # It stands for many characters, so it ends no range.
_FLAGS = re.compile(r"\(\?([a-zA-Z]+)[-:)]")

_RUST_ESCAPE = re.compile(r"\\(?:[^0-9A-Za-z]|[AbBdDfnrsStvwWz]|[pPuUx].+)", re.DOTALL)
_RUST_GROUP = re.compile(r"\(\?(?:P?<\w+>|[imsu-]*[:)])")
# Rust's engine writes out each counted repeat, and refuses a pattern of more than 10 MB. These
# are rough sizes in bytes. There `\w` and `\d` cover all of Unicode, which makes them large.
_MAX_COMPILED_SIZE = 8_000_000
_SIZES = ((re.compile(r"\\[wWpP]"), 60_000), (re.compile(r"\\[dD]"), 12_000))
_SIZE_OF_OTHERS = 1500


@functools.lru_cache(maxsize=2048)
def portable_pattern(pattern: str) -> str:
    """Return the pattern with the same meaning, in a spelling that every engine reads alike.

    Features that have no such spelling, such as lookaround, are left as they are.
    """
    flags = "".join(_FLAGS.findall(pattern))
    if "x" in flags:  # In verbose mode, a bracket may be a part of a comment.
        return pattern
    anchors = {r"\Z": r"\z"} if "m" in flags else {r"\A": "^", r"\Z": "$"}
    return "".join(anchors.get(token[0]) or _rewrite(token) for token in _TOKEN.finditer(pattern))


def with_portable_keys(pattern_properties: Schema) -> Schema:
    """Return the value of a `patternProperties` keyword, with its keys rewritten."""
    rewritten: Schema = {}
    for pattern, subschema in pattern_properties.items():
        key = portable_pattern(pattern)
        rewritten[key] = {"allOf": [rewritten[key], subschema]} if key in rewritten else subschema
    return rewritten


@functools.lru_cache(maxsize=2048)
def works_in_rust(pattern: str) -> bool:
    """Return whether Rust's `regex` crate accepts the rewritten pattern, and reads it as we do."""
    tokens = list(_TOKEN.finditer(portable_pattern(pattern)))
    follows_repeat = False
    for token in tokens:
        if token["group"] and not _RUST_GROUP.fullmatch(token[0]):
            return False
        if not all(_RUST_ESCAPE.fullmatch(escape) for escape in _escapes_in(token)):
            return False
        if follows_repeat and token[0] == "+":  # Rust reads a possessive `a*+` as `(a*)+`.
            return False
        follows_repeat = bool(token["count"]) or token[0] in ("*", "+", "?")
    return _compiled_size(tokens) <= _MAX_COMPILED_SIZE


def _rewrite(token: re.Match[str]) -> str:
    text = token[0]
    if token["escape"]:
        return _rewrite_escape(text)
    if token["anything"]:
        return r"[\s\S]"
    if token["set"]:
        return f"[{token['negation']}{''.join(_rewrite_members(token['members']))}]"
    if token["count"]:
        return text.replace(" ", "").replace("{,", "{0,")
    if token["comment"]:
        return ""
    return f"\\{text}" if text in ("{", "}", "]") else text


def _rewrite_escape(escape: str) -> str:
    letter = escape[1]
    if re.fullmatch(_SURROGATE_PAIR, escape):
        return bytes.fromhex(escape[2:6] + escape[8:]).decode("utf-16-be")
    if letter == "c" and len(escape) == len(r"\cJ"):
        return _hex_escape(ord(escape[2]) % 32)
    if letter == "0":
        return _hex_escape(int(escape[1:], 8))
    if letter == "a":
        return _hex_escape(ord("\a"))
    if letter in "<>" or not letter.isascii():  # For Rust, `\<` is the start of a word.
        return letter
    return escape


def _rewrite_members(text: str) -> Iterator[str]:
    """Yield the characters, ranges and shorthands of a character class."""
    members = _MEMBER.findall(text)
    last = len(members) - 1
    index = 0
    while index <= last:
        is_range = index + 2 <= last and members[index + 1] == "-"
        if is_range:
            start, end = members[index], members[index + 2]
            # In `[\w-.]` the hyphen is an ordinary character.
            hyphen = r"\-" if _SHORTHAND.match(start) or _SHORTHAND.match(end) else "-"
            yield _rewrite_member(members, index) + hyphen + _rewrite_member(members, index + 2)
        elif members[index] == "-" and index in (0, last):
            yield "-" if index == 0 or members[index - 1] != "-" else r"\-"
        else:
            yield _rewrite_member(members, index)
        index += 3 if is_range else 1


def _rewrite_member(members: list[str], index: int) -> str:
    member = members[index]
    if member in _POSIX_CLASSES:
        return _POSIX_CLASSES[member]
    if member in ("[", "]", "-"):
        return f"\\{member}"
    if member in ("&", "~") and member in members[max(index - 1, 0) : index]:
        return _hex_escape(ord(member))  # JavaScript's Unicode mode refuses `\&`.
    if member == r"\b":  # In a class it is a backspace.
        return _hex_escape(ord("\b"))
    return _rewrite_escape(member) if member.startswith("\\") else member


def _hex_escape(code: int) -> str:
    return f"\\x{code:02x}"


def _escapes_in(token: re.Match[str]) -> list[str]:
    parts = _MEMBER.findall(token["members"]) if token["set"] else [token[0]]
    return [part for part in parts if part.startswith("\\")]


def _compiled_size(tokens: list[re.Match[str]]) -> float:
    """Estimate the bytes that Rust's engine needs for a pattern."""
    open_groups = [0.0]  # the size so far of the pattern, and of each group that is still open
    last_size = 0.0  # of the item that a count would repeat
    for token in tokens:
        text = token[0]
        if text.startswith("(") and not text.endswith(")"):
            open_groups.append(0)
            continue
        if token["count"]:
            repeats = max(1, *map(float, re.findall(r"\d+", text)))
            last_size *= repeats - 1
        elif text == ")" and len(open_groups) > 1:
            last_size = open_groups.pop()
        else:
            sizes = (size for shorthand, size in _SIZES if shorthand.search(text))
            last_size = next(sizes, _SIZE_OF_OTHERS)
        open_groups[-1] += last_size
    return sum(open_groups)
