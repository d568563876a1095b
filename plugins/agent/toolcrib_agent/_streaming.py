"""A run as an async iterator of its text and its events.

The run has a task of its own, which puts items in a `StreamQueue`. The reader takes them out
through a `RunStream`. Cancelling the reader therefore does not cancel the run directly: the stream
cancels it once, and then waits for it to clean up.
"""

import asyncio
import contextlib
import logging
import threading
from collections.abc import Callable, Coroutine
from typing import Any, Generic, Self

from toolcrib import ToolcribError
from toolcrib_agent._errors import RUN_SO_FAR
from toolcrib_agent._run import Output, Run
from toolcrib_agent._run_observer import RunObserver

_END = object()
_STOP_SECONDS = 10  # The executor gives a cancelled tool 5 s, which leaves as much for handlers.

# An event loop holds its tasks only weakly. A run whose stream is dropped must still end properly.
_running: set[asyncio.Task[Any]] = set()


class StreamQueue(asyncio.Queue[Any]):
    """The text and events of a run that its reader has not finished with."""

    def __init__(self) -> None:
        super().__init__()
        self.observer = RunObserver()
        self._owner_loop = asyncio.get_running_loop()
        self._owner_thread = threading.get_ident()

    def post(self, event: object) -> None:
        """Add an event, from any thread. An agent within a sync tool runs on another one."""
        if self._owner_thread == threading.get_ident():
            self.observer.observe(event)
            self.put_nowait(event)
        elif not self._owner_loop.is_closed():
            self._owner_loop.call_soon_threadsafe(self.post, event)


Start = Callable[[StreamQueue], Coroutine[Any, Any, Run[Any]]]


class RunStream(Generic[Output]):
    """An async iterator of a run's text, as `str` pieces, and of its events.

    `Agent.stream` returns it. The run starts when you ask for the first item. It stops if the
    stream is closed or garbage collected, or if the reader is cancelled while it waits for an item.

    Use the stream in `async with` to close it, and to wait until the run has stopped. If an
    exception ends the run, the iteration raises it.
    """

    def __init__(self, start: Start) -> None:
        self._start = start
        self._producer: _Producer | None = None
        self._is_closed = False

    @property
    def run(self) -> Run[Output]:
        """The run so far, which is final once the stream has ended or been closed.

        Until then it is a snapshot, in which the calls that have no result yet are interrupted.
        A snapshot can be saved, and continued with `history=run.messages`, but not resumed.

        Raises:
            ToolcribError: The run has not started.
        """
        run = self._run_so_far()
        if run is None:
            raise ToolcribError("The stream has no run yet, because the run has not started.")
        return run

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> object:
        if self._is_closed:
            raise StopAsyncIteration
        if self._producer is None:
            self._producer = _Producer(self._start)
        try:
            item = await self._producer.next_item()
        except asyncio.CancelledError as error:
            await self._close(error)
            raise
        if self._is_closed:  # by another task, in the meantime
            raise StopAsyncIteration
        if item is _END:
            self._is_closed = True
            self._producer.task.result()  # raises the exception that ended the run, if one did
            raise StopAsyncIteration
        return item

    async def aclose(self) -> None:
        """Stop the run, and wait up to 10 seconds for its tools' clean-up and its handlers."""
        await self._close(None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        await self._close(error)

    def __del__(self) -> None:
        if self._producer is not None:
            self._producer.cancel_from_any_thread()

    async def _close(self, error: BaseException | None) -> None:
        """Stop the run, and attach it to the exception with which the reader leaves."""
        self._is_closed = True
        if self._producer is None:
            return
        cancellation = await self._producer.stop()
        for exception in (error, cancellation):
            if exception is not None and (run := self._run_so_far()) is not None:
                vars(exception)[RUN_SO_FAR] = run
        if cancellation is not None and not isinstance(error, asyncio.CancelledError):
            raise cancellation

    def _run_so_far(self) -> Run[Any] | None:
        return None if self._producer is None else self._producer.queue.observer.run_so_far()


class _Producer:
    """The task of a streamed run. It must not refer to the stream, or that is never collected."""

    def __init__(self, start: Start) -> None:
        self.queue = StreamQueue()
        self.task = asyncio.create_task(start(self.queue))
        self.task.add_done_callback(self._finish)
        _running.add(self.task)
        self._reader_has_item = False
        self._reader_is_waiting = False
        self._stop_deadline: float | None = None

    async def next_item(self) -> object:
        """Tell the run that the reader has finished with the last item, and wait for the next."""
        if self._reader_is_waiting:
            raise RuntimeError("Another task is already reading this stream.")
        if self._reader_has_item:
            self._reader_has_item = False
            self.queue.task_done()
        self._reader_is_waiting = True
        try:
            item = await self.queue.get()
        finally:
            self._reader_is_waiting = False
        self._reader_has_item = True
        return item

    async def stop(self) -> asyncio.CancelledError | None:
        """Cancel the run and wait for it, even if the caller is cancelled meanwhile.

        Returns:
            The cancellation that was held back, if there was one. The caller must raise it.
        """
        if self.task.done():
            return None
        import anyio  # takes long to import, and only a run that is stopped early needs it

        deadline = self._cancel()
        clock = self.task.get_loop().time
        cancellation = None
        # Starlette cancels through anyio, which cancels a task again on every turn of the event
        # loop. Only anyio's own shield stops that; without it, this would be a busy loop.
        with anyio.CancelScope(shield=True):
            while not self.task.done() and clock() < deadline:
                try:
                    await asyncio.wait([self.task], timeout=deadline - clock())
                except asyncio.CancelledError as error:
                    cancellation = error
        if not self.task.done():
            logging.getLogger("toolcrib").warning(
                "A streamed run has not ended %g s after it was stopped. It may still end later.",
                _STOP_SECONDS,
            )
        return cancellation

    def cancel_from_any_thread(self) -> None:
        if not self.task.done():
            with contextlib.suppress(RuntimeError):  # the loop has closed
                self.task.get_loop().call_soon_threadsafe(self._cancel)

    def _cancel(self) -> float:
        """Cancel the run at most once, and return the time until which to wait for it."""
        if self._stop_deadline is None:
            self._stop_deadline = self.task.get_loop().time() + _STOP_SECONDS
            if not self.queue.observer.has_ended:  # If it has, it only waits for its handlers.
                self.task.cancel()
        return self._stop_deadline

    def _finish(self, task: asyncio.Task[Run[Any]]) -> None:
        _running.discard(task)
        if not task.cancelled():
            task.exception()  # The reader may have left, and handlers have received it.
        self.queue.put_nowait(_END)
