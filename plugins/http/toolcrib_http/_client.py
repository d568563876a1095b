"""Sending a request and following its redirects, with every check made at every hop."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator

import httpcore
import httpx

from toolcrib import ErrorKind, ToolContext, ToolError, ToolResult
from toolcrib_http._hosts import HostPolicy, is_loopback, parse_address
from toolcrib_http._pools import Pools, resolve
from toolcrib_http._proxy import Proxy
from toolcrib_http._request import Request
from toolcrib_http._response import Response
from toolcrib_http._result import build_result
from toolcrib_http._secrets import Secrets
from toolcrib_http._settings import Settings

_MAX_REDIRECTS = 10
# A redirect's body is read only so that the connection can be reused.
_MAX_REDIRECT_BYTES = 2**16
_DEFAULT_HEADERS = {"user-agent": "toolcrib-http", "accept": "*/*"}
_NETWORK_ERRORS = (
    httpcore.NetworkError,
    httpcore.ProtocolError,
    httpcore.TimeoutException,
    httpx.TransportError,
    OSError,
)
_PROXY_LOGIN_REQUIRED = 407


class Client:
    """Makes the requests of one tool or one API, through `transport` if there is one."""

    def __init__(
        self, settings: Settings, transport: httpx.AsyncBaseTransport | None = None
    ) -> None:
        proxy = None if settings.proxy is None else Proxy.parse(settings.proxy)
        self.policy = HostPolicy(settings.hosts)
        self._settings = settings
        self._secrets = Secrets(settings.secret_headers, proxy.secrets if proxy else ())
        self._direct = Pools(self.policy)
        self._proxied = Pools(self.policy, proxy) if proxy else None
        self._transport = transport

    async def fetch(self, request: Request, view: str, context: ToolContext) -> ToolResult:
        """Make a request, and return the result with every secret hidden."""
        secrets = self._secrets.with_values(request.secrets)
        try:
            return await self._follow_redirects(request, view, context, secrets)
        except ToolError as error:
            raise ToolError(secrets.hide(str(error))) from None

    async def aclose(self) -> None:
        """Close all connections."""
        await self._direct.close()
        if self._proxied:
            await self._proxied.close()

    async def _follow_redirects(
        self, first: Request, view: str, context: ToolContext, secrets: Secrets
    ) -> ToolResult:
        request = first
        seconds_left = self._settings.timeout  # waiting for a permission does not count
        permitted = {first.permission}
        visited: list[Request] = []
        while len(visited) <= _MAX_REDIRECTS and request not in visited:
            visited.append(request)
            started = time.monotonic()
            prefix = "" if request is first else f"{first.url} redirects. "
            try:
                response = await self._send(request, first, seconds_left)
            except TimeoutError:
                message = (
                    f"{prefix}{request.origin} did not answer within {self._settings.timeout:g} "
                    "seconds. It may still have received the request. Try later, or another URL."
                )
                return ToolResult(secrets.hide(message), error=ErrorKind.TIMEOUT)
            except ToolError as error:
                raise ToolError(f"{prefix}{error}") from None
            seconds_left -= time.monotonic() - started
            if response.location is None or not request.follows_redirects:
                return await build_result(response, request, first, view, secrets)

            location = secrets.hide(response.location)  # Hide secrets before it is shortened.
            moved = f"{request.url} answered {response.status} with a redirect to {location:.500}"
            try:
                request = request.redirected(response.status, response.location)
                self.policy.check_host(request.host, request.port)
            except ToolError as error:
                raise ToolError(f"{moved}. {error}") from None
            permission = request.permission
            if permission not in permitted and not await context.permits(permission):
                message = (
                    f"Permission denied: {moved}, and {permission} has not been granted. "
                    "If you need that URL, request it directly."
                )
                return ToolResult(secrets.hide(message), error=ErrorKind.DENIED)
            permitted.add(permission)
        raise ToolError(
            f"{first.url} redirects in a loop or more than {_MAX_REDIRECTS} times, last to "
            f"{request.url}. It may need a cookie or a login. Try another URL."
        )

    async def _send(self, request: Request, first: Request, seconds: float) -> Response:
        """Send one request, without following a redirect.

        If the body breaks off, the response has the part that arrived.
        """
        self.policy.check_host(request.host, request.port)
        response = None
        try:
            async with asyncio.timeout(seconds), self._open(request, first) as reply:
                headers = httpx.Headers(reply.headers)
                response = Response(reply.status, headers, self._settings.max_bytes)
                await _read_body(reply, response)
        except httpcore.ProxyError as error:
            raise ToolError(_describe_refusal(request, error)) from None
        except _NETWORK_ERRORS as error:
            timed_out = isinstance(error, TimeoutError)
            if response is None and timed_out:
                raise
            if response is None:
                route = ", through the proxy," if self._proxy_pools_for(request) else ""
                raise ToolError(f"{request.origin}{route} {_describe_failure(error)}") from None
            timeout_reason = f"the time limit of {self._settings.timeout:g} seconds passed"
            response.truncation = timeout_reason if timed_out else "the connection broke"
        return response

    @contextlib.asynccontextmanager
    async def _open(self, request: Request, first: Request) -> AsyncIterator[httpcore.Response]:
        """Send a request, and yield the reply before its body is read."""
        headers = self._headers(request, first)
        if self._transport:
            self._check_for_transport(request)
            sent = httpx.Request(request.method, request.url, headers=headers, content=request.body)
            async with contextlib.aclosing(
                await self._transport.handle_async_request(sent)
            ) as received:
                yield httpcore.Response(
                    received.status_code, headers=received.headers.raw, content=received.stream
                )
            return

        proxied = self._proxy_pools_for(request)
        if proxied:
            await self._check_for_proxy(request)
        pool = await (proxied or self._direct).get()
        url = httpcore.URL(
            scheme=request.url.scheme,
            host=request.host,
            port=request.port,
            target=request.url.raw_path,
        )
        async with pool.stream(request.method, url, headers=headers, content=request.body) as reply:
            if proxied and reply.status == _PROXY_LOGIN_REQUIRED:
                raise httpcore.ProxyError("407 Proxy Authentication Required")
            yield reply

    def _proxy_pools_for(self, request: Request) -> Pools | None:
        """Return the proxy's pools, or None if the request does not go through the proxy.

        Loopback is always reached directly, because to the proxy it would mean the proxy's machine.
        """
        return None if self._transport or is_loopback(request.host) else self._proxied

    def _headers(self, request: Request, first: Request) -> list[tuple[bytes, bytes]]:
        headers = {"host": request.origin.partition("//")[2]} | _DEFAULT_HEADERS
        # A range counts the bytes as they are sent, and part of a gzip stream cannot be unpacked.
        headers["accept-encoding"] = "identity" if "range" in request.headers else "gzip, deflate"
        headers |= request.headers
        if self._proxied:
            headers.pop("proxy-authorization", None)  # it would replace the operator's login
        headers |= self._secrets.headers(request, first)
        return [(name.title().encode(), value.encode()) for name, value in headers.items()]

    def _check_for_transport(self, request: Request) -> None:
        """Check an IP address in the URL. Names cannot be checked: the transport resolves them."""
        address = "127.0.0.1" if request.host == "localhost" else request.host
        if parse_address(address):
            self.policy.reachable(request.host, request.port, [address])

    async def _check_for_proxy(self, request: Request) -> None:
        # httpcore would send an IPv6 address without brackets, which makes it a different address.
        if ":" in request.host:
            raise ToolError("An IPv6 address cannot be reached through the proxy. Use a host name.")
        addresses = await resolve(request.host, request.port)
        self.policy.check_for_proxy(
            request.host, request.port, addresses, trust_proxy=self._settings.trust_proxy
        )


async def _read_body(reply: httpcore.Response, response: Response) -> None:
    limit = response.limit if response.location is None else _MAX_REDIRECT_BYTES
    async for chunk in reply.aiter_stream():
        response.raw += chunk
        if len(response.raw) > limit:
            break


def _describe_refusal(request: Request, error: httpcore.ProxyError) -> str:
    if str(error).startswith(("407", "401")):  # tinyproxy answers a wrong password with 401
        advice = "Ask the user to check the user name and password in the setting proxy."
    else:
        advice = "Check the URL, or try another site."
    return f"The proxy did not connect to {request.origin}: {error}. {advice}"


def _describe_failure(error: Exception) -> str:
    cause = str(error).rstrip(".") or type(error).__name__
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        return (
            f"has a certificate that is not trusted: {cause}. If a company's own authority signed "
            "it, ask the user to add that to the system's trust store, or to SSL_CERT_FILE."
        )
    if isinstance(error, httpcore.ConnectError | httpx.ConnectError | OSError):
        return f"cannot be reached: {cause}. Check the URL, or try later."
    return (
        f"gave no answer: {cause}. It may still have received the request. "
        "Check before you repeat it."
    )
