"""The two kinds of error that can occur while an API is loaded."""

from toolcrib import ToolcribError


class SettingError(ToolcribError):
    """A wrong setting or argument, which stops the start-up. The message starts with its name."""


class SpecError(ToolcribError):
    """An error in the spec. If it is inside an operation, only that operation is left out.

    The message is a clause, such as "its request body is not an object", for use in a sentence.
    """
