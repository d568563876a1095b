"""Splitting a byte stream into lines or server-sent events, wherever the network has cut it."""

from collections.abc import AsyncIterable, AsyncIterator


async def lines(chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """Yield each line. Only CR and LF end one, because JSON strings may contain U+2028."""
    started: list[bytes] = []
    follows_cr = False
    async for chunk in chunks:
        fresh = chunk.removeprefix(b"\n") if follows_cr else chunk
        follows_cr = chunk.endswith(b"\r") if chunk else follows_cr
        for piece in fresh.splitlines(keepends=True):
            started.append(piece)
            if piece.endswith((b"\r", b"\n")):
                yield b"".join(started).rstrip(b"\r\n")
                started = []
    if started:
        yield b"".join(started)


async def server_sent(chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """Yield the data of each server-sent event. Providers repeat the event's type in the data."""
    data: list[bytes] = []
    async for line in lines(chunks):
        field, _, value = line.partition(b":")
        if field.decode("utf-8-sig", "replace") == "data":
            data.append(value.removeprefix(b" "))
        elif not line and data:
            yield b"\n".join(data)
            data = []
    if data:
        yield b"\n".join(data)
