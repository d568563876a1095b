"""From an expression to the digits of its value, all of them right."""

import decimal
import time
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise

from toolcrib import ToolError
from toolcrib_calculator._arithmetic import (
    MAX_DIGITS,
    MAX_WORKING_DIGITS,
    Arithmetic,
    magnitude,
    round_half_up,
)
from toolcrib_calculator._parser import evaluate, tokenize

_SECONDS = 0.6  # no single step takes more than the rest of a second
_SIGNIFICANT_DIGITS = 15
_MOST_EXACT_PLACES = 100
_MOST_PLACES = 1000


def answer(expression: str, places: int | None) -> str:
    """An irrational value is worked out to ever more digits, until those shown stop changing."""
    if places is not None and not 0 <= places <= _MOST_PLACES:
        raise ToolError(f"precision must be from 0 to {_MOST_PLACES:,}.")
    deadline = time.thread_time() + _SECONDS
    tokens = tokenize(expression)
    digits, shown, values = 40 + (places or 0), None, list[Fraction]()
    while digits <= MAX_WORKING_DIGITS and len(values) < 5:
        arithmetic = Arithmetic(digits, deadline)
        value = evaluate(tokens, arithmetic)
        if arithmetic.is_exact:
            return _write(value, places, is_exact=True)
        values.append(value)
        # What is left of sin(pi) shrinks with every digit added. A true value stays put.
        if len(values) > 3 and all(abs(b) * 10**10 <= abs(a) for a, b in pairwise(values[-3:])):
            return _write(Fraction(0), places, is_exact=True)
        rounded = value if places is None else arithmetic.settled(value, places)
        previous, shown = shown, _write(rounded, places, is_exact=False)
        if shown == previous and (value or len(values) > 3):
            return shown
        digits += min(digits, 150)
        if places is not None:  # then every digit of the whole part is shown too
            digits = max(digits, magnitude(value) + places + 40)
    raise ToolError(
        "The value is undefined, or cannot be found to that many digits. "
        "Check for a division by zero such as tan(pi/2), or leave out precision."
    )


def _write(value: Fraction, places: int | None, *, is_exact: bool) -> str:
    if places is None and is_exact and 10**_MOST_EXACT_PLACES % value.denominator == 0:
        return _trimmed(_fixed(value, _MOST_EXACT_PLACES if value.denominator > 1 else 0))
    if places is not None:
        return _fixed(value, places)
    if is_exact and abs(value) >= 10 ** (_SIGNIFICANT_DIGITS - 3):  # keep the whole part whole
        return _trimmed(_fixed(value, 3))
    context = decimal.Context(_SIGNIFICANT_DIGITS, decimal.ROUND_HALF_UP)
    scale = _SIGNIFICANT_DIGITS + 5 - magnitude(value)
    leading = Decimal(int(value * Fraction(10) ** scale))
    rounded = leading.scaleb(-scale, context).normalize(context)
    return format(rounded, "f" if -10 < rounded.adjusted() < _SIGNIFICANT_DIGITS else "e")


def _fixed(value: Fraction, places: int) -> str:
    # Decimal, because str() refuses an integer of more than 4,300 digits.
    scaled = Decimal(int(round_half_up(value, places) * 10**places))
    return format(scaled.scaleb(-places, decimal.Context(2 * MAX_DIGITS)), "f")


def _trimmed(text: str) -> str:
    return text.rstrip("0").rstrip(".") if "." in text else text
