"""Splitting an expression into numbers, names and symbols."""

import re
from typing import NamedTuple

from toolcrib import ToolError
from toolcrib_calculator._functions import FUNCTIONS

END = ""  # the text of the token that ends every expression

_MAX_LENGTH = 100_000
_SYNONYMS = {
    "**": "^",
    "×": "*",
    "·": "*",
    "⋅": "*",
    "x": "*",
    "of": "*",
    "÷": "/",
    "−": "-",
    "–": "-",
    "[": "(",
    "]": ")",
}
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_DECIMAL = r"(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?"
_TOKEN = re.compile(
    rf"(?P<number>0x[0-9a-f]+|0b[01]+|0o[0-7]+|{_DECIMAL})"
    r"|(?P<superscript>⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]+)"
    r"|(?:math\.|np\.)?(?P<name>(?:x|mod|of)(?![a-z_])|[a-z_][a-z0-9_]*|π)"
    r"|(?P<symbol>\*\*|//|!!|\S)"
)
_LIST_ARGUMENT = re.compile(r"\(\[([^][]*)\]\)")  # as in sum([1, 2, 3])
_NUMBER_WITH_COMMAS = re.compile(r"[1-9][0-9]{0,2}(?:,[0-9]{3})+(?![0-9])(?:\.[0-9]+)?")


class Token(NamedTuple):
    """A number, a name or a symbol, with the index at which it starts in the expression."""

    text: str
    position: int
    is_number: bool = False


def tokenize(expression: str) -> list[Token]:
    """Return an expression's tokens, with synonyms replaced. The last token is `END`."""
    if len(expression) > _MAX_LENGTH:
        raise ToolError(f"The expression is over {_MAX_LENGTH:,} characters. Split it up.")
    text = _LIST_ARGUMENT.sub(r"( \1 )", expression.lower().rstrip("=? \t\r\n"))
    # Someone who puts a space after commas is unlikely to mean two arguments by 1,250.
    has_spaced_commas = ", " in text

    tokens: list[Token] = []
    in_call = [False]  # for each level of parentheses, whether it is inside a function call
    position = 0
    while match := _TOKEN.search(text, position):
        start, position = match.span()
        kind = match.lastgroup
        word = match[kind or 0]
        if kind == "number":
            with_commas = _NUMBER_WITH_COMMAS.match(text, start)
            if with_commas and not in_call[-1]:
                word = with_commas[0].replace(",", "")
                position = with_commas.end()
            elif with_commas and (has_spaced_commas or ",0" in with_commas[0]):
                raise ToolError(
                    "Commas separate a function's arguments. Leave out thousands separators."
                )
            tokens.append(Token(word, start, is_number=True))
        elif kind == "superscript":
            exponent = word.translate(_SUPERSCRIPTS)
            tokens += [Token("^", start), Token(exponent, start, is_number=True)]
        else:
            word = _SYNONYMS.get(word, word)
            if word == "(":
                follows_function = bool(tokens) and tokens[-1].text in FUNCTIONS
                in_call.append(in_call[-1] or follows_function)
            elif word == ")" and len(in_call) > 1:
                in_call.pop()
            tokens.append(Token(word, start))
    return [*tokens, Token(END, len(text))]
