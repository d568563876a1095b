"""Nodes, and the paths that join them: `a.when(...).transform(...).then(b).then(c)`."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import attrs

from toolcrib import Tool, ToolCall, ToolRegistry
from toolcrib_agent._engine.answers import answer_of
from toolcrib_agent._engine.session import Session
from toolcrib_agent._errors import StrategyError
from toolcrib_agent._messages import Message
from toolcrib_agent._renames import real_name

NO_MATCH = object()


class Step(NamedTuple):
    """A condition or a transform on an edge."""

    function: Callable[..., Any]
    label: str
    is_condition: bool = False
    selector: object = None  # what on_tool_call was given
    takes_tools: bool = False  # whether the function also receives the run's registry

    def check(self, tools: ToolRegistry) -> None:
        if isinstance(self.selector, str):
            check_is_direct(self.selector, tools)
        if isinstance(self.selector, str) and self.selector not in tools:
            raise StrategyError(f'on_tool_call names "{self.selector}", and there is no such tool.')
        if (name := name_of(self.selector, "")) in tools:  # as a predicate, it would run unchecked
            raise StrategyError(f'on_tool_call takes a plain function\'s tool by name: "{name}".')


@attrs.frozen(eq=False)
class Edge:
    source: "Node"
    steps: Sequence[Step]
    target: "Node"

    async def carry(self, value: Any, tools: ToolRegistry) -> Any:
        """Return the target's input, or NO_MATCH if a condition fails."""
        for step in self.steps:
            outcome = step.function(value, tools) if step.takes_tools else step.function(value)
            if inspect.isawaitable(outcome):
                outcome = await outcome
            if not step.is_condition:
                value = outcome
            elif not outcome:
                return NO_MATCH
        return value


class StrategyPath:
    """A chain of edges. Each method gives a new path, and leaves this one as it is."""

    def __init__(self, edges: Sequence[Edge], last: "Node", steps: Sequence[Step] = ()) -> None:
        self._edges, self._last, self._steps = edges, last, steps

    def then(self, target: "Node | Callable[..., Any]") -> "StrategyPath":
        """Go on to a node, a strategy, or a function that becomes a node."""
        if not isinstance(target, Node):
            from toolcrib_agent._strategies.functions import node  # which needs Node

            target = node(target)
        return StrategyPath([*self._edges, Edge(self._last, self._steps, target)], target)

    def when(self, predicate: Callable[[Any], object]) -> "StrategyPath":
        """Take the edge only if a sync or async function of the value says so."""
        return self._with(Step(predicate, name_of(predicate, "when"), is_condition=True))

    def transform(self, function: Callable[[Any], Any]) -> "StrategyPath":
        """Change the value on its way, with a sync or async function."""
        return self._with(Step(function, name_of(function, "")))

    def on_tool_call(
        self, which: str | Tool | Callable[[ToolCall], object] | None = None
    ) -> "StrategyPath":
        """Take the edge if the reply has calls, or some by tool or predicate. It carries those.

        A tool's aliases count as its name, both here and in a call. A predicate sees the real name.
        """
        which = which.name if isinstance(which, Tool) else which
        if inspect.iscoroutinefunction(which):
            raise StrategyError("on_tool_call takes a sync predicate. Use when() for an async one.")

        def is_selected(call: ToolCall, tools: ToolRegistry) -> object:
            name = real_name(call.name, tools)
            if isinstance(which, str):
                return name == real_name(which, tools)
            return which is None or which(call if name == call.name else call.replace(name=name))

        def selected_calls(value: Any, tools: ToolRegistry) -> list[ToolCall]:
            calls = value.calls if isinstance(value, Message) else ()
            return [call for call in calls if is_selected(call, tools)]

        label = f"call to {which}" if isinstance(which, str) else "tool call"
        return self._with(
            Step(selected_calls, "", selector=which, takes_tools=True),
            Step(bool, label, is_condition=True),
        )

    def on_assistant_message(
        self, predicate: Callable[[Any], object] | None = None
    ) -> "StrategyPath":
        """Take the edge if the reply has no calls. It carries the text, or the typed answer."""
        path = self._with(Step(_is_answer, "answer", is_condition=True), Step(answer_of, ""))
        return path.when(predicate) if predicate else path

    def _with(self, *steps: Step) -> "StrategyPath":
        for step in steps:
            if not callable(step.function):
                raise StrategyError(f"An edge takes functions; got {step.function!r}.")
        return StrategyPath(self._edges, self._last, [*self._steps, *steps])


class Node(StrategyPath):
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


def _is_answer(value: Any) -> bool:
    return isinstance(value, Message) and not value.calls


def name_of(function: object, otherwise: str) -> str:
    name = getattr(function, "__name__", "")
    return name if name.isidentifier() else otherwise


def check_is_direct(name: str, tools: ToolRegistry) -> None:
    """Raise if the model calls this tool through another, and so never by its name."""
    if isinstance(plugin := getattr(tools.get(name), "hidden", None), str):
        raise StrategyError(
            f'The model will not call "{name}" by its name, since the {plugin} has hidden it. '
            'Have it offered outright, as with the setting "always".'
        )
