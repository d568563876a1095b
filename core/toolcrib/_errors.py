"""Exceptions."""


class ToolcribError(Exception):
    """A programmer's or an operator's mistake, raised when a tool is defined or at start-up."""


class ConfigError(ToolcribError):
    """A mistake in the configuration, as opposed to a fault in a plugin."""


class NeedsSettingsError(ToolcribError):
    """A plugin cannot work until it is configured, so it provides no tools.

    A hook may raise it. Start the message with "needs", as in `needs the setting "url"`.
    """


class DuplicateToolError(ToolcribError, ValueError):
    """Two tools with the same name were added to a registry."""


class UnknownToolError(ToolcribError, KeyError):
    """A registry was asked for a tool that it does not have. The message suggests close names."""

    __str__ = Exception.__str__  # KeyError would put the sentence in quotes


class ToolError(Exception):
    """Raise this in a tool for an expected failure, such as a city that does not exist.

    The call's result is `failed`. The message goes to the model as it is, even with `mask_errors`,
    and no traceback is logged.
    """
