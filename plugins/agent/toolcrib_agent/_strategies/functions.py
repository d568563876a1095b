"""The user's own functions as nodes."""

import asyncio
import copy
import inspect
from collections.abc import Callable
from typing import Any

from toolcrib import ErrorKind, ToolCallCompleted, ToolCallFailed
from toolcrib_agent._engine.session import Session
from toolcrib_agent._errors import StrategyError
from toolcrib_agent._events import listed
from toolcrib_agent._signatures import signature_of
from toolcrib_agent._strategies.paths import Node, name_of

_Ending = ToolCallCompleted | ToolCallFailed


def node(function: Callable[..., Any], *, name: str | None = None) -> Node:
    """Make a node of a sync or async function of the value, or of the value and the context."""
    if not callable(function):
        raise StrategyError(f"A path goes on to a node or a function; got {function!r}.")
    return _FunctionNode(function, name or name_of(function, "function"))


class _FunctionNode(Node):
    def __init__(self, function: Callable[..., Any], name: str) -> None:
        super().__init__(name)
        self._function, self._takes_context = function, _takes_context(function, name)

    async def _run(self, session: Session, value: Any) -> Any:
        history, context, deferred = session.history, copy.copy(session.context), list[str]()

        def note(event: object) -> None:
            """The history must not say of a call that the function has run that it did not."""
            if isinstance(event, _Ending) and event.context.messages is session.chat:
                if event.result.error is ErrorKind.PENDING:
                    deferred.append(event.call.name)
                elif event.call.id in history.open:
                    history.hold([event.result])

        context.executor = session.scope.executor
        context.on_event = [*listed(context.on_event), note]
        arguments = [value, context] if self._takes_context else [value]
        await session.keep_pace()
        with context.as_current():
            if inspect.iscoroutinefunction(self._function):
                outcome = self._function(*arguments)
            else:
                outcome = await asyncio.to_thread(self._function, *arguments)
            outcome = await outcome if inspect.isawaitable(outcome) else outcome
        if deferred:
            raise StrategyError(
                f'The call to {deferred[0]} in the node "{self.name}" was deferred, '
                "and only an execute node can pause."
            )
        return outcome


def _takes_context(function: Callable[..., Any], name: str) -> bool:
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
