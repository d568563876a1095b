"""The stdio transport. Unlike the SDK's, it can explain why a server's program has failed."""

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
from toolcrib_mcp._client.confinement import Launch, prepare_launch
from toolcrib_mcp._client.endpoint import Endpoint
from toolcrib_mcp._client.pacing import Pacer
from toolcrib_mcp._client.process import environment, run_process
from toolcrib_mcp._settings import MAX_MESSAGE_BYTES, without_secrets

_log = logging.getLogger("toolcrib.mcp")

_STDERR_SHOWN = 1000
_STDERR_KEPT = 20_000  # More is kept than is shown, so that a secret is not cut before redaction.
_FINAL_OUTPUT_SECONDS = 0.25  # how long to keep reading after the program has ended
_PIPE_ERRORS = (anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)


class Stdio:
    """The transport to a server's program, over its stdin and stdout.

    Args:
        on_end: Called once the program has ended and `failure` is set.

    Attributes:
        has_ended: Set as soon as the program exits or a pipe closes.
        failure: How the program ended, such as "exited with code 1". It is set shortly after
            `has_ended`.
    """

    failure: str | None = None

    def __init__(self, endpoint: Endpoint, on_end: Callable[[], None]) -> None:
        self._endpoint = endpoint
        self._server = endpoint.server
        self._on_end = on_end
        self._stderr = b""
        self.has_ended = anyio.Event()

    @property
    def may_need_handshake(self) -> bool:
        """Whether to retry with the handshake protocol after a failed start.

        Servers built on early SDKs crash when they are asked which revisions they support.
        """
        return self.failure is not None

    def failure_details(self) -> str:
        """Return the end of the program's stderr for an error message, if it has any."""
        text = without_secrets(self._stderr.decode(errors="replace"), self._server)
        return f" The end of its stderr:\n{text[-_STDERR_SHOWN:].strip()}" if text.strip() else ""

    @contextlib.asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        """Start the program, and yield the read and write streams for the SDK's client."""
        deliver, received = anyio.create_memory_object_stream[SessionMessage]()
        send, outgoing = anyio.create_memory_object_stream[SessionMessage]()
        with deliver, received, send, outgoing:
            async with (
                prepare_launch(self._endpoint, environment(self._endpoint)) as launch,
                anyio.create_task_group() as tasks,
                run_process(launch) as process,
            ):
                tasks.start_soon(self._pump, launch, process, deliver, outgoing)
                yield received, send

    async def _pump(
        self,
        launch: Launch,
        process: Process,
        deliver: ObjectSendStream[SessionMessage],
        outgoing: MemoryObjectReceiveStream[SessionMessage],
    ) -> None:
        """Move messages through the pipes until the program ends, and then record how it ended.

        This watches the process as well as the pipes, because its children may keep them open.
        """

        async def end_after(work: Callable[..., Any], *arguments: Any) -> None:
            with contextlib.suppress(*_PIPE_ERRORS):
                await work(*arguments)
            self.has_ended.set()

        # Keep reading after cancellation, or a server that is exiting could block on a full pipe.
        with anyio.CancelScope(shield=True):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._keep_stderr, process.stderr)
                tasks.start_soon(end_after, self._read, process.stdout, deliver)
                tasks.start_soon(end_after, process.wait)
                tasks.start_soon(self._write, process.stdin, outgoing)
                await self.has_ended.wait()
                tasks.cancel_scope.deadline = anyio.current_time() + _FINAL_OUTPUT_SECONDS
            if (code := process.returncode) is None:
                self.failure = self.failure or "closed its pipes"
            elif not self.failure:
                self.failure = self._explain_exit(launch, code)
            self._on_end()
            await deliver.aclose()

    def _explain_exit(self, launch: Launch, code: int) -> str:
        try:
            launch.check(code, self._stderr.decode(errors="replace"))
        except ToolcribError as error:
            self._stderr = b""  # The error already quotes it.
            return f"cannot be started. {without_secrets(str(error), self._server).rstrip('.')}"
        return f"exited with code {code}" if code >= 0 else f"died of signal {-code}"

    async def _read(self, stdout: ByteReceiveStream, deliver: ObjectSendStream[Any]) -> None:
        line = bytearray()
        async for chunk in stdout:
            *line_ends, rest = chunk.split(b"\n")
            pacer = Pacer()
            for line_end in line_ends:
                await pacer.rest_if_due()
                if message := self._parse((line + line_end).decode("utf-8", "replace")):
                    with contextlib.suppress(*_PIPE_ERRORS):  # The client has closed.
                        await deliver.send(message)
                line.clear()
            line += rest
            if len(line) > MAX_MESSAGE_BYTES:
                self.failure = f"sent a message of more than {MAX_MESSAGE_BYTES >> 20} MB"
                return

    def _parse(self, line: str) -> SessionMessage | None:
        """Return the message in a line of stdout. Log any other line, and return None."""
        sent: Any = None
        line = line.removeprefix("\N{BYTE ORDER MARK}")
        if line.lstrip().startswith("{"):  # This skips most other output cheaply.
            with contextlib.suppress(ValueError, RecursionError):
                sent = json.loads(line)
                return SessionMessage(jsonrpc_message_adapter.validate_python(sent))
        self._log_output("printed", line)
        match sent:
            # A request is waiting for this malformed reply, so it must get an error.
            case {"jsonrpc": _, "id": int(number)} if "method" not in sent:
                error = ErrorData(code=PARSE_ERROR, message="its answer is not valid JSON-RPC")
                return SessionMessage(JSONRPCError(jsonrpc="2.0", id=number, error=error))
        return None

    async def _write(self, stdin: Any, outgoing: Any) -> None:
        try:
            async for item in outgoing:
                message = item.message.model_dump(by_alias=True, exclude_unset=True)
                await stdin.send(json.dumps(message).encode() + b"\n")
        except _PIPE_ERRORS:
            self.has_ended.set()

    async def _keep_stderr(self, stderr: Any) -> None:
        with contextlib.suppress(*_PIPE_ERRORS):
            async for chunk in stderr:
                # Log only complete lines, so that a secret is not cut before redaction.
                unfinished_line = self._stderr.rpartition(b"\n")[2]
                lines = (unfinished_line + chunk).rpartition(b"\n")[0]
                self._log_output("says", lines.decode(errors="replace"))
                self._stderr = (self._stderr + chunk)[-_STDERR_KEPT:]

    def _log_output(self, verb: str, text: str) -> None:
        if _log.isEnabledFor(logging.DEBUG) and text.strip():
            text = without_secrets(text.rstrip(), self._server)
            _log.debug('The MCP server "%s" %s: %s', self._endpoint.name, verb, text)
