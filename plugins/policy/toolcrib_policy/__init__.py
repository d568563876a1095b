"""An audit log, redaction, rate limits and retries for every tool.

A call passes through them in this order:

    redaction( permission, rate limits( audit( retries( the tool ) ) ) )

Each policy is one module, which is imported only if it is configured.
"""

from collections.abc import Callable, Iterator

from toolcrib import Middleware, PluginHost, ToolRegistry, hookimpl
from toolcrib_policy._globs import report_ineffective_globs
from toolcrib_policy._redaction import Redactor
from toolcrib_policy._settings import Settings

__all__ = ["Settings"]


@hookimpl
def toolcrib_settings() -> type[Settings]:
    return Settings


@hookimpl(tryfirst=True)  # outermost, so that other plugins' results are redacted too
def toolcrib_middleware(settings: Settings, host: PluginHost) -> Iterator[Middleware]:
    yield Redactor(settings.redact, host).middleware
    if settings.rate_limits:
        from toolcrib_policy._rate_limits import RateLimits

        yield RateLimits(settings.rate_limits, settings.rate_limit_store, host).middleware
    if settings.audit:
        from toolcrib_policy._audit import Audit

        yield Audit(settings.audit, Redactor(settings.redact, host), host).record_start
    if settings.retries:
        from toolcrib_policy._retries import Retries

        yield Retries(settings.retries).middleware


@hookimpl
def toolcrib_listeners(settings: Settings, host: PluginHost) -> Iterator[Callable[..., object]]:
    if settings.audit:
        from toolcrib_policy._audit import Audit

        yield Audit(settings.audit, Redactor(settings.redact, host), host).record_end


@hookimpl(trylast=True)
def toolcrib_registry(registry: ToolRegistry, settings: Settings, host: PluginHost) -> None:
    report_ineffective_globs(registry, settings, host)
