"""Paging until there are enough results, and backing off within a bound."""

import asyncio

from toolcrib_websearch._backend import (
    Backend,
    Page,
    Query,
    RateLimitError,
    SearchError,
    SearchResult,
)
from toolcrib_websearch._session import Session
from toolcrib_websearch._settings import Settings

_MOST_PAGES = 10
_PAUSES = (0.5, 1.0)  # before each retry, unless the server names one
_LONGEST_PAUSE = 3


async def search(
    backend: Backend, settings: Settings, query: Query
) -> tuple[list[SearchResult], str]:
    """What was found, and the failure that ended the search early, if one did."""
    found: dict[str, SearchResult] = {}
    problem = ""
    try:
        async with (
            Session(backend.origin(query.language), settings.contact) as session,
            asyncio.timeout(settings.timeout),
        ):
            for number in range(_MOST_PAGES):
                page, before = await _with_retries(backend, session, query, number), len(found)
                for result in page.results:
                    found.setdefault(result.url, result)
                if not page.has_more or len(found) == before or len(found) >= query.wanted:
                    break
    except SearchError as error:
        problem = str(error)
    except TimeoutError:
        problem = f"did not answer within {settings.timeout:g} seconds. Try again later."
    problem = backend.hide_secrets(problem)
    return list(found.values())[: query.wanted], problem and f"{backend.name} {problem}"


async def _with_retries(backend: Backend, session: Session, query: Query, number: int) -> Page:
    pauses = list(_PAUSES)
    while True:
        try:
            return await backend.page(session, query, number)
        except RateLimitError as limit:
            if not pauses or (limit.seconds or 0) > _LONGEST_PAUSE:
                raise
            pause = pauses.pop(0)
            await asyncio.sleep(pause if limit.seconds is None else limit.seconds)
        except (KeyError, TypeError, AttributeError) as error:
            message = "answered in a form that is not known. Tell the user to check its settings."
            raise SearchError(message) from error
