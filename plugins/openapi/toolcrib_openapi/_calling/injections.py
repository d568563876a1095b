"""Credentials and configured headers, as values to inject into a request."""

import base64
import re
from collections.abc import Mapping
from typing import NamedTuple

_SECRET_HEADER = re.compile(r"auth|token|key|secret|pass|cookie|session|signature|credential")
_PUBLIC_HEADER = re.compile(r"accept(-language)?|content-type|user-agent|.*version")
_POSSIBLE_KEY = re.compile(r"[\w.~+/-]{16,}")


class Injection(NamedTuple):
    """A header, query parameter or cookie that comes from the settings instead of the model.

    Attributes:
        location: `header`, `query` or `cookie`.
        secrets: The strings to hide from the model if a response contains them.
    """

    location: str
    name: str
    value: str
    secrets: tuple[str, ...]


def header_injections(headers: Mapping[str, str], caller: str | None = None) -> list[Injection]:
    """Return an injection for each configured header, and for each cookie in a Cookie header.

    A header whose value is just the name in `caller` is not treated as a secret.

    Raises:
        ValueError: A value is not text.
    """
    injections = []
    for given_name, given_value in headers.items():
        if not isinstance(given_value, str | int):
            raise ValueError(f"the header {given_name} must be text")
        name = given_name.lower()
        value = str(given_value).strip()
        if name == "cookie":
            cookies = [pair.strip().partition("=") for pair in value.split(";") if pair.strip()]
            injections += [Injection("cookie", key, text, (text,)) for key, _, text in cookies]
        else:
            is_secret = value != caller and _may_be_secret(name, value)
            injections.append(Injection("header", name, value, (value,) if is_secret else ()))
    return injections


def bearer(token: str) -> Injection:
    """Return the Authorization header for a bearer token."""
    return Injection("header", "authorization", f"Bearer {token}", (token,))


def basic(user: str, password: str) -> Injection:
    """Return the Authorization header for Basic authentication."""
    encoded = base64.b64encode(f"{user}:{password}".encode()).decode()
    secrets = [encoded, password]
    # Some APIs take a key as the user's name, with no password or a fixed word.
    if not password or (_POSSIBLE_KEY.fullmatch(user) and not _POSSIBLE_KEY.fullmatch(password)):
        secrets.append(user)
    return Injection("header", "authorization", f"Basic {encoded}", tuple(secrets))


def _may_be_secret(name: str, value: str) -> bool:
    """Return whether a header's name or value suggests a secret.

    Hiding every value would also hide a tenant's name or a version in the API's own data.
    """
    if _SECRET_HEADER.search(name):
        return True
    return bool(_POSSIBLE_KEY.search(value)) and not _PUBLIC_HEADER.fullmatch(name)
