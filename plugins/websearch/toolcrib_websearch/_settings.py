"""The plugin's settings."""

import re
from typing import Annotated

import attrs
from annotated_types import Gt

_URL = r"https?://([^/?#\s]*@)?([^/?#\s:@[]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?(/[^?#\s]*)?$"


@attrs.frozen(kw_only=True)
class Settings:
    """Settings of the websearch plugin: which search service to use, and how to reach it.

    Raises:
        ValueError: `url` is malformed, `api_key` is set without `backend`, or `api_key` or
            `contact` has a character that cannot be sent in a header.
    """

    backend: Annotated[
        str | None,
        "searxng, brave, tavily, wikipedia, duckduckgo, or a name that another plugin adds. "
        "Default: searxng if url is set, otherwise wikipedia",
    ] = None
    url: Annotated[str | None, "The back end's base URL"] = attrs.field(default=None, repr=False)
    api_key: Annotated[str | None, "The back end's API key"] = attrs.field(default=None, repr=False)
    contact: Annotated[str | None, "A URL or an email address for the User-Agent header"] = None
    timeout: Annotated[
        float, Gt(0), "The time limit for a search, including its pages and retries, in seconds"
    ] = 20

    def __attrs_post_init__(self) -> None:
        if self.url and not re.match(_URL, self.url):
            raise ValueError("url must be like https://HOST:PORT/PATH, with no query")
        if self.api_key and self.backend is None:
            raise ValueError("api_key is set, so set backend too, to brave or tavily")
        for name in ("api_key", "contact"):
            if not re.fullmatch(r"[ -~]*", (getattr(self, name) or "").strip()):
                raise ValueError(f"{name} has a character that cannot be sent in a header")
