"""Requests and responses, against httpbin and small servers."""

import asyncio
import gzip
import itertools
import json
import time
import tracemalloc
import zlib

import pytest

from toolcrib import Executor, discover


def echoed(result):
    assert result.content.startswith("Status: 200\n"), result.content
    return json.loads(result.value["body"])


@pytest.mark.parametrize("method", ["get", "Post", "PUT", "patch", "DELETE"])
def test_methods(fetch, httpbin, method):
    reply = echoed(fetch(f"{httpbin.url}/anything?q=é x#part", method))
    assert (reply["method"], reply["args"]) == (method.upper(), {"q": "é x"})


def test_head_shows_the_headers_but_no_cookie(fetch, httpbin):
    content = fetch(f"{httpbin.url}/response-headers?Set-Cookie=a&ETag=b", "HEAD").content
    assert ("Etag: b" in content, "Cookie" in content) == (True, False)


@pytest.mark.parametrize("headers", [{"X-Count": "5"}, '{"x-count": 5, "Content-Length": "9"}'])
@pytest.mark.parametrize("body", [{"a": ["é"]}, '{"a": ["é"]}'])
def test_headers_and_json(fetch, httpbin, headers, body):
    reply = echoed(fetch(f"{httpbin.url}/post", "POST", headers=headers, body=body))
    assert (reply["headers"]["X-Count"], reply["json"]) == ("5", {"a": ["é"]})
    assert reply["headers"]["Content-Type"] == "application/json"


def test_text_forms_and_a_login(fetch, httpbin):
    assert echoed(fetch(f"{httpbin.url}/put", "PUT", body="é"))["data"] == "é"
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert echoed(fetch(f"{httpbin.url}/put", "PUT", headers=form, body="a=1"))["form"] == {
        "a": "1"
    }
    assert echoed(fetch(httpbin.url.replace("//", "//u:p@") + "/basic-auth/u/p"))["authenticated"]


@pytest.mark.parametrize(
    "arguments",
    [
        {"method": "TRACE"},
        {"headers": "Accept: */*"},
        {"headers": "[1]"},
        {"headers": {"A": "b\r\nC: d"}},
        {"headers": {"A b": "c"}},
        {"headers": {"Host": "other"}},
        {"headers": {"X-HTTP-Method-Override": "DELETE"}},
    ],
)
def test_bad_arguments(fetch, httpbin, arguments):
    assert fetch(httpbin.url, **arguments).error == "invalid_arguments"


@pytest.mark.parametrize(
    "url",
    [
        "file:///etc/passwd",
        "a.test/x",
        "http://",
        "http://a:99999",
        "http://[",
        "http://a..b",
        "\0",
    ],
)
def test_bad_urls(client, url):
    assert "is not an HTTP URL" in client(hosts=None)(url).content


def test_statuses_and_kinds_of_body(fetch, httpbin, serve):
    result = fetch(f"{httpbin.url}/status/418")
    assert (result.ok, result.content[:11], "teapot" in result.content) == (1, "Status: 418", 1)
    assert "[Binary content: image/png, 8,090 bytes.]" in fetch(f"{httpbin.url}/image/png").content
    assert "# Herman Melville - Moby-Dick\n\nAvailing" in fetch(f"{httpbin.url}/html").content
    assert echoed(fetch(f"{httpbin.url}/gzip"))["gzipped"]
    assert echoed(fetch(f"{httpbin.url}/deflate"))["deflated"]
    assert "cannot be unpacked as br" in fetch(f"{httpbin.url}/brotli").content
    text = '{"b":1.0,  "a":"<b>\\u00e9</b>"}'
    for kind in ("application/json", "text/html"):
        url = serve(lambda _, kind=kind: (200, {"Content-Type": kind}, text.encode()))
        assert fetch(url).content == f"Status: 200\n\n{text}"


@pytest.mark.parametrize(
    ("kind", "data", "text"),
    [
        ("text/plain; charset=ISO-8859-1", "Grüße €".encode("cp1252"), "Grüße €"),
        ("text/plain", "Grüße".encode("cp1252"), "Grüße"),
        ("text/plain; charset=latin1", "Grüße".encode("utf-16"), "Grüße"),
        ("text/html", '<meta charset="shift_jis">日本'.encode("shift_jis"), "日本"),
        ("text/html; charset=utf-8", '<meta charset="koi8-r">é'.encode(), "é"),
        ("text/plain; charset=hex", "é".encode(), "é"),
        ("text/plain; charset=utf-7", b"+AOk-", "+AOk-"),
        ("application/json", '\ufeff"é"'.encode(), '"é"'),
    ],
)
def test_charsets(fetch, serve, kind, data, text):
    assert fetch(serve(lambda _: (200, {"Content-Type": kind}, data))).value["body"] == text


def page(fetch, serve, markup):
    url = serve(lambda _: (200, {"Content-Type": "text/html"}, markup.encode()))
    return fetch(f"{url}/a/b").value["body"].replace(url, "SITE")


def test_html_becomes_text_with_links(fetch, serve):
    markup = """<!doctype html><title>Tides</title><style>p {}</style><![if x]>
        <h2>High <i>water</i></h2><script>alert("<p>")</script>
        <p>See <a href="../oban?x=1&amp;y=2">the
           table</a>, <a href="javascript:x()">this</a> &amp; <a href="/e"></a>more.<br>Next
        <ol><li>one<ul><li><p>inner</ul><li><a href=c><img alt=map></a></ol>
        <table><tr><th>A<th>B<th>C<tr><td>1<td><td>3</table><pre>a\n  b</pre>Q&A"""
    assert page(fetch, serve, markup).split("\n") == [
        *("Tides", "", "## High water", ""),
        *("See [the table](SITE/oban?x=1&y=2), this & more.", "Next", ""),
        *("1. one", "  - inner", "2. [map](SITE/a/c)", ""),
        *("| A | B | C", "| 1 | | 3", "", "```", "a", "  b", "```", "", "Q&A"),
    ]


