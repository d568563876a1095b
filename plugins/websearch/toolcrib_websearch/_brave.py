"""The Brave Search API."""

import itertools
import re
from typing import TYPE_CHECKING, NamedTuple

from toolcrib_websearch._backend import BAD_KEY_MESSAGE, Backend, Page, Query, parse_hits
from toolcrib_websearch._errors import RetryableError, SearchError, describe_duration
from toolcrib_websearch._reply import Reply, parse_seconds
from toolcrib_websearch._settings import Settings

if TYPE_CHECKING:
    from toolcrib_websearch._session import Session

_PAGE_SIZE = 20
_LANGUAGES = {"ja": "jp", "zh": "zh-hans", "pt": "pt-br", "no": "nb"}


class Brave(Backend):
    """The back end `brave`. It requires an API key."""

    name = "Brave Search"
    default_url = "https://api.search.brave.com"
    path = "/res/v1/web/search"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        if not self.key:
            raise self.missing_setting("api_key")

    async def page(self, session: "Session", query: Query, number: int) -> Page:
        if len(query.text) > 400 or len(query.text.split()) > 50:
            raise SearchError("takes at most 400 characters and 50 words. Shorten the query.")
        params = {
            "q": query.text,
            "count": min(query.max_results, _PAGE_SIZE),
            "offset": number,
            "search_lang": _language_code(query.language),
            "text_decorations": "false",
        }
        headers = {"X-Subscription-Token": self.key}
        reply = await session.send("GET", self.url(query.language), params=params, headers=headers)
        _check_subscription(reply)
        _check_limits(reply)

        hits = (reply.successful_body().get("web") or {}).get("results", ())
        has_more = reply.find("query", "more_results_available") is not False
        return Page(parse_hits(hits, "url", "description", is_html=True), has_more)


def _language_code(language: str) -> str:
    """Return Brave's code for a language. Not all of its codes are the ISO ones."""
    if language in ("en-gb", "pt-pt"):
        return language
    if re.match(r"zh-(tw|hk|hant)", language):
        return "zh-hant"
    without_region = language.partition("-")[0]
    return _LANGUAGES.get(without_region, without_region)


def _check_subscription(reply: Reply) -> None:
    """Raise `SearchError` for a refusal that only the account's owner can fix."""
    code = reply.find("error", "code")
    if reply.status == 401 or code == "SUBSCRIPTION_TOKEN_INVALID":
        raise SearchError(BAD_KEY_MESSAGE)
    if reply.status == 402 or code == "USAGE_LIMIT_EXCEEDED":
        raise SearchError(
            "refuses because the account is out of credit, or at its spending limit "
            f"({reply.summary}). Tell the user."
        )
    if code == "OPTION_NOT_IN_PLAN":
        raise SearchError(
            f"does not offer this search on the key's plan ({reply.summary}). "
            "Tell the user to check api_key."
        )


class _RateLimit(NamedTuple):
    """One of the limits in the X-RateLimit headers. A field is None if its header is missing."""

    limit: float | None
    remaining: float | None
    reset: float | None

    @property
    def is_used_up(self) -> bool:
        return self.remaining == 0 and self.limit != 0  # A limit of 0 means "no limit".


def _rate_limits(reply: Reply) -> list[_RateLimit]:
    """Return the per-second limit, followed by the monthly limit."""
    columns = [
        map(parse_seconds, reply.headers.get(f"x-ratelimit-{name}", "").split(","))
        for name in _RateLimit._fields
    ]
    return [_RateLimit(*values) for values in itertools.zip_longest(*columns)]


def _check_limits(reply: Reply) -> None:
    """Raise for a rate limit or a used-up quota. Brave sends status 429 for both."""
    if reply.status != 429:
        return
    limits = _rate_limits(reply)
    resets = [each.reset for each in limits if each.is_used_up and each.reset is not None]
    wait = max(resets, default=None)
    is_over_quota = any(each.limit and each.is_used_up for each in limits[1:])
    if is_over_quota or reply.find("error", "code") == "QUOTA_LIMITED":
        renewal = f" It is renewed in {describe_duration(wait)}." if is_over_quota and wait else ""
        raise SearchError(
            f"refuses because the plan's monthly quota is used up.{renewal} "
            "Tell the user, and find the answer another way."
        )
    raise RetryableError(wait if reply.retry_after is None else reply.retry_after)
