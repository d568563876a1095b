"""A run as an async iterator of its text and its events."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Any, Generic, Self

from toolcrib import ToolcribError
from toolcrib_agent._errors import RUN_SO_FAR
from toolcrib_agent._run import Output, Run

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


Start = Callable[[Outlet], Coroutine[Any, Any, Run[Any]]]


class RunStream(Generic[Output]):
    """A run's text, as `str` pieces, and its events. `async with` stops it on leaving."""

    def __init__(self, start: Start) -> None:
        # The generator must not refer to this object, or dropping that would not stop the run.
        self._ended: list[Run[Output]] = []
        self._items = _items(start, self._ended)

    @property
    def run(self) -> Run[Output]:
        """What came of it, once the stream has ended or been closed."""
        if not self._ended:
            raise ToolcribError("The stream has no run yet. Read it to its end first.")
        return self._ended[0]

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> object:
        return await anext(self._items)

    async def aclose(self) -> None:
        await self._items.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        await self.aclose()
        if error and self._ended:
            vars(error)[RUN_SO_FAR] = self.run


async def _items(start: Start, ended: list[Run[Any]]) -> AsyncGenerator[Any, None]:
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
        vars(error)[RUN_SO_FAR] = _note_ending(task, ended)
        raise
    _note_ending(task, ended)
    task.result()


def _note_ending(task: asyncio.Task[Run[Any]], ended: list[Run[Any]]) -> Run[Any] | None:
    try:
        run: Run[Any] | None = task.result()
    except BaseException as error:
        run = Run.from_error(error)
    ended += [run] if run else []
    return run
