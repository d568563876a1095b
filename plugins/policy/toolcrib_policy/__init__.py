"""An audit log, redaction, rate limits and retries for every tool.

Configure them in `[plugins.policy]`. Each policy is middleware, and a call passes through them in
this order, from the outermost to the innermost:

1. Redaction, which cleans the result on its way back.
2. The executor's permission check.
3. Rate limits.
4. The audit log, which also has a listener that records how the call ended.
5. Retries.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from toolcrib import Middleware, PluginHost, ToolRegistry, hookimpl
from toolcrib_policy._globs import report_ineffective_globs
from toolcrib_policy._redaction import Redactor
from toolcrib_policy._settings import Settings

if TYPE_CHECKING:
    from toolcrib_policy._audit import Audit

__all__ = ["Settings"]


@hookimpl
def toolcrib_settings() -> type[Settings]:
    return Settings


@hookimpl(tryfirst=True)  # outermost, so that other plugins' results are redacted too
def toolcrib_middleware(settings: Settings, host: PluginHost) -> Iterator[Middleware]:
    # The modules are imported only if they are needed, so that listing tools stays quick.
    yield Redactor(settings.redact, host).middleware
    if settings.rate_limits:
        from toolcrib_policy._rate_limits import RateLimits

        yield RateLimits(settings.rate_limits, settings.rate_limit_store, host).middleware
    if audit := _audit_for(settings, host):
        yield audit.record_start
    if settings.retries:
        from toolcrib_policy._retries import Retries

        yield Retries(settings.retries).middleware


@hookimpl
def toolcrib_listeners(settings: Settings, host: PluginHost) -> Iterator[Callable[..., object]]:
    if audit := _audit_for(settings, host):
        yield audit.record_end


@hookimpl(trylast=True)
def toolcrib_registry(registry: ToolRegistry, settings: Settings, host: PluginHost) -> None:
    report_ineffective_globs(registry, settings, host)


def _audit_for(settings: Settings, host: PluginHost) -> "Audit | None":
    """Return a new `Audit`, or None if there is no audit log.

    The two hooks need not share one, because an `Audit` keeps a call's state only in the file.
    """
    if settings.audit is None:
        return None
    from toolcrib_policy._audit import Audit

    return Audit(settings.audit, Redactor(settings.redact, host), host)
