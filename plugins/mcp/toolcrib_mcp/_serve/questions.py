"""Asking the client for permissions, with MCP's elicitation."""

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


def with_client_questions(executor: Executor) -> Executor:
    """Return a copy of the executor that asks the client, unless it already has a way to decide.

    The permissions are set on the executor, because those of a context would also override any
    executor inside a tool. As a result, a context that has its own permissions never asks.
    """
    if not isinstance(executor.permissions, Permissions) or executor.permissions.ask:
        return executor

    async def ask(request: PermissionRequest) -> Answer:
        return await _current.get().ask(request)

    permissions = copy.copy(executor.permissions)
    permissions.ask = ask
    return executor.replace(permissions=permissions)


class Questions:
    """The permission questions of one `tools/call` request.

    A client with a session is asked while its call waits. For a stateless client, the call ends
    before the tool runs, and the client sends it again with `answers`.

    The key of each answer is a digest of the question and the caller. So an answer cannot be reused
    for another call, and any replica can read it. It needs no signature, because a client that
    could forge an answer could simply approve the question instead.

    Attributes:
        asked: The questions for a stateless client, by digest.
    """

    def __init__(
        self,
        request: ServerRequestContext[Any, Any],
        answers: Mapping[str, Any] | None,
        caller: str | None,
        *,
        may_remember: bool,
    ) -> None:
        self._request = request
        self._answers = answers or {}
        self._caller = caller
        self._may_remember = may_remember
        self._loop = asyncio.get_running_loop()
        self.asked: dict[str, Any] = {}

    @property
    def can_be_asked(self) -> bool:
        """Whether the client has declared that it can show a form."""
        capabilities = self._request.session.client_capabilities
        modes = capabilities.elicitation if capabilities else None
        return modes is not None and (modes.form is not None or modes.url is None)

    @property
    def has_unanswered(self) -> bool:
        """Whether a stateless client must send the call again with more answers."""
        return bool(self.asked.keys() - self._answers.keys())

    @contextlib.contextmanager
    def as_current(self) -> Iterator[None]:
        """Within this block, an executor from `with_client_questions` asks this client."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    async def ask(self, question: PermissionRequest) -> Answer:
        """Return the client's answer, or `DEFER` if a stateless client has yet to give it."""
        may_remember = self._may_remember and not question.conditional
        form = {"type": "object", "properties": {"remember": _REMEMBER} if may_remember else {}}
        if self._request.protocol_version in MODERN_PROTOCOL_VERSIONS:
            reply = self._look_up_reply(question, form)
            if reply is None:
                return Answer.DEFER
        else:
            reply = await self._wait_for_reply(question, form)
        if not isinstance(reply, ElicitResult):
            return Answer.DENY
        question.decided_by(self._caller or "the MCP client")
        if reply.action != "accept":
            return Answer.DENY
        is_remembered = may_remember and (reply.content or {}).get("remember") is True
        return Answer.ALLOW_SESSION if is_remembered else Answer.ALLOW

    def _look_up_reply(self, question: PermissionRequest, form: dict[str, Any]) -> object:
        key = _digest(question, self._caller)
        params = {"message": str(question), "requestedSchema": form}
        self.asked[key] = {"method": "elicitation/create", "params": params}
        return self._answers.get(key)

    async def _wait_for_reply(self, question: PermissionRequest, form: dict[str, Any]) -> object:
        asking = self._request.session.elicit_form(str(question), form, self._request.request_id)
        try:  # If a sync tool has made this call, it is running on another event loop.
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(asking, self._loop))
        except (MCPError, ValueError):
            return None


def _digest(question: PermissionRequest, caller: str | None) -> str:
    subject = [question.call.name, str(question.permission), question.call.arguments]
    if caller is not None:
        subject.append(caller)
    return hashlib.sha256(json.dumps(subject, sort_keys=True, default=str).encode()).hexdigest()
