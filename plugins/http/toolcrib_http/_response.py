"""A response as text for a model."""

import email.message
import re
import zlib
from collections.abc import Callable

import attrs
import httpx
import webencodings

from toolcrib import ToolResult
from toolcrib_http._html import readable
from toolcrib_http._request import Request

_REDIRECTS = (301, 302, 303, 307, 308)
_WORTH_SHOWING = ("location", "link", "retry-after", "allow", "content-range", "www-authenticate")
_MOST_LAYERS = 4
# As in a browser, other words mean no coding: servers put charsets there.
_CODINGS = {"gzip", "x-gzip", "deflate"}
_OTHER_CODINGS = {"br", "zstd", "compress", "x-compress"}
_BINARY = re.compile(r"(image|audio|video|font)/(?!svg)|application/(pdf|zip|gzip)")
_DECLARED = re.compile(
    rb"""<(?:meta[^<>]*charset|\?xml[^<>]*encoding)\s*=\s*["']?([\w.:-]+)""", re.I
)


@attrs.define
class Response:
    status: int
    headers: httpx.Headers
    limit: int
    raw: bytearray = attrs.Factory(bytearray)
    cut: str = ""  # why the body is not whole

    @property
    def location(self) -> str | None:
        """Where a redirect leads."""
        return self.headers.get("location") if self.status in _REDIRECTS else None


def present(
    response: Response, request: Request, was_moved: bool, hide: Callable[[str], str]
) -> ToolResult:
    headers = {name: hide(v) for name, v in response.headers.items() if name != "set-cookie"}
    url = hide(str(request.url))
    body = hide(_body(response, request, hide))
    lines = [f"Status: {response.status}"]
    if was_moved:
        lines.append(f"URL: {url}")
    shown = [name for name in headers if request.method == "HEAD" or name in _WORTH_SHOWING]
    lines += [f"{name.title()}: {headers[name]}" for name in shown]
    if response.cut:
        lines.append(f"Truncated: {response.cut}. For more, try a Range header or a narrower URL.")
    head = hide("\n".join(lines))
    facts = {"status": response.status, "url": url, "truncated": bool(response.cut)}
    return ToolResult(
        f"{head}\n\n{body}" if body else head,
        value=facts | {"headers": headers, "body": body},
        metadata=facts,
    )


def _body(response: Response, request: Request, hide: Callable[[str], str]) -> str:
    if not response.raw:
        return ""
    try:
        data = _decompressed(response)
    except (zlib.error, ValueError):
        coding = hide(response.headers["content-encoding"])
        return f"[A body that cannot be unpacked as {coding:.80}.]"
    header = email.message.Message()
    header["content-type"] = response.headers.get("content-type", "application/octet-stream")
    kind, charset = header.get_content_type(), header.get_content_charset("")
    binary = f"[Binary content: {kind}, {'over ' if response.cut else ''}{len(data):,} bytes.]"
    if _BINARY.match(kind):
        return binary
    is_unstated = "content-type" not in response.headers
    is_html = kind in ("text/html", "application/xhtml+xml") or (
        is_unstated and re.match(rb"\s*<(!doctype html|html)", data[:1024], re.IGNORECASE)
    )
    declared = _DECLARED.search(data[:4096]) if is_html or kind.endswith("xml") else None
    # What declares itself in ASCII cannot be UTF-16, whatever it says.
    inner = declared[1].decode().lower().replace("utf-16", "utf-8") if declared else ""
    label = webencodings.lookup(charset) or webencodings.lookup(inner) or _default_encoding(data)
    text, encoding = webencodings.decode(data, label)  # a byte order mark overrides the label
    is_utf16 = encoding.name.startswith("utf-16") or charset.startswith("utf-16")
    if not is_utf16 and re.search(rb"[\0-\6]", data[:1024]):
        return binary
    text = hide(text)
    # Some APIs send JSON as text/html, and markup in its strings is not the page's.
    if not is_html or re.match(r'\s*(\[\s*)?[{\[]\s*"', text):
        return text
    return readable(text, str(request.url), response.limit) or "[A page with no text.]"


def _default_encoding(data: bytes) -> str:
    """Return UTF-8, unless most non-ASCII characters would then be invalid.

    A statistical detector would misread some short bodies that are valid UTF-8.
    """
    text = data.decode(errors="replace")
    non_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return "windows-1252" if text.count("\N{REPLACEMENT CHARACTER}") > non_ascii / 2 else "utf-8"


def _decompressed(response: Response) -> bytes:
    """Each layer is held to the limit, so that a small body cannot grow past it."""
    codings = response.headers.get_list("content-encoding", split_commas=True)
    codings = [coding.lower() for coding in codings if coding.lower() in _CODINGS | _OTHER_CODINGS]
    if len(codings) > _MOST_LAYERS or {*codings} - _CODINGS:
        raise ValueError
    data, limit = bytes(response.raw), response.limit
    for coding in [*reversed(codings), None]:
        if len(data) > limit:
            data, response.cut = data[:limit], f"the body is over the limit of {limit:,} bytes"
        if coding:
            data, is_whole = _inflated(data, coding, limit + 1)
            response.cut = response.cut or ("" if is_whole else "the body ends too early")
    return data


def _inflated(data: bytes, coding: str, room: int) -> tuple[bytes, bool]:
    # Servers send deflate both with and without zlib's header.
    is_bare = coding == "deflate" and (int.from_bytes(data[:2]) % 31 or data[:1] > b"\x78")
    plain = b""
    for _ in range(1000):  # gzip may have several members
        inflater = zlib.decompressobj(-15 if is_bare else 32 + 15)
        plain += inflater.decompress(data, room - len(plain))
        data = inflater.unused_data
        if len(plain) >= room or not data.startswith(b"\x1f\x8b"):
            return plain, inflater.eof
    return plain, False
