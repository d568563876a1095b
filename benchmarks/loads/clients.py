"""Bare MCP clients over HTTP, half of them stateless and half with sessions."""

import contextlib
import http.client
import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import mix

CLIENTS, CALLS_IN_A_SESSION = 100, 50
_STATELESS, _WITH_SESSIONS = "2026-07-28", "2025-11-25"
_META = {
    "io.modelcontextprotocol/protocolVersion": _STATELESS,
    "io.modelcontextprotocol/clientCapabilities": {},
}


class Client:
    def __init__(self, port: int, is_stateless: bool, token: str | None = None) -> None:
        self._port, self._is_stateless = port, is_stateless
        self._connection = self._connect()
        self._headers = {
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            "MCP-Protocol-Version": _STATELESS if is_stateless else _WITH_SESSIONS,
        }
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        if not is_stateless:
            about = {"name": "load", "version": "0"}
            hello = {"protocolVersion": _WITH_SESSIONS, "capabilities": {}, "clientInfo": about}
            with contextlib.closing(self._connection):  # It reopens for the next request.
                response = self._post(method="initialize", id=-1, params=hello)
                self._headers["Mcp-Session-Id"] = response.headers["Mcp-Session-Id"]
                response.read()
                self._post(method="notifications/initialized").read()

    def call(self, case: mix.Case, number: int) -> None:
        try:
            arguments = json.loads(case.arguments)
        except ValueError:  # the protocol has no place for broken JSON
            arguments = {"number": [number, number]}
        meta = _META if self._is_stateless else {}
        params = {"name": case.name, "arguments": arguments, "_meta": meta | {"progressToken": 1}}
        response = self._post(method="tools/call", id=number, params=params)
        if case.error == "interrupted":
            self._cancel(response, number)
            return
        [reply] = _messages(response)
        is_error = "error" in reply or reply["result"].get("isError", False)
        case.check(reply["id"] == number and is_error == bool(case.error), json.dumps(reply))

    def ask(self, name: str, arguments: dict[str, Any], number: int) -> tuple[bool, str]:
        """Call a tool, and return whether the reply is an error, and its text.

        Raises:
            OSError, http.client.HTTPException: No whole reply has come.
        """
        params = {
            "name": name,
            "arguments": arguments,
            "_meta": _META if self._is_stateless else {},
        }
        try:
            with self._post(method="tools/call", id=number, params=params) as response:
                [reply] = _messages(response)
        except ValueError as error:
            raise ConnectionError("The reply is missing or cut off.") from error
        finally:  # The server drops idle connections, which would look like a lost call.
            self._connection.close()
        if "error" in reply:
            return True, json.dumps(reply["error"])
        return reply["result"].get("isError", False), reply["result"]["content"][0]["text"]

    def close(self) -> None:
        if not self._is_stateless:
            self._connection.request("DELETE", "/mcp", headers=self._headers)
            assert self._connection.getresponse().status == 200
        self._connection.close()

    def _cancel(self, response: http.client.HTTPResponse, number: int) -> None:
        assert next(_messages(response))["method"] == "notifications/progress"
        self._connection.close()
        self._connection = self._connect()
        if not self._is_stateless:  # for which hanging up is not enough
            self._post(method="notifications/cancelled", params={"requestId": number}).read()

    def _connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self._port, timeout=60)

    def _post(self, **message: Any) -> http.client.HTTPResponse:
        headers = self._headers
        if self._is_stateless:
            named = {"Mcp-Method": message["method"], "Mcp-Name": message["params"]["name"]}
            headers = headers | named
        body = json.dumps({"jsonrpc": "2.0"} | message).encode()
        self._connection.request("POST", "/mcp", body, headers)
        return self._connection.getresponse()


def _messages(response: http.client.HTTPResponse) -> Iterator[Any]:
    if response.headers.get_content_type() == "application/json":
        yield json.load(response)
    else:
        yield from (json.loads(line[5:]) for line in response if line.startswith(b"data: {"))


def _one_by_one(port: int, is_stateless: bool, numbers: Iterator[int]) -> int:
    count = 0
    while True:
        with contextlib.closing(Client(port, is_stateless)) as client:
            for _ in range(CALLS_IN_A_SESSION):
                if (number := next(numbers, None)) is None:
                    return count
                client.call(mix.case(number), number)
                count += 1


def run(port: int, calls: int) -> None:
    numbers = iter(range(calls))
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(_one_by_one, port, n % 2 == 0, numbers) for n in range(CLIENTS)]
    assert sum(client.result() for client in clients) == calls
    time.sleep(0.5)  # for the last cancellations to arrive
    with contextlib.closing(Client(port, is_stateless=True)) as client:
        client.call(mix.Case("count_hanging", "{}", None, '"text": "0"'), 0)
        client.call(mix.STILL_RUNNING_AT_THE_EXIT, 0)
