"""What happens when a plugin fails at some stage of an assembly."""

import logging
import traceback
from collections.abc import Collection
from pathlib import Path
from typing import Literal, NamedTuple

from toolcrib._config.config import Config
from toolcrib._config.values import plugin_variable
from toolcrib._errors import ConfigError, NeedsSettingsError, ToolcribError
from toolcrib._plugins.declared_hooks import declared_hooks
from toolcrib._plugins.lock import ADVICE
from toolcrib._plugins.manager import CALL_HOOKS
from toolcrib._plugins.records import Collected, Configured, Imported, Plugin, Status
from toolcrib._plugins.required import is_required
from toolcrib._plugins.versions import version_conflict
from toolcrib._redaction import redact
from toolcrib._text import describe_exception

OnFailure = Literal["warn", "review", "record", "raise"]

_log = logging.getLogger("toolcrib")


class HookError(ToolcribError):
    """An implementation of an added hook has raised. `host.hook` raises this in its place.

    Attributes:
        implementer: The plugin that is at fault.
        original: What it raised, with no secret masked.
    """

    def __init__(self, hook: str, implementer: Configured, original: BaseException) -> None:
        cause = redact(_describe(implementer.plugin, original), implementer.notes.secrets)
        super().__init__(f'The plugin "{implementer.plugin.name}" failed in {hook}: {cause}')
        self.implementer = implementer
        self.original = original


