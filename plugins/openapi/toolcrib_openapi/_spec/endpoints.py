"""Collecting everything that is needed to send an operation's requests."""

import contextlib
import re
import urllib.parse
from collections.abc import Collection, Iterator

import attrs

from toolcrib_openapi._errors import SpecError
from toolcrib_openapi._spec.bodies import Body, read_body
from toolcrib_openapi._spec.document import Document, JsonObject, as_list, as_text
from toolcrib_openapi._spec.operations import Operation
from toolcrib_openapi._spec.parameters import (
    PLACEHOLDER,
    Parameter,
    ParameterKey,
    declared_parameters,
    is_json,
    read_parameters,
    with_query_variable,
)
from toolcrib_openapi._spec.schemas import Schemas

_MEDIA_TYPE = re.compile(r"[\w*.+-]+/[\w*.+-]+(;[ -~]*)?", re.ASCII)


@attrs.frozen
class Endpoint:
    """Everything that is needed to send an operation's requests.

    Attributes:
        server: The URL that the path is appended to. It has no slash at its end.
        path: The path's template, which starts with a slash.
        fixed_query: The `name=value` pairs that the spec has written into the path.
        accept: The value of the Accept header.
        reply_headers: The headers that the spec lists for a success, in lower case.
    """

    method: str
    server: str
    path: str
    fixed_query: list[str]
    parameters: list[Parameter]
    body: Body | None
    accept: str
    reply_headers: frozenset[str]


def read_endpoint(
    operation: Operation,
    server: str,
    document: Document,
    schemas: Schemas,
    reserved: Collection[ParameterKey],
    *,
    requires_headers: bool,
) -> Endpoint:
    """Read an operation.

    Args:
        operation: The operation.
        server: The URL that its path is appended to.
        document: The spec.
        schemas: The spec's schemas.
        reserved: The parameters that the settings fill. They are left out of the tool.
        requires_headers: False if a `headers` function may supply any header or cookie.
    """
    # A path may occur only once in a spec, so vendors tell its uses apart by a fragment or a query.
    path, _, query = operation.path.partition("#")[0].partition("?")
    path = path if path.startswith("/") else f"/{path}"
    if {".", ".."} & set(urllib.parse.unquote(path).split("/")):
        raise SpecError('its path has a segment "." or ".."')

    declared = declared_parameters(operation, document)
    if not requires_headers:
        for place in (place for place in declared if place[0] in ("header", "cookie")):
            declared[place] = declared[place] | {"required": False}
    fixed_query = []
    for pair in filter(None, query.split("&")):
        if variable := re.fullmatch(r"([^{}=]+)=\{([^{}]+)\}", pair):
            declared = with_query_variable(declared, *variable.groups())
        elif PLACEHOLDER.search(pair):
            raise SpecError(f"the query in its path has {pair:.80}, which is not NAME={{VALUE}}")
        else:
            fixed_query.append(pair)
    body = read_body(operation, declared, document, schemas)
    successes = list(_successes(operation, document))
    return Endpoint(
        method=operation.method,
        server=server.rstrip("/"),
        path=path,
        fixed_query=fixed_query,
        parameters=read_parameters(
            declared, path, document, reserved=reserved, has_body=body is not None
        ),
        body=body,
        accept=_accept(operation, successes, document),
        reply_headers=frozenset(name.lower() for name in _keys_under("headers", successes)),
    )


def server_of(operation: Operation, document: Document) -> str:
    """Return the first server that the spec names for an operation. The URL may be relative."""
    root = document.root
    if document.is_swagger:
        base_path = "/" + as_text(root.get("basePath")).lstrip("/")
        if not (host := as_text(root.get("host"))):
            return base_path
        schemes = as_list(operation.fields.get("schemes") or root.get("schemes"), '"schemes"')
        schemes = schemes or [urllib.parse.urlsplit(document.url or "https:").scheme]
        return f"{'https' if 'https' in schemes else schemes[0]}://{host}{base_path}"

    listed = (
        operation.fields.get("servers") or operation.shared.get("servers") or root.get("servers")
    )
    server = document.object(next(iter(as_list(listed, '"servers"')), None), "its server")
    variables = document.object(server.get("variables"), "its server's variables")

    def default_of(match: re.Match[str]) -> str:
        variable = document.object(variables.get(match[1]), "a variable of its server")
        return str(variable.get("default", match[0]))

    return PLACEHOLDER.sub(default_of, as_text(server.get("url")) or "/")


def _successes(operation: Operation, document: Document) -> Iterator[JsonObject]:
    """Yield the 2xx responses. They are only hints, so errors in them are ignored."""
    with contextlib.suppress(SpecError):
        for status, given in document.object(operation.fields.get("responses"), "").items():
            if str(status).startswith("2"):
                yield document.object(given, "")


def _keys_under(key: str, responses: list[JsonObject]) -> list[str]:
    tables = [response[key] for response in responses if isinstance(response.get(key), dict)]
    return [str(name) for table in tables for name in table]


def _accept(operation: Operation, successes: list[JsonObject], document: Document) -> str:
    """Return the value of the Accept header, which prefers JSON if the server offers it."""
    produces = operation.fields.get("produces", document.root.get("produces"))
    listed = produces if isinstance(produces, list) else _keys_under("content", successes)
    offered = list(dict.fromkeys(filter(_MEDIA_TYPE.fullmatch, map(str, listed))))
    preferred = [media_type for media_type in offered if is_json(media_type)][:1] or offered
    return ", ".join([*preferred, "*/*;q=0.1"]) if preferred else "*/*"
