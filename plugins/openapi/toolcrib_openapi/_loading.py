"""Getting the spec: from a dict, a file or a URL."""

import os
import urllib.parse
from collections.abc import Mapping
from pathlib import Path

from toolcrib import ToolError, run_sync
from toolcrib_openapi._calling.injections import header_injections
from toolcrib_openapi._errors import SpecError
from toolcrib_openapi._options import Options, is_same_origin, make_client
from toolcrib_openapi._spec.document import Document
from toolcrib_openapi._spec.files import MAX_BYTES, parse, read_file


def load_document(options: Options) -> Document:
    """Return the spec, or raise `SpecError`."""
    if isinstance(options.spec, Mapping):
        return Document(dict(options.spec))
    if url := options.spec_url:
        return Document(parse(run_sync(_download(url, options)), "it"), url=url)
    path = Path(options.spec).expanduser()
    return Document(read_file(path, "it"), path=path)


def label_of(options: Options) -> str:
    """Return the spec's name for messages. A URL's query is left out, as it may contain a key."""
    if isinstance(options.spec, Mapping):
        return "The spec"
    name = options.spec_url.partition("?")[0] if options.spec_url else os.fspath(options.spec)
    return f"The spec {name:.300}"


async def _download(url: str, options: Options) -> str:
    is_at_api_origin = options.base_url and is_same_origin(url, options.base_url)
    headers = header_injections(options.fixed_headers if is_at_api_origin else {})
    secrets = [secret for header in headers for secret in header.secrets]
    client = make_client(options, max_bytes=MAX_BYTES)
    try:
        result = await client.send(
            "GET",
            url,
            headers={header.name: header.value for header in headers},
            secrets=[*secrets, urllib.parse.urlsplit(url).query],
            redact_body=False,
        )
    except ToolError as error:
        raise SpecError(str(error).rstrip(".")) from None
    finally:
        await client.aclose()
    if not result.ok or result.value["status"] != 200 or result.value["truncated"]:
        heading = result.content.partition("\n\n")[0].replace("\n", "; ")
        raise SpecError(f"it could not be downloaded ({heading})")
    if not isinstance(result.value["body"], str):
        raise SpecError("it is not text")
    return result.value["body"]
