"""A strategy: its graph is checked once, and walked by each run."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from toolcrib import ToolRegistry
from toolcrib_agent._engine.answers import answer_of
from toolcrib_agent._engine.session import Session
from toolcrib_agent._errors import StrategyError
from toolcrib_agent._messages import Message
from toolcrib_agent._strategies.paths import FINISH, NO_MATCH, START, Edge, Node, StrategyPath


class Strategy(Node):
    """A graph of steps that an agent follows, from `START` to `FINISH`.

    The prompt enters at `START`, and the value that reaches `FINISH` is the run's output. After
    each node, the run takes the first edge that matches. A strategy is also a node, so it can be
    part of another strategy.

    ```python
    ask = llm_request()
    loop = Strategy(
        "loop",
        START.then(ask),
        ask.on_tool_call().then(execute_multiple_tools()).then(ask),
        ask.on_assistant_message().then(FINISH),
    )
    ```

    Args:
        name: The strategy's name, for error messages, diagrams and saved runs.
        *paths: The chains of edges that make up the graph. Each must end with `.then(...)`.
        max_steps: The maximum number of nodes in a row without a model turn. It stops an endless
            cycle.

    Raises:
        StrategyError: A path is unfinished, a node cannot be reached, or an edge is never taken.
    """

    def __init__(self, name: str, *paths: StrategyPath, max_steps: int = 1000) -> None:
        if not isinstance(name, str):
            raise StrategyError(
                'A strategy takes its name first: Strategy("name", START.then(...)).'
            )
        super().__init__(name)
        self._max_steps = max_steps
        self._exits: dict[Node, list[Edge]] = {START: []}
        for edge in dict.fromkeys(edge for path in paths for edge in self._edges_of(path)):
            self._exits.setdefault(edge.source, []).append(edge)
            self._exits.setdefault(edge.target, [])
        self._nodes: dict[str, Node] = {}  # by unique names, which saved runs refer to
        for node in self._exits:
            names = (f"{node.name}_{n}" if n > 1 else node.name for n in itertools.count(1))
            self._nodes[next(name for name in names if name not in self._nodes)] = node
        self._names = {node: name for name, node in self._nodes.items()}
        self._check_graph()

    def to_mermaid(self) -> str:
        """Return the graph as the source of a Mermaid flowchart."""
        return "\n    ".join(["flowchart TD", *self._mermaid_lines("n")])

    async def _run(self, session: Session, value: Any) -> Any:
        node = START
        steps = 0  # since the last model turn
        turns = session.turns
        if session.route:
            node = self._nodes[session.route.pop(0)]
        session.nodes.append("")
        while node is not FINISH:
            steps = steps + 1 if turns == session.turns else 1
            turns = session.turns
            session.nodes[-1] = self._names[node]
            if steps > self._max_steps:
                raise self._error(
                    f'an endless cycle at the node "{self._names[node]}": '
                    f"{self._max_steps:,} steps (max_steps) without a model turn"
                )
            output = await node._run(session, value)
            for edge in self._exits[node]:
                if (value := await edge.apply(output, session.scope.tools)) is not NO_MATCH:
                    break
            else:
                raise self._error(
                    f'a dead end at the node "{self._names[node]}": no edge takes {_kind(output)}'
                )
            node = edge.target
        session.nodes.pop()
        return answer_of(value) if isinstance(value, Message) else value

    def _check(self, tools: ToolRegistry) -> None:
        for node, edges in self._exits.items():
            node._check(tools)
            for step in (step for edge in edges for step in edge.steps):
                step.check(tools)

    def _can_resume(self, route: Sequence[str], *, has_calls: bool) -> bool:
        node = self._nodes.get(route[0]) if route else None
        return node is not None and node._can_resume(route[1:], has_calls=has_calls)

    def _edges_of(self, path: StrategyPath) -> Sequence[Edge]:
        if not isinstance(path, StrategyPath) or path._steps or not path._edges:
            where = f'from "{path._last.name}"' if isinstance(path, StrategyPath) else repr(path)
            raise self._error(f"a path ({where}) that leads nowhere. End each with .then(node)")
        if any(edge.source is FINISH or edge.target is START for edge in path._edges):
            raise self._error("an edge out of FINISH or into START")
        return path._edges

    def _check_graph(self) -> None:
        for node, edges in self._exits.items():
            if not all(any(step.is_condition for step in edge.steps) for edge in edges[:-1]):
                raise self._error(
                    f'an edge from "{self._names[node]}" that is never taken: '
                    "one before it has no condition"
                )
        reached = [START]
        for node in reached:  # a breadth-first search: the list grows during the loop
            reached += {edge.target for edge in self._exits[node]} - {*reached}
        if FINISH not in reached:
            names = ", ".join(name for name, node in self._nodes.items() if node in reached)
            raise self._error(f"an unreachable FINISH. From START it reaches only: {names}")
        if unreached := [name for name, node in self._nodes.items() if node not in reached]:
            raise self._error(f'no path from START to the node "{unreached[0]}"')

    def _error(self, problem: str) -> StrategyError:
        return StrategyError(f'The strategy "{self.name}" has {problem}.')

    def _mermaid_lines(self, prefix: str) -> Iterator[str]:
        ids = {node: f"{prefix}{number}" for number, node in enumerate(self._exits)}
        for node, key in ids.items():
            label = _quoted(self._names[node])
            if inside := [*node._mermaid_lines(f"{key}_")]:
                yield f"subgraph {key}[{label}]"
                yield from (f"    {line}" for line in inside)
                yield "end"
            else:
                yield f"{key}([{label}])" if node in (START, FINISH) else f"{key}[{label}]"
        for edge in itertools.chain(*self._exits.values()):
            label = ", ".join(step.label for step in edge.steps if step.label)
            arrow = f"-->|{_quoted(label)}|" if label else "-->"
            yield f"{ids[edge.source]} {arrow} {ids[edge.target]}"


def _kind(output: Any) -> str:
    if isinstance(output, Message):
        return "a reply with calls" if output.calls else "a reply without calls"
    return f"its output, of type {type(output).__name__}"


def _quoted(label: str) -> str:
    """Return a Mermaid label, with special characters written as entity codes."""
    return '"' + "".join(c if c.isalnum() or c in " _-,." else f"#{ord(c)};" for c in label) + '"'
