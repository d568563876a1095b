"""What the operator adds to a request, and which of it is secret."""

import base64
import re
from collections.abc import Mapping
from typing import NamedTuple

_SECRET_HEADER = re.compile(r"auth|token|key|secret|pass|cookie|session|signature|credential")
_PUBLIC_HEADER = re.compile(r"accept(-language)?|content-type|user-agent|.*version")
_POSSIBLE_KEY = re.compile(r"[\w.~+/-]{16,}")


class Addition(NamedTuple):
    """A header, query parameter or cookie, and the texts to hide because of it."""

    location: str
    name: str
    value: str
    secrets: tuple[str, ...]


def header_additions(headers: Mapping[str, str], caller: str | None = None) -> list[Addition]:
    """Return the operator's headers, with each cookie on its own.

    Raises:
        ValueError: A value is not text.
    """
    additions = []
    for given_name, given_value in headers.items():
        if not isinstance(given_value, str | int):
            raise ValueError(f"the header {given_name} must be text")
        name, value = given_name.lower(), str(given_value).strip()
        if name == "cookie":
            cookies = [pair.strip().partition("=") for pair in value.split(";") if pair.strip()]
            additions += [Addition("cookie", key, text, (text,)) for key, _, text in cookies]
        else:
            is_secret = value != caller and _may_be_secret(name, value)
            additions.append(Addition("header", name, value, (value,) if is_secret else ()))
    return additions


def bearer(token: str) -> Addition:
    return Addition("header", "authorization", f"Bearer {token}", (token,))


def basic(user: str, password: str) -> Addition:
    encoded = base64.b64encode(f"{user}:{password}".encode()).decode()
    secrets = [encoded, password]
    # Some APIs take a key as the user's name, with no password or a fixed word.
    if not password or (_POSSIBLE_KEY.fullmatch(user) and not _POSSIBLE_KEY.fullmatch(password)):
        secrets.append(user)
    return Addition("header", "authorization", f"Basic {encoded}", tuple(secrets))


def _may_be_secret(name: str, value: str) -> bool:
    """Hiding every value would also hide a tenant's name, or a version, in the API's own data."""
    if _SECRET_HEADER.search(name):
        return True
    return bool(_POSSIBLE_KEY.search(value)) and not _PUBLIC_HEADER.fullmatch(name)
