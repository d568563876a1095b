"""Access tokens from OAuth 2's client credentials grant (RFC 6749, section 4.4)."""

import asyncio
import json
import math
import time
import urllib.parse
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

from toolcrib import ToolError, ToolResult, redact
from toolcrib_http import ApiClient
from toolcrib_openapi._calling.credentials import OAuthClient
from toolcrib_openapi._calling.injections import basic

_SHARE_OF_LIFETIME = 0.9  # after this much of a token's life, a new one is fetched

_Key = tuple[OAuthClient, tuple[str, ...]]


class _Token(NamedTuple):
    value: str
    renew_at: float


class Tokens:
    """Fetches tokens, and keeps them in memory until they are about to expire.

    Args:
        client: Sends the requests.
        scopes: The scopes to ask for, in place of those that each operation lists.
    """

    def __init__(self, client: ApiClient, scopes: Sequence[str] | None) -> None:
        self._client = client
        self._scopes = None if scopes is None else tuple(scopes)
        self._tokens: dict[_Key, _Token] = {}
        # A lock belongs to one event loop, and is kept only while calls use it.
        self._locks = weakref.WeakValueDictionary[object, asyncio.Lock]()

    async def get(self, oauth: OAuthClient, scopes: tuple[str, ...]) -> str:
        """Return a token. Calls that need one at the same time share one request."""
        key = oauth, scopes if self._scopes is None else self._scopes
        async with self._locks.setdefault((asyncio.get_running_loop(), key), asyncio.Lock()):
            token = self._tokens.get(key)
            if token is None or time.monotonic() >= token.renew_at:
                token = self._tokens[key] = await self._fetch(*key)
            return token.value

    @property
    def current(self) -> list[str]:
        """The tokens that are currently cached."""
        return [token.value for token in list(self._tokens.values())]

    def discard(self, refused: Sequence[str]) -> None:
        """Forget the tokens that the API has refused."""
        for key, token in list(self._tokens.items()):
            if token.value in refused:
                self._tokens.pop(key, None)

    async def _fetch(self, oauth: OAuthClient, scopes: tuple[str, ...]) -> _Token:
        form = {"grant_type": "client_credentials"}
        if scopes:
            form["scope"] = " ".join(scopes)
        endpoint, _, query = oauth.token_url.partition("?")
        login = basic(*map(urllib.parse.quote_plus, (oauth.id, oauth.secret)))
        secrets = (oauth.secret, *login.secrets, query)
        started = time.monotonic()
        result = await self._post(oauth, form, {"authorization": login.value}, secrets)
        if result.ok and result.value["status"] in (400, 401):
            # The RFC obliges servers to accept Basic, but many only read the form.
            form |= {"client_id": oauth.id, "client_secret": oauth.secret}
            result = await self._post(oauth, form, {}, secrets)

        reply = _json_object(result)
        if not isinstance(reply.get("access_token"), str):
            # Only these fields are quoted, because another one might hold a token.
            reasons = [str(reply[key]) for key in ("error", "error_description") if key in reply]
            cause = redact(": ".join([result.content.partition("\n")[0], *reasons]), secrets)
            raise ToolError(
                f"{endpoint} gave no access token ({cause:.500}), so the request was not "
                "sent. Ask the user to check the credentials and the scopes."
            )
        lifetime = str(reply.get("expires_in", ""))  # some servers send it as text
        seconds = float(lifetime) if lifetime.replace(".", "", 1).isdecimal() else math.inf
        return _Token(reply["access_token"], started + seconds * _SHARE_OF_LIFETIME)

    async def _post(
        self,
        oauth: OAuthClient,
        form: dict[str, str],
        headers: dict[str, str],
        secrets: tuple[str, ...],
    ) -> ToolResult:
        types = {"content-type": "application/x-www-form-urlencoded", "accept": "application/json"}
        return await self._client.send(
            "POST",
            oauth.token_url,
            headers=types | headers,
            body=urllib.parse.urlencode(form).encode(),
            secrets=secrets,
            follow_redirects=False,
            redact_body=False,
        )


def _json_object(result: ToolResult) -> dict[str, Any]:
    try:
        reply = json.loads(result.value["body"]) if result.ok else None
    except (ValueError, RecursionError):
        return {}
    return reply if isinstance(reply, dict) else {}
