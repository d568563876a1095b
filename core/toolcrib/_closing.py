"""Closing the tools and toolsets of a registry."""

import inspect
import logging
import weakref
from collections.abc import Awaitable, Callable, Collection
from typing import Any

from toolcrib._tools.base import Tool

_FAILED = "Closing a tool failed"
_in_use: "weakref.WeakSet[Closer]" = weakref.WeakSet()


class Closer:
    """Closes one tool or toolset when the last `with` block that uses it ends.

    Args:
        resource: Returns the object to close, or None if there is nothing to close.
        tools: A toolset's tools. If its `close` method is one of them, that is not called.
    """

    def __init__(self, resource: Callable[[], object], tools: Collection[Tool] = ()) -> None:
        self._resource = resource
        self._tools = tools
        self._users = 0

    def enter(self) -> None:
        self._users += 1
        _in_use.add(self)

    def close_if_unused(self) -> None:
        """Close the resource now, unless a `with` block on another registry is using it."""
        resource = self._resource()
        if not any(other._resource() is resource for other in list(_in_use)):
            self.exit()

    def exit(self) -> None:
        """Leave a `with` block. A failure to close is logged, so that the others still close."""
        try:
            if inspect.isawaitable(closing := self._release("close", "aclose")):
                from toolcrib._runtime.background import run_sync  # imports asyncio

                run_sync(_await_and_log(lambda: closing))
        except (Exception, SystemExit):
            logging.getLogger("toolcrib").exception(_FAILED)

    async def aexit(self) -> None:
        """Leave an `async with` block."""
        await _await_and_log(lambda: self._release("aclose", "close"))

    def _release(self, *method_names: str) -> object:
        """If this was the last user, call the first of the methods that the resource has."""
        self._users = max(0, self._users - 1)
        if self._users:
            return None
        _in_use.discard(self)
        resource = self._resource()
        for name in method_names:
            method = getattr(resource, name, None)
            if callable(method) and not self._is_a_tool(method):
                return method()
        return None

    def _is_a_tool(self, method: Callable[..., Any]) -> bool:
        functions = (getattr(tool, "execute", None) for tool in self._tools)
        return isinstance(method, Tool) or method in functions


async def _await_and_log(close: Callable[[], Awaitable[object] | object]) -> None:
    from toolcrib._runtime.failures import log_failure  # imports asyncio

    with log_failure(_FAILED):
        if inspect.isawaitable(closing := close()):
            await closing
