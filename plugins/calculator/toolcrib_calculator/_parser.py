"""Reading an expression, and evaluating it on the way."""

import difflib
import re
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from toolcrib import ToolError
from toolcrib_calculator._arithmetic import MAX_DIGITS, Arithmetic, too_large
from toolcrib_calculator._functions import CONSTANTS, FUNCTIONS, apply

MAX_LENGTH = 100_000
MAX_NESTING = 200

_SPELLINGS = {"**": "^", "×": "*", "·": "*", "⋅": "*", "x": "*", "of": "*", "÷": "/"}
_SPELLINGS |= {"−": "-", "–": "-", "[": "(", "]": ")"}
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_NUMBER = r"(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?"
_TOKEN = re.compile(
    rf"(?P<number>0x[0-9a-f]+|0b[01]+|0o[0-7]+|{_NUMBER})|(?P<raised>⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]+)"
    r"|(?:math\.|np\.)?(?P<name>(?:x|mod|of)(?![a-z_])|[a-z_][a-z0-9_]*|π)|(?P<sign>\*\*|//|!!|\S)"
)
_LIST_ARGUMENT = re.compile(r"\(\[([^][]*)\]\)")  # as in sum([1, 2, 3])
_GROUPED = re.compile(r"[1-9][0-9]{0,2}(?:,[0-9]{3})+(?![0-9])(?:\.[0-9]+)?")

_SUM, _PRODUCT, _SIGN, _POWER = range(1, 5)
_BINARY: dict[str, tuple[int, Callable[[Arithmetic, Fraction, Fraction], Fraction]]] = {
    "+": (_SUM, lambda on, x, y: x + y),
    "-": (_SUM, lambda on, x, y: x - y),
    "*": (_PRODUCT, lambda on, x, y: x * y),
    "/": (_PRODUCT, Arithmetic.divide),
    "//": (_PRODUCT, Arithmetic.floor_divide),
    "%": (_PRODUCT, Arithmetic.modulo),
    "mod": (_PRODUCT, Arithmetic.modulo),
    "^": (_POWER, Arithmetic.power),
}


class Token(NamedTuple):
    text: str  # empty at the end
    position: int
    is_number: bool = False


def tokenize(expression: str) -> list[Token]:
    if len(expression) > MAX_LENGTH:
        raise ToolError(f"The expression is over {MAX_LENGTH:,} characters. Split it up.")
    text = _LIST_ARGUMENT.sub(r"( \1 )", expression.lower().rstrip("=? \t\r\n"))
    has_spaced_commas = ", " in text  # then 1,250 is hardly meant as two arguments
    tokens: list[Token] = []
    in_call = [False]  # for each open parenthesis: do commas part arguments here?
    position = 0
    while match := _TOKEN.search(text, position):
        start, kind = match.start(), match.lastgroup
        word = match[kind or 0]
        if kind == "number" and (grouped := _GROUPED.match(text, start)):
            if not in_call[-1]:
                match, word = grouped, grouped[0].replace(",", "")
            elif has_spaced_commas or ",0" in grouped[0]:
                raise ToolError(
                    "Commas part a function's arguments. Leave out thousands separators."
                )
        if kind == "raised":
            exponent = word.translate(_SUPERSCRIPTS)
            tokens += [Token("^", start), Token(exponent, start, is_number=True)]
        elif kind == "number":
            tokens.append(Token(word, start, is_number=True))
        else:
            word = _SPELLINGS.get(word, word)
            if word == "(":
                in_call.append(in_call[-1] or (bool(tokens) and tokens[-1].text in FUNCTIONS))
            elif word == ")" and len(in_call) > 1:
                in_call.pop()
            tokens.append(Token(word, start))
        position = match.end()
    return [*tokens, Token("", len(text))]


def _number(text: str) -> Fraction:
    if text.isdigit() and len(text) < 100:
        return Fraction(int(text))
    if text.startswith(("0x", "0b", "0o")):
        return Fraction(int(text, 0))
    exponent = text.partition("e")[2]
    if len(text) > MAX_DIGITS or len(exponent) > 20 or abs(int(exponent or 0)) > MAX_DIGITS:
        raise too_large()
    return Fraction(Decimal(text))


