"""The user's own functions as nodes."""

import contextvars
import copy
from collections.abc import Awaitable, Callable
from typing import Any

from toolcrib import (
    ErrorKind,
    Executor,
    ToolCall,
    ToolCallCompleted,
    ToolCallFailed,
    ToolResult,
    every_call,
)
from toolcrib_agent._callbacks import run_callback
from toolcrib_agent._engine.session import Session
from toolcrib_agent._errors import StrategyError
from toolcrib_agent._events import handler_list
from toolcrib_agent._history import OVER_LIMIT
from toolcrib_agent._limits import Budget
from toolcrib_agent._run_messages import run_messages_of
from toolcrib_agent._signatures import signature_of
from toolcrib_agent._strategies.paths import Node, name_of

_CallEnded = ToolCallCompleted | ToolCallFailed

# The budget that has counted the running call. Its handovers and nested calls are a part of it.
_counted_by = contextvars.ContextVar[Budget | None]("toolcrib_counted_by", default=None)


def node(function: Callable[..., Any], *, name: str | None = None) -> Node:
    """Return a strategy node that calls a function.

    `.then(function)` creates a new node each time. Use this when several paths lead to one node.

    Args:
        function: A sync or async function that takes `(value)` or `(value, context)`. Its return
            value is the node's output. A sync function runs in a thread.
        name: The node's name. By default, the function's name.

    Raises:
        StrategyError: The function is not callable, or takes other parameters.
    """
    if not callable(function):
        raise StrategyError(f"A path must lead to a node or a function; got {function!r}.")
    return _FunctionNode(function, name or name_of(function, "function"))


class _FunctionNode(Node):
    def __init__(self, function: Callable[..., Any], name: str) -> None:
        super().__init__(name)
        self._function = function
        self._takes_context = _takes_context(function, name)

    async def _run(self, session: Session, value: Any) -> Any:
        deferred: list[str] = []

        def record_result(event: object) -> None:
            """Put the results of the model's calls in the history, if the function runs them."""
            if isinstance(event, _CallEnded) and event.context.messages is session.run_messages:
                if event.result.error is ErrorKind.PENDING:
                    deferred.append(event.call.name)
                elif event.call.id in session.history.open_calls:
                    session.history.set_results([event.result])

        context = copy.copy(session.context)
        context.executor = _limited_executor(session)
        context.on_event = [*handler_list(context.on_event), record_result]
        arguments = [value, context] if self._takes_context else [value]
        await session.wait_for_reader()
        output = await run_callback(self._function, *arguments, within=context)
        if deferred:
            raise StrategyError(
                f'The call to {deferred[0]} in the node "{self.name}" was deferred, '
                "and only an execute node can pause."
            )
        return output


def _limited_executor(session: Session) -> Executor:
    """Return the scope's executor, made to count each call and to refuse those over the limit."""
    executor, budget = session.scope.executor, session.budget
    if budget is None:
        return executor

    @every_call
    async def count(
        call: ToolCall, next: Callable[[ToolCall], Awaitable[ToolResult]]
    ) -> ToolResult:
        run_messages = run_messages_of(call.context)
        is_of_inner_run = (
            run_messages is not None and run_messages.depth > session.run_messages.depth
        )
        # An inner run counts its own calls.
        if is_of_inner_run or _counted_by.get() is budget:
            return await next(call)
        # A sync function cannot be cancelled, so it may go on calling after the deadline.
        if session.is_out_of_time():
            budget.check()
            return ToolResult(OVER_LIMIT, error=ErrorKind.DENIED)
        if not budget.take_calls(1):
            return ToolResult(OVER_LIMIT, error=ErrorKind.DENIED)
        token = _counted_by.set(budget)
        try:
            return await next(call)
        finally:
            _counted_by.reset(token)

    return executor.replace(middleware=[count, *executor.middleware])


def _takes_context(function: Callable[..., Any], name: str) -> bool:
    """Return whether a node's function takes the context too. Raise if its signature is wrong."""
    try:
        signature = signature_of(function)
    except ValueError:  # a built-in, such as int
        return False
    if signature.return_annotation is Node:
        raise StrategyError(f"{name} makes a node, so call it: {name}().")
    second = [*signature.parameters.values()][1:2]
    is_annotated = any("ToolContext" in str(parameter.annotation) for parameter in second)
    for count in (2,) if is_annotated else (1, 2):
        try:
            signature.bind(*[None] * count)
        except TypeError:
            continue
        return count == 2
    raise StrategyError(f'The node "{name}" must take (value) or (value, context).')
