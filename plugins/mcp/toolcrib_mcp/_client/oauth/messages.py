"""Explaining OAuth failures. Each text continues the sentence "The MCP server NAME ..."."""

import shlex

from mcp.client.oauth import (
    AuthorizationRequiredError,
    OAuthError,
    PreRegistrationRequiredError,
)

from toolcrib_mcp._client.endpoint import Endpoint, Login
from toolcrib_mcp._client.oauth.auth import token_file
from toolcrib_mcp._settings import Server, is_scope

_CLIENT_REFUSALS = ("client_rejected", "token_request_refused")


def explain_oauth_error(error: OAuthError, endpoint: Endpoint) -> str:
    """Return the cause, and what the user can do about it."""
    login, server = endpoint.login, endpoint.server
    if error.reason == "network_error":
        return f"cannot be authorized: {error} ({error.__cause__ or 'no connection'})."
    if login is None:  # the application has its own `auth`, so the SDK's advice applies
        return f"cannot be authorized: {error}."
    if isinstance(error, AuthorizationRequiredError):
        return _explain_missing_login(error, login, server)
    if error.reason == "store_failed":
        is_busy = "locked" in str(error.__cause__)
        advice = "Try again." if is_busy else "If it is damaged, delete it and log in again."
        return (
            f"cannot be authorized: the token file {token_file()} cannot be used "
            f"({error.__cause__}). {advice}"
        )
    if error.reason == "unsupported_version":
        return f"has a login in {token_file()} that a newer version wrote. Upgrade toolcrib-mcp."
    if isinstance(error, PreRegistrationRequiredError):
        return (
            f"needs a client that is registered with {error.issuer}. Register one there, and set "
            "this server's client_id and redirect_uri, and its client_secret if it has one."
        )
    if error.error_code == "insufficient_scope":
        return "needs a scope that the client has not been granted. Check its scopes."
    cause = _without_sdk_advice(error)
    if server.client_id and error.reason in _CLIENT_REFUSALS:
        return (
            f"cannot be authorized: {cause}. Check its client_id, client_secret and scopes. "
            f"If that client acts for a user, run `{login.command}`."
        )
    return f"cannot be authorized: {cause}."


def describe_login_error(error: OAuthError, endpoint: Endpoint) -> str:
    """Like `explain_oauth_error`, but for failures of `toolcrib login` itself."""
    if error.reason == "access_denied":
        return "was not authorized: access was denied in the browser."
    if error.reason == "expired":
        return "was not authorized: the login was not finished in time."
    if endpoint.server.client_id and error.reason in _CLIENT_REFUSALS:
        return f"cannot be authorized: {error}. Check its client_id, client_secret and scopes."
    return explain_oauth_error(error, endpoint)


def _explain_missing_login(error: AuthorizationRequiredError, login: Login, server: Server) -> str:
    challenge = error.challenge
    if challenge and challenge.insufficient_scope:
        scopes = filter(is_scope, challenge.scopes)
        flags = "".join(f" --scope {shlex.quote(scope)}" for scope in scopes)
        return f"needs more access than the login gave. Run `{login.command}{flags}`."
    if error.reason != "no_tokens":
        return f"needs a new login, since the last has expired or ended. Run `{login.command}`."
    if server.client_secret and not server.issuer:
        return f"needs a login. Run `{login.command}`. To use client credentials, set its issuer."
    advertises_oauth = challenge and challenge.resource_metadata_url
    if server.client_id or (advertises_oauth and not server.headers):
        return f"needs a login. Run `{login.command}`."
    return (
        "answered HTTP 401: check its headers, since a token may be missing, wrong or expired. "
        f"If it needs a login instead, run `{login.command}`."
    )


def _without_sdk_advice(error: OAuthError) -> str:
    """Drop the sentences about Python arguments, which a configuration cannot pass."""
    sentences = [each for each in str(error).split(". ") if "ServerSettings" not in each]
    if error.reason == "insecure_server_url":
        sentences.append("OAuth needs https://, except on this machine")
    if error.reason == "issuer_not_listed":
        sentences.append("If that is right, set its issuer")
    return ". ".join(sentences) or error.reason