def evaluate(tokens: list[Token], arithmetic: Arithmetic) -> Fraction:
    parser = _Parser(tokens, arithmetic)
    value = parser.expression(_SUM, 0)
    parser.expect("", "an operator")
    return value


class _Parser:
    """Precedence climbing: `expression` takes the operators that bind at least as tight."""

    def __init__(self, tokens: list[Token], arithmetic: Arithmetic) -> None:
        self._tokens, self._index, self._on = tokens, 0, arithmetic

    def expression(self, least: int, depth: int) -> Fraction:
        if depth > MAX_NESTING:
            raise ToolError(f"The expression is nested more than {MAX_NESTING} levels deep.")
        value = self._on.checked(self._postfixed(self._operand(depth + 1)))
        while True:
            text, _, is_number = token = self._peek()
            is_implied = text not in _BINARY and not is_number and self._starts_operand(token)
            level, operation = _BINARY.get("*" if is_implied else text, (0, Arithmetic.power))
            if level < least:
                return value
            self._index += not is_implied
            right = self.expression(_SIGN if level == _POWER else level + 1, depth + 1)
            value = self._on.checked(operation(self._on, value, right))

    def expect(self, text: str, wanted: str) -> None:
        if not self._take(text):
            raise self._unexpected(wanted)

    def _operand(self, depth: int) -> Fraction:
        token = self._peek()
        if not self._starts_operand(token) and token.text not in ("+", "-"):
            raise self._unexpected("a number")
        self._index += 1
        if token.is_number:
            return _number(token.text)
        if token.text == "(":
            value = self.expression(_SUM, depth)
            self.expect(")", '")"')
            return value
        if token.text in ("+", "-"):
            return self.expression(_SIGN, depth) * (1 if token.text == "+" else -1)
        if token.text == "√":
            return apply("sqrt", self._on, [self.expression(_POWER, depth)])
        if token.text in CONSTANTS:
            return self._on.approximate(CONSTANTS[token.text])
        if token.text not in FUNCTIONS:
            known = [*CONSTANTS, *FUNCTIONS]
            offered = difflib.get_close_matches(token.text[:40], known) or known
            raise ToolError(
                f'Unknown name "{token.text[:40]}". Use numbers, or: {", ".join(offered)}.'
            )
        self.expect("(", f'"(" after {token.text}')
        arguments = [self.expression(_SUM, depth)]
        while self._take(","):
            arguments.append(self.expression(_SUM, depth))
        self.expect(")", '")"')
        return apply(token.text, self._on, arguments)

    def _postfixed(self, value: Fraction) -> Fraction:
        while True:
            if self._take("!"):
                value = self._on.factorial(value)
            elif self._take("°") or self._take("deg"):
                value = apply("radians", self._on, [value])
            elif self._peek().text == "%" and self._is_percent():
                self._index, value = self._index + 1, value / 100
            else:
                return value
            value = self._on.checked(value)

    def _is_percent(self) -> bool:
        """`%` is a remainder before an operand, as in `7 % -2`, and else per cent: `50% - 2`."""
        before, percent, sign, after = map(self._peek, (-1, 0, 1, 2))
        if sign.text != "-":
            return not self._starts_operand(sign)
        if after.position > sign.position + 1:
            return True
        if percent.position > before.position + len(before.text):
            return False
        raise ToolError('"%-" could mean two things. Write 10% - 3 for per cent, or 10 % (-3).')

    def _starts_operand(self, token: Token) -> bool:
        if token.text == "mod":  # also an operator
            return self._index == 0 or self._peek(-1).text in (*_BINARY, "(", ",")
        return token.is_number or token.text in ("(", "√") or token.text[:1].isalpha()

    def _peek(self, ahead: int = 0) -> Token:
        return self._tokens[min(self._index + ahead, len(self._tokens) - 1)]

    def _take(self, text: str) -> bool:
        is_next = self._peek().text == text
        self._index += is_next
        return is_next

    def _unexpected(self, wanted: str) -> ToolError:
        token = self._peek()
        found = (
            f"{token.text[:20]!r} at character {token.position + 1}" if token.text else "the end"
        )
        return ToolError(
            f"Expected {wanted}, but found {found}. Write plain arithmetic, such as 2 * (3 + 4)."
        )
