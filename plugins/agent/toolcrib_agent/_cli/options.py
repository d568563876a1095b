"""The options and settings that choose and set up the agent."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import attrs
import click

from toolcrib import Executor, ToolcribError
from toolcrib.cli import pass_executor, read_settings, stdout_to_stderr
from toolcrib_agent._agent import Agent
from toolcrib_agent._limits import Limits

Command = Callable[..., Any]
Record = TypeVar("Record", "Settings", Limits)

_COUNT = click.IntRange(min=1)
_OPTIONS = [
    click.option(
        "--model",
        "-m",
        metavar="PROVIDER:NAME",
        help="The model, such as local, ollama:NAME or openai:NAME.",
    ),
    click.option("--base-url", metavar="URL", help="The URL of the model's server."),
    click.option("--system-prompt", metavar="TEXT", help="The system prompt."),
    click.option(
        "--max-iterations", type=_COUNT, help="Stop after this many model turns. The default is 50."
    ),
    click.option(
        "--max-total-tokens", type=_COUNT, help="Stop once the turns have used this many tokens."
    ),
    click.option(
        "--max-tool-calls", type=click.IntRange(min=0), help="Run at most this many tool calls."
    ),
    click.option(
        "--max-seconds",
        type=click.FloatRange(min=0, min_open=True),
        help="Stop after this many seconds.",
    ),
    click.option(
        "--context-tokens",
        type=_COUNT,
        help="Leave old tool results out of a request that nears this many tokens.",
    ),
]


@attrs.frozen
class Settings:
    """The settings under `[plugins.agent]`, which `toolcrib run` and `toolcrib chat` use.

    Attributes:
        model: The model, as `PROVIDER:NAME`.
        providers: The options of each provider, by its name. They are kept apart so that one
            provider's API key is never sent to another.
        system_prompt: The system prompt.
        max_iterations: The maximum number of model turns for one prompt.
        limits: The maximum tokens, tool calls and seconds for one prompt.
        context_tokens: The request size at which old tool results are left out.
    """

    model: str | None = None
    providers: dict[str, dict[str, Any]] = attrs.field(factory=dict, repr=False)
    system_prompt: str | None = None
    max_iterations: int = 50
    limits: Limits = attrs.Factory(Limits)
    context_tokens: int | None = None


def pass_agent(command: Command) -> Command:
    """Give a command the agent's options, and pass it the agent that they describe.

    What tools print is kept off stdout while the command runs.
    """

    @pass_executor
    @functools.wraps(command)
    def with_agent(executor: Executor, /, base_url: str | None, **flags: Any) -> Any:
        settings = read_settings("agent", Settings)
        limits = _overridden(
            settings.limits,
            total_tokens=flags.pop("max_total_tokens"),
            tool_calls=flags.pop("max_tool_calls"),
            seconds=flags.pop("max_seconds"),
        )
        settings = _overridden(
            settings,
            model=flags.pop("model") or None,
            system_prompt=flags.pop("system_prompt"),
            max_iterations=flags.pop("max_iterations"),
            context_tokens=flags.pop("context_tokens"),
            limits=limits,
        )
        with stdout_to_stderr():
            return command(_new_agent(settings, executor, base_url), **flags)

    decorated: Command = with_agent
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated


def _overridden(record: Record, **flags: Any) -> Record:
    """Return a copy of the record with the values of the flags that were given."""
    given = {name: value for name, value in flags.items() if value is not None}
    return attrs.evolve(record, **given)


def _new_agent(settings: Settings, executor: Executor, base_url: str | None) -> Agent:
    if not settings.model:
        raise ToolcribError(
            "Name a model: --model PROVIDER:NAME, TOOLCRIB_AGENT_MODEL, "
            'or model = "..." under [plugins.agent] in toolcrib.toml.'
        )
    options = settings.providers.get(settings.model.partition(":")[0], {})
    return Agent(
        settings.model,
        executor,
        system_prompt=settings.system_prompt,
        max_iterations=settings.max_iterations,
        limits=settings.limits,
        context_tokens=settings.context_tokens,
        model_options=options | ({"base_url": base_url} if base_url else {}),
    )
