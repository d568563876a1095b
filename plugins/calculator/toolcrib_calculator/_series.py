"""What the decimal module lacks, to the precision of its current context."""

import decimal
import functools
from decimal import Decimal


def pi() -> Decimal:
    return +_pi(decimal.getcontext().prec)


@functools.lru_cache(maxsize=16)
def _pi(digits: int) -> Decimal:
    with decimal.localcontext(prec=digits + 5):
        return 16 * atan(Decimal(1) / 5) - 4 * atan(Decimal(1) / 239)  # Machin's formula


def ln(x: Decimal) -> Decimal:
    """Decimal's own is slow very near 1, where the series is quick."""
    if abs(step := x - 1) > Decimal("1e-20"):
        return x.ln()
    total, power, n = step, step, 2
    while total + (term := (power := -power * step) / n) != total:
        total, n = total + term, n + 1
    return total


def sin(x: Decimal) -> Decimal:
    x = x.remainder_near(2 * pi()) if abs(x) > 3 else x
    total, term, square, n = x, x, x * x, 1
    while total + (term := -term * square / ((n + 1) * (n + 2))) != total:
        total, n = total + term, n + 2
    return total


def cos(x: Decimal) -> Decimal:
    return 1 - 2 * sin(x / 2) ** 2


def atan(x: Decimal) -> Decimal:
    halvings = 0
    while abs(x) > Decimal("0.001"):  # where the series is quick
        x, halvings = x / (1 + (1 + x * x).sqrt()), halvings + 1
    total, power, square, n = x, x, x * x, 3
    while total + (term := (power := -power * square) / n) != total:
        total, n = total + term, n + 2
    return total * Decimal(2) ** halvings


def atan2(y: Decimal, x: Decimal) -> Decimal:
    if not x:
        return (pi() / 2).copy_sign(y)
    return atan(y / x) + (0 if x > 0 else pi() if y >= 0 else -pi())
