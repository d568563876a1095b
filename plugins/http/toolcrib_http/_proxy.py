"""The `proxy` setting."""

import base64
import urllib.parse

import attrs

_DEFAULT_PORTS = {"http": 80, "https": 443}
_INVALID_URL_MESSAGE = (
    "proxy must be a URL such as http://HOST:PORT or https://USER:PASSWORD@HOST:PORT, with any "
    "/ ? # or @ in the password percent-encoded. SOCKS is not supported"
)


@attrs.frozen
class Proxy:
    """An HTTP proxy, and the login for it."""

    scheme: str
    host: str
    port: int
    username: str
    password: str = attrs.field(repr=False)

    @classmethod
    def parse(cls, text: str) -> "Proxy":
        """Read a proxy's URL. The ValueError never quotes it, because it may hold a password."""
        try:
            url = urllib.parse.urlsplit(text.strip())
            port = url.port or _DEFAULT_PORTS.get(url.scheme, 0)
            host = (url.hostname or "").encode("idna").decode()
        except ValueError:
            raise ValueError(_INVALID_URL_MESSAGE) from None
        has_path_or_query = url.path.strip("/") or url.query or url.fragment
        if url.scheme not in _DEFAULT_PORTS or not host or has_path_or_query:
            raise ValueError(_INVALID_URL_MESSAGE)
        username = urllib.parse.unquote(url.username or "")
        password = urllib.parse.unquote(url.password or "")
        return cls(url.scheme, host, port, username, password)

    @property
    def token(self) -> str | None:
        """The login as it is sent after `Basic`, or None if there is none."""
        if not self.username and not self.password:
            return None
        return base64.b64encode(f"{self.username}:{self.password}".encode()).decode()

    @property
    def secrets(self) -> list[str]:
        """The texts to hide. A user name without a password is treated as an API key."""
        return [self.password or self.username, self.token] if self.token else []
