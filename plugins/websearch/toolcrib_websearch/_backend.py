"""What every back end has in common."""

import html
import re
import urllib.parse
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs

from toolcrib import NeedsSettingsError, redact
from toolcrib_websearch._settings import Settings

if TYPE_CHECKING:
    from toolcrib_websearch._session import Session

_LONGEST_SNIPPET = 800
_HIGHLIGHT = re.compile(r"</?(?:b|strong|em|i|mark|span)(?: [^<>]*)?>")


@attrs.frozen
class SearchResult:
    title: str
    url: str
    snippet: str


class Query(NamedTuple):
    text: str
    wanted: int
    language: str  # in lower case, such as en or pt-br


class Page(NamedTuple):
    results: list[SearchResult]
    has_more: bool


class SearchError(Exception):
    """The text follows the back end's name, and ends with what to try next."""


class RateLimitError(SearchError):
    def __init__(self, seconds: float | None = None) -> None:
        when = f"in {seconds:.0f} seconds" if seconds and seconds >= 1 else "in a minute"
        super().__init__(f"is rate limited. Search again {when}, or find the answer another way.")
        self.seconds = seconds


class Backend:
    name: str
    scope = "Search the web for current information."
    home: str | None = None  # its base URL, with {} for the language
    path = ""

    def __init__(self, settings: Settings) -> None:
        self._url, self.key = settings.url, (settings.api_key or "").strip()
        if not self._url and not self.home:
            raise self.lacking("url")

    def lacking(self, setting: str) -> NeedsSettingsError:
        return NeedsSettingsError(
            f'needs the setting "{setting}" for {self.name} '
            f"(in [plugins.websearch], or as TOOLCRIB_WEBSEARCH_{setting.upper()})"
        )

    def base(self, language: str) -> str:
        base = self._url or str(self.home).format(language.partition("-")[0])
        return base.rstrip("/").removesuffix(self.path)

    def origin(self, language: str) -> str:
        url = urllib.parse.urlsplit(self.base(language))
        return f"{url.scheme}://{url.netloc.rpartition('@')[2].lower()}"

    def hide_secrets(self, text: str) -> str:
        """Return the text without the API key or the URL's password. Call it before shortening."""
        password = urllib.parse.urlsplit(self._url or "").password or ""
        text = redact(text, [self.key, urllib.parse.unquote(password)])
        return text.replace(self.key, "***") if self.key else text  # redact() skips a short key

    async def page(self, session: "Session", query: Query, number: int) -> Page:
        """The page of that number, from 0."""
        raise NotImplementedError


def results_of(
    hits: Iterable[Any], url: str, snippet: str, *, is_html: bool = False
) -> list[SearchResult]:
    """Each field as one line, so that no page can pose as a further result."""

    def line(value: object) -> str:
        text = value if isinstance(value, str) else ""
        text = " ".join((html.unescape(_HIGHLIGHT.sub("", text)) if is_html else text).split())
        return text if len(text) <= _LONGEST_SNIPPET else f"{text[:_LONGEST_SNIPPET]}..."

    return [
        SearchResult(line(hit.get("title")), "%20".join(hit[url].split()), line(hit.get(snippet)))
        for hit in hits
        if isinstance(hit, dict) and isinstance(hit.get(url), str) and hit[url]
    ]
