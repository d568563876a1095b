"""The transport to a program. Unlike the SDK's own, it can say why it has failed."""

import contextlib
import json
import logging
from collections.abc import AsyncIterator, Callable
from typing import Any

import anyio
from anyio.abc import ByteReceiveStream, ObjectSendStream, Process
from anyio.streams.memory import MemoryObjectReceiveStream
from mcp.shared.message import SessionMessage
from mcp_types import PARSE_ERROR, ErrorData, JSONRPCError, jsonrpc_message_adapter

from toolcrib import ToolcribError
from toolcrib_mcp._client.confinement import Start, prepared
from toolcrib_mcp._client.endpoint import Endpoint
from toolcrib_mcp._client.pacing import Pacer
from toolcrib_mcp._client.process import environment, running
from toolcrib_mcp._settings import MAX_MESSAGE_BYTES, without_secrets

_log = logging.getLogger("toolcrib.mcp")

_STDERR_SHOWN = 1000
_STDERR_KEPT = 20_000  # more than is shown, so that a secret is whole when it is looked for
_LAST_WORDS_SECONDS = 0.25
_PIPE_ERRORS = (anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)


class Stdio:
    """`is_over` at the first sign of the end. Soon `fault` says what it was, and `on_end` runs."""

    fault: str | None = None

    def __init__(self, endpoint: Endpoint, on_end: Callable[[], None]) -> None:
        self._endpoint = endpoint
        self._server = endpoint.server
        self._on_end = on_end
        self._stderr = b""
        self.is_over = anyio.Event()

    @property
    def may_need_handshake(self) -> bool:
        """Servers on early SDKs crash at the request that asks for their era."""
        return self.fault is not None

    def last_words(self) -> str:
        text = without_secrets(self._stderr.decode(errors="replace"), self._server)
        return f" The end of its stderr:\n{text[-_STDERR_SHOWN:].strip()}" if text.strip() else ""

    @contextlib.asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        deliver, received = anyio.create_memory_object_stream[SessionMessage]()
        send, outgoing = anyio.create_memory_object_stream[SessionMessage]()
        with deliver, received, send, outgoing:
            async with (
                prepared(self._endpoint, environment(self._endpoint)) as start,
                anyio.create_task_group() as tasks,
                running(start) as process,
            ):
                tasks.start_soon(self._attend, start, process, deliver, outgoing)
                yield received, send

    async def _attend(
        self,
        start: Start,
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
                self.fault = self._explain_exit(start, code)
            self._on_end()
            await deliver.aclose()

    def _explain_exit(self, start: Start, code: int) -> str:
        try:
            start.check(code, self._stderr.decode(errors="replace"))
        except ToolcribError as error:
            self._stderr = b""  # the error has it
            return f"cannot be started. {without_secrets(str(error), self._server).rstrip('.')}"
        return f"exited with code {code}" if code >= 0 else f"died of signal {-code}"

    async def _read(self, stdout: ByteReceiveStream, deliver: ObjectSendStream[Any]) -> None:
        line = bytearray()
        async for chunk in stdout:
            *ends, rest = chunk.split(b"\n")
            pacer = Pacer()
            for end in ends:
                await pacer.rest_if_due()
                if message := self._parse((line + end).decode("utf-8", "replace")):
                    with contextlib.suppress(*_PIPE_ERRORS):  # nobody is listening any more
                        await deliver.send(message)
                line.clear()
            line += rest
            if len(line) > MAX_MESSAGE_BYTES:
                self.fault = f"sent a message of more than {MAX_MESSAGE_BYTES >> 20} MB"
                return

    def _parse(self, line: str) -> SessionMessage | None:
        sent: Any = None
        line = line.removeprefix("\N{BYTE ORDER MARK}")
        if line.lstrip().startswith("{"):  # most other output is skipped without a costly error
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
            _log.debug('The MCP server "%s" %s: %s', self._endpoint.name, verb, text)
