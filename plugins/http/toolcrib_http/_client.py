"""Sending a request and following its redirects, with every check made at every hop."""

import asyncio
import time

import httpcore
import httpx

from toolcrib import ErrorKind, ToolContext, ToolError, ToolResult
from toolcrib_http._hosts import Policy, is_loopback
from toolcrib_http._pools import Pools, resolve
from toolcrib_http._proxy import Proxy
from toolcrib_http._request import Request
from toolcrib_http._response import Response
from toolcrib_http._result import present
from toolcrib_http._secrets import Secrets
from toolcrib_http._settings import Settings

_MAX_REDIRECTS = 10
_MAX_REDIRECT_BYTES = 2**16  # its body is read only so that the connection can be used again
_DEFAULT_HEADERS = {"user-agent": "toolcrib-http", "accept": "*/*"}
_FAILURES = (httpcore.NetworkError, httpcore.ProtocolError, httpcore.TimeoutException, OSError)
_PROXY_LOGIN_REQUIRED = 407


class Client:
    """Makes the requests of one tool."""

    def __init__(self, settings: Settings) -> None:
        proxy = None if settings.proxy is None else Proxy.parse(settings.proxy)
        self.policy = Policy(settings.hosts)
        self._settings = settings
        self._secrets = Secrets(settings.secret_headers, proxy.secrets if proxy else ())
        self._direct = Pools(self.policy)
        self._proxied = Pools(self.policy, proxy) if proxy else None

    async def fetch(self, request: Request, view: str, context: ToolContext) -> ToolResult:
        """Make a request, and return the result with every secret hidden."""
        try:
            return await self._follow(request, view, context)
        except ToolError as error:
            raise ToolError(self._secrets.hide(str(error))) from None

    async def aclose(self) -> None:
        """Close all connections."""
        await self._direct.close()
        if self._proxied:
            await self._proxied.close()

    async def _follow(self, first: Request, view: str, context: ToolContext) -> ToolResult:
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
                    "seconds. It may still have got the request. Try later, or another URL."
                )
                return ToolResult(self._secrets.hide(message), error=ErrorKind.TIMEOUT)
            except ToolError as error:
                raise ToolError(f"{prefix}{error}") from None
            seconds_left -= time.monotonic() - started
            if response.location is None:
                return await present(response, request, first, view, self._secrets)

            location = self._secrets.hide(response.location)  # before it is shortened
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
                return ToolResult(self._secrets.hide(message), error=ErrorKind.DENIED)
            permitted.add(permission)
        raise ToolError(
            f"{first.url} redirects in a loop or more than {_MAX_REDIRECTS} times, last to "
            f"{request.url}. It may need a cookie or a login. Try another URL."
        )

    async def _send(self, request: Request, first: Request, seconds: float) -> Response:
        """Make one hop. If the body breaks off, the response has the part that arrived."""
        self.policy.check_host(request.host, request.port)
        # To a proxy, loopback would mean its own machine.
        proxied = None if is_loopback(request.host) else self._proxied
        pool = await (proxied or self._direct).get()
        url = httpcore.URL(
            scheme=request.url.scheme,
            host=request.host,
            port=request.port,
            target=request.url.raw_path,
        )
        headers = self._headers(request, first)
        response = None
        try:
            async with asyncio.timeout(seconds):
                if proxied:
                    await self._check_for_proxy(request)
                stream = pool.stream(request.method, url, headers=headers, content=request.body)
                async with stream as reply:
                    if proxied and reply.status == _PROXY_LOGIN_REQUIRED:
                        raise httpcore.ProxyError("407 Proxy Authentication Required")
                    response = Response(
                        reply.status, httpx.Headers(reply.headers), self._settings.max_bytes
                    )
                    await _read_body(reply, response)
        except httpcore.ProxyError as error:
            raise ToolError(_describe_refusal(request, error)) from None
        except _FAILURES as error:
            is_late = isinstance(error, TimeoutError)
            if response is None and is_late:
                raise
            if response is None:
                subject = f"{request.origin}, through the proxy," if proxied else request.origin
                raise ToolError(f"{subject} {_describe_failure(error)}") from None
            late = f"the time limit of {self._settings.timeout:g} seconds passed"
            response.cut = late if is_late else "the connection broke"
        return response

    def _headers(self, request: Request, first: Request) -> list[tuple[bytes, bytes]]:
        headers = {"host": request.origin.partition("//")[2]} | _DEFAULT_HEADERS
        # A range counts the bytes as they are sent, and part of a gzip stream cannot be unpacked.
        headers["accept-encoding"] = "identity" if "range" in request.headers else "gzip, deflate"
        headers |= request.headers
        if self._proxied:
            headers.pop("proxy-authorization", None)  # it would replace the operator's login
        headers |= self._secrets.headers(request, first)
        return [(name.title().encode(), value.encode()) for name, value in headers.items()]

    async def _check_for_proxy(self, request: Request) -> None:
        if ":" in request.host:  # httpcore would send it without brackets, as another address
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
    if isinstance(error, httpcore.ConnectError | OSError):
        return f"cannot be reached: {cause}. Check the URL, or try later."
    return (
        f"gave no answer: {cause}. It may still have got the request. Check before you repeat it."
    )
