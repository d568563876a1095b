"""Where the calls go."""

import re
from collections.abc import Sequence
from typing import Annotated

import attrs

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

    def _cause(self, error: BaseException) -> str:
        """An error's message, without the passwords."""
        text = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
        for url in (self.broker, self.backend or ""):
            secret = url.partition("://")[2].rpartition("@")[0]
            for part in filter(None, re.split(r"[:/?#@]", secret)):  # a bad URL is cut at these
                text = re.sub(rf"(?<!\w){re.escape(part)}(?!\w)", "***", text)
        return f"{text}."
