"""Converting a call's result to what the function returns or raises in the program."""

import json
import re
from typing import Any

from pydantic_monty import ExternalSettledResult

from toolcrib import ErrorKind, ToolResult, render, to_jsonable

_STALE_VALUE = "toolcrib.stale_value"
_MAX_ERROR_CHARACTERS = 10_000
_SURROGATE = re.compile("[\ud800-\udfff]")
_EXCEPTIONS: dict[ErrorKind, type[Exception]] = {
    ErrorKind.DENIED: PermissionError,
    ErrorKind.INVALID_ARGUMENTS: ValueError,
    ErrorKind.TIMEOUT: TimeoutError,
}


def outcome_of(result: ToolResult) -> ExternalSettledResult:
    """Return what the function returns or raises in the program."""
    if result.error is not None:
        exception = _EXCEPTIONS.get(result.error, RuntimeError)
        return {"exception": exception(render(result.content, _MAX_ERROR_CHARACTERS))}
    if _STALE_VALUE in result.metadata:  # Middleware has changed the text but not the value.
        return {"return_value": result.content}
    try:
        return {"return_value": _without_surrogates(to_jsonable(result.value))}
    except ValueError as error:
        text = render(result.content, _MAX_ERROR_CHARACTERS)
        message = f"{result.call.name} has run, but its value is not JSON data: {error}."
        return {"exception": RuntimeError(f"{message} As text, it is: {text}")}


def _without_surrogates(data: Any) -> Any:
    """Escape lone surrogates, which monty cannot hold. A model would see the same escapes."""
    text = json.dumps(data, ensure_ascii=False)
    escaped, count = _SURROGATE.subn(lambda match: rf"\\u{ord(match[0]):04x}", text)
    return json.loads(escaped) if count else data
