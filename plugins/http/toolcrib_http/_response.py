"""A raw response, and how its body is decompressed and decoded."""

import codecs
import email.message
import re
import zlib
from typing import Literal

import attrs
import httpx
import webencodings

_REDIRECTS = (301, 302, 303, 307, 308)
_MAX_CODINGS = 4
_MAX_GZIP_MEMBERS = 1000
# Values of zlib's `wbits`.
_RAW_DEFLATE = -zlib.MAX_WBITS
_ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS
# As in a browser, any other word in Content-Encoding is ignored. Servers put charsets there.
_CODINGS = {"gzip", "x-gzip", "deflate"}
_UNSUPPORTED_CODINGS = {"br", "zstd", "compress", "x-compress"}
_BINARY_TYPE = re.compile(r"(image|audio|video|font)/(?!svg)|application/(zip|gzip)")
_DECLARED_CHARSET = re.compile(
    rb"""<(?:meta[^<>]*charset|\?xml[^<>]*encoding)\s*=\s*["']?([\w.:-]+)""", re.I
)


@attrs.define
class Response:
    """A response whose body may still be arriving.

    Attributes:
        limit: How many bytes of the body are read, before and after decompression.
        truncation: Why the body did not arrive completely, or an empty string.
    """

    status: int
    headers: httpx.Headers
    limit: int
    raw: bytearray = attrs.Factory(bytearray)
    truncation: str = ""

    @property
    def location(self) -> str | None:
        """Where a redirect leads."""
        return self.headers.get("location") if self.status in _REDIRECTS else None

    @property
    def over_limit(self) -> str:
        """The `truncation` message for a body that is over the limit."""
        return f"the body is over the limit of {self.limit:,} bytes"


@attrs.frozen
class Body:
    """A decompressed body.

    Attributes:
        data: The bytes that were read.
        text: The decoded text, if the kind is `text` or `html`.
        truncation: Why this is not the whole body, or an empty string.
    """

    kind: Literal["text", "html", "pdf", "binary"]
    media_type: str
    data: bytes
    text: str
    truncation: str


def read_body(response: Response) -> Body:
    """Decompress a body, and find its kind and its charset as a browser does.

    Raises:
        ValueError: The body cannot be decompressed.
    """
    data, truncation = _decompress(response) if response.raw else (b"", response.truncation)
    header = email.message.Message()
    header["content-type"] = response.headers.get("content-type", "application/octet-stream")
    media_type = header.get_content_type()
    charset = header.get_content_charset("")
    if not data:
        return Body("text", media_type, data, "", truncation)
    if media_type == "application/pdf" or re.match(rb"%PDF-\d", data):
        return Body("pdf", media_type, data, "", truncation)
    if _BINARY_TYPE.match(media_type):
        return Body("binary", media_type, data, "", truncation)

    if "content-type" in response.headers:
        is_html = media_type in ("text/html", "application/xhtml+xml")
    else:
        is_html = bool(re.match(rb"\s*<(!doctype html|html)", data[:1024], re.IGNORECASE))
    declared = _declared_charset(data) if is_html or media_type.endswith("xml") else ""
    label = webencodings.lookup(charset) or webencodings.lookup(declared)
    label = label or _default_encoding(data, is_truncated=bool(truncation))
    text, encoding = webencodings.decode(data, label)  # a byte order mark overrides the label
    is_utf16 = encoding.name.startswith("utf-16") or charset.startswith("utf-16")
    if not is_utf16 and re.search(rb"[\0-\6]", data[:1024]):
        return Body("binary", media_type, data, "", truncation)
    if truncation and encoding.name == "utf-8":
        # If the last character is incomplete, leave it for the next Range request.
        data = data[: codecs.utf_8_decode(data, "replace", False)[1]]
        text, _ = webencodings.decode(data, encoding)
    # Some APIs send JSON as text/html, and markup in its strings is not the page's.
    is_json = re.match(r'\s*(\[\s*)?[{\[]\s*"', text)
    return Body("html" if is_html and not is_json else "text", media_type, data, text, truncation)


def _declared_charset(data: bytes) -> str:
    match = _DECLARED_CHARSET.search(data[:4096])
    # A document that declares its charset in ASCII cannot be UTF-16, whatever it says.
    return match[1].decode().lower().replace("utf-16", "utf-8") if match else ""


def _default_encoding(data: bytes, is_truncated: bool) -> str:
    """Return UTF-8, unless most non-ASCII characters would then be invalid.

    A statistical detector would misread some short bodies that are valid UTF-8.
    """
    text, _ = codecs.utf_8_decode(data, "replace", not is_truncated)  # a cut may split a character
    non_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return "windows-1252" if text.count("\N{REPLACEMENT CHARACTER}") > non_ascii / 2 else "utf-8"


def _decompress(response: Response) -> tuple[bytes, str]:
    """Return the body and why it is cut. The limit holds for each layer of compression."""
    words = response.headers.get_list("content-encoding", split_commas=True)
    codings = [word.lower() for word in words if word.lower() in _CODINGS | _UNSUPPORTED_CODINGS]
    if len(codings) > _MAX_CODINGS or not _CODINGS.issuperset(codings):
        raise ValueError("unsupported Content-Encoding")
    limit = response.limit
    data = bytes(response.raw)
    truncation = response.over_limit if len(data) > limit else response.truncation
    for coding in reversed(codings):
        try:
            data, is_whole = _inflate(data[:limit], coding, limit + 1)
        except zlib.error as error:
            raise ValueError(error) from None
        if len(data) > limit:
            truncation = response.over_limit
        elif not is_whole and not truncation:
            truncation = "the body ends too early"
    return data[:limit], truncation


def _inflate(data: bytes, coding: str, max_length: int) -> tuple[bytes, bool]:
    """Return up to `max_length` decompressed bytes, and whether the stream came to its end."""
    # Servers send deflate both with and without zlib's header, which is two bytes that are a
    # multiple of 31 and start with at most 0x78.
    has_no_header = coding == "deflate" and (int.from_bytes(data[:2]) % 31 or data[:1] > b"\x78")
    plain = b""
    for _ in range(_MAX_GZIP_MEMBERS):
        inflater = zlib.decompressobj(_RAW_DEFLATE if has_no_header else _ZLIB_OR_GZIP)
        plain += inflater.decompress(data, max_length - len(plain))
        data = inflater.unused_data
        if len(plain) >= max_length or not data.startswith(b"\x1f\x8b"):
            return plain, inflater.eof
    return plain, False
