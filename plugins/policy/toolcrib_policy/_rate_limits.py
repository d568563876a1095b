"""Rate limits for each caller, counted in this process or in Redis."""

import contextlib
import functools
import json
import logging
import math
import threading
import time
import weakref
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import limits
from limits.errors import StorageError
from limits.storage import MemoryStorage, RedisStorage, Storage
from limits.strategies import MovingWindowRateLimiter

from toolcrib import ErrorKind, PluginHost, ToolCall, ToolResult, after_permission, redact
from toolcrib_policy._globs import matches
from toolcrib_policy._threads import in_thread

_REDIS_SCHEMES = ("redis://", "rediss://", "redis+unix://")
_REDIS_TIMEOUT_SECONDS = 2

_log = logging.getLogger("toolcrib")


class _Limit(NamedTuple):
    """One rate, which all the tools that match the glob share."""

    glob: str
    rate: limits.RateLimitItem


class RateLimits:
    """Middleware that refuses a call when its caller has reached a limit in a moving window.

    Args:
        rates: For each tool glob, text such as "10/minute" or "2/second; 100/day".
        store: A Redis URL, or None to count in this process.
    """

    def __init__(self, rates: Mapping[str, str], store: str | None, host: PluginHost) -> None:
        self._host = host
        self._limits = [
            _Limit(glob, rate) for glob, text in rates.items() for rate in _parse(glob, text, host)
        ]
        storage = _open_storage(store, host)
        if isinstance(storage, RedisStorage):
            weakref.finalize(self, storage.storage.close)  # middleware has no hook for closing
        self._limiter = MovingWindowRateLimiter(storage)
        # Redis counts atomically, but the storage in memory can miscount when threads overlap.
        self._lock = threading.Lock() if store is None else contextlib.nullcontext()

    @after_permission  # so that an invalid, denied or pending call is not counted
    async def middleware(
        self, call: ToolCall, next: Callable[[ToolCall], Awaitable[ToolResult]]
    ) -> ToolResult:
        applicable = [limit for limit in self._limits if matches(limit.glob, call.tool)]
        if applicable:
            count = functools.partial(self._count, call, applicable)
            if refusal := await in_thread("rate-limits", count):
                return refusal
        return await next(call)

    def _count(self, call: ToolCall, applicable: Sequence[_Limit]) -> ToolResult | None:
        """Count the call against its limits. Return a refusal if it must not run."""
        try:
            with self._lock:
                exhausted = self._hit_limits(call, applicable)
                if not exhausted:
                    return None
                waits = {each: self._seconds_to_wait(call, each) for each in exhausted}
        except StorageError as error:
            cause = redact(str(error.storage_error), self._host.secrets)
            _log.warning(
                "%s was refused, because rate_limit_store has failed: %s", call.name, cause
            )
            message = "The call was not run, because its rate limit cannot be checked. Try later."
            return ToolResult(message, error=ErrorKind.FAILED)
        limit, seconds = max(waits.items(), key=lambda wait: wait[1])
        return ToolResult(
            f"The call was not run: {call.name} has reached its rate limit of {limit.rate}. "
            f"Try again in {seconds:,} second{'' if seconds == 1 else 's'}.",
            error=ErrorKind.DENIED,
            metadata={"toolcrib.retry_after": seconds},
        )

    def _hit_limits(self, call: ToolCall, applicable: Sequence[_Limit]) -> list[_Limit]:
        """Count the call against each limit, and return the limits that refuse it."""
        # Test all limits first, so that a call that one refuses is not counted against the others.
        if len(applicable) > 1:
            full = [
                each for each in applicable if not self._limiter.test(each.rate, _key(call, each))
            ]
            if full:
                return full
        return [each for each in applicable if not self._limiter.hit(each.rate, _key(call, each))]

    def _seconds_to_wait(self, call: ToolCall, limit: _Limit) -> int:
        """Return the whole seconds until the oldest call leaves the window."""
        window = self._limiter.get_window_stats(limit.rate, _key(call, limit))
        return 1 if window.remaining else max(1, math.ceil(window.reset_time - time.time()))


def _key(call: ToolCall, limit: _Limit) -> str:
    """Return the key of a count. It is JSON, so that no name can imitate another caller's key."""
    return json.dumps([call.context.caller, limit.glob], default=str)


def _parse(glob: str, text: str, host: PluginHost) -> list[limits.RateLimitItem]:
    try:
        rates = limits.parse_many(text)
    except ValueError:
        expected = 'a rate such as "10/minute" or "2/second; 100/day"'
        raise host.settings_error(
            f'rate_limits."{glob}": expected {expected}; got "{text}"'
        ) from None
    if any(rate.amount == 0 for rate in rates):
        raise host.settings_error(f'rate_limits."{glob}": to allow no calls, deny the tool')
    return list(dict.fromkeys(rates))


def _open_storage(url: str | None, host: PluginHost) -> Storage:
    """Return the storage for the counts.

    It does not connect until the first call, so commands still work while Redis is down.
    """
    if url is None:
        return MemoryStorage()
    with contextlib.suppress(ValueError):  # its message may quote the password
        if url.startswith(_REDIS_SCHEMES):
            host.keep_secret(unquote(urlsplit(url).password or ""))
            return RedisStorage(
                url,
                key_prefix=f"toolcrib:{host.name}",
                wrap_exceptions=True,
                socket_timeout=_REDIS_TIMEOUT_SECONDS,
                socket_connect_timeout=_REDIS_TIMEOUT_SECONDS,
            )
    raise host.settings_error("rate_limit_store: expected a URL such as redis://localhost:6379/0")
