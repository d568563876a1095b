"""The places in the call pipeline at which middleware can run.

every_call( middleware( permission, after_permission( the tool ) ) ), then on_overflow
"""

import enum
import functools
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, NamedTuple, ParamSpec

from toolcrib._calls import ToolCall, ToolResult
from toolcrib._errors import ToolcribError

P = ParamSpec("P")
Next = Callable[[ToolCall], Awaitable[ToolResult]]
Middleware = Callable[[ToolCall, Next], Awaitable[ToolResult]]
"""The type of middleware: a function `async (call, next)` that returns a `ToolResult`.

`await next(call)` runs the rest of the call pipeline, and returns its result.
"""

_MARK = "_toolcrib_stage"


class Stage(enum.StrEnum):
    EVERY_CALL = "every_call"
    BEFORE_PERMISSION = "before_permission"
    AFTER_PERMISSION = "after_permission"
    ON_OVERFLOW = "on_overflow"


class Stages(NamedTuple):
    """An executor's middleware for each stage, the outermost first."""

    every_call: tuple[Middleware, ...] = ()
    before_permission: tuple[Middleware, ...] = ()
    after_permission: tuple[Middleware, ...] = ()
    on_overflow: tuple[Middleware, ...] = ()


_NO_MIDDLEWARE = Stages()


def after_permission(
    middleware: Callable[P, Awaitable[ToolResult]],
) -> Callable[P, Awaitable[ToolResult]]:
    """Mark middleware to run after permission has been granted, just around the tool.

    It sees only permitted calls, so this is the place for a cache, a retry, a quota or an audit.
    It may call `next` any number of times, but cannot change the call that was permitted.

    ```python
    @after_permission
    async def retry_once(call, next):
        result = await next(call)
        return result if result.ok else await next(call)
    ```
    """
    return _marked(middleware, Stage.AFTER_PERMISSION)


def every_call(
    middleware: Callable[P, Awaitable[ToolResult]],
) -> Callable[P, Awaitable[ToolResult]]:
    """Mark middleware to run outside all other middleware, and for invalid calls too.

    It has the last word on each result, so this is the place for redaction. It cannot change the
    call. If the call is invalid, `call.tool` may be None, and `call.arguments` text.
    """
    return _marked(middleware, Stage.EVERY_CALL)


def on_overflow(handler: Callable[[ToolCall, ToolResult], Awaitable[ToolResult]]) -> Middleware:
    """Make middleware from a function that shortens results which are over the output limit.

    The handler is called last, and only for such results, with their whole text. It returns the
    result with a text within `call.context.max_output`. If it does not, or it raises, the result is
    cut as usual. Where there is a handler, all other middleware receives the whole text too.

    ```python
    @on_overflow
    async def keep_the_end(call, result):
        return result.replace(content="..." + result.content[3 - call.context.max_output :])
    ```
    """
    if isinstance(handler, type) or not callable(handler):
        raise ToolcribError(f"on_overflow takes `async (call, result)`; got {handler!r}.")

    async def shorten(call: ToolCall, next: Next) -> ToolResult:
        return await handler(call, await next(call))

    return _marked(shorten, Stage.ON_OVERFLOW)


def by_stage(*sources: Iterable[Middleware]) -> Stages:
    """Sort middleware into the stages, keeping its order within each."""
    if not any(sources):
        return _NO_MIDDLEWARE
    layers: dict[Stage, list[Middleware]] = {stage: [] for stage in Stage}
    for source in sources:
        for layer in source:
            layers[_stage_of(layer)].append(layer)
    return Stages(*map(tuple, layers.values()))


def _marked(
    middleware: Callable[P, Awaitable[ToolResult]], stage: Stage
) -> Callable[P, Awaitable[ToolResult]]:
    """Return a marked wrapper. The original may be a bound method, or be used elsewhere too."""
    if isinstance(middleware, type) or not callable(middleware):
        raise ToolcribError(
            f"{stage} takes a function `async (call, next)`, a method or a callable object; "
            f"got {middleware!r}."
        )

    @functools.wraps(middleware, updated=())
    async def marked(*args: P.args, **kwargs: P.kwargs) -> ToolResult:
        return await middleware(*args, **kwargs)

    setattr(marked, _MARK, stage)
    return marked


def _stage_of(layer: Any) -> Stage:
    """Find the mark on a function or a method, within a partial, or on a class's `__call__`."""
    while isinstance(layer, functools.partial):
        layer = layer.func
    stage = getattr(layer, _MARK, None) or getattr(type(layer).__call__, _MARK, None)
    return stage if isinstance(stage, Stage) else Stage.BEFORE_PERMISSION
