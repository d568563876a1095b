"""What `toolcrib.to_jsonable` may show of a run's events.

Only the fields that are listed here are shown. The core converts, redacts and limits their values.
"""

from typing import Any

from toolcrib_agent._errors import ModelError
from toolcrib_agent._events import RunEnded, RunStarting, TurnCompleted, TurnFailed, TurnStarting
from toolcrib_agent._messages import Message
from toolcrib_agent._run import Run
from toolcrib_agent._values import shareable_output


def public_form(value: Any) -> Any:
    """Return the fields of an event, a message or a run. For other values, NotImplemented."""
    match value:
        case RunStarting():
            return {"depth": value.depth, "agent": value.agent.name, "prompt": value.prompt}
        case TurnStarting():
            return {"depth": value.depth, "turn": value.turn, "model": _model_fields(value.model)}
        case TurnCompleted():
            return {"depth": value.depth, "turn": value.turn, "message": value.message}
        case TurnFailed():
            exception = _exception_fields(value.exception)
            return {"depth": value.depth, "turn": value.turn, "exception": exception}
        case RunEnded():
            exception = _exception_fields(value.exception)
            return {"depth": value.depth, "run": value.run, "exception": exception}
        case Message():
            return _message_fields(value)
        case Run():
            return _run_fields(value)
    return NotImplemented


def _model_fields(model: object) -> dict[str, str | None]:
    """Return the model's provider and name. Each is None if it is missing or is not text."""
    fields = {name: getattr(model, name, None) for name in ("provider", "name")}
    return {name: value if isinstance(value, str) else None for name, value in fields.items()}


def _exception_fields(exception: BaseException | None) -> dict[str, Any] | None:
    """Return the type and status. The message may quote a URL or a provider's reply, so omit it."""
    if exception is None:
        return None
    status = exception.status if isinstance(exception, ModelError) else None
    return {"type": type(exception).__name__, "status": status}


def _message_fields(message: Message) -> dict[str, Any]:
    """Leave out `native`, which holds the provider's reasoning state."""
    return {
        "role": message.role,
        "content": message.content,
        "calls": message.calls,
        "attachments": message.attachments,
        "usage": message.usage,
        "stop": message.stop,
    }


def _run_fields(run: Run[Any]) -> dict[str, Any]:
    """Leave out the messages, which earlier events have reported."""
    return {
        "output": shareable_output(run),
        "stop": run.stop,
        "limit": run.limit,
        "usage": run.usage,
        "pending": run.pending,
    }
