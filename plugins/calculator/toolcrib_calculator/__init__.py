"""A calculator tool that reads arithmetic as people and models write it, without `eval`.

It is exact on integers, decimals and fractions. You can give `calculator` to an executor, or call
it as a function. It returns the number as text, and raises `ToolError` if the expression is
invalid, has no value, or exceeds a limit.

```python
calculator("0.1 + 0.2")  # "0.3"
calculator("2 / 3", precision=2)  # "0.67"
```
"""

from typing import Annotated

from annotated_types import Interval

from toolcrib import Tool, hookimpl, tool

__all__ = ["calculator"]


# There is no output limit, because a number with its middle cut out would be useless.
@tool(read_only=True, max_output=None)
def calculator(
    expression: Annotated[str, "The arithmetic, such as (12.5 + 3) * 2^10 or sqrt(2) / 3"],
    precision: Annotated[int | None, Interval(ge=0, le=1000), "Decimal places to round to"] = None,
) -> str:
    """Calculate an arithmetic expression exactly. Use it for any arithmetic.

    It knows + - * / ^ % !, parentheses, pi, e, and functions such as sqrt, ln, log10 and sin.
    """
    # This is imported on first use, so that listing tools stays fast.
    from toolcrib_calculator._answer import answer

    return answer(expression, precision)


@hookimpl
def toolcrib_tools() -> list[Tool]:
    """Provide the calculator."""
    return [calculator]
