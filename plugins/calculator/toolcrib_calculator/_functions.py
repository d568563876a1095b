"""The functions and constants that an expression can use.

Each function takes the `Arithmetic` in use, and then its own arguments. It raises `ValueError` for
arguments at which it is undefined. The names of its parameters appear in an error message.
"""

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
    too_large_error,
)

Function = Callable[..., Fraction]

CONSTANTS: dict[str, Callable[[], Decimal]] = {
    "pi": series.pi,
    "π": series.pi,
    "tau": lambda: 2 * series.pi(),
    "e": lambda: Decimal(1).exp(),
}

_MAX_MODULAR_BITS = 4096


def call_function(name: str, arithmetic: Arithmetic, arguments: list[Fraction]) -> Fraction:
    """Call one of `FUNCTIONS`. Raise `ToolError` if it does not accept the arguments."""
    function = FUNCTIONS[name]
    try:
        return function(arithmetic, *arguments)
    except TypeError:
        _, *parameters = inspect.signature(function).parameters
        raise ToolError(
            f"Wrong number of arguments. Write {name}({', '.join(parameters)})."
        ) from None
    except (ValueError, ArithmeticError):
        raise ToolError(f"{name} is undefined for that value.") from None


def _approximated(
    function: Callable[[Decimal], Decimal],
    is_defined_at: Callable[[Fraction], bool] = lambda x: True,
) -> Function:
    """Turn a function of a decimal into one that an expression can use."""

    def apply(arithmetic: Arithmetic, x: Fraction) -> Fraction:
        if not is_defined_at(x):  # It may be outside the domain only by a rounding error.
            x = arithmetic.without_noise(x)
        if not is_defined_at(x):
            raise ValueError
        # A huge or tiny argument needs more digits to give an equally precise result.
        return arithmetic.approximate(function, x, extra_digits=abs(magnitude(x)) + 5)

    return apply


def _variadic(combine: Callable[[Arithmetic, Fraction, Fraction], Fraction | int]) -> Function:
    """Turn a function of two values into a function of one or more."""

    def apply(arithmetic: Arithmetic, first: Fraction, *rest: Fraction) -> Fraction:
        result = first
        for value in rest:
            result = arithmetic.check_limits(Fraction(combine(arithmetic, result, value)))
        return result

    return apply


def _rounding(to_integer: Callable[[Fraction], int]) -> Function:
    """Turn a function such as `math.floor` into one that ignores rounding errors."""
    return lambda arithmetic, x: Fraction(to_integer(arithmetic.without_noise(x)))


def _round(arithmetic: Arithmetic, x: Fraction, places: Fraction = Fraction(0)) -> Fraction:
    count = arithmetic.to_integer(places, "round")
    if abs(count) > MAX_DIGITS:
        raise too_large_error()
    return round_half_up(arithmetic.without_noise(x, max(count, 0)), count)


def _sign(_: Arithmetic, x: Fraction) -> Fraction:
    return x / abs(x) if x else Fraction(0)


_sum = _variadic(lambda _, x, y: x + y)


def _mean(arithmetic: Arithmetic, x: Fraction, *rest: Fraction) -> Fraction:
    return _sum(arithmetic, x, *rest) / (1 + len(rest))


def _gcd(arithmetic: Arithmetic, x: Fraction, y: Fraction) -> int:
    return math.gcd(arithmetic.to_integer(x, "gcd"), arithmetic.to_integer(y, "gcd"))


def _lcm(arithmetic: Arithmetic, x: Fraction, y: Fraction) -> int:
    return math.lcm(arithmetic.to_integer(x, "lcm"), arithmetic.to_integer(y, "lcm"))


def _count_selections(
    arithmetic: Arithmetic, total: Fraction, chosen: Fraction, *, ordered: bool
) -> Fraction:
    """Return the number of permutations if `ordered`, and otherwise of combinations."""
    n = arithmetic.to_integer(total, "Counting selections")
    k = arithmetic.to_integer(chosen, "Counting selections")
    if 0 < k < n or (ordered and 0 < k == n):
        # Refuse a result that is certainly too large, before spending time on it. On average, its
        # factors are at least n / e for permutations, and n / factor_count for combinations.
        factor_count = k if ordered else min(k, n - k)
        digits_per_factor = math.log10(n) - math.log10(math.e if ordered else factor_count)
        if factor_count > MAX_DIGITS or factor_count * digits_per_factor > MAX_DIGITS:
            raise too_large_error()
    return Fraction(math.perm(n, k) if ordered else math.comb(n, k))


