"""Paging until there are enough results, with a bounded number of retries."""

import asyncio
from typing import NamedTuple

from toolcrib import ToolError
from toolcrib_websearch._backend import Backend, Page, Query, SearchResult
from toolcrib_websearch._errors import RetryableError, SearchError
from toolcrib_websearch._session import Session

_MAX_PAGES = 10
_RETRY_DELAYS = (0.5, 1.0)  # seconds before each retry, unless the service asks for another delay
_MAX_RETRY_DELAY = 3


class Findings(NamedTuple):
    """The results of a search, and a note on why some may be missing (or an empty string)."""

    results: list[SearchResult]
    note: str


async def search(backend: Backend, query: Query) -> Findings:
    """Run a search. If a later page fails, return the results so far, with the error as a note.

    Raises:
        ToolError: The search failed before it found anything.
    """
    settings = backend.settings
    by_url: dict[str, SearchResult] = {}
    has_failed = True
    try:
        async with (
            Session(backend.origin(query.language), settings.contact) as session,
            asyncio.timeout(settings.timeout),
        ):
            note = await _read_pages(backend, session, query, by_url)
        has_failed = False
    except SearchError as error:
        note = str(error)
    except TimeoutError:
        note = f"did not answer within {settings.timeout:g} seconds. Try again later."

    if note:
        note = f"{backend.name} {backend.hide_secrets(note)}"
    if has_failed and not by_url:
        raise ToolError(note)
    return Findings(list(by_url.values())[: query.max_results], note)


async def _read_pages(
    backend: Backend, session: Session, query: Query, by_url: dict[str, SearchResult]
) -> str:
    """Add each page's results to `by_url`, and return the reason why some may be missing."""
    for number in range(_MAX_PAGES):
        page = await _page_with_retries(backend, session, query, number)
        count_before = len(by_url)
        for result in page.results:
            by_url.setdefault(result.url, result)
        if not page.has_more or len(by_url) == count_before or len(by_url) >= query.max_results:
            return page.note
    return f"was asked for only {_MAX_PAGES} pages. Search with other words for more."


async def _page_with_retries(backend: Backend, session: Session, query: Query, number: int) -> Page:
    delays = list(_RETRY_DELAYS)
    while True:
        try:
            return await backend.page(session, query, number)
        except RetryableError as refusal:
            if not delays or (refusal.seconds or 0) > _MAX_RETRY_DELAY:
                raise
            delay = delays.pop(0)
            await asyncio.sleep(delay if refusal.seconds is None else refusal.seconds)
        except (KeyError, TypeError, AttributeError) as error:
            message = "answered in an unknown format. Tell the user to check its settings."
            raise SearchError(message) from error
