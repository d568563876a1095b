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
    """Return a copy that asks the client, unless the application has its own way to decide.

    The permissions are set on the executor because a context's would also replace those of any
    executor within a tool. It follows that a context with permissions of its own never asks.
    """
    if not isinstance(executor.permissions, Permissions) or executor.permissions.ask:
        return executor

    async def ask(request: PermissionRequest) -> Answer:
        return await _current.get().ask(request)

    permissions = copy.copy(executor.permissions)
    permissions.ask = ask
    return executor.replace(permissions=permissions)


class Questions:
    """The questions of one `tools/call` request.

    A client with a session is asked while its call waits. A stateless client's call ends before it
    runs, and is sent again with `answers`. Each answer is filed under a digest of its question and
    its caller, so it fits no other call, and any replica can read it. It needs no signature: a
    client that forged one could as well say yes.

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
        """Within this block, an executor from `asking_the_client` asks this request's client."""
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
        is_lasting = may_remember and (reply.content or {}).get("remember") is True
        return Answer.ALLOW_SESSION if is_lasting else Answer.ALLOW

    def _look_up_reply(self, question: PermissionRequest, form: dict[str, Any]) -> object:
        key = _digest(question, self._caller)
        params = {"message": str(question), "requestedSchema": form}
        self.asked[key] = {"method": "elicitation/create", "params": params}
        return self._answers.get(key)

    async def _wait_for_reply(self, question: PermissionRequest, form: dict[str, Any]) -> object:
        asking = self._request.session.elicit_form(str(question), form, self._request.request_id)
        try:  # a call that a sync tool makes is on another loop
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(asking, self._loop))
        except (MCPError, ValueError):
            return None


def _digest(question: PermissionRequest, caller: str | None) -> str:
    subject = [question.call.name, str(question.permission), question.call.arguments]
    if caller is not None:
        subject.append(caller)
    return hashlib.sha256(json.dumps(subject, sort_keys=True, default=str).encode()).hexdigest()
