"""DuckDuckGo, which has no API, through the scraper ddgs."""

import importlib.util
from typing import TYPE_CHECKING, Any

from toolcrib import NeedsSettingsError, install_command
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

# ddgs wants a country too. For most languages it has the same code.
_COUNTRIES = {
    "en": "us", "ja": "jp", "ko": "kr", "zh": "cn", "sv": "se", "da": "dk", "cs": "cz",
    "el": "gr", "he": "il", "uk": "ua", "vi": "vn", "et": "ee", "gb": "uk",
}  # fmt: skip


class DuckDuckGo(Backend):
    name, home = "DuckDuckGo", "https://html.duckduckgo.com"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        if settings.url or importlib.util.find_spec("ddgs") is None:
            command = install_command("websearch[duckduckgo]")
            need = "no url" if settings.url else f"the package ddgs (run: {command})"
            raise NeedsSettingsError(f"needs {need} for DuckDuckGo")

    async def page(self, session: "Session", query: Query, number: int) -> Page:
        import asyncio  # listing the tools does not need it

        language, _, region = query.language.partition("-")
        region = f"{_COUNTRIES.get(region or language, region or language)}-{language}"
        hits = await asyncio.to_thread(_scrape, query.text, region, number)
        # To ddgs, being blocked looks like finding nothing. A word that is sure to be found tells.
        if not hits and not number and not await asyncio.to_thread(_scrape, "weather", "us-en", 0):
            raise RateLimitError
        return Page(results_of(hits, "href", "body"), has_more=True)


def _scrape(text: str, region: str, number: int) -> list[Any]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    try:
        options = {"region": region, "page": number + 1, "max_results": None}
        return list(DDGS(timeout=5).text(text, backend="duckduckgo", **options))
    except DDGSException as error:
        if str(error).startswith("No results"):
            return []
        raise SearchError(f"cannot be reached ({error!s:.200}). Try again later.") from None
