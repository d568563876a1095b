"""An instance of SearXNG, which passes a query on to several engines."""

import re
import urllib.parse
from typing import TYPE_CHECKING

from toolcrib_websearch._backend import Backend, Page, Query, parse_hits
from toolcrib_websearch._errors import SearchError
from toolcrib_websearch._reply import Reply

if TYPE_CHECKING:
    from toolcrib_websearch._session import Session

# SearXNG's limiter refuses a request that does not accept HTML or has no Accept-Language. That
# header only affects the instance's own messages. The parameter `language` affects the results.
_HEADERS = {"Accept": "application/json, text/html;q=0.1", "Accept-Language": "en"}
_COMMAND = re.compile(r"(?<!\S)[!:<?]\S*")


class Searxng(Backend):
    """The back end `searxng`. It requires the instance's URL."""

    name = "SearXNG"
    path = "/search"

    async def page(self, session: "Session", query: Query, number: int) -> Page:
        language, dash, region = query.language.partition("-")
        params = {
            "q": _COMMAND.sub(r'"\g<0>"', query.text),  # Quoting a command disables it.
            "format": "json",
            "language": language + dash + region.upper(),
            "pageno": number + 1,
        }
        url = self.url(query.language)
        reply = await session.send("GET", url, params=params, headers=_HEADERS)
        _check_access(reply, url)

        body = reply.successful_body()
        results = parse_hits(body["results"], "url", "content")
        failures = body.get("unresponsive_engines")
        if results or not failures:
            return Page(results, has_more=True)
        return _empty_page(failures, number)


def _check_access(reply: Reply, url: str) -> None:
    """Raise `SearchError` if the instance's configuration refused the request."""
    if _is_from_limiter(reply, url):
        raise SearchError(
            f"has its limiter on, a bot filter that refused this search ({reply.summary}). It "
            "allows a program 4 requests an hour at most. Tell the user to add this machine's "
            "address to pass_ip in the instance's limiter.toml, or to set server.limiter to false."
        )
    if reply.status == 401:
        raise SearchError(
            f"wants a user name and password ({reply.summary}). Tell the user to check the "
            "setting url, which takes them as https://USER:PASSWORD@HOST."
        )
    if reply.status == 403:
        raise SearchError(
            f"refused the request ({reply.summary}). Tell the user to add json to search.formats "
            "in the instance's settings.yml. If it is there, a proxy or firewall is refusing."
        )


def _is_from_limiter(reply: Reply, url: str) -> bool:
    """Return whether SearXNG's limiter refused the request.

    The limiter answers 429 without Retry-After, or redirects to the instance's home page. It counts
    refused requests too, so a retry would only prolong the wait.
    """
    if reply.status == 429:
        return reply.retry_after is None
    home_page = urllib.parse.urlsplit(url).path.removesuffix("search")
    return reply.status == 302 and reply.redirect == home_page


def _empty_page(failures: list[list[str]], number: int) -> Page:
    """Explain a page without results, given the name and the error of each engine that failed.

    The reply does not say whether any other engine answered. On many instances some engine is
    suspended for days, so a suspension is not an error. A failure during this search is an error.
    """
    errors = {failure[0]: failure[-1] for failure in failures if failure}
    engines = ", ".join(f"{name} ({error})" for name, error in errors.items())
    engines = " ".join(engines.split())
    if not all(error.startswith("Suspended") for error in errors.values()):
        raise SearchError(
            f"sent an empty page of results, and these of its engines failed: {engines}. "
            "Try other words, or try again later."
        )
    if number > 0:
        return Page([], has_more=False)
    note = (
        f"did not ask these engines: {engines}. If common words find nothing either, "
        "tell the user that the instance has no working engine."
    )
    return Page([], has_more=False, note=note)
