"""An audit log, redaction, rate limits and retries for every tool.

Each policy is middleware in a module of its own. A call passes through them in this order:

    redaction( permission, rate limits( audit( retries( the tool ) ) ) )

The audit also has a listener, which records how each call ended.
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
    """Each hook can have its own, since all that an `Audit` knows of a call is in the file."""
    if settings.audit is None:
        return None
    from toolcrib_policy._audit import Audit

    return Audit(settings.audit, Redactor(settings.redact, host), host)
