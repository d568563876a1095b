"""Writing a fraction as a decimal number."""

import decimal
from decimal import Decimal
from fractions import Fraction

from toolcrib_calculator._arithmetic import MAX_DIGITS, magnitude, round_half_up

_SIGNIFICANT_DIGITS = 15
_MAX_EXACT_PLACES = 100
_PLACES_OF_LARGE_VALUES = 3


def format_number(value: Fraction, places: int | None, *, is_exact: bool) -> str:
    """Return a value as text, with `places` decimal places if that is not None.

    Otherwise, an exact value with a short decimal expansion is written in full. Other values are
    rounded to 15 significant digits, but an exact value keeps its whole integer part.
    """
    if places is not None:
        return _with_places(value, places)
    if is_exact:
        if value.denominator == 1:
            return _with_places(value, 0)
        if 10**_MAX_EXACT_PLACES % value.denominator == 0:
            return _without_trailing_zeros(_with_places(value, _MAX_EXACT_PLACES))
        if abs(value) >= 10 ** (_SIGNIFICANT_DIGITS - _PLACES_OF_LARGE_VALUES):
            return _without_trailing_zeros(_with_places(value, _PLACES_OF_LARGE_VALUES))
    return _with_significant_digits(value)


def _with_places(value: Fraction, places: int) -> str:
    # This uses Decimal because str() refuses an integer of more than 4,300 digits.
    scaled = Decimal(int(round_half_up(value, places) * 10**places))
    return format(scaled.scaleb(-places, decimal.Context(2 * MAX_DIGITS)), "f")


def _with_significant_digits(value: Fraction) -> str:
    context = decimal.Context(_SIGNIFICANT_DIGITS, decimal.ROUND_HALF_UP)
    scale = _SIGNIFICANT_DIGITS + 5 - magnitude(value)
    leading_digits = Decimal(int(value * Fraction(10) ** scale))
    rounded = leading_digits.scaleb(-scale, context).normalize(context)
    needs_exponent = not -10 < rounded.adjusted() < _SIGNIFICANT_DIGITS
    return format(rounded, "e" if needs_exponent else "f")


def _without_trailing_zeros(text: str) -> str:
    """Remove the zeros at the end of a number that has a decimal point."""
    return text.rstrip("0").rstrip(".")
