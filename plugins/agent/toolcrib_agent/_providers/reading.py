"""Reading a server's reply, whole or streamed, and reporting one that is malformed."""

import contextlib
import json
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterator
from typing import Any, Protocol

from toolcrib import ToolcribError
from toolcrib_agent._providers.failures import Failure, raise_reported_error
from toolcrib_agent._providers.replay import Json


class Stream(Protocol):
    """Assembles a stream's events into the response that a request without streaming returns."""

    is_complete: bool

    def feed(self, event: Json) -> str:
        """Take an event, and return the answer's text in it."""

    def response(self) -> Json: ...


async def read_stream(
    chunks: AsyncIterable[bytes],
    frames: Callable[[AsyncIterable[bytes]], AsyncIterator[bytes]],
    stream: Stream,
    show: Callable[[str], Awaitable[None]],
) -> Json:
    """Pass a streamed reply's text to `show` as it arrives, and return the whole response."""
    before_events: list[bytes] = []
    has_events = False

    async def recording() -> AsyncIterator[bytes]:
        async for chunk in chunks:
            if not has_events:
                before_events.append(chunk)
            yield chunk

    async for data in frames(recording()):
        has_events = True
        payload = data.decode("utf-8-sig", "replace").strip()
        if payload == "[DONE]":
            return stream.response()
        if payload:
            event = decode_reply(data, is_streamed=True)
            with reporting_bad_shape(event):
                text = checked_text(stream.feed(event))
            if text:
                await show(text)
    if not has_events:  # The server does not stream.
        return decode_reply(b"".join(before_events), is_streamed=True)
    if not stream.is_complete:
        raise Failure("broke off its reply", is_broken=True)
    return stream.response()


def tokens(usage: Any, *names: str) -> int:
    """Return the sum of these fields, where present. A name may be a path, as in `a.b`."""
    total = 0
    for name in names:
        value = usage
        for key in name.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if type(value) is int:
            total += value
    return total


def checked_text(value: object) -> str:
    """Return the value if it is a string. Otherwise raise, for `reporting_bad_shape` to report."""
    if not isinstance(value, str):
        raise TypeError
    return value


def decode_reply(data: bytes, *, is_streamed: bool = False) -> Json:
    """Return a body or an event as a JSON object. Raise `Failure` for an error or invalid JSON."""
    text = data.decode("utf-8-sig", errors="replace")
    try:
        value = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        value = None
    raise_reported_error(value)
    if not isinstance(value, dict):
        problem = "broke off its reply, or sent no JSON" if is_streamed else "sent no JSON object"
        raise Failure(f"{problem}: {text.strip() or 'no body'}", is_broken=is_streamed)
    return value


@contextlib.contextmanager
def reporting_bad_shape(sent: Json) -> Iterator[None]:
    """Turn the errors from reading JSON of an unexpected shape into a `Failure`."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError, ToolcribError):
        raise Failure(f"sent a reply in an unexpected format: {json.dumps(sent)}") from None
