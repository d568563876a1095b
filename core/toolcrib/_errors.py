"""Exceptions."""


class ToolcribError(Exception):
    """A programmer's or an operator's mistake, found at definition or start-up."""


class ConfigError(ToolcribError):
    """A mistake in the configuration, as against a fault of a plugin."""


class NeedsSettingsError(ToolcribError):
    """A plugin cannot work until it is configured. The message starts "needs" and says what."""


class DuplicateToolError(ToolcribError, ValueError):
    """Two tools of one name were added to a registry."""


class UnknownToolError(ToolcribError, KeyError):
    """A registry was asked for a tool that it does not hold."""

    __str__ = Exception.__str__  # KeyError would put the sentence in quotes


class ToolError(Exception):
    """An expected failure of a tool. Its message goes to the model as it stands."""
