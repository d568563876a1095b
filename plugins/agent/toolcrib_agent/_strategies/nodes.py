"""The nodes that ask the model and run its calls, and the two built-in loops."""

from collections.abc import Sequence
from typing import Any, TypeVar

from toolcrib import ToolCall, ToolRegistry, ToolResult
from toolcrib_agent._engine import answers
from toolcrib_agent._engine.asking import ask
from toolcrib_agent._engine.calling import execute, execute_pending
from toolcrib_agent._engine.session import Session
from toolcrib_agent._errors import StrategyError
from toolcrib_agent._messages import Message
from toolcrib_agent._model import CHOICES
from toolcrib_agent._prompts import prompt_message
from toolcrib_agent._renames import real_name
from toolcrib_agent._strategies.graph import Strategy
from toolcrib_agent._strategies.paths import FINISH, START, Node, check_is_direct

T = TypeVar("T")


def llm_request(name: str = "llm_request", *, tool_choice: str = "auto") -> Node:
    """Return a node that sends its input to the model, and outputs the reply as a `Message`.

    Text, typed values and attachments become a user message. Tool results are sent as results. If
    the input is the model's latest reply, it is passed on unchanged, without a new turn.

    Args:
        name: The node's name, for error messages, diagrams and saved runs.
        tool_choice: `"auto"`, `"none"`, `"required"`, or the name of a tool that must be called.
    """
    return _Request(name, tool_choice, takes_text=True)


def send_tool_result(name: str = "send_tool_result") -> Node:
    """Return a node that sends tool results to the model, and outputs the reply as a `Message`.

    Its input is one `ToolResult` or a list. An earlier step can change them with `result.replace`.

    Args:
        name: The node's name, for error messages, diagrams and saved runs.
    """
    return _Request(name, "auto", takes_text=False)


def send_multiple_tool_results(name: str = "send_multiple_tool_results") -> Node:
    """Return a node that sends a list of tool results to the model, and outputs the reply.

    It behaves exactly like `send_tool_result`. Both accept one result or a list.

    Args:
        name: The node's name, for error messages, diagrams and saved runs.
    """
    return send_tool_result(name)


def execute_tool(name: str = "execute_tool") -> Node:
    """Return a node that runs calls one at a time, and outputs a list of their results.

    Its input is a call, a list of calls, or a reply that has calls.

    Args:
        name: The node's name, for error messages, diagrams and saved runs.
    """
    return _Execution(name, parallel=False)


def execute_multiple_tools(name: str = "execute_multiple_tools") -> Node:
    """Return a node that runs calls in parallel, and outputs their results in call order.

    Its input is a call, a list of calls, or a reply that has calls.

    Args:
        name: The node's name, for error messages, diagrams and saved runs.
    """
    return _Execution(name, parallel=True)


def execute_single_tool(name: str = "execute_single_tool") -> Node:
    """Return a node that runs one call, and outputs its `ToolResult`.

    If the node receives several calls, it raises `StrategyError` and runs none of them.

    Args:
        name: The node's name, for error messages, diagrams and saved runs.
    """
    return _Execution(name, parallel=True, is_single=True)


def check_choice(tool_choice: str, tools: ToolRegistry) -> None:
    """Raise unless `tool_choice` is a mode, or the name or alias of a tool that is offered."""
    if tool_choice in CHOICES:
        return
    check_is_direct(tool_choice, tools)
    offered = [*CHOICES, *(tool.name for tool in tools if not tool.hidden)]
    if tool_choice != answers.NAME and real_name(tool_choice, tools) not in offered:
        raise StrategyError(
            f"tool_choice is {tool_choice!r}, not one of {', '.join(offered[:40])}."
        )


class _Request(Node):
    def __init__(self, name: str, tool_choice: str, *, takes_text: bool) -> None:
        super().__init__(name)
        self._tool_choice = tool_choice
        self._takes_text = takes_text

    async def _run(self, session: Session, value: Any) -> Message:
        history = session.history
        if results := _all_of(ToolResult, value):
            if not all(result.call for result in results):
                raise StrategyError(
                    f'The node "{self.name}" got a result with no call. '
                    "Change one with result.replace(content=...)."
                )
            calls = history.ensure_open([result.call for result in results])
            history.set_results(
                r if r.call is call else r.replace(call=call)
                for r, call in zip(results, calls, strict=True)
            )
        elif not self._takes_text:
            if not session.place and value != []:  # A resumed run arrives here with no input.
                raise _wrong_input(self, "results", value)
        elif session.reply and session.reply is value and not history.queued:
            return session.reply  # There is nothing new to send.
        elif value is not session.reply and (message := prompt_message(value)):
            history.add(message)
        return await ask(session, self._tool_choice)

    def _check(self, tools: ToolRegistry) -> None:
        if self._tool_choice != "auto":
            check_choice(self._tool_choice, tools)

    def _can_resume(self, route: Sequence[str], *, has_calls: bool) -> bool:
        return not route and not has_calls


class _Execution(Node):
    def __init__(self, name: str, *, parallel: bool, is_single: bool = False) -> None:
        super().__init__(name)
        self._parallel = parallel
        self._is_single = is_single

    async def _run(self, session: Session, value: Any) -> ToolResult | list[ToolResult]:
        if session.place:  # The run is being resumed at this node.
            results = await execute_pending(session, parallel=self._parallel)
        else:
            results = await execute(session, self._calls_in(value), parallel=self._parallel)
        return results[0] if self._is_single else results

    def _calls_in(self, value: Any) -> Sequence[ToolCall]:
        if not (calls := value.calls if isinstance(value, Message) else _all_of(ToolCall, value)):
            raise _wrong_input(self, "calls", value)
        if self._is_single and len(calls) > 1:
            names = ", ".join(call.name for call in calls)
            raise StrategyError(f'The node "{self.name}" runs one call, and got several: {names}.')
        return calls

    def _can_resume(self, route: Sequence[str], *, has_calls: bool) -> bool:
        return not route and has_calls


def _all_of(kind: type[T], value: Any) -> Sequence[T]:
    """Return the value as a sequence if it is one or more items of this type, or else `()`."""
    items = value if isinstance(value, list | tuple) else [value]
    return items if all(isinstance(item, kind) for item in items) else ()


def _wrong_input(node: Node, wanted: str, value: Any) -> StrategyError:
    is_plain_reply = isinstance(value, Message) and not value.calls
    kind = "reply without calls" if is_plain_reply else type(value).__name__
    return StrategyError(f'The node "{node.name}" takes {wanted}, and got a {kind}.')


def _loop(name: str, execution: Node) -> Strategy:
    model = llm_request()
    return Strategy(
        name,
        START.then(model).on_tool_call().then(execution).then(model),
        model.on_assistant_message().then(FINISH),
    )


PARALLEL = _loop("parallel", execute_multiple_tools())
"""The default strategy: ask the model, run its calls in parallel, and repeat until it answers."""

SEQUENTIAL = _loop("sequential", execute_tool())
"""The same loop as `PARALLEL`, except that the calls of a reply run one at a time, in order."""
