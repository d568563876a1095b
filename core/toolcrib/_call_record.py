"""What all the copies of one call's context share."""

import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from toolcrib._permissions import Answer, Permission, PermissionDecision


class Credit(NamedTuple):
    """Who or what has answered a request. With an `answer`, it is a credit for that one only."""

    name: str
    answer: "Answer | None" = None


class CallRecord:
    """A call's identity, how its permission requests were decided, and how far it has come.

    Attributes:
        credits: For each permission that is being decided, who has answered so far.
        describe_partial_result: The function that its tool has passed to `set_partial_result`.
    """

    describe_partial_result: Callable[[], str] | None = None

    def __init__(self) -> None:
        self.decisions: list[PermissionDecision] = []
        self.credits: dict[Permission, Credit] = {}
        self._uids: list[str] = []  # if two threads each add one, both use the first

    @property
    def uid(self) -> str:
        # In Python 3.11, `cached_property` takes a lock, which can deadlock a forked child.
        if not self._uids:
            # It starts with the time, so that a database's index on it grows at one end.
            self._uids.append(f"{time.time_ns():016x}{os.urandom(8).hex()}")
        return self._uids[0]


def record_of(context: object) -> CallRecord:
    """Return the record of the context's call. Outside a call, return one that nobody reads."""
    return getattr(context, "_toolcrib_record", None) or CallRecord()
