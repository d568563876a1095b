"""The two kinds of mistake that are found while an API is loaded."""

from toolcrib import ToolcribError


class SettingError(ToolcribError):
    """A wrong setting or argument, which stops the start-up. The message starts with its name."""


class SpecError(ToolcribError):
    """A flaw in the spec, which costs the operation that has it. The message is a clause."""
