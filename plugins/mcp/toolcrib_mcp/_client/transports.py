"""The two ways to a server. Unlike the SDK's own, each can say why it has failed."""

import contextlib
import json
import logging
from collections.abc import AsyncIterator, Callable
from typing import Any

import anyio
import httpx2
from anyio.abc import ByteReceiveStream, ObjectSendStream, Process
from anyio.streams.memory import MemoryObjectReceiveStream
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp_types import PARSE_ERROR, ErrorData, JSONRPCError, jsonrpc_message_adapter

from toolcrib import proxy_for
from toolcrib_mcp._client.loop import THREAD_NAME
from toolcrib_mcp._client.process import running
from toolcrib_mcp._settings import MAX_MESSAGE_BYTES, Server, without_secrets

_log = logging.getLogger("toolcrib.mcp")
for _name in ("mcp.client.streamable_http", "httpx2"):  # they log URLs, which may hold secrets
    logging.getLogger(_name).addFilter(lambda record: record.threadName != THREAD_NAME)

_STDERR_SHOWN = 1000
_STDERR_KEPT = 20_000  # more than is shown, so that a secret is whole when it is looked for
_LAST_WORDS_SECONDS = 0.25
_PIPE_ERRORS = (anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)


class Stdio:
    """`is_over` at the first sign of the end. Soon `fault` says what it was, and `on_end` runs."""

    fault: str | None = None

    def __init__(self, name: str, server: Server, on_end: Callable[[], None]) -> None:
        self._name, self._server, self._on_end = name, server, on_end
        self._stderr = b""
        self.is_over = anyio.Event()

    def last_words(self) -> str:
        text = without_secrets(self._stderr.decode(errors="replace"), self._server)
        return f" The end of its stderr:\n{text[-_STDERR_SHOWN:].strip()}" if text.strip() else ""

    @contextlib.asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        deliver, received = anyio.create_memory_object_stream[SessionMessage]()
        send, outgoing = anyio.create_memory_object_stream[SessionMessage]()
        with deliver, received, send, outgoing:
            async with anyio.create_task_group() as tasks, running(self._server) as process:
                tasks.start_soon(self._attend, process, deliver, outgoing)
                yield received, send

    async def _attend(
        self,
        process: Process,
        deliver: ObjectSendStream[SessionMessage],
        outgoing: MemoryObjectReceiveStream[SessionMessage],
    ) -> None:
        """Its exit counts as well as its pipes' ends, since a child of its may hold those open."""

        async def until_over(work: Callable[..., Any], *arguments: Any) -> None:
            with contextlib.suppress(*_PIPE_ERRORS):
                await work(*arguments)
            self.is_over.set()

        # Shielded: a server that is being ended must not block on a full pipe.
        with anyio.CancelScope(shield=True):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._keep_stderr, process.stderr)
                tasks.start_soon(until_over, self._read, process.stdout, deliver)
                tasks.start_soon(until_over, process.wait)
                tasks.start_soon(self._write, process.stdin, outgoing)
                await self.is_over.wait()
                tasks.cancel_scope.deadline = anyio.current_time() + _LAST_WORDS_SECONDS
            if (code := process.returncode) is None:
                self.fault = self.fault or "closed its pipes"
            elif not self.fault:
                self.fault = f"exited with code {code}" if code >= 0 else f"died of signal {-code}"
            self._on_end()
            await deliver.aclose()

    async def _read(self, stdout: ByteReceiveStream, deliver: ObjectSendStream[Any]) -> None:
        line = bytearray()
        async for chunk in stdout:
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                if message := self._parse((line + end).decode("utf-8-sig", "replace")):
                    with contextlib.suppress(*_PIPE_ERRORS):  # nobody is listening any more
                        await deliver.send(message)
                line.clear()
            line += rest
            if len(line) > MAX_MESSAGE_BYTES:
                self.fault = f"sent a message of more than {MAX_MESSAGE_BYTES >> 20} MB"
                return

    def _parse(self, line: str) -> SessionMessage | None:
        sent: Any = None
        with contextlib.suppress(ValueError, RecursionError):
            sent = json.loads(line)
            return SessionMessage(jsonrpc_message_adapter.validate_python(sent))
        self._note("printed", line)
        match sent:
            case {"jsonrpc": _, "id": int(number)} if "method" not in sent:  # somebody waits for it
                error = ErrorData(code=PARSE_ERROR, message="its answer is not valid JSON-RPC")
                return SessionMessage(JSONRPCError(jsonrpc="2.0", id=number, error=error))
        return None

    async def _write(self, stdin: Any, outgoing: Any) -> None:
        try:
            async for item in outgoing:
                message = item.message.model_dump(by_alias=True, exclude_unset=True)
                await stdin.send(json.dumps(message).encode() + b"\n")
        except _PIPE_ERRORS:
            self.is_over.set()

    async def _keep_stderr(self, stderr: Any) -> None:
        with contextlib.suppress(*_PIPE_ERRORS):
            async for chunk in stderr:
                lines = (self._stderr.rpartition(b"\n")[2] + chunk).rpartition(b"\n")[0]
                self._note("says", lines.decode(errors="replace"))  # whole, and so is any secret
                self._stderr = (self._stderr + chunk)[-_STDERR_KEPT:]

    def _note(self, verb: str, text: str) -> None:
        if _log.isEnabledFor(logging.DEBUG) and text.strip():
            text = without_secrets(text.rstrip(), self._server)
            _log.debug('The MCP server "%s" %s: %s', self._name, verb, text)


class Http:
    """`status` is that of the latest request that carried a message."""

    fault: str | None = None
    status = 200

    def __init__(self, server: Server) -> None:
        self._server = server
        self.is_over = anyio.Event()  # it never is: each request has its own fate

    def last_words(self) -> str:
        hint = ": check its headers" if self.status in (401, 403) else ""
        return f" It answered HTTP {self.status}{hint}." if self.status >= 400 else ""

    @contextlib.asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        client = self._new_client()
        transport = streamable_http_client(
            self._server.url or "",
            http_client=client,
            max_sse_event_size=MAX_MESSAGE_BYTES,
            keep_open_on_network_error=True,
        )
        try:
            async with transport as streams:
                yield streams
        finally:
            with anyio.CancelScope(shield=True):
                await client.aclose()

    def _new_client(self) -> httpx2.AsyncClient:
        server = self._server
        headers = httpx2.Headers({name: value.strip() for name, value in server.headers.items()})
        try:
            return httpx2.AsyncClient(
                headers=headers,
                timeout=httpx2.Timeout(None, connect=server.startup_timeout),  # calls have theirs
                limits=httpx2.Limits(max_connections=None),
                event_hooks={"response": [self._note]},
                verify=httpx2.create_ssl_context(),  # reads SSL_CERT_FILE, whatever trust_env is
                proxy=proxy_for(server.url or ""),
                trust_env=False,
            )
        except OSError as error:
            raise OSError(f"SSL_CERT_FILE cannot be read ({error})") from None
        except (ValueError, ImportError, httpx2.InvalidURL):  # the text may quote a password
            raise httpx2.ProxyError(
                "HTTP_PROXY, HTTPS_PROXY or ALL_PROXY must be like http://HOST:PORT. "
                "A socks5:// proxy needs the package socksio."
            ) from None

    async def _note(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self.status = response.status_code
