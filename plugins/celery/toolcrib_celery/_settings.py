"""The plugin's settings, and the URLs that are derived from them."""

import re
from collections.abc import Sequence
from typing import Annotated
from urllib.parse import unquote

import attrs

from toolcrib import redact

_REDIS_SCHEMES = ("redis://", "rediss://", "unix://")
# A query option other than these two. `[^@]*$` keeps a "?" in a password from matching.
_UNSUPPORTED_OPTION = r"[?&](?!ssl_|virtual_host=)[^@]*$"


@attrs.frozen(kw_only=True)
class Settings:
    """The settings in `[plugins.celery]`. Callers and workers can use the same values.

    Attributes:
        broker: The broker's URL. Its scheme is `redis`, `rediss`, `valkey`, `redis+socket`, or
            another that Celery accepts, such as `amqp`.
        remote: The tools that run on workers, as `PLUGIN` or `PLUGIN:TOOL` patterns.
        backend: The URL of the Redis or Valkey server that holds results, and keeps a call from
            running twice. It defaults to the broker, so it is required if the broker is neither.
        queue: The name of the queue. All workers on one queue should allow the same tools.

    Raises:
        ValueError: A URL or the queue's name is invalid.
    """

    broker: Annotated[str, "The broker's URL, such as redis://host:6379/0"] = attrs.field(
        repr=False
    )
    remote: Annotated[Sequence[str], "The tools that run on workers, as PLUGIN or PLUGIN:TOOL"] = ()
    backend: Annotated[str | None, "A Redis or Valkey URL, if the broker is neither"] = attrs.field(
        default=None, repr=False
    )
    queue: Annotated[str, "The queue that callers and workers share"] = "toolcrib"

    def __attrs_post_init__(self) -> None:
        broker = broker_url(self)
        if not re.match(r"[a-z+]+://", broker):
            raise ValueError("broker must be a URL, such as redis://localhost:6379/0")
        if not store_url(self).startswith(_REDIS_SCHEMES):
            raise ValueError(
                "backend, which defaults to broker, must be a redis:// or rediss:// URL"
            )
        if broker.startswith("redis") and re.search(_UNSUPPORTED_OPTION, broker):
            raise ValueError("a Redis broker's URL takes no options except ssl_* and virtual_host")
        if not re.fullmatch(r"[\w.:-]+", self.queue):
            raise ValueError("queue must consist of letters, digits and the characters . : _ -")


def broker_url(settings: Settings) -> str:
    """Return the broker's URL in the form that Celery accepts."""
    return _with_redis_scheme(settings.broker)


def store_url(settings: Settings) -> str:
    """Return the URL of the server for tickets and results, in the form that redis-py accepts."""
    url = _with_redis_scheme(settings.backend or settings.broker)
    # Celery and redis-py spell these three things differently.
    url = re.sub(r"^redis\+socket", "unix", url)
    url = re.sub(r"(?<=[?&])virtual_host=", "db=", url)
    return re.sub(r"(?<=ssl_cert_reqs=)CERT_(\w+)", lambda flag: flag[1].lower(), url)


def _with_redis_scheme(url: str) -> str:
    """Replace the scheme `valkey`, which Celery does not know. The protocol is the same."""
    return re.sub("^valkey", "redis", url.strip())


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
