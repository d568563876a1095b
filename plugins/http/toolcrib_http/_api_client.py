"""The guarded client, for other plugins that call an API."""

import logging
import traceback
from collections.abc import Iterable, Mapping

import httpx

from toolcrib import Permission, ToolContext, ToolcribError, ToolError, ToolResult, redact
from toolcrib_http._client import Client
from toolcrib_http._headers import read_headers
from toolcrib_http._request import Request
from toolcrib_http._result import DATA_VIEW
from toolcrib_http._settings import Settings

_log = logging.getLogger("toolcrib")


class ApiClient:
    """An HTTP client for your own tools, with the guards, limits and redaction of `http_request`.

    Declare the permission that `check` returns as your tool's permission, and call `send` when the
    tool runs. Call `aclose` when you no longer need the client.

    Args:
        settings: The allowed hosts, the limits and the proxy. By default, any public host is
            allowed.
        transport: An async httpx transport to use instead of the network. A transport resolves
            names itself, so only an IP address written in the URL is checked. The client does not
            close the transport.

    Raises:
        ToolcribError: `transport` is not an async httpx transport.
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

        Args:
            method: The HTTP method.
            url: The full URL.
            headers: The request's headers.

        Returns:
            `read` on the URL's origin for GET and HEAD, and `write` for any other method.

        Raises:
            ToolError: The URL is not valid, or the settings do not allow its host.
            ValueError: A header cannot be sent.
        """
        request = Request.build(method, url, read_headers(headers), None)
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
            url: The full URL.
            headers: The request's headers.
            body: The request's body.
            secrets: The credentials in the request. They are hidden in the result and in errors.
            context: The call's context. It is asked for any permission that a redirect needs.
            follow_redirects: Whether to follow redirects. A redirect can send the request's body
                to another origin.
            redact_body: Whether to hide the secrets in the response's body too. Turn it off only
                for a body that the model will not see, such as one with a token.

        Returns:
            A result like that of `http_request`. `.value["body"]` is the text that the server sent,
            or bytes if it sent no text, and `.value["redirected"]` says whether a redirect was
            followed. The result is not `ok` after a timeout or a denied redirect.

        Raises:
            ToolError: The URL is not valid, its host is not allowed, or it cannot be reached.
            ValueError: A header cannot be sent.
        """
        request = Request.build(method, url, read_headers(headers), None)
        request = request._replace(
            body=request.body if body is None else body,
            secrets=tuple(filter(None, secrets)),
            follows_redirects=follow_redirects,
            redacts_body=redact_body,
        )
        try:
            return await self._client.fetch(request, DATA_VIEW, context or ToolContext())
        except ToolError:
            raise
        except Exception as error:  # such as the error of an application behind a transport
            trace = redact("".join(traceback.format_exception(error)), request.secrets)
            _log.error("A request to %s failed\n%s", request.origin, trace)
            raise ToolError(f"{request.origin} failed with {type(error).__name__}.") from None

    async def aclose(self) -> None:
        """Close all connections."""
        await self._client.aclose()
