"""Functions that the decimal module lacks. They use the precision of its current context."""

import decimal
import functools
import itertools
from collections.abc import Iterator
from decimal import Decimal


def _sum_series(terms: Iterator[Decimal]) -> Decimal:
    """Add up terms until one is too small to change the total."""
    total = next(terms)
    for term in terms:
        next_total = total + term
        if next_total == total:
            break
        total = next_total
    return total


def _alternating_terms(x: Decimal, factor: Decimal, step: int) -> Iterator[Decimal]:
    """Yield x, -x * factor / (1 + step), x * factor^2 / (1 + 2 * step), and so on."""
    yield x
    power = x
    for divisor in itertools.count(1 + step, step):
        power = -power * factor
        yield power / divisor


def _sine_terms(x: Decimal) -> Iterator[Decimal]:
    """Yield x, -x^3 / 3!, x^5 / 5!, and so on."""
    square = x * x
    term = x
    for n in itertools.count(2, 2):
        yield term
        term = -term * square / (n * (n + 1))


def pi() -> Decimal:
    """Return pi."""
    return +_pi(decimal.getcontext().prec)  # The unary plus rounds to the current precision.


@functools.lru_cache(maxsize=16)
def _pi(digits: int) -> Decimal:
    with decimal.localcontext(prec=digits + 5):
        return 16 * atan(Decimal(1) / 5) - 4 * atan(Decimal(1) / 239)  # Machin's formula


def ln(x: Decimal) -> Decimal:
    """Return the natural logarithm. Very near 1, `Decimal.ln` is slow and the series is fast."""
    offset = x - 1
    if abs(offset) > Decimal("1e-20"):
        return x.ln()
    return _sum_series(_alternating_terms(offset, offset, step=1))


def sin(x: Decimal) -> Decimal:
    """Return the sine of an angle in radians."""
    if abs(x) > 3:
        x = x.remainder_near(2 * pi())
    return _sum_series(_sine_terms(x))


def cos(x: Decimal) -> Decimal:
    """Return the cosine of an angle in radians."""
    return 1 - 2 * sin(x / 2) ** 2


def tan(x: Decimal) -> Decimal:
    """Return the tangent of an angle in radians."""
    return sin(x) / cos(x)


def atan(x: Decimal) -> Decimal:
    """Return the arc tangent in radians."""
    halvings = 0
    while abs(x) > Decimal("0.001"):  # Halve the angle until the series converges quickly.
        x = x / (1 + (1 + x * x).sqrt())
        halvings += 1
    return _sum_series(_alternating_terms(x, x * x, step=2)) * Decimal(2) ** halvings


def atan2(y: Decimal, x: Decimal) -> Decimal:
    """Return the angle of the point (x, y), from -pi to pi."""
    if x == 0:
        return (pi() / 2).copy_sign(y)
    angle = atan(y / x)
    if x > 0:
        return angle
    return angle + pi() if y >= 0 else angle - pi()


def asin(x: Decimal) -> Decimal:
    """Return the arc sine in radians."""
    return atan2(x, _other_side(x))


def acos(x: Decimal) -> Decimal:
    """Return the arc cosine in radians."""
    return atan2(_other_side(x), x)


def _other_side(x: Decimal) -> Decimal:
    """Return the third side of a right triangle that has the side x and the hypotenuse 1."""
    return ((1 - x) * (1 + x)).sqrt()


def sinh(x: Decimal) -> Decimal:
    """Return the hyperbolic sine."""
    return (x.exp() - (-x).exp()) / 2


def cosh(x: Decimal) -> Decimal:
    """Return the hyperbolic cosine."""
    return (x.exp() + (-x).exp()) / 2


def tanh(x: Decimal) -> Decimal:
    """Return the hyperbolic tangent."""
    exponent = min(2 * abs(x), Decimal(9999))  # A larger one would change no digit, or overflow.
    return (1 - 2 / (exponent.exp() + 1)).copy_sign(x)


def asinh(x: Decimal) -> Decimal:
    """Return the inverse hyperbolic sine."""
    return ln(abs(x) + (x * x + 1).sqrt()).copy_sign(x)


def acosh(x: Decimal) -> Decimal:
    """Return the inverse hyperbolic cosine."""
    return ln(x + (x * x - 1).sqrt())


def atanh(x: Decimal) -> Decimal:
    """Return the inverse hyperbolic tangent."""
    return ln((1 + x) / (1 - x)) / 2
