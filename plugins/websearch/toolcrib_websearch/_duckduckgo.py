"""DuckDuckGo has no API, so this back end uses the scraper ddgs."""

import importlib.util
from typing import TYPE_CHECKING, Any

from toolcrib import NeedsSettingsError, install_command
from toolcrib_websearch._backend import Backend, Page, Query, parse_hits
from toolcrib_websearch._errors import RetryableError, SearchError
from toolcrib_websearch._settings import Settings

if TYPE_CHECKING:
    from toolcrib_websearch._session import Session

# ddgs needs a country as well as a language. These are the ones whose codes differ.
_COUNTRIES = {
    "en": "us", "ja": "jp", "ko": "kr", "zh": "cn", "sv": "se", "da": "dk", "cs": "cz",
    "el": "gr", "he": "il", "uk": "ua", "vi": "vn", "et": "ee", "gb": "uk",
}  # fmt: skip


class DuckDuckGo(Backend):
    """The back end `duckduckgo`. It requires the extra of the same name."""

    name = "DuckDuckGo"
    default_url = "https://html.duckduckgo.com"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        if settings.url:
            raise NeedsSettingsError("needs no url for DuckDuckGo")
        if importlib.util.find_spec("ddgs") is None:
            command = install_command("websearch[duckduckgo]")
            raise NeedsSettingsError(f"needs the package ddgs (run: {command}) for DuckDuckGo")

    async def page(self, session: "Session", query: Query, number: int) -> Page:
        import asyncio  # Slow to import, and not needed to list the tools.

        language, _, region = query.language.partition("-")
        country = _COUNTRIES.get(region or language, region or language)
        hits = await asyncio.to_thread(_scrape, query.text, f"{country}-{language}", number)
        if not hits and number == 0 and await asyncio.to_thread(_is_blocked):
            raise RetryableError(problem="is rate limited, or blocks this machine")
        return Page(parse_hits(hits, "href", "body"), has_more=True)


def _is_blocked() -> bool:
    """Return whether DuckDuckGo is blocking this machine.

    ddgs reports a block as an empty result, so search for a word that always has results.
    """
    return not _scrape("weather", "us-en", 0)


def _scrape(text: str, region: str, number: int) -> list[Any]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    try:
        options = {"region": region, "page": number + 1, "max_results": None}
        return list(DDGS(timeout=5).text(text, backend="duckduckgo", **options))
    except DDGSException as error:
        if str(error).startswith("No results"):
            return []
        raise SearchError(f"cannot be reached ({error}). Try later, or tell the user.") from None
