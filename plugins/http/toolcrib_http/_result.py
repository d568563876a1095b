"""Turning a response into a result: a heading of a few lines, a blank line, and the body."""

import asyncio
import re

import attrs

from toolcrib import ToolError, ToolResult, read_pdf
from toolcrib_http._html.views import page_text
from toolcrib_http._request import Request
from toolcrib_http._response import Body, Response, read_body
from toolcrib_http._secrets import Secrets

_SHOWN_HEADERS = ("location", "link", "retry-after", "allow", "content-range", "www-authenticate")
_PARTIAL_CONTENT = 206

# The view that `ApiClient` uses: HTML is not converted, and binary data is kept.
DATA_VIEW = "data"


@attrs.frozen
class _Text:
    """A body as text.

    Attributes:
        whole: All of it, for programs.
        shown: What the model receives instead of `whole`, if that differs.
        note: A line for the heading, which says what the model receives.
        truncation: Why the text ends early and how to get the rest, or an empty string.
    """

    whole: str
    shown: str | None = None
    note: str = ""
    truncation: str = ""


async def build_result(
    response: Response, request: Request, first: Request, view: str, secrets: Secrets
) -> ToolResult:
    """Return the result for the response to `request`, which `first` may have redirected to.

    The view is one of `http_request`'s, or `DATA_VIEW`.
    """
    try:
        body = await asyncio.to_thread(read_body, response)
    except ValueError:
        coding = secrets.hide(response.headers["content-encoding"])
        problem = f"[A body that cannot be unpacked as {coding:.80}.]"
        body = Body("text", "", b"", problem, response.truncation)

    # To get the whole page, the model would have to send the request again. Only a GET is safe to
    # repeat. An error page or a part of a page has no main content.
    is_document = 200 <= response.status < 300 and response.status != _PARTIAL_CONTENT
    if view == "main" and not (first.method == "GET" and is_document):
        view = "page"
    body_secrets = secrets if request.redacts_body else Secrets({}, ())
    text = await _as_text(body, view, str(request.url), response.limit, body_secrets)

    headers = {
        name: secrets.hide(value)
        for name, value in response.headers.items()
        if name != "set-cookie"
    }
    url = secrets.hide(str(request.url))
    lines = [f"Status: {response.status}"]
    if request is not first:
        lines.append(f"URL: {url}")
    for name, value in headers.items():
        if request.method == "HEAD" or name in _SHOWN_HEADERS:
            lines.append(f"{name.title()}: {value}")
    if body.truncation:
        advice = _how_to_get_the_rest(body, response, first, view)
        lines.append(f"Truncated: {body.truncation}. {advice}")
    elif text.truncation:
        lines.append(f"Truncated: {text.truncation}")
    if text.note:
        lines.append(text.note)
    content: str | bytes = text.whole
    if view == DATA_VIEW and body.kind in ("binary", "pdf"):
        content = await asyncio.to_thread(body_secrets.hide_in_bytes, body.data)
        if content != body.data:
            lines.append("Note: the data held a credential, which has been replaced by ***.")

    heading = secrets.hide("\n".join(lines))
    shown = text.whole if text.shown is None else text.shown
    metadata = {
        "status": response.status,
        "url": url,
        "truncated": bool(body.truncation or text.truncation),
    }
    if view == DATA_VIEW:
        metadata["redirected"] = request is not first
    return ToolResult(
        f"{heading}\n\n{shown}" if shown else heading,
        value=metadata | {"headers": headers, "body": content},
        metadata=metadata,
    )


async def _as_text(body: Body, view: str, url: str, limit: int, secrets: Secrets) -> _Text:
    if body.kind == "binary":
        return _Text(_describe(body))
    if body.kind == "pdf":
        text = await _pdf_text(body, limit)
    elif body.kind == "html" and view == DATA_VIEW:
        text = _Text(await asyncio.to_thread(secrets.hide_in_markup, body.text))
    elif body.kind == "html":
        markup = await asyncio.to_thread(secrets.hide_in_markup, body.text)
        page = await page_text(markup, view, url, limit)
        text = _Text(page.whole, page.shown, page.note)
    else:
        text = _Text(body.text)
    # For HTML this is a second pass, which finds a secret that was split by tags.
    whole = await asyncio.to_thread(secrets.hide, text.whole)
    shown = text.shown and await asyncio.to_thread(secrets.hide, text.shown)
    return attrs.evolve(text, whole=whole, shown=shown)


async def _pdf_text(body: Body, limit: int) -> _Text:
    if body.truncation:  # PDFium might repair the fragment, and then miscount the pages.
        return _Text(f"{_describe(body)} The text of a PDF cannot be read from a part of it.")
    try:
        pdf = await read_pdf(body.data, max_characters=limit)
    except ToolError as error:  # The request itself succeeded, so don't report a failure.
        return _Text(f"{_describe(body)} {error}")
    if not pdf.stopped_at:
        return _Text(str(pdf))
    if sum(map(len, pdf.pages.values())) >= limit:
        advice = "ask the user to raise the setting max_bytes"
    else:
        advice = "look for the document in parts or as HTML"
    return _Text(
        str(pdf), truncation=f"the PDF was read up to {pdf.stopped_at}. For the rest, {advice}."
    )


def _describe(body: Body) -> str:
    size = f"over {len(body.data):,}" if body.truncation else f"{len(body.data):,}"
    return f"[Binary content: {body.media_type}, {size} bytes.]"


def _how_to_get_the_rest(body: Body, response: Response, first: Request, view: str) -> str:
    if first.method != "GET":
        return f"The server has received the {first.method}, so do not repeat it to get the rest."
    if body.truncation == response.over_limit:
        otherwise = "ask the user to raise the setting max_bytes"
    else:
        otherwise = "try again later"
    if view == DATA_VIEW:  # the model cannot add a Range header
        return f"Request less, or {otherwise}."
    ignores_ranges = response.headers.get("accept-ranges") == "none" or (
        "range" in first.headers and response.status != _PARTIAL_CONTENT
    )
    offers_ranges = (
        response.status == _PARTIAL_CONTENT
        or "bytes" in response.headers.get("accept-ranges", "").lower()
    )
    if body.kind in ("pdf", "binary") or not body.data:
        return f"To get all of it, {otherwise}."
    if ignores_ranges:
        return f"This server does not send parts. Request less, or {otherwise}."
    if not offers_ranges:
        return f"This server does not say that it sends parts. Request less, or {otherwise}."
    start = re.match(r"bytes (\d{1,18})-", response.headers.get("content-range", ""))
    offset = len(body.data) + (int(start[1]) if start else 0)
    headers = f'{{"Range": "bytes={offset}-"}}'
    return f"For the rest, repeat the request with headers={headers}, or {otherwise}."
