"""Keeping each caller's sessions separate from everyone else's.

Each caller has their own session manager, which does not know any other caller's sessions. That
covers every kind of request: a call, an answer, a cancellation, a stream or a DELETE. The SDK
limits the number of sessions for each manager, so one caller cannot use up the others' sessions.
"""

import asyncio
import contextvars
import time
from collections.abc import Mapping

from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from starlette.types import Receive, Scope, Send

from toolcrib import Executor
from toolcrib_mcp._serve.access import Identity
from toolcrib_mcp._settings import MAX_MESSAGE_BYTES

_IDLE_SECONDS = 30 * 60
_SESSIONS_OF_ONE_CALLER = 1_000
_SESSIONS_WITHOUT_CALLER = 10_000  # these may belong to any number of people


class Sessions:
    """Passes each request to its caller's session manager, which it starts on first use."""

    def __init__(self, servers: Mapping[Executor, Server], max_sessions: int | None) -> None:
        self._servers = servers
        self._max_sessions = max_sessions
        self._managers: dict[str | None, _RunningManager] = {}

    async def handle(self, identity: Identity, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer a request whose sender is known."""
        manager = self._managers.get(identity.caller)
        if manager is None or manager.has_stopped:
            manager = self._start_manager(identity)
        await manager.handle(scope, receive, send)

    async def close(self) -> None:
        """End every session, and with it its event stream."""
        tasks = [manager.task for manager in self._managers.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _start_manager(self, identity: Identity) -> "_RunningManager":
        caller = identity.caller
        default_limit = _SESSIONS_WITHOUT_CALLER if caller is None else _SESSIONS_OF_ONE_CALLER
        manager = _RunningManager(
            StreamableHTTPSessionManager(
                self._servers[identity.executor],
                stateless=not identity.may_have_sessions,
                max_sessions=self._max_sessions or default_limit,
                session_idle_timeout=_IDLE_SECONDS,
                max_request_body_size=MAX_MESSAGE_BYTES,
                # The Origin and Host headers have been checked already.
                security_settings=TransportSecuritySettings(enable_dns_rebinding_protection=False),
            )
        )

        def forget(_: object) -> None:
            if self._managers.get(caller) is manager:
                del self._managers[caller]

        self._managers[caller] = manager
        manager.task.add_done_callback(forget)
        return manager


class _RunningManager:
    """Runs a session manager in a task, until it has been idle long enough to have no sessions."""

    def __init__(self, manager: StreamableHTTPSessionManager) -> None:
        self._manager = manager
        self._has_started = asyncio.Event()
        self._open_requests = 0
        self._last_used = time.monotonic()
        self.has_stopped = False
        # The task outlives the request that starts it, so it gets empty context variables.
        self.task = asyncio.create_task(self._run(), context=contextvars.Context())
        self.task.add_done_callback(lambda _: self._has_started.set())

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._open_requests += 1
        try:
            await self._has_started.wait()
            await self._manager.handle_request(scope, receive, send)
        finally:
            self._open_requests -= 1
            self._last_used = time.monotonic()

    async def _run(self) -> None:
        async with self._manager.run():
            self._has_started.set()
            try:
                while self._open_requests or time.monotonic() < self._last_used + _IDLE_SECONDS:
                    await asyncio.sleep(_IDLE_SECONDS)
            finally:
                self.has_stopped = True
