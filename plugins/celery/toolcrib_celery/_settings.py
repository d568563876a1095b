"""Where the calls go."""

import re
from collections.abc import Sequence
from typing import Annotated
from urllib.parse import unquote

import attrs

from toolcrib import redact

_REDIS = "redis://", "rediss://", "unix://"
_ODD_OPTION = r"[?&](?!ssl_|virtual_host=)[^@]*$"


def _as_redis(url: str) -> str:
    """Valkey speaks the same protocol, and Celery knows only the older name."""
    return re.sub("^valkey", "redis", url.strip())


@attrs.frozen(kw_only=True)
class Settings:
    broker: Annotated[str, "The broker's URL, such as redis://host:6379/0"] = attrs.field(
        repr=False
    )
    remote: Annotated[Sequence[str], "What runs on workers: PLUGIN or PLUGIN:TOOL"] = ()
    backend: Annotated[str | None, "A Redis or Valkey URL, if the broker is neither"] = attrs.field(
        default=None, repr=False
    )
    queue: Annotated[str, "The queue that callers and workers share"] = "toolcrib"

    def __attrs_post_init__(self) -> None:
        if not re.match(r"[a-z+]+://", self._broker_url):
            raise ValueError("broker must be a URL, such as redis://localhost:6379/0")
        if not self._store_url.startswith(_REDIS):
            raise ValueError("broker, or else backend, must be a redis:// or rediss:// URL")
        if self._broker_url.startswith("redis") and re.search(_ODD_OPTION, self._broker_url):
            raise ValueError("a Redis broker's URL takes no options but ssl_* and virtual_host")
        if not re.fullmatch(r"[\w.:-]+", self.queue):
            raise ValueError("queue must be a name of letters, digits and . : _ -")

    @property
    def _broker_url(self) -> str:
        return _as_redis(self.broker)

    @property
    def _store_url(self) -> str:
        """In redis-py's spelling, where Celery has another."""
        url = re.sub(r"^redis\+socket", "unix", _as_redis(self.backend or self.broker))
        url = re.sub(r"(?<=[?&])virtual_host=", "db=", url)
        return re.sub(r"(?<=ssl_cert_reqs=)CERT_(\w+)", lambda flag: flag[1].lower(), url)


def describe_error(error: BaseException, settings: Settings) -> str:
    """Return the first line of an error's message, without the credentials in the URLs."""
    credentials = [*_credentials_in(settings.broker), *_credentials_in(settings.backend or "")]
    text = redact(str(error), credentials)
    for credential in credentials:  # redact() skips short ones, so hide those as whole words
        text = re.sub(rf"(?<!\w){re.escape(credential)}(?!\w)", "***", text)
    first_line = text.partition("\n")[0].rstrip(".")
    return f"{first_line or type(error).__name__}."


def _credentials_in(url: str) -> list[str]:
    """Return the user name and password, in the pieces that an error may quote."""
    user_info = url.partition("://")[2].rpartition("@")[0]
    # A URL parser splits a password at these characters, unless they are percent-encoded.
    pieces = re.findall(r"[^:/?#@]+", user_info)
    return [*pieces, *map(unquote, pieces)]
