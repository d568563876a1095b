"""PDFs, long bodies, and the way to the rest of a body that was cut."""

import gzip
import json
import re

import pytest

from pdfs import make_pdf

PDF = make_pdf("High water", "The key is hunter2")


@pytest.mark.parametrize("kind", ["application/pdf", "application/octet-stream"])
def test_a_pdf_is_read_by_page(client, serve, kind):
    fetch = client(secret_headers={"127.0.0.1": {"X-Key": "hunter2"}})
    result = fetch(serve(lambda _: (200, {"Content-Type": kind}, PDF)))
    text = "[Page 1 of 2]\nHigh water\n\n[Page 2 of 2]\nThe key is ***"
    assert (result.content, result.value["body"]) == (f"Status: 200\n\n{text}", text)


def test_a_pdf_that_is_cut_off_says_so(client, serve):
    url = serve(lambda _: (200, {"Content-Type": "application/pdf"}, PDF))
    result = client(max_bytes=len(PDF) - 10)(url)
    assert result.value["truncated"]
    assert "raise the setting max_bytes" in result.content
    assert "cannot be read from a part" in result.content


def test_a_pdf_with_more_text_than_the_limit_says_so(client, serve):
    pdf = make_pdf(*["\n".join(["tide " * 20] * 50)] * 3)
    result = client(max_bytes=len(pdf))(serve(lambda _: (200, {}, pdf)))
    assert result.value["truncated"]
    assert "Stopped after page 1 of 3" in result.content


def test_a_damaged_pdf_keeps_the_status(fetch, serve):
    result = fetch(serve(lambda _: (201, {"Content-Type": "application/pdf"}, b"junk")), "POST")
    assert (result.ok, result.value["status"]) == (True, 201)
    assert "damaged" in result.content


@pytest.mark.parametrize("is_compressed", [False, True])
def test_following_the_advice_gives_the_whole_body(client, serve, is_compressed):
    text = "".join(f"{number}€€ " for number in range(100))
    data = text.encode()

    def answer(request):
        packs = is_compressed and "gzip" in request.headers["Accept-Encoding"]
        body = gzip.compress(data) if packs else data
        headers = {"Content-Encoding": "gzip"} if packs else {}
        if not request.headers["Range"]:
            return 200, headers | {"Accept-Ranges": "bytes"}, body
        start = int(request.headers["Range"][6:-1])
        headers["Content-Range"] = f"bytes {start}-{len(body) - 1}/{len(body)}"
        return 206, headers, body[start:]

    fetch, url = client(max_bytes=302), serve(answer)
    results = [fetch(url)]
    while advice := re.search(r"headers=(\{.*\})", results[-1].content):
        results.append(fetch(url, headers=json.loads(advice[1])))
    assert "".join(result.value["body"] for result in results) == text
    assert "max_bytes" in results[0].content


def test_no_range_is_advised_unless_the_server_offers_it(client, serve):
    content = client(max_bytes=5)(serve(lambda _: (200, {}, b"0123456789"))).content
    assert "does not say that it sends parts" in content
    assert "max_bytes" in content
    assert "Range" not in content


def test_no_advice_is_given_that_would_fail_or_do_harm(client, serve):
    fetch, url = client(max_bytes=5), serve(lambda _: (200, {}, b"0123456789"))
    assert "does not send parts" in fetch(url, headers={"Range": "bytes=5-"}).content
    content = fetch(url, "POST").content
    assert "do not repeat it" in content
    assert "Range" not in content
