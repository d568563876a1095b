"""Calling the functions that a program passes to an agent or a strategy."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any

from toolcrib import ToolContext, ToolcribError
from toolcrib_agent._signatures import signature_of


async def run_callback(function: Callable[..., Any], *arguments: Any, within: ToolContext) -> Any:
    """Call an async function, or a sync one in a thread, and return its result.

    The calls and the runs that the function starts inherit the context `within`.
    """
    with within.as_current():
        if inspect.iscoroutinefunction(function):
            result = function(*arguments)
        else:
            result = await asyncio.to_thread(function, *arguments)
        return await result if inspect.isawaitable(result) else result


def check_callback(option: str, function: Any, *parameters: str) -> None:
    """Raise unless the option's value is a function that can take these parameters."""
    try:
        signature_of(function).bind(*parameters)
    except ValueError:  # Some built-in functions have no signature.
        pass
    except TypeError:
        raise ToolcribError(
            f"{option} must be a function of ({', '.join(parameters)}); got {function!r}."
        ) from None
