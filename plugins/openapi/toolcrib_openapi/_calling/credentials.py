"""The operator's credentials and headers, and which of them an operation gets."""

import base64
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import attrs

from toolcrib_openapi._errors import SettingError
from toolcrib_openapi._spec.document import Document, Object, as_list, as_text
from toolcrib_openapi._spec.operations import Operation
from toolcrib_openapi._spec.parameters import Place, place_of

_SECRET_HEADER = re.compile(r"auth|token|key|secret|pass|cookie|session|signature|credential")
_PUBLIC_HEADER = re.compile(r"accept(-language)?|content-type|user-agent|.*version")
_SHORTEST_KEY = 16


class Addition(NamedTuple):
    """A header, query parameter or cookie that the operator adds, and the texts to hide."""

    location: str
    name: str
    value: str
    secrets: tuple[str, ...]


@attrs.frozen
class OAuthClient:
    """OAuth 2 client credentials, which are exchanged for a token."""

    id: str
    secret: str = attrs.field(repr=False)
    token_url: str

    @property
    def secrets(self) -> tuple[str, ...]:
        return (self.secret,)


Credential = Addition | OAuthClient


class Access(NamedTuple):
    """The credentials for one operation.

    Attributes:
        credentials: Each with the scopes that the operation lists for it.
        missing: The schemes that the operation accepts, if its requirements are not met.
    """

    credentials: list[tuple[Credential, tuple[str, ...]]]
    missing: list[str]


class Security:
    """Matches the operator's credentials with the spec's security schemes.

    Args:
        document: The spec.
        operations: All of its operations.
        given: The credentials, by the name of their scheme.
        token_url_for: Returns the token URL to use, given the one in the spec.

    Raises:
        SettingError: A credential has no scheme, or does not suit it.
    """

    def __init__(
        self,
        document: Document,
        operations: Iterable[Operation],
        given: Mapping[str, str],
        token_url_for: Callable[[str], str],
    ) -> None:
        self._document = document
        self._credentials = {
            name: _read_credential(name, value, _scheme(name, document), token_url_for)
            for name, value in given.items()
        }
        # Many specs define a scheme and forget to apply it.
        owners = [document.root, *(operation.fields for operation in operations)]
        listed = [owner["security"] for owner in owners if isinstance(owner.get("security"), list)]
        applied = {name for each in listed for one in each if isinstance(one, dict) for name in one}
        self._unapplied: Object = {name: [] for name in given if name not in applied}

    @property
    def places(self) -> set[Place]:
        """The parameters that the credentials fill."""
        additions = [each for each in self._credentials.values() if isinstance(each, Addition)]
        return {(addition.location, addition.name) for addition in additions}

    @property
    def secrets(self) -> set[str]:
        """The texts to hide."""
        return {secret for each in self._credentials.values() for secret in each.secrets}

    def access_for(self, operation: Operation) -> Access:
        """Choose the first of the operation's requirements that the credentials meet.

        If they meet none, choose the one that they come closest to. The server decides.
        """
        default = self._document.root.get("security") or [{}]
        listed = as_list(operation.fields.get("security", default), 'its "security"')
        options = [self._document.object(each, 'its "security"') for each in listed]

        def rank(option: Object) -> tuple[bool, bool]:
            have = [name in self._credentials for name in option]
            return any(have), all(have)

        best = max(options, key=rank, default={})
        is_met = not options or any(rank(option)[1] for option in options)
        accepted = dict.fromkeys(str(name) for option in options for name in option)
        return Access(
            credentials=[
                (self._credentials[name], _scopes(scopes))
                for name, scopes in ((self._unapplied if options else {}) | best).items()
                if name in self._credentials
            ],
            missing=[] if is_met else [name for name in accepted if name not in self._credentials],
        )


def header_additions(headers: Mapping[str, str], caller: str | None = None) -> list[Addition]:
    """Return the operator's headers. A value is hidden if it may be a credential.

    Hiding every value would also hide a tenant's name, or a version, in the API's own data.
    """
    additions = []
    for given_name, given_value in headers.items():
        name, value = given_name.lower(), str(given_value).strip()
        is_long = len(value) >= _SHORTEST_KEY and value != caller
        is_secret = _SECRET_HEADER.search(name) or (is_long and not _PUBLIC_HEADER.fullmatch(name))
        additions.append(Addition("header", name, value, (value,) if is_secret else ()))
    return additions


def bearer(token: str) -> Addition:
    return Addition("header", "authorization", f"Bearer {token}", (token,))


def basic(user: str, password: str) -> Addition:
    encoded = base64.b64encode(f"{user}:{password}".encode()).decode()
    user_is_a_key = len(user) >= _SHORTEST_KEY > len(password) and "@" not in user
    secrets = (encoded, password, user) if user_is_a_key or not password else (encoded, password)
    return Addition("header", "authorization", f"Basic {encoded}", secrets)


def _scheme(name: str, document: Document) -> Object:
    components = document.object(document.root.get("components"), '"components"')
    table = document.root.get("securityDefinitions") or components.get("securitySchemes")
    schemes = document.object(table, "its list of security schemes")
    if name not in schemes:
        advice = f"It has {', '.join(map(str, schemes))}." if schemes else "Use headers instead."
        raise SettingError(f'credentials: the spec has no security scheme "{name}". {advice}')
    return document.object(schemes[name], f'its security scheme "{name}"')


def _read_credential(
    name: str, given: Any, scheme: Object, token_url_for: Callable[[str], str]
) -> Credential:
    value = as_text(given)
    if not value or not value.isprintable():
        raise SettingError(f"credentials.{name}: expected one line of text that is not empty.")
    kind = as_text(scheme.get("scheme" if scheme.get("type") == "http" else "type")).lower()
    first, colon, second = value.partition(":")

    if (
        kind == "apikey"
        and scheme.get("in") in ("header", "query", "cookie")
        and scheme.get("name")
    ):
        return Addition(*place_of(scheme["in"], str(scheme["name"])), value, (value,))
    if kind == "basic" and not colon:
        raise SettingError(f'credentials.{name}: expected "USER:PASSWORD".')
    if kind == "basic":
        return basic(first, second)
    if kind == "oauth2" and colon and (token_url := _client_credentials_url(scheme)) is not None:
        return OAuthClient(first, second, token_url_for(token_url))
    if kind in ("bearer", "oauth2", "openidconnect"):
        return bearer(re.sub(r"^bearer +", "", value, flags=re.IGNORECASE))
    raise SettingError(
        f"credentials.{name}: this scheme ({kind:.40}) is not supported. The supported ones are an "
        "API key, bearer, basic and OAuth 2. For another, set headers."
    )


def _client_credentials_url(scheme: Object) -> str | None:
    """Return the token URL of the client credentials flow, or None if there is no such flow."""
    flows = scheme["flows"] if isinstance(scheme.get("flows"), dict) else {}
    flow = scheme if scheme.get("flow") == "application" else flows.get("clientCredentials")
    return as_text(flow.get("tokenUrl")) if isinstance(flow, dict) else None


def _scopes(listed: Any) -> tuple[str, ...]:
    return tuple(map(str, listed)) if isinstance(listed, list) else ()
