"""Parsing an expression's tokens. Each part is evaluated as soon as it has been read."""

import difflib
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from toolcrib import ToolError
from toolcrib_calculator._arithmetic import MAX_DIGITS, Arithmetic, too_large_error
from toolcrib_calculator._functions import CONSTANTS, FUNCTIONS, call_function
from toolcrib_calculator._tokens import END, Token

_MAX_NESTING = 200

# The precedence levels. A higher one binds more tightly.
_SUM = 1
_PRODUCT = 2
_SIGN = 3
_POWER = 4


class _Operator(NamedTuple):
    precedence: int
    apply: Callable[[Arithmetic, Fraction, Fraction], Fraction]


_OPERATORS = {
    "+": _Operator(_SUM, lambda _, x, y: x + y),
    "-": _Operator(_SUM, lambda _, x, y: x - y),
    "*": _Operator(_PRODUCT, lambda _, x, y: x * y),
    "/": _Operator(_PRODUCT, Arithmetic.divide),
    "//": _Operator(_PRODUCT, Arithmetic.floor_divide),
    "%": _Operator(_PRODUCT, Arithmetic.modulo),
    "mod": _Operator(_PRODUCT, Arithmetic.modulo),
    "^": _Operator(_POWER, Arithmetic.power),
}


def evaluate(tokens: list[Token], arithmetic: Arithmetic) -> Fraction:
    """Return the value of a whole expression, or raise a `ToolError` that says what is wrong."""
    parser = _Parser(tokens, arithmetic)
    value = parser.expression(_SUM, depth=0)
    parser.expect(END, "an operator")
    return value


class _Parser:
    """A parser that uses precedence climbing."""

    def __init__(self, tokens: list[Token], arithmetic: Arithmetic) -> None:
        self._tokens = tokens
        self._arithmetic = arithmetic
        self._index = 0

    def expression(self, min_precedence: int, depth: int) -> Fraction:
        """Read an operand, and then all operators that have at least this precedence."""
        if depth > _MAX_NESTING:
            raise ToolError(f"The expression is nested more than {_MAX_NESTING} levels deep.")
        value = self._arithmetic.check_limits(self._apply_postfixes(self._operand(depth + 1)))
        while True:
            token = self._peek()
            is_implied_product = (  # as in 2pi or 2(3 + 4)
                token.text not in _OPERATORS and not token.is_number and self._starts_operand(token)
            )
            operator = _OPERATORS.get("*" if is_implied_product else token.text)
            if operator is None or operator.precedence < min_precedence:
                return value
            if not is_implied_product:
                self._index += 1
            # Only powers are right-associative, and their exponent may start with a sign.
            right_precedence = _SIGN if operator.precedence == _POWER else operator.precedence + 1
            right = self.expression(right_precedence, depth + 1)
            value = self._arithmetic.check_limits(operator.apply(self._arithmetic, value, right))

    def expect(self, text: str, description: str) -> None:
        """Consume a token with this text, or raise an error that has the description."""
        if not self._accept(text):
            raise self._syntax_error(description)

    def _operand(self, depth: int) -> Fraction:
        token = self._peek()
        if not self._starts_operand(token) and token.text not in ("+", "-"):
            raise self._syntax_error("a number")
        self._index += 1
        if token.is_number:
            return _parse_number(token.text)
        if token.text == "(":
            value = self.expression(_SUM, depth)
            self.expect(")", '")"')
            return value
        if token.text == "+":
            return self.expression(_SIGN, depth)
        if token.text == "-":
            return -self.expression(_SIGN, depth)
        if token.text == "√":
            return call_function("sqrt", self._arithmetic, [self.expression(_POWER, depth)])
        if token.text in CONSTANTS:
            return self._arithmetic.approximate(CONSTANTS[token.text])
        if token.text not in FUNCTIONS:
            raise _unknown_name_error(token.text[:40])

        self.expect("(", f'"(" after {token.text}')
        arguments = [self.expression(_SUM, depth)]
        while self._accept(","):
            arguments.append(self.expression(_SUM, depth))
        self.expect(")", '")"')
        return call_function(token.text, self._arithmetic, arguments)

    def _apply_postfixes(self, value: Fraction) -> Fraction:
        """Apply any factorial, degree and percent signs that follow an operand."""
        while True:
            if self._accept("!"):
                value = self._arithmetic.factorial(value)
            elif self._accept("°") or self._accept("deg"):
                value = call_function("radians", self._arithmetic, [value])
            elif self._peek().text == "%" and self._means_percent():
                self._index += 1
                value /= 100
            else:
                return value
            value = self._arithmetic.check_limits(value)

    def _means_percent(self) -> bool:
        """Return whether the next token, a `%`, means percent and not the remainder.

        It is the remainder if an operand follows. Before a minus sign, the spaces decide:
        `50% - 2` is a percentage, and `7 % -2` is a remainder.
        """
        previous, percent, following, after_following = map(self._peek, (-1, 0, 1, 2))
        if following.text != "-":
            return not self._starts_operand(following)
        has_space_after_minus = after_following.position > following.position + 1
        if has_space_after_minus:
            return True
        has_space_before_percent = percent.position > previous.position + len(previous.text)
        if has_space_before_percent:
            return False
        raise ToolError(
            '"%-" could mean two things. '
            "Write 10% - 3 for a percentage, or 10 % (-3) for a remainder."
        )

    def _starts_operand(self, token: Token) -> bool:
        if token.text == "mod":  # It is a function only where an operator cannot stand.
            return self._index == 0 or self._peek(-1).text in (*_OPERATORS, "(", ",")
        return token.is_number or token.text in ("(", "√") or token.text[:1].isalpha()

    def _peek(self, offset: int = 0) -> Token:
        return self._tokens[min(self._index + offset, len(self._tokens) - 1)]

    def _accept(self, text: str) -> bool:
        """Consume the next token if it has this text, and return whether it did."""
        if self._peek().text != text:
            return False
        self._index += 1
        return True

    def _syntax_error(self, expected: str) -> ToolError:
        token = self._peek()
        if token.text == END:
            found = "the end"
        else:
            found = f"{token.text[:20]!r} at character {token.position + 1}"
        return ToolError(
            f"Expected {expected}, but found {found}. Write plain arithmetic, such as 2 * (3 + 4)."
        )


def _parse_number(text: str) -> Fraction:
    if text.isdigit() and len(text) < 100:
        return Fraction(int(text))
    if text.startswith(("0x", "0b", "0o")):
        return Fraction(int(text, 0))
    exponent = text.partition("e")[2]
    if len(text) > MAX_DIGITS or len(exponent) > 20 or abs(int(exponent or 0)) > MAX_DIGITS:
        raise too_large_error()
    return Fraction(Decimal(text))


def _unknown_name_error(name: str) -> ToolError:
    known = [*CONSTANTS, *FUNCTIONS]
    suggestions = difflib.get_close_matches(name, known) or known
    return ToolError(f'Unknown name "{name}". Use numbers, or: {", ".join(suggestions)}.')
