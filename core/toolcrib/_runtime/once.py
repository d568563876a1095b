"""Making a value once, for callers on any loop."""

import asyncio
import concurrent.futures
import functools
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from toolcrib._runtime.invoke import invoke, mode_of

T = TypeVar("T")


class Once(Generic[T]):
    """All callers share one making, which goes on if they stop waiting. A failure is not kept."""

    def __init__(
        self, make: Callable[[], Any], finish: Callable[[Any], T], *, inline: bool
    ) -> None:
        self.value: T | None = None
        self._make = functools.partial(invoke, make, mode_of(make, inline=inline), None, finish)
        self._lock = threading.Lock()
        self._making: concurrent.futures.Future[T] | None = None

    async def get(self) -> T:
        with self._lock:
            if (making := self._making) is None:
                making = self._making = concurrent.futures.Future()
                making.set_running_or_notify_cancel()  # so that no waiter can cancel it
                self._task = asyncio.create_task(self._fill(making))
        return await asyncio.wrap_future(making)

    async def _fill(self, making: concurrent.futures.Future[T]) -> None:
        try:
            self.value = await self._make()
            making.set_result(self.value)
        except (Exception, asyncio.CancelledError) as error:
            self._making = None
            making.set_exception(error if isinstance(error, Exception) else InterruptedError())
