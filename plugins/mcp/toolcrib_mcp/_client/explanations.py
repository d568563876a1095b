"""Why a server has failed, in words that complete "The MCP server NAME ..."."""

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

_SDK_STAND_IN = "Server returned an error response"  # for an HTTP error with no JSON-RPC in it


def explain(
    error: BaseException, endpoint: Endpoint, transport: Stdio | Http, *, was_closed: bool
) -> str:
    """Return the explanation.

    Args:
        was_closed: Whether our own side has ended the connection.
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
        return f"{transport.fault or ending}.{transport.last_words()}"
    if isinstance(error, MCPError):
        return _explain_answer(error, endpoint, transport)
    if isinstance(error, pydantic.ValidationError):
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        return f"sent an answer that is not valid MCP ({place}: {fault['msg']})."
    if isinstance(error, TimeoutError):
        return f"did not list its tools within {endpoint.server.startup_timeout:g} seconds."
    if type(error) is ToolcribError:  # from its sandbox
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
        own_words = "" if message == _SDK_STAND_IN else f" It says: {message}."
        return _explain_refusal(transport.status, endpoint) + own_words
    return f"answered with error {error.code}: {message}.{transport.last_words()}"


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
