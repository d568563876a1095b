"""What happens when a plugin fails at some stage of an assembly."""

import logging
import traceback
from pathlib import Path
from typing import Literal, NamedTuple

from toolcrib._config.config import Config
from toolcrib._config.values import plugin_variable
from toolcrib._errors import ConfigError, NeedsSettingsError, ToolcribError
from toolcrib._plugins.records import Collected, Configured, Imported, Plugin, Status
from toolcrib._plugins.versions import version_conflict
from toolcrib._redaction import redact
from toolcrib._text import describe_exception

OnFailure = Literal["warn", "record", "raise"]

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

    Attributes:
        on_failure: With "warn", the usual choice, a mistake in the configuration raises, and so
            does a fault in a plugin that the user asked for by name. Any other fault is a warning,
            and a missing setting never raises. "record" raises for no plugin, so that `toolcrib
            plugins` can show every state. "raise" raises everything, for a plugin's own tests.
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
            return self._handle_missing_settings(plugin, detail)
        return self._handle_fault(plugin, error, secrets)

    def _handle_missing_settings(self, plugin: Plugin, detail: str) -> Status:
        if self.on_failure == "raise":
            raise NeedsSettingsError(f'The plugin "{plugin.name}" {detail}.') from None
        # It is normal for a plugin that is merely installed to have no settings.
        is_named_or_configured = (
            is_requested(plugin, self.config) or plugin.name in self.config.plugins
        )
        if is_named_or_configured and self.on_failure == "warn":
            _log.warning('The plugin "%s" is left out: it %s.', plugin.name, detail)
        return Status(plugin, "needs settings", detail)

    def _handle_fault(self, plugin: Plugin, error: BaseException, secrets: list[str]) -> Status:
        detail = redact(_describe(plugin, error), secrets)
        if conflict := version_conflict(plugin):
            detail = f"{conflict} The error: {detail}"
        _log.debug("%s", redact("".join(traceback.format_exception(error)), secrets))
        message = f'The plugin "{plugin.name}" failed to load: {detail}'
        must_raise = self.on_failure == "warn" and is_requested(plugin, self.config)
        if must_raise or self.on_failure == "raise":
            # The original exception is not redacted, so it is not chained if there are secrets.
            raise ToolcribError(message) from (None if secrets else error)
        _log.warning("%s", message)
        return Status(plugin, "failed", detail)


def is_requested(plugin: Plugin, config: Config) -> bool:
    """Return whether the user asked for this very plugin, rather than allowing it with a glob."""
    return plugin.is_script or config.lists.allows_by_name(plugin.name)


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
