"""A bare MCP client, so that what is measured is the server."""

import json
import subprocess
import threading
from typing import IO, Any, Self, cast

_HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "bench", "version": "0"},
}


class Client:
    def __init__(self, command: list[str]) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        )
        self._to, self._from = (
            cast(IO[bytes], self._process.stdin),
            cast(IO[bytes], self._process.stdout),
        )
        self._count = 0
        self._send(self._request("initialize", json.dumps(_HELLO)))
        self._reply()
        self._send(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')

    def call(self, name: str, arguments: str) -> str:
        self._send(self._call(name, arguments))
        return _text(self._reply())

    def call_all(self, calls: list[tuple[str, str]]) -> list[str]:
        """Send them all without waiting for a reply."""
        requests = b"".join(self._call(*call) for call in calls)
        threading.Thread(target=self._send, args=[requests], daemon=True).start()
        return [*map(_text, sorted((self._reply() for _ in calls), key=lambda reply: reply["id"]))]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._process:
            self._process.kill()

    def _call(self, name: str, arguments: str) -> bytes:
        return self._request("tools/call", f'{{"name":"{name}","arguments":{arguments}}}')

    def _request(self, method: str, params: str) -> bytes:
        self._count += 1
        head = f'"jsonrpc":"2.0","id":{self._count},"method":"{method}"'
        return f'{{{head},"params":{params}}}\n'.encode()

    def _send(self, data: bytes) -> None:
        self._to.write(data)
        self._to.flush()

    def _reply(self) -> Any:
        while "method" in (message := json.loads(self._from.readline())):
            pass
        return message


def _text(reply: Any) -> str:
    if "error" in reply or reply["result"].get("isError"):
        return json.dumps(reply)
    return "".join(block["text"] for block in reply["result"]["content"])
