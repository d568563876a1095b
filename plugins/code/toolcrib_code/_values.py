"""The values that pass between a program and the tools."""

import json
import re
from typing import Any

from pydantic_monty import ExternalSettledResult

from toolcrib import ErrorKind, ToolResult, render, to_jsonable

_STALE_VALUE = "toolcrib.stale_value"
_MAX_TEXT_CHARACTERS = 1_000_000
_MAX_ERROR_CHARACTERS = 10_000
_MAX_ARGUMENTS_SHOWN = 6
_MAX_VALUE_SHOWN = 60
_SURROGATE = re.compile("[\ud800-\udfff]")
_EXCEPTIONS: dict[ErrorKind, type[Exception]] = {
    ErrorKind.DENIED: PermissionError,
    ErrorKind.INVALID_ARGUMENTS: ValueError,
    ErrorKind.TIMEOUT: TimeoutError,
}


def arguments_json(arguments: dict[str, Any]) -> str:
    """Return a call's arguments as JSON text. Raise ValueError if they have no such form."""
    return json.dumps(to_jsonable(arguments), ensure_ascii=False)


def short_call(name: str, arguments: dict[str, Any]) -> str:
    """Return a call in one line. A long value is left out whole, so no secret is cut in two."""
    shown = [f"{key}={_short(arguments[key])}" for key in list(arguments)[:_MAX_ARGUMENTS_SHOWN]]
    if len(arguments) > _MAX_ARGUMENTS_SHOWN:
        shown.append("...")
    return f"{name}({', '.join(shown)})"


def _short(value: Any) -> str:
    try:
        text = render(value, _MAX_VALUE_SHOWN, cut=False)
    except ValueError:
        return "..."
    return repr(text) if isinstance(value, str) else text


def outcome_of(result: ToolResult) -> ExternalSettledResult:
    """Return what the function returns or raises in the program."""
    if result.error is not None:
        exception = _EXCEPTIONS.get(result.error, RuntimeError)
        return {"exception": exception(render(result.content, _MAX_ERROR_CHARACTERS))}
    if _STALE_VALUE in result.metadata:  # middleware has taken something out of the text alone
        return {"return_value": result.content}
    try:
        return {"return_value": _without_surrogates(to_jsonable(result.value))}
    except ValueError as error:
        text = render(result.content, _MAX_ERROR_CHARACTERS)
        message = f"{result.call.name} has run, but its value is not JSON data: {error}."
        return {"exception": RuntimeError(f"{message} As text, it is: {text}")}


def _without_surrogates(data: Any) -> Any:
    """monty cannot hold a lone surrogate, so write each as an escape, as a model would see it."""
    text = json.dumps(data, ensure_ascii=False)
    escaped, count = _SURROGATE.subn(lambda match: rf"\\u{ord(match[0]):04x}", text)
    return json.loads(escaped) if count else data


def final_value(output: Any) -> Any:
    """Return the program's result as JSON data, or as text if it has no such form."""
    try:
        return to_jsonable(output)
    except ValueError:
        return render(output, _MAX_TEXT_CHARACTERS)
