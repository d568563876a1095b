"""Reading a program's text before it runs."""

import contextlib
import io
import re
import tokenize
from collections.abc import Iterator

_FENCED = re.compile(r"\s*```\w*[ \t\r]*\n(.*?)```\s*", re.DOTALL)
_LAYOUT = (tokenize.INDENT, tokenize.DEDENT, tokenize.NL, tokenize.COMMENT)


def without_fence(code: str) -> str:
    """Return the program inside a Markdown code block. Its lines keep their numbers."""
    found = _FENCED.fullmatch(code)
    return "\n" * code.count("\n", 0, found.start(1)) + found[1] if found else code


def forgotten_await(code: str) -> str | None:
    """Describe the first statement that starts a coroutine and drops it, such as `main()`.

    monty would silently skip it. This reads tokens, because `ast` can crash on hostile code.
    """
    defined = set(re.findall(r"\basync def (\w+)", code))
    names = defined - set(re.findall(r"(?<!async )\bdef (\w+)", code))
    call = re.compile(rf"({'|'.join([*names, 'asyncio.gather', 'asyncio.sleep'])})\(")
    for first in _starts_of_statements(code):
        line, column = first.start
        if found := call.match(first.line, column):
            return f"{found[1]}(...) at line {line} would never run. Put await before it."
    return None


def _starts_of_statements(code: str) -> Iterator[tokenize.TokenInfo]:
    is_start = True
    with contextlib.suppress(tokenize.TokenError, SyntaxError, ValueError):  # monty reports these
        for token in tokenize.generate_tokens(io.StringIO(code).readline):
            if token.type not in _LAYOUT:
                if is_start:
                    yield token
                is_start = token.type == tokenize.NEWLINE
