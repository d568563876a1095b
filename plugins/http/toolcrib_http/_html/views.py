"""The views of a page, made within limits on time and memory."""

import contextlib
from typing import NamedTuple

from toolcrib import run_in_process
from toolcrib_http._html.extract import main_content
from toolcrib_http._html.flat import flat_text
from toolcrib_http._html.indexes import MIN_CONTENT_LENGTH
from toolcrib_http._html.render import whole_page

_MAX_TAGS = 300_000  # a few seconds of work
_MAX_MEMORY = 256 * 2**20
_SECONDS_FOR_A_STEP = 14  # with no queue, two steps and a 30-second request fit into 60 seconds
_OVER_LIMITS = (TimeoutError, MemoryError, ChildProcessError)

_EXTRACT = 'Extract: main content only. Whole page: view="page"'
_NOT_EXTRACTED = "Note: this is the whole page, because its main content could not be extracted."
_FLATTENED = (
    "Note: the page is too complex to convert in full. This is all of its text, but links and "
    "numbering are missing, and merged cells may shift a table's columns."
)
_NOT_CONVERTED = "Note: this is the markup, because the page is too complex to turn into text."


class PageText(NamedTuple):
    """A page as text.

    Attributes:
        whole: All of its text and links.
        shown: What the model receives instead of `whole`, if that differs.
        note: A line for the result's heading, which says what the model receives.
    """

    whole: str
    shown: str | None = None
    note: str = ""


async def page_text(markup: str, view: str, url: str, link_budget: int) -> PageText:
    """Return a page in the view `main`, `page` or `raw`. No page makes this fail."""
    page = await _whole(markup, url, link_budget)
    if view == "raw":
        return PageText(page.whole, shown=markup)
    if view == "page" or page.note or len(page.whole) < MIN_CONTENT_LENGTH:
        return page
    # This is a call of its own, though it parses the markup again. A child that is killed at a
    # limit returns nothing, and the deadline leaves no time to convert the whole page once more.
    try:
        extract = await run_in_process(
            main_content,
            markup,
            url,
            link_budget,
            timeout=_SECONDS_FOR_A_STEP,
            max_memory=_MAX_MEMORY,
        )
    except Exception:  # however trafilatura fails, the whole page is a right answer
        return PageText(page.whole, note=_NOT_EXTRACTED)
    return page if extract is None else PageText(page.whole, shown=extract, note=_EXTRACT)


async def _whole(markup: str, url: str, link_budget: int) -> PageText:
    if markup.count("<") <= _MAX_TAGS:
        with contextlib.suppress(*_OVER_LIMITS):
            text = await run_in_process(
                whole_page,
                markup,
                url,
                link_budget,
                timeout=_SECONDS_FOR_A_STEP,
                max_memory=_MAX_MEMORY,
            )
            return PageText(text or "[A page with no text.]")
    with contextlib.suppress(*_OVER_LIMITS):
        text = await run_in_process(
            flat_text, markup, timeout=_SECONDS_FOR_A_STEP, max_memory=_MAX_MEMORY
        )
        return PageText(text, note=_FLATTENED)
    return PageText(markup, note=_NOT_CONVERTED)
