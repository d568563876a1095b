"""Reading what a server sends, whole or streamed, and saying so where it makes no sense."""

import contextlib
import json
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterator, Sequence
from typing import Any, Protocol

from toolcrib import ToolcribError
from toolcrib_agent._messages import Usage
from toolcrib_agent._providers.failures import Failure, complaint_in
from toolcrib_agent._providers.replay import Json


class Stream(Protocol):
    """Puts a stream's events together into the response that would have come without one."""

    is_whole: bool

    def feed(self, event: Json) -> str:
        """Take an event, and give the answer's text in it."""

    def response(self) -> Json: ...


async def read_stream(
    chunks: AsyncIterable[bytes],
    frames: Callable[[AsyncIterable[bytes]], AsyncIterator[bytes]],
    stream: Stream,
    tell: Callable[[str], Awaitable[None]],
) -> Json:
    before_events, has_events = list[bytes](), False

    async def noting() -> AsyncIterator[bytes]:
        async for chunk in chunks:
            if not has_events:
                before_events.append(chunk)
            yield chunk

    async for data in frames(noting()):
        has_events = True
        payload = data.decode("utf-8-sig", "replace").strip()
        if payload == "[DONE]":
            return stream.response()
        if payload:
            with understanding(event := decoded(data, is_streamed=True)):
                text = checked_text(stream.feed(event))
            if text:
                await tell(text)
    if not has_events:  # the server does not stream
        return decoded(b"".join(before_events), is_streamed=True)
    if not stream.is_whole:
        raise Failure("broke off its reply", is_broken=True)
    return stream.response()


def counted(counts: Any, inputs: Sequence[str], outputs: Sequence[str], cached: str) -> Usage:
    """Sums of the fields that are there. A name may lead into an object, as in `a.b`."""

    def count(name: str) -> int:
        value = counts
        for key in name.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value if type(value) is int else 0

    return Usage(sum(map(count, inputs)), sum(map(count, outputs)), count(cached))


def checked_text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


def decoded(data: bytes, *, is_streamed: bool = False) -> Json:
    text = data.decode("utf-8-sig", errors="replace")
    try:
        value = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        value = None
    if complaint := complaint_in(value):
        raise Failure(f"failed: {complaint}")
    if not isinstance(value, dict):
        problem = "broke off its reply, or sent no JSON" if is_streamed else "sent no JSON object"
        raise Failure(f"{problem}: {text.strip() or 'no body'}", is_broken=is_streamed)
    return value


@contextlib.contextmanager
def understanding(sent: Json) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError, ToolcribError):
        raise Failure(f"sent a reply of another form: {json.dumps(sent)}") from None
