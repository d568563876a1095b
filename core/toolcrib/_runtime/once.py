"""Making a value once, for callers on any loop."""

import asyncio
import concurrent.futures
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from toolcrib._runtime.background import background_loop
from toolcrib._runtime.invoke import Mode, invoke, mode_of

T = TypeVar("T")


class Once(Generic[T]):
    """All callers share one making, which goes on if they stop waiting. A failure is not kept."""

    def __init__(
        self, make: Callable[[], Any], finish: Callable[[Any], T], *, inline: bool
    ) -> None:
        self._make, self._finish, self._mode = make, finish, mode_of(make, inline=inline)
        self._lock = threading.Lock()
        self._making: concurrent.futures.Future[T] | None = None

    @property
    def value(self) -> T | None:
        making = self._making
        is_made = making and making.done() and not making.cancelled() and not making.exception()
        return making.result() if making and is_made else None

    async def get(self) -> T:
        with self._lock:
            if self._making is None or (self._making.done() and self.value is None):
                # A thread outlives the caller's loop, so its outcome is awaited on one that lasts.
                loop = (
                    background_loop() if self._mode is Mode.THREAD else asyncio.get_running_loop()
                )
                work = invoke(self._make, self._mode, None, self._finish)
                self._making = asyncio.run_coroutine_threadsafe(work, loop)
            making = self._making
        return await asyncio.shield(asyncio.wrap_future(making))
