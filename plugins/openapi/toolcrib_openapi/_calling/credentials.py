"""Reading the configured credentials, and choosing the ones to send with each operation."""

import re
import urllib.parse
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import attrs

from toolcrib_openapi._calling.injections import Injection, basic, bearer
from toolcrib_openapi._errors import SettingError
from toolcrib_openapi._spec.document import Document, JsonObject, as_list, as_text
from toolcrib_openapi._spec.operations import Operation
from toolcrib_openapi._spec.parameters import ParameterKey, parameter_key


@attrs.frozen
class OAuthClient:
    """OAuth 2 client credentials, which are exchanged for a token."""

    id: str
    secret: str = attrs.field(repr=False)
    token_url: str

    @property
    def secrets(self) -> tuple[str, ...]:
        return (self.secret,)


Credential = Injection | OAuthClient


class OperationCredentials(NamedTuple):
    """The credentials for one operation.

    Attributes:
        selected: Each credential to send, with the scopes that the operation lists for it.
        missing: If no requirement is satisfied, the accepted schemes that have no credential.
    """

    selected: list[tuple[Credential, tuple[str, ...]]]
    missing: list[str]


class Security:
    """Matches the operator's credentials with the spec's security schemes.

    Args:
        document: The spec.
        operations: All of its operations.
        given: The credentials, by the name of their scheme.
        token_url_for: Returns the token URL to use, given the one in the spec.

    Raises:
        SettingError: The spec has no scheme of that name, or the credential has the wrong form.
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
        applied = _applied_schemes([document.root, *(each.fields for each in operations)])
        self._unapplied: JsonObject = {name: [] for name in given if name not in applied}

    @property
    def reserved(self) -> set[ParameterKey]:
        """The parameters that the credentials fill."""
        injections = [each for each in self._credentials.values() if isinstance(each, Injection)]
        return {(injection.location, injection.name) for injection in injections}

    @property
    def secrets(self) -> set[str]:
        """The strings to hide from the model."""
        return {secret for each in self._credentials.values() for secret in each.secrets}

    def credentials_for(self, operation: Operation) -> OperationCredentials:
        """Choose the first of the operation's security requirements that the credentials satisfy.

        If they satisfy none, choose the first that they satisfy in part, and let the server decide.
        """
        listed = operation.fields.get("security")
        if listed is None:
            listed = self._document.root.get("security") or [{}]
        requirements = [
            self._document.object(each, "its security") for each in as_list(listed, "its security")
        ]
        if not requirements:  # the operation is public
            return OperationCredentials([], [])

        available = self._credentials.keys()
        satisfied = [requirement for requirement in requirements if requirement.keys() <= available]
        # An empty requirement allows anonymous calls. It comes last, so credentials are still sent.
        usable = [
            requirement
            for requirement in (*satisfied, *requirements)
            if requirement.keys() & available
        ]
        chosen = self._unapplied | (usable[0] if usable else {})
        accepted = dict.fromkeys(str(name) for requirement in requirements for name in requirement)
        return OperationCredentials(
            selected=[
                (self._credentials[name], _scopes(scopes))
                for name, scopes in chosen.items()
                if name in available
            ],
            missing=[] if satisfied else [name for name in accepted if name not in available],
        )


def _applied_schemes(owners: Iterable[JsonObject]) -> set[str]:
    """Return the schemes that occur in the `security` field of any of these objects."""
    applied: set[str] = set()
    for owner in owners:
        for requirement in owner["security"] if isinstance(owner.get("security"), list) else ():
            applied.update(requirement if isinstance(requirement, dict) else ())
    return applied


def _scheme(name: str, document: Document) -> JsonObject:
    components = document.object(document.root.get("components"), '"components"')
    table = document.root.get("securityDefinitions") or components.get("securitySchemes")
    schemes = document.object(table, "its list of security schemes")
    if name not in schemes:
        advice = f"It has {', '.join(map(str, schemes))}." if schemes else "Use headers instead."
        raise SettingError(f'credentials: the spec has no security scheme "{name}". {advice}')
    return document.object(schemes[name], f'its security scheme "{name}"')


def _read_credential(
    name: str, given: Any, scheme: JsonObject, token_url_for: Callable[[str], str]
) -> Credential:
    value = as_text(given)
    if not value or not value.isprintable():
        raise SettingError(f"credentials.{name}: expected one line of text that is not empty.")
    kind = as_text(scheme.get("scheme" if scheme.get("type") == "http" else "type")).lower()
    first, colon, second = value.partition(":")

    location = as_text(scheme.get("in"))
    key = as_text(scheme.get("name"))
    if kind == "apikey" and location in ("header", "query", "cookie") and key:
        return Injection(*parameter_key(location, key), value, (value,))
    if kind == "basic" and not colon:
        raise SettingError(f'credentials.{name}: expected "USER:PASSWORD".')
    if kind == "basic":
        return basic(first, second)
    if kind == "oauth2" and colon and (token_url := _client_credentials_url(scheme)) is not None:
        return OAuthClient(urllib.parse.unquote(first), second, token_url_for(token_url))
    if kind in ("bearer", "oauth2", "openidconnect"):
        return bearer(re.sub(r"^bearer +", "", value, flags=re.IGNORECASE))
    raise SettingError(
        f"credentials.{name}: this scheme ({kind:.40}) is not supported. The supported ones are an "
        "API key, bearer, basic and OAuth 2. For another, set headers."
    )


def _client_credentials_url(scheme: JsonObject) -> str | None:
    """Return the token URL of the client credentials flow, or None if there is no such flow."""
    flows = scheme["flows"] if isinstance(scheme.get("flows"), dict) else {}
    flow = scheme if scheme.get("flow") == "application" else flows.get("clientCredentials")
    return as_text(flow.get("tokenUrl")) if isinstance(flow, dict) else None


def _scopes(listed: Any) -> tuple[str, ...]:
    return tuple(map(str, listed)) if isinstance(listed, list) else ()
