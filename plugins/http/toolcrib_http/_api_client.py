"""The guarded client, for other plugins that call an API."""

import logging
import traceback
from collections.abc import Iterable, Mapping

import httpx

from toolcrib import Permission, ToolContext, ToolcribError, ToolError, ToolResult, redact
from toolcrib_http._client import Client
from toolcrib_http._headers import read_headers
from toolcrib_http._request import Request
from toolcrib_http._result import DATA
from toolcrib_http._settings import Settings

_log = logging.getLogger("toolcrib")


class ApiClient:
    """Sends a tool's own requests with the guards, limits and redaction of `http_request`.

    Args:
        settings: The hosts, limits and proxy.
        transport: An async httpx transport that is used instead of the network. It resolves names
            itself, so the addresses that they have are not checked. The client does not close it.
    """

    def __init__(
        self, settings: Settings | None = None, *, transport: httpx.AsyncBaseTransport | None = None
    ) -> None:
        if not isinstance(transport, httpx.AsyncBaseTransport | None):
            kind = f"{type(transport).__module__.partition('.')[0]}.{type(transport).__name__}"
            raise ToolcribError(
                f"transport must be an async httpx transport, such as httpx.ASGITransport; "
                f"got {kind}."
            )
        self._client = Client(settings or Settings(), transport)

    def check(self, method: str, url: str, headers: Mapping[str, str] | None = None) -> Permission:
        """Check a request without sending it, and return the permission that it needs.

        Raises:
            ToolError: The URL is not valid, or the settings do not allow its host.
            ValueError: A header cannot be sent.
        """
        request = Request.of(method, url, read_headers(headers), None)
        self._client.policy.check_host(request.host, request.port)
        return request.permission

    async def send(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        secrets: Iterable[str] = (),
        context: ToolContext | None = None,
        follow_redirects: bool = True,
        redact_body: bool = True,
    ) -> ToolResult:
        """Send a request. The tool must already have the permission that `check` returns.

        Args:
            method: The HTTP method.
            url: The whole URL.
            headers: The request's headers.
            body: The request's body.
            secrets: The credentials in the request. They are hidden in the result and in errors.
            context: The call's context, which decides the permissions that redirects need.
            follow_redirects: Whether to follow redirects. One may send the body to another origin.
            redact_body: Whether to hide the secrets in the response's body too. Turn it off only
                for a body that the model will not see, such as one with a token.

        Returns:
            A result like that of `http_request`. `.value["body"]` is the text that the server sent,
            or bytes if it sent no text, and `.value["redirected"]` says whether a redirect was
            followed. The result is not `ok` after a timeout or a denied redirect.

        Raises:
            ToolError: The server cannot be reached, or may not be.
            ValueError: A header cannot be sent.
        """
        request = Request.of(method, url, read_headers(headers), None)
        request = request._replace(
            body=request.body if body is None else body,
            secrets=tuple(filter(None, secrets)),
            follows_redirects=follow_redirects,
            hides_body=redact_body,
        )
        try:
            return await self._client.fetch(request, DATA, context or ToolContext())
        except ToolError:
            raise
        except Exception as error:  # such as the error of an application behind a transport
            trace = redact("".join(traceback.format_exception(error)), request.secrets)
            _log.error("A request to %s failed\n%s", request.origin, trace)
            raise ToolError(f"{request.origin} failed with {type(error).__name__}.") from None

    async def aclose(self) -> None:
        """Close all connections."""
        await self._client.aclose()