def _pow(
    arithmetic: Arithmetic, base: Fraction, exponent: Fraction, modulus: Fraction | None = None
) -> Fraction:
    if modulus is None:
        return arithmetic.power(base, exponent)
    x, y, m = (
        arithmetic.to_integer(value, "pow with a modulus") for value in (base, exponent, modulus)
    )
    if max(y.bit_length(), m.bit_length()) > _MAX_MODULAR_BITS:
        raise ToolError(f"pow with a modulus takes numbers of up to {_MAX_MODULAR_BITS} bits.")
    return Fraction(pow(x, y, m))


def _sqrt(arithmetic: Arithmetic, x: Fraction) -> Fraction:
    if x < 0:  # It may be negative only by a rounding error.
        x = arithmetic.without_noise(x)
    return arithmetic.power(x, Fraction(1, 2))


def _hypot(arithmetic: Arithmetic, x: Fraction, y: Fraction) -> Fraction:
    return _sqrt(arithmetic, arithmetic.check_limits(x * x + y * y))


def _log(arithmetic: Arithmetic, x: Fraction, base: Fraction | None = None) -> Fraction:
    if x <= 0 or (base is not None and (base <= 0 or base == 1)):
        raise ValueError
    # Near 1, the result depends on digits that are far behind the decimal point.
    natural = arithmetic.approximate(series.ln, x, extra_digits=max(0, -magnitude(x - 1)))
    return natural if base is None else natural / _log(arithmetic, base)


def _atan2(arithmetic: Arithmetic, y: Fraction, x: Fraction) -> Fraction:
    if x == 0 and y == 0:
        raise ValueError
    return arithmetic.approximate(series.atan2, y, x)


# Each key has all the names of one function, separated by spaces.
_FUNCTIONS_BY_NAMES: dict[str, Function] = {
    "abs fabs": lambda _, x: abs(x),
    "sign": _sign,
    "floor": _rounding(math.floor),
    "ceil ceiling": _rounding(math.ceil),
    "trunc int": _rounding(math.trunc),
    "round": _round,
    "min": _variadic(lambda _, x, y: min(x, y)),
    "max": _variadic(lambda _, x, y: max(x, y)),
    "sum": _sum,
    "mean avg": _mean,
    "mod": Arithmetic.modulo,
    "gcd": _variadic(_gcd),
    "lcm": _variadic(_lcm),
    "factorial": Arithmetic.factorial,
    "comb ncr": lambda arithmetic, n, k: _count_selections(arithmetic, n, k, ordered=False),
    "perm npr": lambda arithmetic, n, k: _count_selections(arithmetic, n, k, ordered=True),
    "pow": _pow,
    "sqrt": _sqrt,
    "cbrt": lambda arithmetic, x: arithmetic.power(x, Fraction(1, 3)),
    "hypot": _hypot,
    "exp": _approximated(Decimal.exp),
    "ln": lambda arithmetic, x: _log(arithmetic, x),
    "log": _log,
    "log2": lambda arithmetic, x: _log(arithmetic, x, Fraction(2)),
    "log10": lambda arithmetic, x: _log(arithmetic, x, Fraction(10)),
    "sin": _approximated(series.sin),
    "cos": _approximated(series.cos),
    "tan": _approximated(series.tan),
    "asin arcsin": _approximated(series.asin, lambda x: abs(x) <= 1),
    "acos arccos": _approximated(series.acos, lambda x: abs(x) <= 1),
    "atan arctan": _approximated(series.atan),
    "atan2": _atan2,
    "sinh": _approximated(series.sinh),
    "cosh": _approximated(series.cosh),
    "tanh": _approximated(series.tanh),
    "asinh": _approximated(series.asinh),
    "acosh": _approximated(series.acosh, lambda x: x >= 1),
    "atanh": _approximated(series.atanh, lambda x: abs(x) < 1),
    "degrees": lambda arithmetic, x: x * 180 / arithmetic.approximate(series.pi),
    "radians": lambda arithmetic, x: x / 180 * arithmetic.approximate(series.pi),
}
FUNCTIONS = {
    name: function for names, function in _FUNCTIONS_BY_NAMES.items() for name in names.split()
}
