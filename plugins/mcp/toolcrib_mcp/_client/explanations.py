"""Explaining why a server has failed. Each text continues "The MCP server NAME ..."."""

import pydantic
from mcp import MCPError
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import ConnectionClosedError

from toolcrib import ToolcribError
from toolcrib_mcp._client.endpoint import Endpoint
from toolcrib_mcp._client.http import Http
from toolcrib_mcp._client.oauth.messages import explain_oauth_error
from toolcrib_mcp._client.questions.routing import pages_required_by
from toolcrib_mcp._client.stdio import Stdio
from toolcrib_mcp._settings import has_own_authorization, without_secrets

# The SDK's message for an HTTP error whose body is not a JSON-RPC error.
_SDK_GENERIC_MESSAGE = "Server returned an error response"


def explain(
    error: BaseException, endpoint: Endpoint, transport: Stdio | Http, *, was_closed: bool
) -> str:
    """Return what went wrong, and what the user can do about it.

    Args:
        was_closed: Whether toolcrib closed the connection, and not the server.
    """
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, OAuthError):
        return explain_oauth_error(error, endpoint)
    if isinstance(error, ConnectionClosedError) and (cause := error.__cause__):
        message = without_secrets(str(cause), endpoint.server).rstrip(".")
        return f"cannot be reached: {message or type(cause).__name__}."
    if isinstance(error, ConnectionClosedError):
        ending = "was closed" if was_closed else "closed the connection"
        return f"{transport.failure or ending}.{transport.failure_details()}"
    if isinstance(error, MCPError):
        return _explain_answer(error, endpoint, transport)
    if isinstance(error, pydantic.ValidationError):
        first_error = error.errors()[0]
        location = ".".join(map(str, first_error["loc"]))
        return f"sent an answer that is not valid MCP ({location}: {first_error['msg']})."
    if isinstance(error, TimeoutError):
        return f"did not list its tools within {endpoint.server.startup_timeout:g} seconds."
    if type(error) is ToolcribError:  # The sandbox could not be prepared.
        return f"cannot be started. {error}"
    if isinstance(error, OSError):
        cause_text = f"{error.strerror}: {error.filename}" if error.filename else error
        return f"cannot be started: {cause_text}."
    return f"cannot be used: {type(error).__name__}: {error}"


def _explain_answer(error: MCPError, endpoint: Endpoint, transport: Stdio | Http) -> str:
    message = without_secrets(error.message, endpoint.server).rstrip(".")
    if pages := pages_required_by(error):
        requests = "".join(f"\n{page.message} {page.url}" for page in pages)
        return f"does not run the call until the user has visited a web page.{requests}"
    if not isinstance(transport, Http):
        return f"answered with error {error.code}: {message}."
    if transport.status in (401, 403):
        quotation = "" if message == _SDK_GENERIC_MESSAGE else f" It says: {message}."
        return _explain_refusal(transport.status, endpoint) + quotation
    return f"answered with error {error.code}: {message}.{transport.failure_details()}"


def _explain_refusal(status: int, endpoint: Endpoint) -> str:
    server = endpoint.server
    cause = "may be wrong or expired" if status == 401 else "may be wrong, or lack a permission"
    if endpoint.auth:
        return f"refused the credentials with HTTP {status}: check auth. The token {cause}."
    if server.headers:
        return f"refused the credentials with HTTP {status}: check its headers. The token {cause}."
    if has_own_authorization(server):
        return f"refused the credentials with HTTP {status}: check the password in its url."
    if endpoint.login:
        return (
            f"denied access with HTTP {status}. It may need a token in its headers, "
            f"or a login with an account that has access: `{endpoint.login.command}`."
        )
    return f"needs credentials, and answered HTTP {status}: check its headers, or pass auth=."
