"""From a spec to tools: load it, select its operations, and convert each of them."""

import functools
import logging
import re
import urllib.parse
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import httpx

import toolcrib_http
from toolcrib import PluginHost, Tool, ToolcribError, ToolRegistry, ToolSet
from toolcrib_openapi._calling.credentials import Security
from toolcrib_openapi._calling.injections import header_injections
from toolcrib_openapi._calling.tokens import Tokens
from toolcrib_openapi._calling.tool import Connection, Headers, operation_tool
from toolcrib_openapi._errors import SettingError, SpecError
from toolcrib_openapi._loading import label_of, load_document
from toolcrib_openapi._options import Options, Spec, check_options, is_http_url, make_client
from toolcrib_openapi._settings import Settings, http_settings_of
from toolcrib_openapi._spec.descriptors import describe
from toolcrib_openapi._spec.document import Document
from toolcrib_openapi._spec.endpoints import read_endpoint, server_of
from toolcrib_openapi._spec.operations import Operation, list_operations, select
from toolcrib_openapi._spec.schemas import Schemas

_MANY_TOOLS = 40

_log = logging.getLogger("toolcrib")


def from_openapi(
    spec: Spec,
    *,
    base_url: str | None = None,
    credentials: Mapping[str, str] | None = None,
    headers: Headers | None = None,
    operations: Sequence[str] | None = None,
    transport: httpx.AsyncBaseTransport | None = None,
    token_url: str | None = None,
    scopes: Sequence[str] | None = None,
    http_settings: toolcrib_http.Settings | None = None,
) -> ToolRegistry:
    """Build a tool for each operation of a REST API, from its OpenAPI description.

    A tool's name is the `operationId` in snake case. Parameters keep their names, and the request
    body is the argument `body`. An operation that cannot be converted is left out, with a warning
    on the logger `toolcrib`.

    ```python
    tools = from_openapi("gitea.json", base_url="https://git.example/api/v1")
    ```

    Args:
        spec: The API's description in Swagger 2.0 or OpenAPI 3: a path, a URL or a dict.
        base_url: Where every request goes, instead of the spec's servers. It is required with
            `credentials` or `headers`.
        credentials: A credential for each security scheme, by the scheme's name in the spec. It is
            an API key, a bearer token, `"USER:PASSWORD"`, or `"CLIENT_ID:CLIENT_SECRET"` for
            OAuth 2 client credentials.
        headers: Headers for every request, or a function that returns them for a call's
            `ToolContext`. The function may be async.
        operations: Globs that choose operations: `"repo_get*"`, `"tag:issue"` or `"GET /user/*"`.
            By default, all of them.
        transport: An async httpx transport to use instead of the network, such as
            `httpx.ASGITransport(app)`.
        token_url: Where client credentials are exchanged for a token. It is required if the spec's
            token URL is not at the origin of `base_url`.
        scopes: The scopes of that token. By default, those that each operation lists.
        http_settings: The time limit, size limit and proxy for requests, and the other hosts that
            they may reach.

    Returns:
        A registry of the tools. Use it, or its executor, in a `with` block to close their
        connections at the end.

    Raises:
        ToolcribError: The spec cannot be read, or an argument is wrong.
    """
    options = Options(
        spec=spec,
        base_url=base_url,
        credentials=credentials or {},
        headers=headers or {},
        operations=operations,
        token_url=token_url,
        scopes=scopes,
        http_settings=http_settings or toolcrib_http.Settings(),
        transport=transport,
    )
    api, problems = _build(options, is_allowed=lambda name: True)
    for problem in problems:
        _log.warning("%s", problem.text)
    return ToolRegistry([api])


def from_settings(settings: Settings, host: PluginHost) -> ToolSet:
    """Return the plugin's tools. Operations that the allow-list excludes are not converted."""
    options = Options(
        spec=settings.spec,
        base_url=settings.base_url,
        credentials=settings.credentials,
        headers=settings.headers,
        operations=settings.operations,
        token_url=settings.token_url,
        scopes=settings.scopes,
        http_settings=http_settings_of(settings),
    )
    if options.spec_url:
        host.keep_secret(urllib.parse.urlsplit(options.spec_url).query)
    try:
        api, problems = _build(options, is_allowed=host.wants)
    except SettingError as error:
        raise host.settings_error(str(error)) from None
    for problem in problems:
        host.report(problem.text, missing=problem.missing_tool)
    return api


