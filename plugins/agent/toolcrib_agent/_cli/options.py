"""The options and settings that choose and set up the agent."""

import functools
from collections.abc import Callable
from typing import Any

import attrs
import click

from toolcrib import Executor, ToolcribError
from toolcrib.cli import pass_executor, read_settings, stdout_to_stderr
from toolcrib_agent._agent import Agent

Command = Callable[..., Any]


@attrs.frozen
class Settings:
    """`[plugins.agent]`. Options stand under their provider's name, so no key goes to another."""

    model: str | None = None
    providers: dict[str, dict[str, Any]] = attrs.field(factory=dict, repr=False)
    system_prompt: str | None = None
    max_iterations: int = 50


def pass_agent(command: Command) -> Command:
    """What tools print is kept off stdout while the command runs."""

    @click.option(
        "--model", "-m", metavar="PROVIDER:NAME", help="Such as local, ollama:NAME or openai:NAME."
    )
    @click.option("--base-url", metavar="URL", help="The model's server.")
    @click.option("--system-prompt", metavar="TEXT", help="The system prompt.")
    @click.option(
        "--max-iterations", type=click.IntRange(min=1), help="The most model turns; by default 50."
    )
    @pass_executor
    @functools.wraps(command)
    def with_agent(
        executor: Executor,
        /,
        model: str | None,
        base_url: str | None,
        system_prompt: str | None,
        max_iterations: int | None,
        **flags: Any,
    ) -> Any:
        settings = read_settings("agent", Settings)
        if not (model := model or settings.model):
            raise ToolcribError(
                "Name a model: --model PROVIDER:NAME, TOOLCRIB_AGENT_MODEL, "
                'or model = "..." under [plugins.agent] in toolcrib.toml.'
            )
        options = settings.providers.get(model.partition(":")[0], {})
        with stdout_to_stderr():
            agent: Agent = Agent(
                model,
                executor,
                system_prompt=settings.system_prompt if system_prompt is None else system_prompt,
                max_iterations=max_iterations or settings.max_iterations,
                model_options=options | ({"base_url": base_url} if base_url else {}),
            )
            return command(agent, **flags)

    return with_agent
