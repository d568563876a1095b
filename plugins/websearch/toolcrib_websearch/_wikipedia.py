"""Wikipedia's own search, through the MediaWiki API."""

import urllib.parse
from typing import TYPE_CHECKING

from toolcrib_websearch._backend import Backend, Page, Query, parse_hits
from toolcrib_websearch._errors import RetryableError, SearchError
from toolcrib_websearch._reply import Reply

if TYPE_CHECKING:
    from toolcrib_websearch._session import Session

_SET_CONTACT = (
    'Tell the user to set "contact" in [plugins.websearch] to their URL or email address: '
    "Wikimedia allows 200 requests a minute with it, and at most 10 without."
)
_CHECK_CONTACT = (
    'Tell the user to check that the setting "contact" is their URL or email address. '
    "If it is, this machine's address may be blocked."
)
# The API sends its errors with HTTP 200. These codes mean that the service is busy.
_BUSY_CODES = ("cirrussearch-too-busy-error", "cirrussearch-backend-error", "maxlag")


class Wikipedia(Backend):
    """The back end `wikipedia`, which is the default."""

    name = "Wikipedia"
    description = (
        "Search Wikipedia, and only Wikipedia. Use it for facts about people, places, history and "
        "ideas. It does not search the rest of the web, or the news."
    )
    default_url = "https://{}.wikipedia.org"
    path = "/w/api.php"

    async def page(self, session: "Session", query: Query, number: int) -> Page:
        params = {
            "action": "query",
            "list": "search",
            "format": "json",
            "srsearch": query.text,
            "srlimit": query.max_results,
            "sroffset": number * query.max_results,
        }
        reply = await session.send("GET", self.url(query.language), params=params)
        self._check_access(reply)
        if reply.redirect and not self.settings.url:
            raise SearchError(
                f'has no edition with the code "{query.language}", and redirects to '
                f"{reply.redirect}. Try another language."
            )

        body = reply.successful_body()
        site = self.origin(query.language)
        hits = [
            hit | {"url": f"{site}/wiki/{urllib.parse.quote(hit['title'].replace(' ', '_'))}"}
            for hit in body["query"]["search"]
        ]
        return Page(parse_hits(hits, "url", "snippet", is_html=True), has_more="continue" in body)

    def _check_access(self, reply: Reply) -> None:
        """Raise for a rate limit or a block. Both are stricter if `contact` is not set."""
        has_contact = bool((self.settings.contact or "").strip())
        code = reply.find("error", "code")
        asks_to_wait = reply.status == 503 and reply.retry_after is not None
        if reply.status == 429 or asks_to_wait or code == "ratelimited":
            raise RetryableError(reply.retry_after, advice="" if has_contact else _SET_CONTACT)
        if reply.status == 403:
            advice = _CHECK_CONTACT if has_contact else _SET_CONTACT
            raise SearchError(f"refused this client ({reply.summary}). {advice}")
        if code in _BUSY_CODES:
            raise RetryableError(reply.retry_after, problem="is too busy to search")
