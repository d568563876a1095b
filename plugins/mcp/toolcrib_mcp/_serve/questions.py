"""Putting permission questions to the client, by elicitation."""

import asyncio
import contextlib
import contextvars
import copy
import hashlib
import json
from collections.abc import Iterator, Mapping
from typing import Any

from mcp import MCPError
from mcp.server.context import ServerRequestContext
from mcp_types import ElicitResult
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from toolcrib import Answer, Executor, PermissionRequest, Permissions

_current = contextvars.ContextVar["Questions"]("toolcrib_mcp_questions")
_REMEMBER = {"type": "boolean", "title": "Do not ask this again in this session", "default": False}


def asking_the_client(executor: Executor) -> Executor:
    """A copy with the same rules, unless the application has its own way to decide.

    A context's permissions would not do: they also replace those of any executor within a tool.
    """
    if not isinstance(executor.permissions, Permissions) or executor.permissions.ask:
        return executor

    async def ask(request: PermissionRequest) -> Answer:
        return await _current.get().ask(request)

    permissions = copy.copy(executor.permissions)
    permissions.ask = ask
    return executor.replace(permissions=permissions)


class Questions:
    """Those of one request.

    A stateless client is not asked while it waits. The call ends before it runs, and comes again
    with `answers`. Each is filed under a digest of its question, so it fits no other call, and any
    replica can read it. Nothing needs a signature: a client that forged one could as well say yes.
    """

    def __init__(
        self,
        request: ServerRequestContext[Any, Any],
        answers: Mapping[str, Any] | None,
        *,
        may_remember: bool,
    ) -> None:
        self._request, self._answers, self._may_remember = request, answers or {}, may_remember
        self._loop = asyncio.get_running_loop()
        self.asked: dict[str, Any] = {}

    @property
    def can_be_asked(self) -> bool:
        abilities = self._request.session.client_capabilities
        modes = abilities.elicitation if abilities else None
        return modes is not None and (modes.form is not None or modes.url is None)

    @property
    def open(self) -> bool:
        return bool(self.asked.keys() - self._answers.keys())

    @contextlib.contextmanager
    def as_current(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    async def ask(self, question: PermissionRequest) -> Answer:
        may_remember = self._may_remember and not question.conditional
        form = {"type": "object", "properties": {"remember": _REMEMBER} if may_remember else {}}
        if self._request.protocol_version in MODERN_PROTOCOL_VERSIONS:
            params = {"message": str(question), "requestedSchema": form}
            self.asked[key := _digest(question)] = {
                "method": "elicitation/create",
                "params": params,
            }
            if (reply := self._answers.get(key)) is None:
                return Answer.DEFER
        else:
            asking = self._request.session.elicit_form(
                str(question), form, self._request.request_id
            )
            try:  # a call that a sync tool makes is on another loop
                reply = await asyncio.wrap_future(
                    asyncio.run_coroutine_threadsafe(asking, self._loop)
                )
            except (MCPError, ValueError):
                return Answer.DENY
        if not isinstance(reply, ElicitResult) or reply.action != "accept":
            return Answer.DENY
        is_lasting = may_remember and (reply.content or {}).get("remember") is True
        return Answer.ALLOW_SESSION if is_lasting else Answer.ALLOW


def _digest(question: PermissionRequest) -> str:
    subject = question.call.name, str(question.permission), question.call.arguments
    return hashlib.sha256(json.dumps(subject, sort_keys=True, default=str).encode()).hexdigest()