class _Problem(NamedTuple):
    """A warning about the spec, and the name of the tool that is missing because of it, if any."""

    text: str
    missing_tool: str | None = None


class _Api(ToolSet):
    """The tools of one API, which share its connections."""

    def __init__(self, tools: list[Tool], client: toolcrib_http.ApiClient) -> None:
        self._tools = tools
        self._client = client

    def tools(self) -> list[Tool]:
        return self._tools

    async def aclose(self) -> None:
        await self._client.aclose()


def _build(options: Options, is_allowed: Callable[[str], bool]) -> tuple[_Api, list[_Problem]]:
    """Return the API's tools, and the warnings about its spec."""
    check_options(options)
    label = label_of(options)
    try:
        document = load_document(options)
        operations = list_operations(document)
        security = Security(document, operations, options.credentials, options.token_url_for)
    except SpecError as error:
        raise ToolcribError(f"{label} cannot be used: {error}.") from None
    if options.operations is not None:
        operations = select(operations, options.operations)

    client = make_client(options)
    reserved = security.reserved | {
        (each.location, each.name) for each in header_injections(options.fixed_headers)
    }
    tokens = Tokens(client, options.scopes)
    connection = Connection(client, tokens, options.headers, reserved, security.secrets)
    schemas = Schemas(document)
    permission_for = functools.cache(client.check)

    def convert(operation: Operation) -> Tool:
        if operation.flaw:
            raise SpecError(operation.flaw)
        server = options.base_url or _server_in_spec(operation, document, options)
        endpoint = read_endpoint(
            operation,
            server.strip(),
            document,
            schemas,
            reserved,
            requires_headers=not callable(options.headers),
        )
        descriptor = describe(operation, endpoint, schemas)
        permission = permission_for(operation.method, server)
        access = security.credentials_for(operation)
        return operation_tool(descriptor, endpoint, permission, access, connection)

    tools = []
    problems = []
    for operation in operations:
        if not is_allowed(operation.name):
            continue
        try:
            tools.append(convert(operation))
        except SettingError:
            raise
        except Exception as error:  # whatever is wrong with one operation, the others still work
            problems.append(_skipped_operation(operation, error, label))

    if options.operations is None and len(tools) > _MANY_TOOLS:
        advice = (
            f"{label} has {len(tools)} operations, and models choose poorly among so many tools. "
            'Choose some with `operations`, or use the finder plugin and set `operations` to ["*"].'
        )
        problems.append(_Problem(advice))
    elif not operations and options.operations is None:
        problems.append(_Problem(f"{label} has no operations to call."))
    return _Api(tools, client), problems


def _server_in_spec(operation: Operation, document: Document, options: Options) -> str:
    """Return the absolute URL of the server that the spec names for an operation."""
    server = server_of(operation, document)
    url = urllib.parse.urljoin(options.spec_base_url, server)
    if is_http_url(url) and not re.search("[{?#]", url):  # "{" is a variable with no default
        return url
    if operation.fields.get("servers") or operation.shared.get("servers"):
        raise SpecError(f'its server "{server:.200}" is not a whole HTTP URL, so it needs base_url')
    raise SettingError(
        f'base_url: it is needed, as the spec\'s server "{server:.200}" is not a whole HTTP URL.'
    )


def _skipped_operation(operation: Operation, error: Exception, label: str) -> _Problem:
    """Return the warning for an operation that could not be converted."""
    if isinstance(error, ToolcribError):
        cause = str(error).removeprefix(f'Tool "{operation.name}": ').rstrip(".")
    else:
        cause = f"it cannot be read ({type(error).__name__}: {error})"
    names = dict.fromkeys(filter(None, [operation.id, f"{operation.method} {operation.path}"]))
    names.pop(operation.name, None)
    text = f"{label} has a flaw, so {operation.name} ({', '.join(names)}) is left out: {cause}."
    if not text.isprintable():  # the spec must not be able to control a terminal
        text = text.encode("unicode_escape").decode()
    return _Problem(text, operation.name)
