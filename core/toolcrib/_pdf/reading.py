"""Reading a PDF's text, within limits on time, memory and length."""

import dataclasses
import importlib.util
from collections.abc import Mapping

from toolcrib._errors import ToolError
from toolcrib._pdf.extraction import extract_pages
from toolcrib._runtime.processes import run_and_time

_MAX_MEMORY = 512 * 2**20
_MAX_PAGES_IN_A_BATCH = 256


@dataclasses.dataclass(frozen=True)
class PdfText:
    """What `read_pdf` read. `str()` gives all of it for a model, with a marker before each page.

    Attributes:
        pages: The text of consecutive pages, by their number from 1. There is at least one.
            A page that has no text, or is damaged, has a note in square brackets instead.
        page_count: How many pages the whole PDF has.
        stopped_at: The limit that ended the reading before the last page, in words, or None.
    """

    pages: Mapping[int, str]
    page_count: int
    stopped_at: str | None = dataclasses.field(default=None, kw_only=True)

    def __str__(self) -> str:
        parts = [
            f"[Page {number} of {self.page_count}]\n{text}" for number, text in self.pages.items()
        ]
        if self.stopped_at:
            place = f"page {max(self.pages)} of {self.page_count}"
            parts.append(f"[Stopped after {place}, at {self.stopped_at}.]")
        return "\n\n".join(parts)


async def read_pdf(
    data: bytes, *, first_page: int = 1, max_characters: int = 5_000_000, timeout: float = 20
) -> PdfText:
    """Return the text of a PDF by page. This needs the `pdf` extra.

    The work is done in a child process, which on Linux may use 512 MiB. When a limit is reached,
    the result has the pages before that point, and names the limit.

    ```python
    text = str(await read_pdf(data))
    ```

    Args:
        data: The content of the file.
        first_page: Where to start, counting from 1. Earlier pages cost no time.
        max_characters: Stop after the page that brings the text to this length.
        timeout: The time limit in seconds. Waiting for a free process does not count.

    Raises:
        ToolError: Not even one page could be read, or the extra is not installed. The message
            is written for a model.
    """
    if first_page < 1 or max_characters < 1:
        raise ValueError("first_page and max_characters must be 1 or more.")
    if importlib.util.find_spec("pypdfium2") is None:
        raise ToolError(
            "Reading a PDF needs pypdfium2, which is not installed. Ask the user to install the "
            "plugin with its pdf extra, as in toolcrib-files[pdf] or toolcrib-http[pdf]."
        )
    time_left = timeout
    pages: dict[int, str] = {}
    page_count = 0
    room = max_characters
    # Batches start small and grow, so that a page that hangs does not lose all those before it.
    batch = range(first_page, first_page + 1)
    while room > 0:
        try:
            (texts, page_count), seconds = await run_and_time(
                extract_pages, data, batch, room, timeout=time_left, max_memory=_MAX_MEMORY
            )
        except (TimeoutError, MemoryError, ChildProcessError) as error:
            limit = _describe_limit(error, timeout)
            if pages:
                return PdfText(pages, page_count, stopped_at=limit)
            raise ToolError(
                f"Reading page {first_page} of the PDF stopped at {limit}. "
                "Other pages may be readable."
            ) from None
        if first_page > page_count:
            raise ToolError(f"There is no page {first_page}. The PDF ends at page {page_count}.")
        time_left -= seconds
        pages |= texts
        if page_count in pages:
            return PdfText(pages, page_count)
        room -= sum(map(len, texts.values()))
        batch = range(batch.stop, batch.stop + min(4 * len(batch), _MAX_PAGES_IN_A_BATCH))
    return PdfText(pages, page_count, stopped_at=f"the limit of {max_characters:,} characters")


def _describe_limit(error: Exception, timeout: float) -> str:
    if isinstance(error, TimeoutError):
        return f"the time limit of {timeout:g} seconds"
    limit = f"the memory limit of {_MAX_MEMORY // 2**20} MiB"
    # PDFium aborts when it cannot allocate, which looks the same as any other crash.
    return limit if isinstance(error, MemoryError) else f"{limit} or at damage in the file"
