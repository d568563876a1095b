"""What a listing and a search share: the time limit, the deny rules, and paging the result."""

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncGenerator, Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from toolcrib import ToolContext, ToolError
from toolcrib_files._roots import Place

T = TypeVar("T")

MAX_LINES = 1000
_BATCH_SECONDS = 0.05
_ONLY_IGNORED_ADVICE = (
    "Only files that .gitignore excludes were left. To look at those, give their folder as path."
)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")

Lines = AsyncGenerator[str, None]


class Query:
    """One listing or search.

    Args:
        offset: How many lines of the result to skip.
        max_length: The most characters to return.

    Attributes:
        only_ignored_left: Whether all remaining files are ones that Git ignores.
    """

    def __init__(self, context: ToolContext, timeout: float, offset: int, max_length: int) -> None:
        self.offset = offset
        self.only_ignored_left = False
        self._context = context
        self._timeout = timeout
        self._max_length = max_length
        self._deadline = float("inf")

    def time_left(self) -> float:
        """Return the seconds that are left, or raise TimeoutError if there are none."""
        seconds = self._deadline - time.monotonic()
        if seconds <= 0:
            raise TimeoutError
        return seconds

    async def may_read(self, place: Place) -> bool:
        """Return whether a file may be shown. A rule can deny a file inside an allowed folder."""
        asked_at = time.monotonic()
        answers = [await self._context.permits(each) for each in place.permissions("read")]
        self._deadline += time.monotonic() - asked_at  # waiting for a person does not count
        return all(answers)

    async def page(self, lines: Lines, timeout_advice: str) -> str:
        """Return the lines that fit, with a notice if there are more, or "" if there are none.

        Args:
            timeout_advice: What to tell the model if the time runs out.
        """
        self._deadline = time.monotonic() + self._timeout
        kept: list[str] = []
        remaining = self._max_length
        count = 0
        try:
            async for line in lines:
                count += 1
                if count <= self.offset:
                    continue
                remaining -= len(line) + 1
                if kept and (remaining < 0 or len(kept) == MAX_LINES):
                    kept.append(
                        f"[There are more. Repeat the call with offset={count - 1}, "
                        "or use a narrower path or pattern.]"
                    )
                    break
                kept.append(line)
        except TimeoutError:
            advice = _ONLY_IGNORED_ADVICE if self.only_ignored_left else timeout_advice
            message = f"Stopped at the time limit of {self._timeout:g} seconds. {advice}"
            if not kept and not self.only_ignored_left:
                raise ToolError(message) from None
            return "\n".join([*(kept or ["Nothing was found in time."]), f"[{message}]"])
        finally:
            self._deadline = float("-inf")  # this stops the thread of a cancelled call
            await lines.aclose()
        if count and not kept:
            raise ToolError(f"The result ends at line {count}. Use a smaller offset.")
        return "\n".join(kept)


async def in_batches(
    items: Generator[T, None, None], is_full: Callable[[list[T]], bool]
) -> AsyncGenerator[list[T], None]:
    """Run a blocking generator in a thread, and yield its items in batches.

    The generator gets a thread of its own. The loop's default pool is small, so a few slow walks
    there would make all the others wait.
    """

    def fill(batch: list[T]) -> None:
        for item in items:
            batch.append(item)
            if is_full(batch):
                return

    loop = asyncio.get_running_loop()
    thread = ThreadPoolExecutor(1, thread_name_prefix="toolcrib-files")
    try:
        while True:
            batch: list[T] = []
            filling = loop.run_in_executor(thread, fill, batch)
            taken = 0
            is_filled = False
            while not is_filled:
                # Pass on a partial batch, so that a slow walk's findings survive a timeout.
                await asyncio.wait([filling], timeout=_BATCH_SECONDS)
                is_filled = filling.done()
                if ready := batch[taken:]:
                    taken += len(ready)
                    yield ready
            filling.result()
            if not batch:
                return
    finally:
        filling.cancel()
        with contextlib.suppress(RuntimeError):  # the interpreter is shutting down
            thread.submit(items.close)
        thread.shutdown(wait=False)


def one_line(label: str) -> str:
    """Return a label on one line, so that a file name cannot pose as more lines of a result."""
    return repr(label) if _CONTROL_CHARACTER.search(label) else label
