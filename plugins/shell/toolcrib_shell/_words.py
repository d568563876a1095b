"""Splitting a command into words as a POSIX shell would, and refusing any other shell syntax.

`shlex` cannot do this, because it does not say which characters were quoted. Here each word also
has an outline, which is the word with a placeholder for every quoted piece. Only the outline is
searched for shell syntax.
"""

import re
import shlex
from typing import NoReturn

from toolcrib import ToolError

_PIECE = re.compile(
    r"""
    (?P<gap> [ \t]+ )
    | ' (?P<single> [^']* ) '
    | " (?P<double> (?: [^"\\] | \\. )* ) "
    | \\ (?P<escaped> . )
    | (?P<bare> [^ \t'"\\]+ )
    """,
    re.VERBOSE | re.DOTALL,
)
_EXPANSION = r"`|\$[\w{(\[@*#?!$-]"
_IN_DOUBLE_QUOTES = re.compile(rf'\\(?P<escaped>[$`"\\\n])|{_EXPANSION}')
_QUOTED = "\0"  # stands for a quoted piece in the outline of a word

# The shell syntax that is refused, keyed by the name that the error uses for it.
_SPECIAL = {
    "the shell operator": re.compile(r"[|&;<>()]+"),
    "the line break": re.compile(r"[\r\n]"),
    "the expansion": re.compile(rf"{_EXPANSION}|\$(?=\0)|^~|^\w+=~|\{{[^{{]*(,|\.\.)[^{{]*?\}}"),
    "the wildcard": re.compile(r"[*?]|\[[^\[]+\]"),
    "the comment": re.compile(r"^#"),
}
_ASSIGNMENT = re.compile(r"(?a)[^\W\d]\w*\+?=")
_LONGEST_EXAMPLE = 200


def split(command: str) -> list[str]:
    """Return the program and its arguments.

    Raises:
        ToolError: The command is malformed, or uses shell syntax other than quoting.
    """
    if re.search("[\0\ud800-\udfff]", command):
        raise ToolError("A command must be Unicode text with no NUL character.")
    words = _words_and_outlines(command)
    if not words or not words[0][0]:
        raise ToolError("The command is empty. Give a program and its arguments.")
    for _, outline in words:
        for kind, pattern in _SPECIAL.items():
            if found := pattern.search(outline):
                _refuse(command, kind, found[0].replace(_QUOTED, "..."))
    if found := _ASSIGNMENT.match(words[0][1]):
        _refuse(command, "the assignment", found[0])
    return [word for word, _ in words]


def _words_and_outlines(command: str) -> list[tuple[str, str]]:
    """Return each word without its quotes, paired with its outline."""
    text = command.lstrip(" \t\r\n")
    end = len(text.rstrip(" \t\r\n"))
    words: list[list[tuple[str, str]]] = [[]]
    position = 0
    while position < end:
        piece = _PIECE.match(text, position)
        if piece is None:
            raise ToolError("The command has a quote that is not closed, or ends in a backslash.")
        position = piece.end()
        if piece["gap"]:
            words.append([])
        elif piece["bare"]:
            bare = text[piece.start() : min(position, end)]
            words[-1].append((bare, bare))
        elif piece["double"] is not None:
            words[-1].append((_unescaped(piece["double"], command), _QUOTED))
        elif piece["escaped"] != "\n":  # An escaped line break only continues the line.
            words[-1].append((piece["single"] or piece["escaped"] or "", _QUOTED))
    return [
        ("".join(plain for plain, _ in pieces), "".join(outline for _, outline in pieces))
        for pieces in words
        if pieces
    ]


def _unescaped(quoted: str, command: str) -> str:
    """Resolve the escapes in a double-quoted piece, and refuse any expansion in it."""

    def replace(found: re.Match[str]) -> str:
        if found["escaped"] is None:
            _refuse(command, "the expansion", found[0])
        return found["escaped"].strip("\n")

    return _IN_DOUBLE_QUOTES.sub(replace, quoted)


def _refuse(command: str, kind: str, text: str) -> NoReturn:
    example = shlex.quote(command.strip()) if len(command) <= _LONGEST_EXAMPLE else "'...'"
    raise ToolError(
        f"Nothing was run: there is no shell to handle {kind} {text[:20]!r}. If it is plain text, "
        f"put it in single quotes. To use a shell, run: sh -c {example}"
    )
