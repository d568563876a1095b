"""Nodes, and the paths that join them: `a.when(...).transform(...).then(b).then(c)`."""

import asyncio
import copy
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import attrs

from toolcrib import ToolCall, ToolRegistry, ToolResult
from toolcrib_agent._engine.answers import answer_of
from toolcrib_agent._engine.session import Session
from toolcrib_agent._errors import StrategyError
from toolcrib_agent._messages import Message

T = TypeVar("T")

NO_MATCH = object()


class Step(NamedTuple):
    """A condition or a transform on an edge."""

    function: Callable[[Any], Any]
    label: str
    is_condition: bool = False


@attrs.frozen(eq=False)
class Edge:
    source: "Node"
    steps: Sequence[Step]
    target: "Node"

    async def carry(self, value: Any) -> Any:
        """The target's input, or NO_MATCH."""
        for function, _, is_condition in self.steps:
            if inspect.isawaitable(outcome := function(value)):
                outcome = await outcome
            if is_condition and not outcome:
                return NO_MATCH
            value = value if is_condition else outcome
        return value


class Path:
    """A chain of edges. Each method gives a new path, and leaves this one as it is."""

    def __init__(self, edges: Sequence[Edge], last: "Node", steps: Sequence[Step] = ()) -> None:
        self._edges, self._last, self._steps = edges, last, steps

    def then(self, target: "Node | Callable[..., Any]") -> "Path":
        """Go on to a node, a strategy, or a function that becomes a node."""
        if not isinstance(target, Node):
            target = node(target)
        return Path([*self._edges, Edge(self._last, self._steps, target)], target)

    def when(self, predicate: Callable[[Any], object]) -> "Path":
        """Take the edge only if a sync or async function of the value says so."""
        return self._with(Step(predicate, _name_of(predicate, "when"), is_condition=True))

    def transform(self, function: Callable[[Any], Any]) -> "Path":
        """Change the value on its way, with a sync or async function."""
        return self._with(Step(function, _name_of(function, "")))

    def on_tool_call(self, which: str | Callable[[ToolCall], object] | None = None) -> "Path":
        """Take the edge if the reply has calls, or one by name or predicate. It carries those."""

        def calls_in(value: Any) -> list[ToolCall]:
            calls = value.calls if isinstance(value, Message) else ()
            if isinstance(which, str):
                return [call for call in calls if call.name == which]
            return [*filter(which, calls)]

        if inspect.iscoroutinefunction(which):
            raise StrategyError("on_tool_call takes a sync predicate. Use when() for an async one.")
        label = f"call to {which}" if isinstance(which, str) else "tool call"
        return self._with(Step(calls_in, ""), Step(bool, label, is_condition=True))

    def on_assistant_message(self, predicate: Callable[[Any], object] | None = None) -> "Path":
        """Take the edge if the reply has no calls. It carries the text, or the typed answer."""
        path = self._with(Step(_is_answer, "answer", is_condition=True), Step(answer_of, ""))
        return path.when(predicate) if predicate else path

    def _with(self, *steps: Step) -> "Path":
        for step in steps:
            if not callable(step.function):
                raise StrategyError(f"An edge takes functions; got {step.function!r}.")
        return Path(self._edges, self._last, [*self._steps, *steps])


class Node(Path):
    """A step of a strategy. It holds no state of a run."""

    def __init__(self, name: str) -> None:
        super().__init__((), self)
        self.name = name

    def __repr__(self) -> str:
        return f"<node {self.name}>"

    async def _run(self, session: Session, value: Any) -> Any:
        return value

    def _check(self, tools: ToolRegistry) -> None:
        """Raise if the node names a tool that it will not have."""

    def _can_resume(self, route: Sequence[str], *, has_calls: bool) -> bool:
        return False

    def _inside(self, prefix: str) -> Iterator[str]:
        """Mermaid's lines for the graph within the node."""
        return iter(())


START, FINISH = Node("start"), Node("finish")


class _FunctionNode(Node):
    def __init__(self, function: Callable[..., Any], name: str) -> None:
        super().__init__(name)
        self._function, self._takes_context = function, _takes_context(function, name)

    async def _run(self, session: Session, value: Any) -> Any:
        arguments = [value]
        if self._takes_context:
            arguments.append(context := copy.copy(session.context))
            context.executor = session.scope.executor
        await session.keep_pace()
        if inspect.iscoroutinefunction(self._function):
            outcome = self._function(*arguments)
        else:
            outcome = await asyncio.to_thread(self._function, *arguments)
        outcome = await outcome if inspect.isawaitable(outcome) else outcome
        history = (
            session.history
        )  # must not say of a call that the function has run that it did not
        history.hold(r for r in all_of(ToolResult, outcome) if r.call and r.call.id in history.open)
        return outcome


def node(function: Callable[..., Any], *, name: str | None = None) -> Node:
    """Make a node of a sync or async function of the value, or of the value and the context."""
    if not callable(function):
        raise StrategyError(f"A path goes on to a node or a function; got {function!r}.")
    return _FunctionNode(function, name or _name_of(function, "function"))


def all_of(kind: type[T], value: Any) -> Sequence[T]:
    """One value of a kind, or several, as a sequence. Anything else gives an empty one."""
    items = value if isinstance(value, list | tuple) else [value]
    return items if all(isinstance(item, kind) for item in items) else ()


def _takes_context(function: Callable[..., Any], name: str) -> bool:
    try:
        signature = inspect.signature(function)
    except ValueError:  # a built-in, such as int
        return False
    second = [*signature.parameters.values()][1:2]
    is_annotated = any("ToolContext" in str(parameter.annotation) for parameter in second)
    for count in (2,) if is_annotated else (1, 2):
        try:
            signature.bind(*[None] * count)
        except TypeError:
            continue
        return count == 2
    raise StrategyError(f'The node "{name}" must take (value) or (value, context).')


def _is_answer(value: Any) -> bool:
    return isinstance(value, Message) and not value.calls


def _name_of(function: object, otherwise: str) -> str:
    name = getattr(function, "__name__", "")
    return name if name.isidentifier() else otherwise
