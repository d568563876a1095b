"""Arithmetic as people and models write it, exact on integers and decimals."""

from typing import Annotated

from annotated_types import Interval

from toolcrib import Tool, hookimpl, tool

__all__ = ["calculator"]


@tool(read_only=True, max_output=None)  # a number with its middle cut out would be no answer
def calculator(
    expression: Annotated[str, "The arithmetic, such as (12.5 + 3) * 2^10 or sqrt(2) / 3"],
    precision: Annotated[int | None, Interval(ge=0, le=1000), "Decimal places to round to"] = None,
) -> str:
    """Calculate an arithmetic expression exactly. Use it for any arithmetic.

    It knows + - * / ^ % !, parentheses, pi, e, and functions such as sqrt, ln, log10 and sin.
    """
    from toolcrib_calculator._answer import answer

    return answer(expression, precision)


@hookimpl
def toolcrib_tools() -> list[Tool]:
    return [calculator]
