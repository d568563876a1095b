"""Sending a request and following its redirects, with every check made at every hop."""

import asyncio
import time

import httpcore
import httpx

from toolcrib import ErrorKind, ToolContext, ToolError, ToolResult
from toolcrib_http._hosts import Policy
from toolcrib_http._pools import Pools
from toolcrib_http._request import Request
from toolcrib_http._response import Response, present
from toolcrib_http._secrets import Secrets
from toolcrib_http._settings import Settings

_MOST_REDIRECTS = 10
_LARGEST_REDIRECT = 2**16  # its body is read only so that the connection can be used again
_DEFAULTS = {"user-agent": "toolcrib-http", "accept": "*/*", "accept-encoding": "gzip, deflate"}
_FAILURES = (httpcore.NetworkError, httpcore.ProtocolError, httpcore.TimeoutException, OSError)


class Client:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._secrets = Secrets(settings.secret_headers)
        self.policy = Policy(settings.hosts)
        self.pools = Pools(self.policy)

    async def fetch(self, request: Request, context: ToolContext) -> ToolResult:
        try:
            return await self._follow(request, context)
        except ToolError as error:
            raise ToolError(self._secrets.hide(str(error))) from None

    async def _follow(self, first: Request, context: ToolContext) -> ToolResult:
        request, seconds, permitted = first, self._settings.timeout, {first.permission}
        visited: list[Request] = []
        while len(visited) <= _MOST_REDIRECTS and request not in visited:
            visited.append(request)
            started, hop = time.monotonic(), f"{first.url} redirects. " * (request is not first)
            try:
                response = await self._send(request, first, seconds)
            except TimeoutError:
                message = (
                    f"{hop}{request.origin} did not answer within {self._settings.timeout:g} "
                    "seconds. It may still have got the request. Try later, or another URL."
                )
                return ToolResult(self._secrets.hide(message), error=ErrorKind.TIMEOUT)
            except ToolError as error:
                raise ToolError(f"{hop}{error}") from None
            seconds -= time.monotonic() - started
            if response.location is None:
                return await asyncio.to_thread(
                    present, response, request, request is not first, self._secrets.hide
                )
            location = self._secrets.hide(response.location)  # before it is shortened
            moved = f"{request.url} answered {response.status} with a redirect to {location:.500}"
            try:
                request = request.redirected(response.status, response.location)
                self.policy.check_host(request.host, request.port)
            except ToolError as error:
                raise ToolError(f"{moved}. {error}") from None
            if request.permission not in permitted and not await context.permits(
                request.permission
            ):
                message = (
                    f"Permission denied: {moved}, and {request.permission} has not been granted. "
                    "If you need that URL, request it directly."
                )
                return ToolResult(self._secrets.hide(message), error=ErrorKind.DENIED)
            permitted.add(request.permission)
        raise ToolError(
            f"{first.url} redirects in a loop or more than {_MOST_REDIRECTS} times, last to "
            f"{request.url}. It may need a cookie or a login. Try another URL."
        )

    async def _send(self, request: Request, first: Request, seconds: float) -> Response:
        self.policy.check_host(request.host, request.port)
        url, response = request.url, None
        target = httpcore.URL(
            scheme=url.scheme, host=request.host, port=request.port, target=url.raw_path
        )
        headers = {"host": request.origin.partition("//")[2]} | _DEFAULTS | request.headers
        headers |= self._secrets.headers(request, first)
        sent = [(name.title().encode(), value.encode()) for name, value in headers.items()]
        pool = await self.pools.get()
        try:
            async with (
                asyncio.timeout(seconds),
                pool.stream(request.method, target, headers=sent, content=request.body) as reply,
            ):
                response = Response(
                    reply.status, httpx.Headers(reply.headers), self._settings.max_bytes
                )
                limit = response.limit if response.location is None else _LARGEST_REDIRECT
                async for chunk in reply.aiter_stream():
                    response.raw += chunk
                    if len(response.raw) > limit:
                        break
        except _FAILURES as error:
            is_late = isinstance(error, TimeoutError)
            if response is None and is_late:
                raise
            if response is None:
                raise ToolError(f"{request.origin} {_failure(error)}") from None
            late = f"the time limit of {self._settings.timeout:g} seconds passed"
            response.cut = late if is_late else "the connection broke"
        return response


def _failure(error: Exception) -> str:
    cause = str(error).rstrip(".") or type(error).__name__
    if isinstance(error, httpcore.ConnectError | OSError):
        return f"cannot be reached: {cause}. Check the URL, or try later."
    return (
        f"gave no answer: {cause}. It may still have got the request. Check before you repeat it."
    )
