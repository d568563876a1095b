"""The exceptions that end a run. Each one carries the run so far."""

from typing import TYPE_CHECKING, Any

from toolcrib import ToolcribError

if TYPE_CHECKING:
    from toolcrib_agent._run import Run

RUN_SO_FAR = "_toolcrib_run"  # the attribute that is set on any exception that ends a run


class _EndsRun(Exception):
    @property
    def run(self) -> "Run[Any] | None":
        """The run so far, or None if the error was raised outside a run."""
        return getattr(self, RUN_SO_FAR, None)


class ModelError(_EndsRun):
    """A model could not be reached or loaded, refused the request, or gave no usable answer.

    Args:
        message: What went wrong.
        status: The HTTP status of the server's reply, if it was an error status.

    Attributes:
        status: The HTTP error status, or None if there was none.
    """

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class ContextOverflowError(ModelError):
    """The request is too large for the model, or for the agent's `context_tokens`.

    When a model raises it, the agent leaves out older tool results and tries again. The run raises
    it only if that is not enough.
    """


class StrategyError(_EndsRun, ToolcribError):
    """A strategy's graph is invalid, or a run cannot continue in it."""
