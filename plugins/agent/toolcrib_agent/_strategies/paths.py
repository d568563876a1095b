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
    selector: object = None  # the argument of on_tool_call
    takes_tools: bool = False  # whether the function also receives the run's registry

    def check(self, tools: ToolRegistry) -> None:
        if isinstance(self.selector, str):
            check_is_direct(self.selector, tools)
        if isinstance(self.selector, str) and self.selector not in tools:
            raise StrategyError(f'on_tool_call names "{self.selector}", and there is no such tool.')
        # A tool's plain function would be called as a predicate, without any permission check.
        if (name := name_of(self.selector, "")) in tools:
            raise StrategyError(f'on_tool_call got a tool\'s function. Pass it by name: "{name}".')


@attrs.frozen(eq=False)
class Edge:
    """A link between two nodes, with the conditions and transforms that apply along it."""

    source: "Node"
    steps: Sequence[Step]
    target: "Node"

    async def apply(self, value: Any, tools: ToolRegistry) -> Any:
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
    """A chain of edges in a strategy, such as `ask.on_tool_call().then(execute).then(ask)`.

    Start a path by calling one of these methods on a node. Each method returns a new path.
    Conditions and transforms apply in the order in which you add them, and `then` ends the edge.
    """

    def __init__(self, edges: Sequence[Edge], last: "Node", steps: Sequence[Step] = ()) -> None:
        self._edges = edges
        self._last = last
        self._steps = steps  # of the edge that `then` has not ended yet

    def then(self, target: "Node | Callable[..., Any]") -> "StrategyPath":
        """End the current edge at `target`, and return a path that can continue from there.

        Args:
            target: A node, a strategy, or a function. A function becomes a new node; see `node`.
        """
        if not isinstance(target, Node):
            from toolcrib_agent._strategies.functions import node  # It imports this module.

            target = node(target)
        return StrategyPath([*self._edges, Edge(self._last, self._steps, target)], target)

    def when(self, predicate: Callable[[Any], object]) -> "StrategyPath":
        """Return a path whose current edge is taken only if a condition is true.

        Args:
            predicate: A sync or async function that takes the value.
        """
        return self._with(Step(predicate, name_of(predicate, "when"), is_condition=True))

    def transform(self, function: Callable[[Any], Any]) -> "StrategyPath":
        """Return a path whose current edge changes the value that it passes on.

        Args:
            function: A sync or async function that takes the value and returns the new one.
        """
        return self._with(Step(function, name_of(function, "")))

    def on_tool_call(
        self, which: str | Tool | Callable[[ToolCall], object] | None = None
    ) -> "StrategyPath":
        """Return a path whose current edge matches a reply with tool calls, and passes them on.

        Args:
            which: A tool, a tool's name, or a sync predicate that takes a `ToolCall`. Only the
                calls that it selects match and are passed on. None selects all calls. An alias
                counts as the tool's name, and a predicate always sees the real name.

        Raises:
            StrategyError: The predicate is async.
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
        """Return a path whose current edge matches a reply without tool calls.

        The edge passes on the reply's text, or its typed answer.

        Args:
            predicate: A sync or async function of that text or answer, which must also be true.
        """
        path = self._with(Step(_is_answer, "answer", is_condition=True), Step(answer_of, ""))
        return path.when(predicate) if predicate else path

    def _with(self, *steps: Step) -> "StrategyPath":
        for step in steps:
            if not callable(step.function):
                raise StrategyError(f"An edge takes functions; got {step.function!r}.")
        return StrategyPath(self._edges, self._last, [*self._steps, *steps])


class Node(StrategyPath):
    """One step of a strategy. It takes a value and outputs one, and keeps no state between runs.

    Create nodes with functions such as `llm_request`, `execute_tool` and `node`.

    Attributes:
        name: The node's name, for error messages, diagrams and saved runs.
    """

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
        """Return whether a saved run can resume at `route`, a path of names inside this node."""
        return False

    def _mermaid_lines(self, prefix: str) -> Iterator[str]:
        """Yield the Mermaid lines of the graph inside this node, if it has one."""
        return iter(())


START = Node("start")
"""The node where every strategy begins. Its output is the prompt, or a nested strategy's input."""

FINISH = Node("finish")
"""The node where every strategy ends. The value that reaches it is the strategy's output."""


def _is_answer(value: Any) -> bool:
    return isinstance(value, Message) and not value.calls


def name_of(function: object, otherwise: str) -> str:
    """Return a function's name, or `otherwise` for a lambda or an object without a name."""
    name = getattr(function, "__name__", "")
    return name if name.isidentifier() else otherwise


def check_is_direct(name: str, tools: ToolRegistry) -> None:
    """Raise if the model calls this tool through another, and so never by its name."""
    if isinstance(plugin := getattr(tools.get(name), "hidden", None), str):
        raise StrategyError(
            f'The model will not call "{name}" by its name, since the {plugin} has hidden it. '
            'Offer the tool directly, for example with the setting "always".'
        )
