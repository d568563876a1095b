"""Failed attempts, and reading them from the error objects that servers send."""

import json
import re
from collections.abc import Mapping
from typing import Any

import attrs

from toolcrib_agent._errors import ContextOverflowError, ModelError
from toolcrib_agent._providers.overflow import is_overflow

# An error inside a reply with status 200 has only a name. These are the equivalent statuses.
_STATUS_BY_NAME = {
    "invalid_request_error": 400,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "too_many_requests": 429,
    "api_error": 500,
    "server_error": 500,
    "internal_server_error": 500,
    "server_is_overloaded": 503,
    "service_unavailable_error": 503,
    "timeout_error": 504,
    "overloaded_error": 529,
}
_ERROR_STATUS = re.compile("[45][0-9][0-9]")
_DURATION = re.compile(r"[0-9]+(\.[0-9]+)?s")
_UNPARSED_CALL_CODES = ("tool_use_failed", "output_parse_failed")  # Groq's
_UNPARSED_CALL = re.compile(r"pars\w+ (\w+ )?tool|tool.call pars|XML syntax error", re.IGNORECASE)


@attrs.define(eq=False)
class Failure(Exception):
    """One failed attempt to get a reply.

    Attributes:
        problem: Text that completes the sentence "The model at URL ...".
        status: The HTTP status, if it was an error.
        headers: The headers that came with that status.
        inner_status: The status that an error inside a reply with status 200 stands for.
        is_broken: The connection failed before the whole reply had arrived.
        is_unparsable_call: The server could not parse the model's tool call.
        is_overflow: The request is too large, or with `is_broken`, it may be.
        failed_generation: What the model wrote as a call, if the server could not parse it.
        retry_delay: Seconds that the error's body asks the client to wait.
    """

    problem: str
    status: int | None = None
    headers: Mapping[str, str] = attrs.Factory(dict)
    inner_status: int | None = attrs.field(default=None, kw_only=True)
    is_broken: bool = attrs.field(default=False, kw_only=True)
    is_unparsable_call: bool = attrs.field(default=False, kw_only=True)
    is_overflow: bool = attrs.field(default=False, kw_only=True)
    failed_generation: str = attrs.field(default="", kw_only=True)
    retry_delay: float = attrs.field(default=0, kw_only=True)

    def __str__(self) -> str:
        return self.problem

    @property
    def effective_status(self) -> int | None:
        """The status by which to decide what to do next."""
        return self.status or self.inner_status

    def as_error(self, message: str) -> ModelError:
        """Return the exception that a user receives for this failure."""
        error_class = ContextOverflowError if self.is_overflow else ModelError
        return error_class(message, self.status)


def failure_from_status(
    status: int, reason: str, headers: Mapping[str, str], body: bytes
) -> Failure:
    """Return the failure that a reply with an error status describes."""
    text = body.decode("utf-8-sig", "replace").strip()
    if 300 <= status < 400:
        text = "a redirect, which is not followed"
    error = _error_in(_parsed(text)) or {"message": text or reason}
    return _failure(error, status, headers)


def raise_reported_error(reply: Any) -> None:
    """Raise `Failure` if a reply or an event that came with status 200 holds an error."""
    if error := _error_in(reply):
        raise _failure(error, None, {})


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _error_in(reply: Any) -> dict[str, Any] | None:
    """Return the error object of a body or an event, in any provider's shape."""
    if isinstance(reply, list) and reply:
        reply = reply[0]
    if not isinstance(reply, dict):
        return None
    if error := reply.get("error"):
        return error if isinstance(error, dict) else {"message": error}
    return reply if "error" in (reply.get("type"), reply.get("object")) else None


def _failure(error: dict[str, Any], status: int | None, headers: Mapping[str, str]) -> Failure:
    cause = str(error.get("message") or error)
    if upstream := _upstream_error(error):  # A gateway's own message says little.
        cause = f"{cause}: {upstream.get('message') or upstream}"
    details = upstream | error
    inner_status = None if status else _status_of(error)
    names = [str(each.get(key)) for each in (error, upstream) for key in ("code", "type")]
    is_unparsable_call = any(name in _UNPARSED_CALL_CODES for name in names) or (
        status in (None, 500) and bool(_UNPARSED_CALL.search(cause))
    )
    generation = details.get("failed_generation")
    return Failure(
        f"answered {status}: {cause}" if status else f"failed: {cause}",
        status,
        headers,
        inner_status=inner_status,
        is_unparsable_call=is_unparsable_call,
        is_overflow=not is_unparsable_call and is_overflow(status or inner_status, names, cause),
        failed_generation=generation if isinstance(generation, str) else "",
        retry_delay=_retry_delay(details),
    )


def _upstream_error(error: dict[str, Any]) -> dict[str, Any]:
    """Return the provider's own error, which OpenRouter passes on in `metadata.raw`."""
    metadata = error.get("metadata")
    raw = metadata.get("raw") if isinstance(metadata, dict) else None
    if not raw:
        return {}
    return _error_in(_parsed(raw) if isinstance(raw, str) else raw) or {"message": raw}


def _status_of(error: dict[str, Any]) -> int | None:
    for key in ("status_code", "code", "type"):
        value = str(error.get(key))
        if _ERROR_STATUS.fullmatch(value):
            return int(value)
        if value in _STATUS_BY_NAME:
            return _STATUS_BY_NAME[value]
        if "image" in value:  # Responses has a dozen such codes, like `invalid_image`.
            return 400
    return None


def _retry_delay(error: dict[str, Any]) -> float:
    """Return the seconds in Google's `RetryInfo`, or 0 if there is none."""
    details = error.get("details")
    for detail in details if isinstance(details, list) else ():
        if isinstance(detail, dict) and _DURATION.fullmatch(str(detail.get("retryDelay"))):
            return float(detail["retryDelay"].removesuffix("s"))
    return 0