class FailurePolicy(NamedTuple):
    """Decides whether a plugin's failure stops the assembly, or only leaves that plugin out.

    Some plugins are essential: those in `require`, and those that the user asked for by name and
    that have middleware or listeners. Without one of them, calls could run unguarded.

    Attributes:
        on_failure: With "warn", the usual choice, these raise: a mistake in the configuration,
            a fault in a plugin that the user asked for by name, and whatever keeps an essential
            plugin out. The rest are warnings. "review" is for `lock` and `diff`, which run no
            calls, so it only warns where a plugin's being essential is the reason to raise.
            "record" raises for no plugin, so that `toolcrib plugins` can show every state.
            "raise" raises everything, for a plugin's own tests.
    """

    config: Config
    on_failure: OnFailure

    def handle(
        self, failed: Plugin | Imported | Configured | Collected, error: BaseException
    ) -> Status:
        """Return the status of a plugin that raised `error`, or raise if the assembly must stop."""
        plugin = failed if isinstance(failed, Plugin) else failed.plugin
        if isinstance(error, KeyboardInterrupt):
            raise error
        if isinstance(error, ConfigError):
            if self.on_failure != "record":
                raise error
            return Status(plugin, "failed", str(error), config_error=error)
        secrets = failed.notes.secrets if isinstance(failed, Configured | Collected) else []
        if isinstance(error, NeedsSettingsError):
            detail = _with_instance_name(plugin, redact(str(error), secrets))
            hooks = declared_hooks(plugin) if isinstance(failed, Plugin) else failed.hooks.names
            return self._handle_missing_settings(plugin, detail, hooks)
        return self._handle_fault(plugin, error, secrets)

    def handle_lock_mismatch(
        self, plugin: Plugin, reason: str, locked_hooks: Collection[str]
    ) -> Status:
        """Return the status of a plugin that the lock refuses, or raise. It is not imported."""
        status = Status(plugin, "not allowed", reason)
        hooks = set(locked_hooks)
        if is_requested(plugin, self.config):  # for no other would the files be worth reading
            hooks |= declared_hooks(plugin)
        if why := self._why_essential(plugin, hooks):
            message = f'The plugin "{plugin.name}" {why}, but {reason}. {ADVICE}'
            return self._stop(status, ConfigError(message))
        _log.warning('The plugin "%s" is not imported: %s. %s', plugin.name, reason, ADVICE)
        return status

    def warn_if_forgotten(self, plugin: Plugin) -> None:
        """Warn of a plugin that is set up to guard calls, and is neither allowed nor denied."""
        is_denied = any(each.matches_plugin(plugin.name) for each in self.config.lists.deny)
        if self.on_failure != "warn" or is_denied or not self.config.plugins.get(plugin.name):
            return
        if "toolcrib_middleware" in declared_hooks(plugin):
            _log.warning(
                'The plugin "%s" has settings and middleware, but is not allowed, so calls run '
                "without it. Add it to `require`, or to `deny` if that is meant.",
                plugin.name,
            )

    def _handle_missing_settings(
        self, plugin: Plugin, detail: str, hooks: Collection[str]
    ) -> Status:
        status = Status(plugin, "needs settings", detail)
        if self.on_failure == "raise":
            raise NeedsSettingsError(f'The plugin "{plugin.name}" {detail}.') from None
        if why := self._why_essential(plugin, hooks):
            message = f'The plugin "{plugin.name}" {why}, but it {detail}.'
            return self._stop(status, NeedsSettingsError(message))
        # It is normal for a plugin that is merely installed to have no settings.
        is_named_or_configured = (
            is_requested(plugin, self.config) or plugin.name in self.config.plugins
        )
        if is_named_or_configured and self.on_failure != "record":
            _log.warning('The plugin "%s" is left out: it %s.', plugin.name, detail)
        return status

    def _handle_fault(self, plugin: Plugin, error: BaseException, secrets: list[str]) -> Status:
        detail = redact(_describe(plugin, error), secrets)
        if conflict := version_conflict(plugin):
            detail = f"{conflict} The error: {detail}"
        _log.debug("%s", redact("".join(traceback.format_exception(error)), secrets))
        status = Status(plugin, "failed", detail)
        # The original exception is not redacted, so it is not chained if there are secrets.
        cause = None if secrets else error
        if is_required(plugin, self.config):
            message = f'The plugin "{plugin.name}" is required, but failed to load: {detail}'
            return self._stop(status, ToolcribError(message), cause)
        message = f'The plugin "{plugin.name}" failed to load: {detail}'
        must_raise = self.on_failure != "record" and is_requested(plugin, self.config)
        if must_raise or self.on_failure == "raise":
            raise ToolcribError(message) from cause
        _log.warning("%s", message)
        return status

    def _why_essential(self, plugin: Plugin, hooks: Collection[str]) -> str | None:
        """Return a phrase such as "is required", or None if calls may run without the plugin."""
        if is_required(plugin, self.config):
            return "is required"
        kinds = [hook.removeprefix("toolcrib_") for hook in CALL_HOOKS if hook in hooks]
        if kinds and is_requested(plugin, self.config):
            return f"has {' and '.join(kinds)}, so calls must not run without it"
        return None

    def _stop(
        self, status: Status, error: ToolcribError, cause: BaseException | None = None
    ) -> Status:
        """Raise the error about an essential plugin, unless the assembly is only a diagnosis."""
        if self.on_failure in ("warn", "raise"):
            raise error from cause
        if self.on_failure == "review":
            _log.warning("%s", error)
        return status._replace(fatal_error=str(error))


def is_requested(plugin: Plugin, config: Config) -> bool:
    """Return whether the user asked for this very plugin, rather than allowing it with a glob."""
    is_named = plugin.name in config.require or config.lists.allows_by_name(plugin.name)
    return plugin.is_script or is_named


def _with_instance_name(plugin: Plugin, detail: str) -> str:
    """Correct advice that names a table: a plugin's author cannot know an instance's name."""
    if plugin.use is None or f"[plugins.{plugin.use}]" not in detail:
        return detail
    written, actual = (plugin_variable(name) for name in (plugin.use, plugin.name))
    detail = detail.replace(f"[plugins.{plugin.use}]", f"[plugins.{plugin.name}]")
    return detail.replace(written, actual)


def _describe(plugin: Plugin, error: BaseException) -> str:
    """Return the cause of a failure. For a script, add the line at which it happened."""
    cause = str(error) if isinstance(error, ToolcribError) else describe_exception(error)
    if plugin.is_script:
        for frame in reversed(traceback.extract_tb(error.__traceback__)):
            if Path(frame.filename).stem == plugin.name:
                return f"{cause} (line {frame.lineno})"
    return cause
