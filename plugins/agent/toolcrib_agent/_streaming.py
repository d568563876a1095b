"""A run as an async iterator of its text and its events."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Any

from toolcrib_agent._errors import RUN_SO_FAR
from toolcrib_agent._run import Run

_END = object()


class Outlet(asyncio.Queue[Any]):
    """What a streamed run has told, until its reader is done with it."""

    def __init__(self) -> None:
        super().__init__()
        self._home = asyncio.get_running_loop(), threading.get_ident()

    def post(self, event: object) -> None:
        """An agent within a sync tool tells of its events on another thread."""
        loop, thread = self._home
        if thread == threading.get_ident():
            self.put_nowait(event)
        elif not loop.is_closed():
            loop.call_soon_threadsafe(self.put_nowait, event)


async def streamed(
    start: Callable[[Outlet], Coroutine[Any, Any, Run[Any]]],
) -> AsyncGenerator[Any, None]:
    outlet = Outlet()
    task = asyncio.create_task(start(outlet))
    task.add_done_callback(lambda _: outlet.put_nowait(_END))
    try:
        while (item := await outlet.get()) is not _END:
            yield item
            outlet.task_done()
    except BaseException as error:  # the reader has left, or is cancelled
        task.cancel()
        await asyncio.wait([task])
        try:
            run: Run[Any] | None = task.result()
        except BaseException as ending:
            run = Run.from_error(ending)
        setattr(error, RUN_SO_FAR, run)
        raise
    task.result()
