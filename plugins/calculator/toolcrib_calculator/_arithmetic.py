"""Operations on fractions, with limits on the size of numbers and on the time taken."""

import decimal
import math
import time
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction

from toolcrib import ToolError
from toolcrib_calculator._series import ln

MAX_DIGITS = 50_000  # of any number
MAX_WORKING_DIGITS = 1_500  # of an approximation

_MAX_BITS = math.ceil(MAX_DIGITS * math.log2(10))
_HALF = Fraction(1, 2)


def too_large_error() -> ToolError:
    """Return the error for a number that exceeds `MAX_DIGITS`."""
    return ToolError(
        f"A number in the calculation would have more than {MAX_DIGITS:,} digits. "
        "Use smaller numbers, or work with logarithms."
    )


def magnitude(value: Fraction) -> int:
    """Return the exponent of the nearest power of ten. It may be off by one."""
    return int((value.numerator.bit_length() - value.denominator.bit_length()) * math.log10(2))


def round_half_up(value: Fraction, places: int) -> Fraction:
    """Round to a number of decimal places, with a half rounded away from zero."""
    scale = Fraction(10) ** places
    rounded = math.floor(abs(value) * scale + _HALF) / scale
    return -rounded if value < 0 else rounded


class Arithmetic:
    """The operations for one evaluation of an expression. They are exact wherever possible.

    Args:
        digits: The number of significant digits to which irrational values are approximated.
        deadline: The value of `time.thread_time()` at which to give up.

    Attributes:
        is_exact: True until any value has been approximated.
    """

    def __init__(self, digits: int, deadline: float) -> None:
        self._digits = digits
        self._deadline = deadline
        self.is_exact = True

    def check_limits(self, value: Fraction) -> Fraction:
        """Return the value, or an approximation if its numerator or denominator is too long.

        Raises:
            ToolError: The deadline has passed, or the value itself is too large or too small.
        """
        if time.thread_time() > self._deadline:
            raise ToolError("The calculation takes too long. Split it into smaller expressions.")
        if _bit_length(value) <= _MAX_BITS:
            return value
        if abs(magnitude(value)) >= MAX_DIGITS - self._digits:
            raise too_large_error()
        return self.approximate(lambda x: x, value)

    def without_noise(self, value: Fraction, places: int = 0) -> Fraction:
        """Round away the error of an approximation, so that floor(sqrt(2)^2) is 2 and not 1.

        Args:
            value: The result of earlier operations.
            places: The number of decimal places that the caller needs.
        """
        return value if self.is_exact else round_half_up(value, (self._digits + places) // 2)

    def to_integer(self, value: Fraction, operation: str) -> int:
        """Return the value as an integer, or raise a `ToolError` that names the operation."""
        value = self.without_noise(value)
        if value.denominator != 1:
            raise ToolError(f"{operation} needs a whole number.")
        return value.numerator

    def approximate(
        self, function: Callable[..., Decimal], *values: Fraction, extra_digits: int = 0
    ) -> Fraction:
        """Apply a function of decimals to the values, and mark the evaluation as inexact.

        Args:
            function: Takes one `Decimal` for each value.
            *values: The function's arguments.
            extra_digits: Added to the precision, for a function that loses digits by cancellation.
        """
        precision = self._digits + extra_digits
        if precision > MAX_WORKING_DIGITS + 500:
            raise ToolError("A number is too large or too small for that function.")
        self.is_exact = False
        limits = decimal.Context(precision, Emax=MAX_DIGITS, Emin=-MAX_DIGITS)
        with decimal.localcontext(limits) as context:
            context.traps[decimal.Underflow] = True
            try:
                return Fraction(function(*(_to_decimal(value, precision) for value in values)))
            except (decimal.Overflow, decimal.Underflow):
                raise too_large_error() from None

    def divide(self, left: Fraction, right: Fraction) -> Fraction:
        """Return the quotient."""
        if right == 0:
            raise ToolError("Division by zero is undefined.")
        return left / right

    def floor_divide(self, left: Fraction, right: Fraction) -> Fraction:
        """Return the quotient, rounded down."""
        return Fraction(math.floor(self.without_noise(self.divide(left, right))))

    def modulo(self, left: Fraction, right: Fraction) -> Fraction:
        """Return the remainder, which has the sign of `right`."""
        return left - right * self.floor_divide(left, right)

    def power(self, base: Fraction, exponent: Fraction) -> Fraction:
        """Return the power. It is exact if it is rational and not too long."""
        if base < 0:
            return self._power_of_negative(base, exponent)
        if exponent == 0:
            return Fraction(1)
        if base in (0, 1):
            return self.divide(Fraction(1), base) if exponent < 0 else base

        root = base if exponent.denominator == 1 else _exact_root(base, exponent.denominator)
        if root is not None and abs(exponent.numerator) * (_bit_length(root) - 1) <= _MAX_BITS:
            return root**exponent.numerator
        if exponent == _HALF:
            return self.approximate(Decimal.sqrt, base)
        exponent_digits = max(0, magnitude(exponent))
        if exponent_digits > MAX_WORKING_DIGITS:
            raise too_large_error()
        return self.approximate(
            lambda x, y: (ln(x) * y).exp(), base, exponent, extra_digits=exponent_digits + 5
        )

    def _power_of_negative(self, base: Fraction, exponent: Fraction) -> Fraction:
        if exponent.denominator % 2 == 0:  # It may be an integer with a rounding error.
            exponent = self.without_noise(exponent)
        if exponent.denominator % 2 == 0:
            raise ToolError("An even root of a negative number is not a real number.")
        absolute = self.power(-base, exponent)
        return -absolute if exponent.numerator % 2 else absolute

    def factorial(self, value: Fraction) -> Fraction:
        """Return the factorial of a whole number."""
        number = self.to_integer(value, "A factorial")
        if number < 0:
            raise ToolError("The factorial of a negative number is undefined.")
        if number > MAX_DIGITS or math.lgamma(number + 1) > MAX_DIGITS * math.log(10):
            raise too_large_error()
        return Fraction(math.factorial(number))


def _bit_length(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def _to_decimal(value: Fraction, digits: int) -> Decimal:
    """Convert only the leading digits, because converting all of them takes quadratic time."""
    scale = digits + 5 - magnitude(value)
    numerator = value.numerator * 10 ** max(scale, 0)
    denominator = value.denominator * 10 ** max(-scale, 0)
    return Decimal(numerator // denominator).scaleb(-scale)


def _exact_root(value: Fraction, degree: int) -> Fraction | None:
    """Return the root of a positive value, or None if the root is irrational."""
    if degree > _bit_length(value):
        return None
    numerator = _integer_root(value.numerator, degree)
    denominator = _integer_root(value.denominator, degree)
    if numerator**degree == value.numerator and denominator**degree == value.denominator:
        return Fraction(numerator, denominator)
    return None


def _integer_root(number: int, degree: int) -> int:
    """Return the root, rounded down.

    This is Newton's method. It starts from an estimate that is slightly too high, and in which the
    first half of the bits are already correct.
    """
    if degree == 2:
        return math.isqrt(number)
    half_of_bits = number.bit_length() // degree // 2
    if half_of_bits > 20:
        leading_bits = _integer_root(number >> (degree * half_of_bits), degree)
        root = (leading_bits + 1) << half_of_bits
    else:
        root = int(2 ** (math.log2(number) / degree) * (1 + 1e-9)) + 1
    while True:
        better = ((degree - 1) * root + number // root ** (degree - 1)) // degree
        if better >= root:
            return root
        root = better
