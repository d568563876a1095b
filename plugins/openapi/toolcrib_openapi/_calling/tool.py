"""The tool for one operation."""

import asyncio
import contextvars
import functools
import inspect
from collections.abc import Awaitable, Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import attrs

from toolcrib import (
    ErrorKind,
    Permission,
    Tool,
    ToolContext,
    ToolDescriptor,
    ToolError,
    ToolResult,
    lazy,
)
from toolcrib_http import ApiClient
from toolcrib_openapi._calling.credentials import OAuthClient, OperationCredentials
from toolcrib_openapi._calling.injections import Injection, bearer, header_injections
from toolcrib_openapi._calling.requests import DraftRequest, build_request
from toolcrib_openapi._calling.results import operation_result
from toolcrib_openapi._calling.tokens import Tokens
from toolcrib_openapi._spec.endpoints import Endpoint
from toolcrib_openapi._spec.parameters import ParameterKey

Headers = (
    Mapping[str, str] | Callable[[ToolContext], Mapping[str, str] | Awaitable[Mapping[str, str]]]
)

_UNAUTHORIZED = 401


@attrs.frozen
class Connection:
    """What the tools of one API share.

    Attributes:
        reserved: The parameters that the credentials and the fixed headers fill.
        secrets: The secrets of all credentials. A response may show one that was never sent.
        threads: The threads that run `headers`, if it is a function.
    """

    client: ApiClient
    tokens: Tokens
    headers: Headers = attrs.field(repr=False)
    reserved: Collection[ParameterKey]
    secrets: Collection[str] = attrs.field(repr=False)
    threads: ThreadPoolExecutor = attrs.Factory(lambda: ThreadPoolExecutor(max_workers=64))


def operation_tool(
    descriptor: ToolDescriptor,
    endpoint: Endpoint,
    permission: Permission,
    credentials: OperationCredentials,
    connection: Connection,
) -> Tool:
    """Return an operation's tool. It is lazy, because most of an API's tools are never called."""

    async def permissions() -> list[Permission]:
        return [permission]

    return lazy(
        descriptor,
        functools.partial(_OperationTool, descriptor, endpoint, credentials, connection),
        read_only=permission.operation == "read",
        permissions=permissions,
    )


class _OperationTool(Tool):
    def __init__(
        self,
        descriptor: ToolDescriptor,
        endpoint: Endpoint,
        credentials: OperationCredentials,
        connection: Connection,
    ) -> None:
        super().__init__(descriptor=descriptor)
        self._endpoint = endpoint
        self._credentials = credentials
        self._connection = connection

    async def execute(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        try:
            request = build_request(self._endpoint, arguments, self._connection.reserved)
            self._connection.client.check(self._endpoint.method, request.url, request.headers)
        except ValueError as error:
            message = f"Invalid arguments for {(context.call or self).name}: {error}."
            return ToolResult(message, error=ErrorKind.INVALID_ARGUMENTS)

        headers = await self._headers(context)
        sent, tokens = await self._send(request, headers, context)
        # A token can be revoked before it expires. A 401 means that the request had no effect,
        # unless it answers a redirect.
        if tokens and sent.metadata.get("status") == _UNAUTHORIZED and not sent.value["redirected"]:
            self._connection.tokens.discard(tokens)
            sent, _ = await self._send(request, headers, context)
        missing = [] if any(header.secrets for header in headers) else self._credentials.missing
        # If a result has neither a call nor a value, the executor makes its text the value.
        result = await operation_result(sent, self._endpoint, missing)
        return result.replace(call=context.call)

    async def _headers(self, context: ToolContext) -> list[Injection]:
        headers = self._connection.headers
        if not callable(headers):
            return header_injections(headers)
        # The function may block on a secret store, so keep it out of asyncio's small default pool.
        in_context = functools.partial(contextvars.copy_context().run, headers, context)
        found = await asyncio.wrap_future(self._connection.threads.submit(in_context))
        if inspect.isawaitable(found):
            found = await found
        return header_injections(found or {}, context.caller)

    async def _send(
        self, request: DraftRequest, headers: list[Injection], context: ToolContext
    ) -> tuple[ToolResult, list[str]]:
        """Send the request with its credentials. Return the result, and the tokens that it used."""
        injections = []
        tokens = []
        for credential, scopes in self._credentials.selected:
            if isinstance(credential, OAuthClient):
                tokens.append(await self._connection.tokens.get(credential, scopes))
                credential = bearer(tokens[-1])
            injections.append(credential)
        injections += headers
        request = request.with_injections(injections)
        secrets = [secret for injection in injections for secret in injection.secrets]
        try:
            sent = await self._connection.client.send(
                self._endpoint.method,
                request.url,
                headers=request.all_headers,
                body=request.body,
                secrets=[*secrets, *self._connection.secrets, *self._connection.tokens.current],
                context=context,
            )
        except ValueError as error:
            raise ToolError(f"The request was not sent: {error}.") from None
        return sent, tokens
