"""Producing the views of a page, within limits on time and memory."""

import contextlib
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from toolcrib import run_in_process
from toolcrib_http._html.extract import main_content
from toolcrib_http._html.flat import flat_text
from toolcrib_http._html.indexes import MIN_CONTENT_LENGTH
from toolcrib_http._html.render import whole_page

T = TypeVar("T")

_MAX_TAGS = 300_000  # a few seconds of work
_MAX_MEMORY = 256 * 2**20
# Two steps and a 30-second request fit into the default deadline of 60 seconds, unless a step has
# to wait for a free process.
_STEP_SECONDS = 14
_LIMIT_ERRORS = (TimeoutError, MemoryError, ChildProcessError)

_EXTRACT_NOTE = 'Extract: main content only. Whole page: view="page"'
_NOT_EXTRACTED_NOTE = (
    "Note: this is the whole page, because its main content could not be extracted."
)
_FLATTENED_NOTE = (
    "Note: the page is too complex to convert in full. This is all of its text, but links and "
    "numbering are missing, and merged cells may shift a table's columns."
)
_NOT_CONVERTED_NOTE = "Note: this is the markup, because the page is too complex to turn into text."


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
    """Return a page in the view `main`, `page` or `raw`. It falls back instead of failing."""
    page = await _whole_page_text(markup, url, link_budget)
    if view == "raw":
        return PageText(page.whole, shown=markup)
    if view == "page" or page.note or len(page.whole) < MIN_CONTENT_LENGTH:
        return page
    # Extract in a separate step, although that parses the markup again. A child that is killed at a
    # limit returns nothing, and there would be no time left to convert the whole page again.
    try:
        extract = await _run_step(main_content, markup, url, link_budget)
    except Exception:  # Whatever went wrong in trafilatura, the whole page is still correct.
        return PageText(page.whole, note=_NOT_EXTRACTED_NOTE)
    return page if extract is None else PageText(page.whole, shown=extract, note=_EXTRACT_NOTE)


async def _whole_page_text(markup: str, url: str, link_budget: int) -> PageText:
    """Convert the whole page. If that is too costly, use the flat text, and then the markup."""
    if markup.count("<") <= _MAX_TAGS:
        with contextlib.suppress(*_LIMIT_ERRORS):
            text = await _run_step(whole_page, markup, url, link_budget)
            return PageText(text or "[A page with no text.]")
    with contextlib.suppress(*_LIMIT_ERRORS):
        text = await _run_step(flat_text, markup)
        return PageText(text, note=_FLATTENED_NOTE)
    return PageText(markup, note=_NOT_CONVERTED_NOTE)


async def _run_step(function: Callable[..., T], *arguments: object) -> T:
    return await run_in_process(function, *arguments, timeout=_STEP_SECONDS, max_memory=_MAX_MEMORY)
