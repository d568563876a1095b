"""Awaiting a command and reporting its progress, until just before the call's deadline."""

import asyncio
import math
import time

from toolcrib import ToolContext
from toolcrib_shell._process import Process

_REPORT_SECONDS = 0.5
# The command is stopped a little before the deadline, so that there is time to return its output.
# That time is called the reserve.
_LONGEST_RESERVE_SECONDS = 1
_RESERVED_SHARE = 0.25
_SHARE_FOR_ENDING = 0.5  # of the reserve; the rest is for returning the result


async def wait_for(process: Process, context: ToolContext, started: float) -> int | None:
    """Run a command, and return its exit code, or None if its time ran out.

    Args:
        process: The command, which has not been started yet.
        context: The call's context, which has the timeout and receives the progress.
        started: When the call began, by `time.monotonic`.
    """
    seconds = context.timeout or math.inf
    reserve = min(_LONGEST_RESERVE_SECONDS, seconds * _RESERVED_SHARE)
    stop_at = started + seconds - reserve

    with context.as_current():  # so that the sandbox protects this call's stored answers
        ended = asyncio.wrap_future(process.start())
    ended.add_done_callback(asyncio.Future.exception)  # asyncio then logs no unread error.
    try:
        reported = 0
        while not ended.done() and (left := stop_at - time.monotonic()) > 0:
            await asyncio.wait([ended], timeout=min(left, _REPORT_SECONDS))
            if not ended.done() and process.output.size > reported:
                reported = process.output.size
                context.progress(reported, message=process.output.take_new_lines() or None)
    except (asyncio.CancelledError, Exception):
        process.stop()
        await asyncio.wait([ended])
        raise
    process.stop()
    left = stop_at + reserve * _SHARE_FOR_ENDING - time.monotonic()
    if not ended.done() and left > 0:
        await asyncio.wait([ended], timeout=left)
    return ended.result() if ended.done() else None
