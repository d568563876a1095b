"""Operations on fractions, each of bounded cost."""

import decimal
import math
import time
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction

from toolcrib import ToolError
from toolcrib_calculator._series import ln

MAX_DIGITS = 50_000
MAX_WORKING_DIGITS = 1_500

_MAX_BITS = math.ceil(MAX_DIGITS * math.log2(10))
_HALF = Fraction(1, 2)


def too_large() -> ToolError:
    return ToolError(
        f"A number in it would have more than {MAX_DIGITS:,} digits. "
        "Use smaller numbers, or work with logarithms."
    )


def magnitude(value: Fraction) -> int:
    """The power of ten nearest to a value, give or take one."""
    return int((value.numerator.bit_length() - value.denominator.bit_length()) * math.log10(2))


def round_half_up(value: Fraction, places: int) -> Fraction:
    scale = Fraction(10) ** places
    rounded = math.floor(abs(value) * scale + _HALF) / scale
    return -rounded if value < 0 else rounded


class Arithmetic:
    """Exact wherever it can be. Irrational values are taken to `digits` significant digits."""

    def __init__(self, digits: int, deadline: float) -> None:
        self.digits, self._deadline = digits, deadline
        self.is_exact = True

    def checked(self, value: Fraction) -> Fraction:
        if time.thread_time() > self._deadline:
            raise ToolError("It takes too long to calculate. Split it into smaller expressions.")
        if _bits(value) <= _MAX_BITS:
            return value
        if abs(magnitude(value)) >= MAX_DIGITS - self.digits:
            raise too_large()
        return self.approximate(lambda x: x, value)  # a modest number, but too long a fraction

    def settled(self, value: Fraction, places: int = 0) -> Fraction:
        """Drop the noise that would make floor(sqrt(2)^2) come out as 1."""
        return value if self.is_exact else round_half_up(value, (self.digits + places) // 2)

    def whole(self, value: Fraction, user: str) -> int:
        if (value := self.settled(value)).denominator != 1:
            raise ToolError(f"{user} needs a whole number.")
        return value.numerator

    def approximate(
        self, function: Callable[..., Decimal], *values: Fraction, extra: int = 0
    ) -> Fraction:
        """Apply a function of decimals, with `extra` digits against cancellation inside it."""
        if self.digits + extra > MAX_WORKING_DIGITS + 500:
            raise ToolError("A number in it is too large or too small for that function.")
        self.is_exact = False
        limits = decimal.Context(self.digits + extra, Emax=MAX_DIGITS, Emin=-MAX_DIGITS)
        with decimal.localcontext(limits) as context:
            context.traps[decimal.Underflow] = True
            try:
                return Fraction(function(*(_decimal(value, context.prec) for value in values)))
            except (decimal.Overflow, decimal.Underflow):
                raise too_large() from None

    def divide(self, left: Fraction, right: Fraction) -> Fraction:
        if not right:
            raise ToolError("Division by zero is undefined.")
        return left / right

    def floor_divide(self, left: Fraction, right: Fraction) -> Fraction:
        return Fraction(math.floor(self.settled(self.divide(left, right))))

    def modulo(self, left: Fraction, right: Fraction) -> Fraction:
        return left - right * self.floor_divide(left, right)

    def power(self, base: Fraction, exponent: Fraction) -> Fraction:
        if base < 0:
            exponent = exponent if exponent.denominator % 2 else self.settled(exponent)
            if exponent.denominator % 2 == 0:
                raise ToolError("An even root of a negative number is not a real number.")
            return self.power(-base, exponent) * (-1 if exponent.numerator % 2 else 1)
        if base in (0, 1) or not exponent:
            return (
                self.divide(Fraction(1), base)
                if exponent < 0
                else base
                if exponent
                else Fraction(1)
            )
        root = base if exponent.denominator == 1 else _exact_root(base, exponent.denominator)
        if root is not None and abs(exponent.numerator) * (_bits(root) - 1) <= _MAX_BITS:
            return root**exponent.numerator
        if exponent == _HALF:
            return self.approximate(Decimal.sqrt, base)
        extra = max(0, magnitude(exponent))
        if extra > MAX_WORKING_DIGITS:
            raise too_large()
        return self.approximate(lambda x, y: (ln(x) * y).exp(), base, exponent, extra=extra + 5)

    def factorial(self, value: Fraction) -> Fraction:
        if (number := self.whole(value, "A factorial")) < 0:
            raise ToolError("The factorial of a negative number is undefined.")
        if number > MAX_DIGITS or math.lgamma(number + 1) > MAX_DIGITS * math.log(10):
            raise too_large()
        return Fraction(math.factorial(number))


def _bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def _decimal(value: Fraction, digits: int) -> Decimal:
    """Only the leading digits are converted: all of them would take quadratic time."""
    scale = digits + 5 - magnitude(value)
    top, bottom = value.numerator * 10 ** max(scale, 0), value.denominator * 10 ** max(-scale, 0)
    return Decimal(top // bottom).scaleb(-scale)


def _exact_root(value: Fraction, degree: int) -> Fraction | None:
    if degree > _bits(value):
        return None
    top, bottom = (_integer_root(part, degree) for part in value.as_integer_ratio())
    is_exact = top**degree == value.numerator and bottom**degree == value.denominator
    return Fraction(top, bottom) if is_exact else None


def _integer_root(number: int, degree: int) -> int:
    """Newton's method, from an estimate that is just too high and has half of the digits right."""
    if degree == 2:
        return math.isqrt(number)
    if (half := number.bit_length() // degree // 2) > 20:
        root = (_integer_root(number >> degree * half, degree) + 1) << half
    else:
        root = int(2 ** (math.log2(number) / degree) * (1 + 1e-9)) + 1
    while (better := ((degree - 1) * root + number // root ** (degree - 1)) // degree) < root:
        root = better
    return root
