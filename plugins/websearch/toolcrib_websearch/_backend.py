"""The base class of the built-in back ends, and the records that they use."""

import base64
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

BAD_KEY_MESSAGE = "refused the API key: it is a bad key, or none. Tell the user to check api_key."

_HIGHLIGHT = re.compile(r"</?(?:b|strong|em|i|mark|span)(?: [^<>]*)?>")


@attrs.frozen
class SearchResult:
    """A page that a search found.

    Attributes:
        title: The page's title.
        url: The page's URL.
        snippet: A short extract of the page's text. It may be empty.
    """

    title: str
    url: str
    snippet: str


class Query(NamedTuple):
    """What to search for. `language` is in lower case, such as en or pt-br."""

    text: str
    max_results: int
    language: str


class Page(NamedTuple):
    """One page of results.

    Attributes:
        note: Why results may be missing. The back end's name is put before it to make a sentence.
    """

    results: list[SearchResult]
    has_more: bool
    note: str = ""


class Backend:
    """A search service.

    Attributes:
        name: The service's name in messages to the model.
        description: The start of the tool's description.
        default_url: The base URL if the setting `url` is not set. `{}` stands for the language.
        path: The path of the search API, relative to the base URL.
    """

    name: str
    description = "Search the web for current information."
    default_url: str | None = None
    path = ""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.key = (settings.api_key or "").strip()
        if not settings.url and not self.default_url:
            raise self.missing_setting("url")

    def missing_setting(self, setting: str) -> NeedsSettingsError:
        """Return the error for a required setting that has no value."""
        return NeedsSettingsError(
            f'needs the setting "{setting}" for {self.name} '
            f"(in [plugins.websearch], or as TOOLCRIB_WEBSEARCH_{setting.upper()})"
        )

    def url(self, language: str) -> str:
        """Return the URL of the search API. The setting `url` may include `path` or not."""
        base = self.settings.url or str(self.default_url).format(language.partition("-")[0])
        return base.rstrip("/").removesuffix(self.path) + self.path

    def origin(self, language: str) -> str:
        """Return the scheme, host and port that requests go to."""
        url = urllib.parse.urlsplit(self.url(language))
        return f"{url.scheme}://{url.netloc.rpartition('@')[2].lower()}"

    def hide_secrets(self, text: str) -> str:
        """Return the text without the API key or the URL's password."""
        secrets = [self.key]
        url = urllib.parse.urlsplit(self.settings.url or "")
        if url.password:
            login = urllib.parse.unquote(f"{url.username}:{url.password}")
            secrets.append(urllib.parse.unquote(url.password))
            secrets.append(base64.b64encode(login.encode()).decode())  # as in a Basic header
        text = redact(text, secrets)
        return text.replace(self.key, "***") if self.key else text  # redact() skips a short key

    async def page(self, session: "Session", query: Query, number: int) -> Page:
        """Fetch a page of results. Pages are numbered from 0.

        Raises:
            SearchError: The service refused, or could not be reached.
        """
        raise NotImplementedError


def parse_hits(
    hits: Iterable[Any], url_key: str, snippet_key: str, *, is_html: bool = False
) -> list[SearchResult]:
    """Convert a service's hits to results, leaving out any that have no URL.

    Each field is put on one line, so that a page's text cannot pose as another result.
    """

    def one_line(value: object) -> str:
        text = value if isinstance(value, str) else ""
        if is_html:
            text = html.unescape(_HIGHLIGHT.sub("", text))
        return " ".join(text.split())

    return [
        SearchResult(
            title=one_line(hit.get("title")),
            url="%20".join(hit[url_key].split()),
            snippet=one_line(hit.get(snippet_key)),
        )
        for hit in hits
        if isinstance(hit, dict) and isinstance(hit.get(url_key), str) and hit[url_key]
    ]
