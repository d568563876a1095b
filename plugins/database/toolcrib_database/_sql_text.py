"""Simple parsing of a statement's text. It never decides what is allowed: the databases do that."""

import re

_BEFORE_STATEMENT = re.compile(r"(?:\s|--[^\n]*|/\*.*?\*/|;)*+", re.DOTALL)
_WORD = re.compile(r"\w*")
_OPENING_FENCE = re.compile(r"`+|~{3,}")
_LANGUAGE = re.compile(r"[ \t]*(?:[\w/-]{0,12}sql\w*|postgres|text)(?=\s)", re.IGNORECASE)

_POSTGRES_TOKEN = re.compile(
    r"""
      [eE]'(?:[^'\\]|\\.|'')*+'                   # a string with backslash escapes
    | '[^']*+' | "[^"]*+"
    | (?P<tag>\$(?:[^\W\d]\w*+)?\$).*?(?P=tag)    # a dollar-quoted string
    | \w[\w$]*+
    | --[^\r\n]*+ | /\* | ;
    """,
    re.DOTALL | re.VERBOSE,
)
_COMMENT_BRACKET = re.compile(r"/\*|\*/")


def without_fence(text: str) -> str:
    """Return what is inside a Markdown code block or span. Other text is returned as it is."""
    block = text.strip()
    fence = _OPENING_FENCE.match(block)
    if fence is None or not block.endswith(fence[0]):
        return text
    code = block[fence.end() :].removesuffix(fence[0])
    language = _LANGUAGE.match(code)
    return code[language.end() :] if language else code


def strip_leading_comments(sql: str) -> str:
    """Return the statement without the comments, spaces and semicolons before it."""
    match = _BEFORE_STATEMENT.match(sql)
    return sql[match.end() :] if match else sql


def first_word(sql: str) -> str:
    """Return the statement's first word, in upper case."""
    match = _WORD.match(strip_leading_comments(sql))
    return match[0].upper() if match else ""


def before_semicolon(sql: str) -> str:
    """Return a valid PostgreSQL statement without its final semicolon and what follows that."""
    position = 0
    while token := _POSTGRES_TOKEN.search(sql, position):
        if token[0] == ";":
            return sql[: token.start()]
        position = _end_of_comment(sql, token.start()) if token[0] == "/*" else token.end()
    return sql


def _end_of_comment(sql: str, start: int) -> int:
    """Return the position after the block comment at `start`. PostgreSQL's comments can nest."""
    depth = 0
    for bracket in _COMMENT_BRACKET.finditer(sql, start):
        depth += 1 if bracket[0] == "/*" else -1
        if depth == 0:
            return bracket.end()
    return len(sql)
