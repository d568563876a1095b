"""The functions and constants that an expression may name."""

import inspect
import math
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction

from toolcrib import ToolError
from toolcrib_calculator import _series as series
from toolcrib_calculator._arithmetic import (
    MAX_DIGITS,
    Arithmetic,
    magnitude,
    round_half_up,
    too_large,
)

Function = Callable[..., Fraction]

CONSTANTS: dict[str, Callable[[], Decimal]] = {
    "pi": series.pi,
    "π": series.pi,
    "tau": lambda: 2 * series.pi(),
    "e": lambda: Decimal(1).exp(),
}

_MOST_MODULAR_BITS = 4096


def _real(
    function: Callable[[Decimal], Decimal], domain: Callable[[Fraction], bool] = lambda x: True
) -> Function:
    """Works with more digits for a huge or tiny argument, which would otherwise lose them."""

    def apply(on: Arithmetic, x: Fraction) -> Fraction:
        x = x if domain(x) else on.settled(x)
        if not domain(x):
            raise ValueError
        return on.approximate(function, x, extra=abs(magnitude(x)) + 5)

    return apply


def _log(on: Arithmetic, x: Fraction, base: Fraction | None = None) -> Fraction:
    if x <= 0 or (base is not None and (base <= 0 or base == 1)):
        raise ValueError
    natural = on.approximate(series.ln, x, extra=max(0, -magnitude(x - 1)))
    return natural if base is None else natural / _log(on, base)


def _atan2(on: Arithmetic, y: Fraction, x: Fraction) -> Fraction:
    if not x and not y:
        raise ValueError
    return on.approximate(series.atan2, y, x)


def _round(on: Arithmetic, x: Fraction, places: Fraction = Fraction(0)) -> Fraction:
    if abs(count := on.whole(places, "round")) > MAX_DIGITS:
        raise too_large()
    return round_half_up(on.settled(x, max(count, 0)), count)


def _pow(
    on: Arithmetic, base: Fraction, exponent: Fraction, modulus: Fraction | None = None
) -> Fraction:
    if modulus is None:
        return on.power(base, exponent)
    x, y, m = (on.whole(value, "pow with a modulus") for value in (base, exponent, modulus))
    if max(y.bit_length(), m.bit_length()) > _MOST_MODULAR_BITS:
        raise ToolError(f"pow with a modulus takes numbers of up to {_MOST_MODULAR_BITS} bits.")
    return Fraction(pow(x, y, m))


def _selections(on: Arithmetic, total: Fraction, chosen: Fraction, *, ordered: bool) -> Fraction:
    n, k = (on.whole(value, "Counting selections") for value in (total, chosen))
    if 0 < k < n or (ordered and 0 < k == n):
        # Each of the factors is about n / e or more; for comb, about n / factors or more.
        factors = k if ordered else min(k, n - k)
        digits_each = math.log10(n) - math.log10(math.e if ordered else factors)
        if factors > MAX_DIGITS or factors * digits_each > MAX_DIGITS:
            raise too_large()
    return Fraction(math.perm(n, k) if ordered else math.comb(n, k))


def _folding(step: Callable[[Arithmetic, Fraction, Fraction], Fraction | int]) -> Function:
    def apply(on: Arithmetic, first: Fraction, *rest: Fraction) -> Fraction:
        for value in rest:
            first = on.checked(Fraction(step(on, first, value)))
        return first

    return apply


def _tan(x: Decimal) -> Decimal:
    return series.sin(x) / series.cos(x)


def _leg(x: Decimal) -> Decimal:
    return ((1 - x) * (1 + x)).sqrt()


_sum = _folding(lambda on, x, y: x + y)

_FUNCTIONS: dict[str, Function] = {
    "abs fabs": lambda on, x: abs(x),
    "sign": lambda on, x: Fraction((x > 0) - (x < 0)),
    "floor": lambda on, x: Fraction(math.floor(on.settled(x))),
    "ceil ceiling": lambda on, x: Fraction(math.ceil(on.settled(x))),
    "trunc int": lambda on, x: Fraction(math.trunc(on.settled(x))),
    "round": _round,
    "min": _folding(lambda on, x, y: min(x, y)),
    "max": _folding(lambda on, x, y: max(x, y)),
    "sum": _sum,
    "mean avg": lambda on, x, *rest: _sum(on, x, *rest) / (1 + len(rest)),
    "mod": Arithmetic.modulo,
    "gcd": _folding(lambda on, x, y: math.gcd(on.whole(x, "gcd"), on.whole(y, "gcd"))),
    "lcm": _folding(lambda on, x, y: math.lcm(on.whole(x, "lcm"), on.whole(y, "lcm"))),
    "factorial": Arithmetic.factorial,
    "comb ncr": lambda on, n, k: _selections(on, n, k, ordered=False),
    "perm npr": lambda on, n, k: _selections(on, n, k, ordered=True),
    "pow": _pow,
    "sqrt": lambda on, x: on.power(x if x >= 0 else on.settled(x), Fraction(1, 2)),
    "cbrt": lambda on, x: on.power(x, Fraction(1, 3)),
    "hypot": lambda on, x, y: on.power(on.checked(x * x + y * y), Fraction(1, 2)),
    "exp": _real(Decimal.exp),
    "ln": lambda on, x: _log(on, x),
    "log": _log,
    "log2": lambda on, x: _log(on, x, Fraction(2)),
    "log10": lambda on, x: _log(on, x, Fraction(10)),
    "sin": _real(series.sin),
    "cos": _real(series.cos),
    "tan": _real(_tan),
    "asin arcsin": _real(lambda x: series.atan2(x, _leg(x)), lambda x: abs(x) <= 1),
    "acos arccos": _real(lambda x: series.atan2(_leg(x), x), lambda x: abs(x) <= 1),
    "atan arctan": _real(series.atan),
    "atan2": _atan2,
    "sinh": _real(lambda x: (x.exp() - (-x).exp()) / 2),
    "cosh": _real(lambda x: (x.exp() + (-x).exp()) / 2),
    "tanh": _real(lambda x: (1 - 2 / (min(2 * abs(x), Decimal(9999)).exp() + 1)).copy_sign(x)),
    "asinh": _real(lambda x: series.ln(abs(x) + (x * x + 1).sqrt()).copy_sign(x)),
    "acosh": _real(lambda x: series.ln(x + (x * x - 1).sqrt()), lambda x: x >= 1),
    "atanh": _real(lambda x: series.ln((1 + x) / (1 - x)) / 2, lambda x: abs(x) < 1),
    "degrees": lambda on, x: x * 180 / on.approximate(series.pi),
    "radians": lambda on, x: x / 180 * on.approximate(series.pi),
}
FUNCTIONS = {name: function for names, function in _FUNCTIONS.items() for name in names.split()}


def apply(name: str, on: Arithmetic, arguments: list[Fraction]) -> Fraction:
    try:
        return FUNCTIONS[name](on, *arguments)
    except TypeError:
        _, *parameters = inspect.signature(FUNCTIONS[name]).parameters
        raise ToolError(
            f"Wrong number of arguments. Write {name}({', '.join(parameters)})."
        ) from None
    except (ValueError, ArithmeticError):
        raise ToolError(f"{name} is undefined for that value.") from None
