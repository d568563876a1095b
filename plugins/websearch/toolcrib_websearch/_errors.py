"""The errors of a search. Their messages are written for the model."""

import math

_HOUR = 3600
_DAY = 24 * _HOUR


class SearchError(Exception):
    """A failed search.

    The message says what to do next. The back end's name is put before it to make a sentence.
    """


class RetryableError(SearchError):
    """A temporary refusal, such as a rate limit.

    Args:
        seconds: How long the service asks us to wait, if it says so.
        problem: What is wrong.
        advice: A sentence on how to avoid it.
    """

    def __init__(
        self, seconds: float | None = None, *, problem: str = "is rate limited", advice: str = ""
    ) -> None:
        wait = describe_duration(seconds) if seconds else "a minute"
        message = f"{problem}. Search again in {wait}, or find the answer another way. {advice}"
        super().__init__(message.rstrip())
        self.seconds = seconds


def describe_duration(seconds: float) -> str:
    """Return a duration in the largest unit that suits it, rounded up."""
    if seconds > 2 * _DAY:
        return f"{math.ceil(seconds / _DAY)} days"
    if seconds > 2 * _HOUR:
        return f"{math.ceil(seconds / _HOUR)} hours"
    return f"{math.ceil(seconds)} seconds" if seconds > 1 else "a second"
