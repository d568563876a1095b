"""Evaluating an expression with enough precision that every digit shown is correct."""

import time
from fractions import Fraction
from itertools import pairwise

from toolcrib import ToolError
from toolcrib_calculator._arithmetic import MAX_WORKING_DIGITS, Arithmetic, magnitude
from toolcrib_calculator._formatting import format_number
from toolcrib_calculator._parser import evaluate
from toolcrib_calculator._tokens import tokenize

# The time is checked between operations. None of them takes more than the rest of a second.
_TIME_LIMIT_SECONDS = 0.6
_MAX_PLACES = 1000
_GUARD_DIGITS = 40  # calculated beyond the digits that are shown
_MAX_DIGITS_ADDED = 150  # from one attempt to the next
_MAX_ATTEMPTS = 5
_ATTEMPTS_TO_CONFIRM_ZERO = 4  # a tiny value can look like zero in the first attempts


def answer(expression: str, places: int | None) -> str:
    """Return the value of an expression as text.

    An exact value takes one attempt. An irrational value is calculated again with more digits,
    until two attempts in a row show the same digits.

    Args:
        expression: The arithmetic.
        places: The number of decimal places to round to, or None to choose them automatically.

    Raises:
        ToolError: The expression is invalid, has no value, or exceeds a limit.
    """
    if places is not None and not 0 <= places <= _MAX_PLACES:
        raise ToolError(f"precision must be from 0 to {_MAX_PLACES:,}.")
    deadline = time.thread_time() + _TIME_LIMIT_SECONDS
    tokens = tokenize(expression)

    digits = _GUARD_DIGITS + (places or 0)
    values: list[Fraction] = []
    previous_text = None
    while digits <= MAX_WORKING_DIGITS and len(values) < _MAX_ATTEMPTS:
        arithmetic = Arithmetic(digits, deadline)
        value = evaluate(tokens, arithmetic)
        if arithmetic.is_exact:
            return format_number(value, places, is_exact=True)

        values.append(value)
        can_confirm_zero = len(values) >= _ATTEMPTS_TO_CONFIRM_ZERO
        if can_confirm_zero and _is_vanishing(values):
            return format_number(Fraction(0), places, is_exact=True)

        rounded = value if places is None else arithmetic.without_noise(value, places)
        text = format_number(rounded, places, is_exact=False)
        if text == previous_text and (value != 0 or can_confirm_zero):
            return text
        previous_text = text

        digits += min(digits, _MAX_DIGITS_ADDED)
        if places is not None:  # every digit before the decimal point is then shown too
            digits = max(digits, magnitude(value) + places + _GUARD_DIGITS)
    raise ToolError(
        "The value is undefined, or cannot be calculated to that many digits. "
        "Check for a division by zero such as tan(pi/2), or leave out precision."
    )


def _is_vanishing(values: list[Fraction]) -> bool:
    """Return whether each of the last two attempts gave a far smaller value than the one before.

    That happens when the value is only rounding error, as for sin(pi).
    """
    return all(abs(later) * 10**10 <= abs(earlier) for earlier, later in pairwise(values[-3:]))
