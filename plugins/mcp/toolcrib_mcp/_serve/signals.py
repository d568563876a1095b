"""Passing SIGTERM and SIGINT from the main thread to the server's event loop."""

import asyncio
import signal
from collections.abc import Callable
from concurrent.futures import Future


class StopSignals:
    """The first signal starts the drain, the second cuts it short, and a third aborts.

    Attributes:
        received: The signals so far.
    """

    def __init__(self) -> None:
        self.received: list[int] = []
        self._first = Future[None]()
        self._second = Future[None]()
        for future in (self._first, self._second):
            future.set_running_or_notify_cancel()  # A cancelled waiter then cannot cancel it.

    def install(self) -> None:
        """Handle both signals for the rest of the process's life. Call this on the main thread."""
        signal.signal(signal.SIGTERM, self._handle)
        signal.signal(signal.SIGINT, self._handle)

    def first(self) -> asyncio.Future[None]:
        """Return a future that is done once a signal has arrived."""
        return asyncio.wrap_future(self._first)

    def on_second(self, callback: Callable[[], None]) -> None:
        """Call a function on the running loop once two signals have arrived."""
        asyncio.wrap_future(self._second).add_done_callback(lambda _: callback())

    def _handle(self, number: int, frame: object) -> None:
        self.received.append(number)
        if len(self.received) == 1:
            self._first.set_result(None)
        elif len(self.received) == 2:
            self._second.set_result(None)
        else:
            raise KeyboardInterrupt