@pytest.mark.parametrize("unit", ["<div>", "<a ", "<!--", "<ul><li>", "&#1", "<svg>", "</", "<td>"])
def test_hostile_html_is_survived(fetch, serve, unit):
    assert page(fetch, serve, "<p>start</p>" + unit * 100_000).startswith("start")


def bomb(layers):
    packer = zlib.compressobj(wbits=31)
    data = b"".join([*(packer.compress(b"a" * 10**6) for _ in range(200)), packer.flush()])
    return gzip.compress(data) if layers == 2 else data


@pytest.mark.parametrize("layers", [0, 1, 2])
def test_the_size_limit_holds_on_decoded_bytes(client, serve, layers):
    body = bomb(layers) if layers else itertools.repeat(b"a" * 4096)
    url = serve(lambda _: (200, {"Content-Encoding": ", ".join(["gzip"] * layers)}, body))
    fetch = client(max_bytes=300_000)
    fetch(serve(lambda _: (200, {}, b"warm")))
    tracemalloc.start()
    result = fetch(url)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (result.value["body"], peak < 20e6) == ("a" * 300_000, True)
    assert "Truncated: the body is over the limit of 300,000 bytes" in result.content


def test_odd_but_real_compression(fetch, serve):
    bodies = {
        "gzip": gzip.compress(b"a") + gzip.compress(b"b"),
        "deflate": zlib.compress(b"ab")[2:-4],
    }
    url = serve(lambda r: (200, {"Content-Encoding": r.path[1:]}, bodies[r.path[1:]]))
    assert [fetch(f"{url}/{name}").content for name in bodies] == ["Status: 200\n\nab"] * 2


def test_the_time_limit_is_on_the_whole(client, serve):
    def answer(request):
        if request.path == "/drip":
            return 200, {}, (time.sleep(0.05) or b"." for _ in itertools.count())
        time.sleep(0.2)
        return 302, {"Location": request.path + "x"}, b""

    fetch, url = client(timeout=0.6), serve(answer)
    result = fetch(f"{url}/drip")
    assert ("time limit" in result.content, result.value["body"][0]) == (True, ".")
    assert fetch(f"{url}/hop").error == "timeout"


def test_a_body_that_breaks_off_says_so(fetch, serve):
    url = serve(lambda _: (200, {"Content-Length": 9, "Connection": "close"}, b"half"))
    assert "Truncated: the connection broke" in fetch(url).content


def test_connections_are_reused_and_survive_a_change_of_loop(serve):
    ports = []
    url = serve(lambda request: ports.append(request.client_address[1]) or (200, {}, b"x"))
    arguments = {"method": "GET", "url": url}

    async def twice():
        return [(await executor.call("http_request", arguments)).ok for _ in range(2)]

    with Executor(discover(["http"], settings={"http": {"hosts": ["127.0.0.1"]}})) as executor:
        assert asyncio.run(twice()) + asyncio.run(twice()) == [True] * 4
        assert all(executor.call_sync("http_request", arguments).ok for _ in range(2))
    assert (ports[::2] == ports[1::2], len(set(ports))) == (True, 3)


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ('<a href="/?a=1&region=2&copy=3">x</a>', "[x](SITE/?a=1&region=2&copy=3)"),
        ("10<sup>3</sup> at <del>5</del> 4<s></s>", "10^3 at ~~5~~ 4"),
        ("<table><tr><td><p>a</p></td><td><p>b</p></td><tr><td>c<td>d", "| a | b\n| c | d"),
        ("<ol start=7><li>a</ol><!-->b", "7. a\n\nb"),
        ('<meta http-equiv=Refresh content="0; url=/b">', "[This page moves on to SITE/b]"),
        ("<script>render()</script>", "[A page with no text.]"),
        ('[\n {\n  "a": "<b>"}]', '[\n {\n  "a": "<b>"}]'),
    ],
)
def test_html_keeps_its_meaning(fetch, serve, markup, text):
    assert page(fetch, serve, markup) == text


def test_a_form(fetch, httpbin):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    result = fetch(f"{httpbin.url}/post", "POST", headers=headers, body={"a": ["&", 2], "b": True})
    assert echoed(result)["form"] == {"a": ["&", "2"], "b": "true"}


def test_a_request_that_may_have_arrived_is_told_apart(fetch, serve):
    def hang_up(request):
        raise ConnectionResetError

    assert "may still have received the request" in fetch(serve(hang_up), "POST").content


def test_a_charset_in_content_encoding_is_ignored(fetch, serve):
    url = serve(lambda _: (200, {"Content-Encoding": "UTF-8"}, b"tea"))
    assert fetch(url).value["body"] == "tea"


def test_only_secrets_are_hidden(client, serve):
    headers = {"X-Key": "hunter2", "X-Api-Version": "2022-11-28"}
    url = serve(lambda _: (200, {}, b"hunter2 2022-11-28"))
    assert client(secret_headers={"127.0.0.1": headers})(url).value["body"] == "*** 2022-11-28"
