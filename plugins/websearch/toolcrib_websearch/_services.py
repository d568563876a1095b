"""The back ends that have a JSON API."""

import re
import urllib.parse
from typing import TYPE_CHECKING

from toolcrib_websearch._backend import (
    Backend,
    Page,
    Query,
    RateLimitError,
    SearchError,
    results_of,
)
from toolcrib_websearch._settings import Settings

if TYPE_CHECKING:
    from toolcrib_websearch._session import Session

_BAD_KEY = "refused the API key: it is a bad key, or none. Tell the user to check api_key."


class Searxng(Backend):
    name, path = "SearXNG", "/search"

    async def page(self, session: "Session", query: Query, number: int) -> Page:
        # A word that starts like this would be a command to the instance; quoted, it is text.
        words = re.sub(r"(?<!\S)[!:<?]\S*", r'"\g<0>"', query.text)
        language, dash, region = query.language.partition("-")
        params = {"q": words, "format": "json", "language": language + dash + region.upper()}
        url = self.base(query.language) + self.path
        reply = await session.send("GET", url, params=params | {"pageno": str(number + 1)})
        if reply.status == 403:
            raise SearchError(
                "refused the request (HTTP 403). Tell the user to add json to search.formats in "
                "the instance's settings.yml."
            )
        body = reply.success(self.hide_secrets)
        results = results_of(body["results"], "url", "content")
        if not results and not number and (failed := body.get("unresponsive_engines")):
            if re.search(r"too many|captcha|denied", str(failed), re.IGNORECASE):
                raise RateLimitError
            engines = self.hide_secrets(str(failed))
            raise SearchError(f"got no answer from its engines: {engines:.300}. Try again later.")
        return Page(results, has_more=True)


class Brave(Backend):
    name, home, path = "Brave Search", "https://api.search.brave.com", "/res/v1/web/search"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        if not self.key:
            raise self.lacking("api_key")

    async def page(self, session: "Session", query: Query, number: int) -> Page:
        if len(query.text) > 400 or len(query.text.split()) > 50:
            raise SearchError("takes at most 400 characters and 50 words. Shorten the query.")
        params = {"q": query.text, "count": min(query.wanted, 20), "offset": number}
        params |= {"search_lang": _for_brave(query.language), "text_decorations": "false"}
        url, headers = self.base(query.language) + self.path, {"X-Subscription-Token": self.key}
        reply = await session.send("GET", url, params=params, headers=headers)
        if reply.status == 401 or reply.find("error", "code") == "SUBSCRIPTION_TOKEN_INVALID":
            raise SearchError(_BAD_KEY)
        hits = (reply.success(self.hide_secrets).get("web") or {}).get("results", ())
        has_more = reply.find("query", "more_results_available") is not False
        return Page(results_of(hits, "url", "description", is_html=True), has_more)


def _for_brave(language: str) -> str:
    """Its codes are a fixed list, and not all of them are ISO's."""
    if language in ("en-gb", "pt-pt"):
        return language
    if re.match(r"zh-(tw|hk|hant)", language):
        return "zh-hant"
    plain = language.partition("-")[0]
    return {"ja": "jp", "zh": "zh-hans", "pt": "pt-br", "no": "nb"}.get(plain, plain)


class Tavily(Backend):
    name, home, path = "Tavily", "https://api.tavily.com", "/search"

    async def page(self, session: "Session", query: Query, number: int) -> Page:
        headers = {"X-Tavily-Access-Mode": "keyless"}
        headers = {"Authorization": f"Bearer {self.key}"} if self.key else headers
        body = {"query": query.text, "max_results": min(query.wanted, 20)}
        body |= {} if query.language == "en" else {"language": query.language}
        url = self.base(query.language) + self.path
        reply = await session.send("POST", url, json=body, headers=headers)
        if reply.status == 401:
            raise SearchError(_BAD_KEY)
        if reply.status in (432, 433):
            raise SearchError("is rate limited: the plan's quota is used up. Tell the user.")
        hits = reply.success(self.hide_secrets)["results"]
        return Page(results_of(hits, "url", "content"), has_more=False)


class Wikipedia(Backend):
    name, home, path = "Wikipedia", "https://{}.wikipedia.org", "/w/api.php"
    scope = (
        "Search Wikipedia, and only Wikipedia. Use it for facts about people, places, history and "
        "ideas. It does not search the rest of the web, or the news."
    )

    async def page(self, session: "Session", query: Query, number: int) -> Page:
        params = {"action": "query", "list": "search", "format": "json", "srsearch": query.text}
        paging = {"srlimit": query.wanted, "sroffset": number * query.wanted}
        reply = await session.send(
            "GET", self.base(query.language) + self.path, params=params | paging
        )
        if reply.find("error", "code") == "ratelimited":
            raise RateLimitError
        body = reply.success(self.hide_secrets)
        site = self.origin(query.language)
        hits = [
            hit | {"url": f"{site}/wiki/{urllib.parse.quote(hit['title'].replace(' ', '_'))}"}
            for hit in body["query"]["search"]
        ]
        return Page(results_of(hits, "url", "snippet", is_html=True), "continue" in body)
