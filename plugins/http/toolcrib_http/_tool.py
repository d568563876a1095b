"""The tool `http_request`."""

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal

import attrs

from toolcrib import Permission, Tool, ToolContext, ToolResult
from toolcrib_http._headers import read_headers
from toolcrib_http._settings import Settings

if TYPE_CHECKING:
    from toolcrib_http._client import Client

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")


class HttpRequest(Tool):
    """The tool `http_request`, which reads web pages and PDFs, and calls APIs.

    The value of its result is a dict with `status`, `url`, `truncated`, `headers` and `body`. An
    error status, such as 404, is a normal result.

    ```python
    executor = Executor([HttpRequest(Settings(hosts=["docs.python.org"]))])
    ```

    Args:
        settings: The allowed hosts, secret headers, limits and proxy. By default, any public host
            is allowed.
    """

    name = "http_request"
    description = (
        "Make an HTTP request. Use it to read a web page whose URL you have, or to call an API. "
        "It gives the status and then the body: a page's main content as Markdown, or a PDF's text."
    )

    @attrs.frozen
    class Args:
        """The arguments of a call. An unknown method or a bad header raises `ValueError`."""

        method: Annotated[str, f"One of {', '.join(_METHODS)}"]
        url: Annotated[str, "The whole URL, with https:// or http://"]
        headers: Annotated[dict[str, str] | str | None, "An object of names and values"] = None
        body: Annotated[str | dict[str, Any] | list[Any] | None, "Text, or JSON"] = None
        view: Annotated[
            Literal["main", "page", "raw"],
            "For HTML: the main content, all of the page's text and links, or the markup",
        ] = "main"

        def __attrs_post_init__(self) -> None:
            if self.method.upper() not in _METHODS:
                raise ValueError(f"method must be one of {', '.join(_METHODS)}")
            read_headers(self.headers)

    def __init__(self, settings: Settings | None = None) -> None:
        self._settings = settings or Settings()
        if self._settings.hosts is not None and "*" not in self._settings.hosts:
            self.description += f" Only these hosts: {', '.join(self._settings.hosts) or 'none'}."

    def permissions(self, args: Args) -> Iterator[Permission]:
        """Yield `read` on the URL's origin for GET and HEAD, and `write` for other methods.

        Raises:
            ToolError: The URL is not valid, or the settings do not allow its host.
        """
        from toolcrib_http._request import Request

        request = Request.build(args.method, args.url, {}, None)
        # Check the host first, so that nobody is asked about a request that would be refused.
        self._client.policy.check_host(request.host, request.port)
        yield request.permission

    async def execute(self, args: Args, context: ToolContext | None = None) -> ToolResult:
        """Make the request, and follow any redirects that are permitted.

        Raises:
            ToolError: The server cannot be reached, or its address is not allowed.
        """
        from toolcrib_http._request import Request

        request = Request.build(args.method, args.url, read_headers(args.headers), args.body)
        return await self._client.fetch(request, args.view, context or ToolContext())

    async def aclose(self) -> None:
        """Close the tool's connections."""
        if "_client" in vars(self):
            await self._client.aclose()

    @functools.cached_property
    def _client(self) -> "Client":
        from toolcrib_http._client import Client

        return Client(self._settings)
