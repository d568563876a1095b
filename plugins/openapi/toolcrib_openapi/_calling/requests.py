"""Building a request from a model's arguments and the configured credentials and headers."""

import contextlib
import re
import urllib.parse
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from toolcrib_openapi._calling.injections import Injection
from toolcrib_openapi._calling.payloads import encode_body
from toolcrib_openapi._calling.styles import (
    as_json,
    as_pairs,
    as_string,
    escape_for,
    percent_encode,
)
from toolcrib_openapi._spec.endpoints import Endpoint
from toolcrib_openapi._spec.parameters import PLACEHOLDER, Parameter, ParameterKey

_MAX_URL_LENGTH = 60_000  # httpx takes 65,536 characters, and a credential may still be added
_SAFE_IN_A_PATH = "/%:@!$&'()*+,;="


class DraftRequest(NamedTuple):
    """A request being built. Its query and cookies are lists of encoded `name=value` pairs."""

    location: str
    query: list[str]
    headers: dict[str, str]
    cookies: list[str]
    body: bytes | None

    @property
    def url(self) -> str:
        return f"{self.location}?{'&'.join(self.query)}" if self.query else self.location

    @property
    def all_headers(self) -> dict[str, str]:
        return self.headers | {"cookie": "; ".join(self.cookies)} if self.cookies else self.headers

    def with_injections(self, injections: Iterable[Injection]) -> "DraftRequest":
        """Return the request with credentials and headers. They replace the model's own."""
        query = list(self.query)
        headers = dict(self.headers)
        cookies = list(self.cookies)
        for location, name, value, _ in injections:
            if location == "query":
                query.append(f"{percent_encode(name)}={percent_encode(value)}")
            elif location == "cookie":
                cookies = [pair for pair in cookies if not pair.startswith(f"{name}=")]
                cookies.append(f"{name}={value}")
            elif name != "content-type" or name not in self.headers:  # the body decides its type
                headers[name] = value
        return self._replace(query=query, headers=headers, cookies=cookies)


def build_request(
    endpoint: Endpoint, arguments: Mapping[str, Any], reserved: Collection[ParameterKey]
) -> DraftRequest:
    """Return the request for a call, without its credentials.

    Args:
        endpoint: The operation.
        arguments: The model's arguments. Null counts as an omitted parameter.
        reserved: The parameters that credentials or configured headers fill.

    Raises:
        ValueError: An argument fits the schema, but cannot be sent. The text is for the model.
    """
    known = {parameter.argument for parameter in endpoint.parameters}
    if unknown := arguments.keys() - known - ({"body"} if endpoint.body else set()):
        raise ValueError(f"{min(unknown):.80}: there is no such parameter")

    taken = {
        *reserved,
        *((parameter.location, parameter.name) for parameter in endpoint.parameters),
    }
    taken |= {("query", pair.partition("=")[0]) for pair in endpoint.fixed_query}
    in_path = {}
    headers = {"accept": endpoint.accept}
    pairs: dict[str, list[str]] = {"query": list(endpoint.fixed_query), "cookie": []}
    for parameter in endpoint.parameters:
        value = arguments.get(parameter.argument)
        if value is None:
            continue
        value = as_json(value) if parameter.is_json else value
        with _naming_argument(parameter.argument):
            if parameter.location == "path":
                in_path[parameter.name] = _path_value(parameter, value)
            elif parameter.location == "header":
                headers[parameter.name] = as_string(parameter.name, value, parameter.style, str)
            else:
                pairs[parameter.location] += _as_pairs(parameter, value, taken)

    data = None
    if (body := endpoint.body) and "body" in arguments:
        is_omitted = arguments["body"] is None and not (body.is_required and body.kind == "json")
        if not is_omitted:
            with _naming_argument("body"):
                _, data, media_type = encode_body(arguments["body"], body)
            if media_type:
                headers["content-type"] = media_type

    path = "/".join(_fill_segment(segment, in_path) for segment in endpoint.path.split("/"))
    request = DraftRequest(endpoint.server + path, pairs["query"], headers, pairs["cookie"], data)
    if len(request.url) > _MAX_URL_LENGTH:
        raise ValueError(f"the URL would have over {_MAX_URL_LENGTH:,} characters")
    return request


@contextlib.contextmanager
def _naming_argument(argument: str) -> Iterator[None]:
    """Put the argument's name before the message of a `ValueError`."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{argument}: {error}") from None


def _path_value(parameter: Parameter, value: Any) -> str:
    text = as_string(parameter.name, value, parameter.style, percent_encode)
    # Some proxies decode %2F, and then resolve the path.
    if ".." in re.split(r"[/\\]", urllib.parse.unquote(text)):
        raise ValueError('a value in the path cannot be "..", or have it between slashes')
    return text


def _as_pairs(parameter: Parameter, value: Any, taken: Collection[ParameterKey]) -> list[str]:
    """Return the `name=value` pairs for a query parameter or a cookie.

    The keys of an exploded object become names, so they must not be those of other parameters.
    """
    pairs = as_pairs(parameter.name, value, parameter.style, escape_for(parameter.style))
    for name in (urllib.parse.unquote(key) for key, _ in pairs):
        if name != parameter.name and (parameter.location, name) in taken:
            raise ValueError(f'its key "{name}" is the name of another parameter')
    return [f"{key}={text}" for key, text in pairs]


def _fill_segment(template: str, values: Mapping[str, str]) -> str:
    """Return one segment of the path, with its placeholders filled in.

    An empty value or a dot segment is refused, because it would address a different resource.
    """
    parts = PLACEHOLDER.split(template)  # literal text and names, in turn
    names = parts[1::2]
    parts[::2] = [urllib.parse.quote(text, safe=_SAFE_IN_A_PATH) for text in parts[::2]]
    parts[1::2] = [values.get(name, "") for name in names]
    segment = "".join(parts)
    if names and (segment in (".", "..") or not all(parts[1::2])):
        raise ValueError(f'{", ".join(names)}: a value in the path cannot be empty, "." or ".."')
    return segment
