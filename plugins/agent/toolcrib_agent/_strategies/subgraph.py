"""A part of a strategy with a task, tools and an answer of its own."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from toolcrib import ToolRegistry, ToolSet
from toolcrib_agent._engine.answers import AnswerTool
from toolcrib_agent._engine.session import Scope, Session
from toolcrib_agent._errors import StrategyError
from toolcrib_agent._messages import Message
from toolcrib_agent._model import Model, as_model
from toolcrib_agent._prompts import prompt_message
from toolcrib_agent._strategies.graph import Strategy
from toolcrib_agent._strategies.nodes import PARALLEL
from toolcrib_agent._strategies.paths import Node, name_of

Task = str | Callable[[Any], Any]


def subgraph_with_task(
    task: Task,
    *,
    tools: Iterable[Any] | ToolSet | None = None,
    output: Any = str,
    name: str | None = None,
    strategy: Strategy = PARALLEL,
    model: str | Model | None = None,
) -> Node:
    """Return a node that gives the model one task, and outputs the model's answer.

    The task shares the run's conversation and its `max_iterations`. For a separate conversation,
    use `Agent.as_tool`.

    Args:
        task: Text that is put before the node's input, or a sync or async function that turns the
            input into the prompt.
        tools: Which of the agent's tools the model sees and can call: names, globs, tools, toolsets
            or registries. None means all of them.
        output: The type of the answer.
        name: The node's name. By default, the name of the `task` function, or else `"task"`.
        strategy: The strategy that runs inside the node.
        model: The model for this task. By default, the agent's model.
    """
    return _Subgraph(
        name or name_of(task, "task"),
        task,
        None if tools is None else _names_in(tools),
        AnswerTool.of(output),
        strategy,
        None if model is None else as_model(model),
    )


class _Subgraph(Node):
    def __init__(
        self,
        name: str,
        task: Task,
        patterns: list[str] | None,
        answer_tool: AnswerTool | None,
        strategy: Strategy,
        model: Model | None,
    ) -> None:
        super().__init__(name)
        self._task = task
        self._patterns = patterns
        self._answer_tool = answer_tool
        self._strategy = strategy
        self._model = model

    async def _run(self, session: Session, value: Any) -> Any:
        prompt = None if session.route else await self._prompt(value)
        outer = session.scope
        tools = self._select_tools(outer.tools)
        session.scope = Scope.of(
            self._model or outer.model,
            outer.executor,
            tools,
            self._answer_tool,
            session.options.context_tokens,
        )
        answer = await self._strategy._run(session, prompt)
        session.scope = outer
        return answer

    def _select_tools(self, tools: ToolRegistry) -> ToolRegistry:
        """Return the listed tools. Each is offered, even if a plugin has put it behind a search."""
        if self._patterns is None:
            return tools
        listed = tools.select(self._patterns)
        shown = (t.replace(hidden=False) if isinstance(t.hidden, str) else t for t in listed)
        return ToolRegistry(shown) + listed  # This adds only the middleware and listeners.

    async def _prompt(self, value: Any) -> Any:
        if isinstance(self._task, str):
            given = prompt_message(value) or Message("user")
            text = f"{self._task}\n\n{given.content}".rstrip()
            return [text, *given.attachments] if given.attachments else text
        prompt = self._task(value)
        return await prompt if inspect.isawaitable(prompt) else prompt

    def _check(self, tools: ToolRegistry) -> None:
        for pattern in self._patterns or ():
            if not tools.select([pattern]):
                raise StrategyError(
                    f'The subgraph "{self.name}" lists the tool "{pattern}", which is not among '
                    f"the tools available there: {', '.join(tools.names[:40]) or 'none'}."
                )
        tools = self._select_tools(tools)
        if self._answer_tool:
            self._answer_tool.check(tools)
        self._strategy._check(tools)

    def _can_resume(self, route: Sequence[str], *, has_calls: bool) -> bool:
        return self._strategy._can_resume(route, has_calls=has_calls)

    def _mermaid_lines(self, prefix: str) -> Iterator[str]:
        return self._strategy._mermaid_lines(prefix)


def _names_in(item: Any) -> list[str]:
    if isinstance(item, str):
        return [item]
    if isinstance(item, Iterable) and not callable(item):
        return [name for member in item for name in _names_in(member)]
    return ToolRegistry(item).names
