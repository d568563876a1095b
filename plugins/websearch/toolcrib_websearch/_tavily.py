"""Tavily's search API, with a key or without."""

from typing import TYPE_CHECKING

from toolcrib_websearch._backend import BAD_KEY_MESSAGE, Backend, Page, Query, parse_hits
from toolcrib_websearch._errors import RetryableError, SearchError
from toolcrib_websearch._reply import Reply, parse_seconds

if TYPE_CHECKING:
    from toolcrib_websearch._session import Session

_MAX_RESULTS = 20  # Tavily has no paging.


class Tavily(Backend):
    """The back end `tavily`."""

    name = "Tavily"
    default_url = "https://api.tavily.com"
    path = "/search"

    async def page(self, session: "Session", query: Query, number: int) -> Page:
        if self.key:
            headers = {"Authorization": f"Bearer {self.key}"}
        else:
            headers = {"X-Tavily-Access-Mode": "keyless"}
        body = {"query": query.text, "max_results": min(query.max_results, _MAX_RESULTS)}
        if query.language != "en":
            body["language"] = query.language
        reply = await session.send("POST", self.url(query.language), json=body, headers=headers)
        self._check_access(reply)

        results = parse_hits(reply.successful_body()["results"], "url", "content")
        note = ""
        if query.max_results > len(results) >= _MAX_RESULTS:
            note = f"gives at most {_MAX_RESULTS} results. Search with other words for more."
        return Page(results, has_more=False, note=note)

    def _check_access(self, reply: Reply) -> None:
        """Raise `SearchError` for a refusal that is caused by the API key or its limits."""
        wait = reply.retry_after
        if wait is None:
            wait = parse_seconds(reply.find("error", "retry_after_seconds"))
        if reply.status == 429:
            advice = "" if self.key else "Tell the user that the setting api_key raises the limit."
            raise RetryableError(wait, advice=advice)
        if not self.key and reply.status in (401, 403, 432, 433):
            raise SearchError(
                f"refuses to search without a key ({reply.summary}). Tell the user to set api_key."
            )
        if reply.status == 401:
            raise SearchError(BAD_KEY_MESSAGE)
        if reply.status == 432:
            raise SearchError(
                f"is rate limited: the quota of the plan or the key is used up ({reply.summary}). "
                "Tell the user."
            )
        if reply.status == 433:
            raise SearchError(
                f"refuses because the account is at its spending limit ({reply.summary}). "
                "Tell the user."
            )
