"""The hosted back ends, against local servers that follow their documented formats."""

import json
import time
import urllib.parse

import pytest

from toolcrib import Executor, Permissions, ToolcribError, discover
from toolcrib.testing import assemble
from toolcrib_websearch import SearchResult

KEY = "k3y-hunter2"
PATHS = {
    "searxng": "/search",
    "brave": "/res/v1/web/search",
    "tavily": "/search",
    "wikipedia": "/w/api.php",
}


def web_search(settings, query="tide", permissions=None, **arguments):
    executor = Executor(assemble("toolcrib_websearch", settings), permissions=permissions)
    return executor.call_sync("web_search", {"query": query} | arguments)


def page_of(backend, asked, total):
    def numbers(start, size):
        return range(int(start), min(int(start) + int(size), total))

    def hits(found, text):
        return [{"title": f"T {n}", "url": f"https://a.test/{n}", text: f"S\n{n}"} for n in found]

    if backend == "searxng":
        start = (int(asked["pageno"]) - 1) * 9  # pages overlap, as merged engines' do
        return {"results": hits(numbers(start, 10), "content"), "unresponsive_engines": []}
    if backend == "brave":
        assert int(asked["count"]) <= 20
        found = numbers(int(asked["offset"]) * int(asked["count"]), asked["count"])
        return {"web": {"results": hits(found, "description")}} if found else {"type": "search"}
    if backend == "tavily":
        assert asked["max_results"] <= 20
        return {"results": hits(numbers(0, asked["max_results"]), "content")}
    found = numbers(asked["sroffset"], asked["srlimit"])
    search = [
        {"title": f"T {n}", "snippet": f'<span class="searchmatch">S</span> {n}'} for n in found
    ]
    return {"query": {"search": search}} | ({"continue": {}} if found.stop < total else {})


@pytest.fixture
def engine(serve):
    """Settings for a server that gives `replies` first, then results; and its requests."""

    def engine(backend, *replies, total=60):
        def answer(request):
            url = urllib.parse.urlsplit(request.path)
            assert (url.path, request.command == "POST") == (PATHS[backend], backend == "tavily")
            request.asked = json.loads(request.body or "0") or dict(
                urllib.parse.parse_qsl(url.query)
            )
            seen.append(request)
            scripted = replies[len(seen) - 1] if len(seen) <= len(replies) else None
            status, headers, body = scripted or (200, {}, page_of(backend, request.asked, total))
            return status, headers, (body if isinstance(body, str) else json.dumps(body)).encode()

        seen = []
        key = {"api_key": KEY} if backend in ("brave", "tavily") else {}
        return {"backend": backend, "url": serve(answer)} | key, seen

    return engine


@pytest.mark.parametrize("backend", PATHS)
def test_results_paging_and_no_results(engine, backend):
    settings, seen = engine(backend)
    result = web_search(settings, "a&b=c #é", max_results=2)
    link = f"{settings['url']}/wiki/T_{{}}" if backend == "wikipedia" else "https://a.test/{}"
    assert result.value == [SearchResult(f"T {n}", link.format(n), f"S {n}") for n in (0, 1)]
    assert result.content.startswith(f"Title: T 0\nURL: {link.format(0)}\nSnippet: S 0\n\nTitle: ")
    assert (len(seen), "a&b=c #é" in seen[0].asked.values()) == (1, True)
    titles = [found.title for found in web_search(settings, max_results=25).value]
    assert titles == [f"T {n}" for n in range(20 if backend == "tavily" else 25)]
    assert len(web_search(engine(backend, total=3)[0]).value) == 3
    result = web_search(engine(backend, total=0)[0])
    assert (result.ok, result.value, result.content[:10]) == (True, [], "No results")


@pytest.mark.parametrize(
    ("backend", "reply", "words"),
    [
        ("brave", (422, {}, {"error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}}), "bad key"),
        ("brave", (422, {}, {"error": {"code": "VALIDATION", "detail": KEY}}), "VALIDATION"),
        (
            "brave",
            (429, {"X-RateLimit-Remaining": "1, 0", "X-RateLimit-Reset": "1, 900"}, {}),
            "rate limited. Search again in 900 seconds",
        ),
        ("brave", (302, {"Location": "/elsewhere"}, ""), "HTTP 302"),
        ("tavily", (401, {}, {"detail": {"error": "Unauthorized"}}), "bad key"),
        ("tavily", (432, {}, {"detail": {"error": "plan"}}), "rate limited"),
        ("tavily", (429, {}, {"error": {"retry_after_seconds": 60}}), "in 60 seconds"),
        ("searxng", (403, {}, "<html>"), "search.formats"),
        ("searxng", (200, {}, "<html>"), "no search results"),
        ("searxng", (200, {}, {"results": 1}), "unknown format"),
        ("searxng", (500, {}, {"error": "search error"}), "later"),
        (
            "searxng",
            (200, {}, {"results": [], "unresponsive_engines": [["a", "timeout"]]}),
            "engines",
        ),
        ("wikipedia", (200, {}, {"error": {"code": "x", "info": "too long"}}), "too long"),
        ("wikipedia", (503, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}, ""), "rate limited"),
    ],
)
def test_failures_are_told_apart(engine, backend, reply, words):
    settings, seen = engine(backend, reply)
    result = web_search(settings)
    assert (result.error, len(seen)) == ("failed", 1)
    assert (words in result.content, KEY in result.content) == (True, False), result.content


def test_backing_off_is_bounded(engine):
    challenge, limit = (202, {}, "<html>are you human?"), (429, {"Retry-After": 0}, "")
    settings, seen = engine("searxng", challenge, limit, total=0)
    assert (web_search(settings).content[:10], len(seen)) == ("No results", 3)
    settings, seen = engine("searxng", *[limit] * 9)
    assert ("rate limited" in web_search(settings).content, len(seen)) == (True, 3)


def test_a_later_page_that_fails_loses_nothing(engine):
    result = web_search(engine("searxng", None, (429, {"Retry-After": 99}, ""))[0], max_results=15)
    assert (result.ok, len(result.value), "rate limited" in result.content) == (True, 10, True)


def test_what_is_sent(engine):
    settings, seen = engine("brave")
    web_search(settings, language="ja")
    assert (seen[0].headers["X-Subscription-Token"], seen[0].asked["search_lang"]) == (KEY, "jp")
    settings, seen = engine("tavily")
    web_search(settings), web_search(settings | {"api_key": None})
    assert [request.headers["Authorization"] for request in seen] == [f"Bearer {KEY}", None]
    assert seen[1].headers["X-Tavily-Access-Mode"] == "keyless"
    settings, seen = engine("searxng")
    web_search(settings | {"backend": None, "contact": "a@b.test"}, "!! a!b :de", language="pt_br")
    assert (seen[0].asked["q"], seen[0].asked["language"]) == ('"!!" a!b ":de"', "pt-BR")
    assert seen[0].headers["User-Agent"].endswith("(a@b.test)")


def test_a_slow_server_meets_the_time_limit(serve):
    url = serve(lambda _: (200, {}, (time.sleep(0.05) or b" " for _ in range(999))))
    assert "within 0.3 seconds" in web_search({"url": url, "timeout": 0.3}).content


def test_with_no_settings_it_is_wikipedia_and_says_so():
    assert "only Wikipedia" in discover(["websearch"])["web_search"].description
    nothing = Permissions(deny=["*"])
    assert (
        "http:https://de.wikipedia.org " in web_search({}, "a", nothing, language="de-AT").content
    )
    assert web_search({}, "a", nothing, language="evil.test/").error == "invalid_arguments"


def test_missing_and_wrong_settings(cli):
    for backend, lacking in (("brave", '"api_key"'), ("searxng", '"url"')):
        listed = json.loads(cli("plugins", "--json", TOOLCRIB_WEBSEARCH_BACKEND=backend).stdout)
        [plugin] = [plugin for plugin in listed if plugin["name"] == "websearch"]
        assert (plugin["state"], lacking in plugin["detail"]) == ("needs settings", True)
    with pytest.raises(ToolcribError, match="set backend too"):
        web_search({"api_key": KEY})


def test_duckduckgo_through_the_real_scraper(serve, monkeypatch):
    from ddgs.engines import ENGINES

    def answer(request):
        form = dict(urllib.parse.parse_qsl(request.body.decode()))
        seen.append(form)
        hit = f'<div class="body"><h2>T</h2><a href="https://a.test/{len(seen)}">S</a></div>'
        return status, {}, ("<p>none" if form["q"] == "zzz" else hit).encode()

    seen, status, scraper = [], 200, ENGINES["text"]["duckduckgo"]
    monkeypatch.setitem(ENGINES, "text", {"duckduckgo": scraper})
    monkeypatch.setattr(scraper, "search_url", serve(answer))
    monkeypatch.setenv("NO_PROXY", "*")
    settings = {"backend": "duckduckgo"}
    result = web_search(settings, max_results=2, language="de")
    assert result.value == [SearchResult("T", f"https://a.test/{n}", "S") for n in (1, 2)]
    assert (seen[0]["l"], "s" in seen[1]) == ("de-de", True)
    assert web_search(settings, "zzz").content.startswith("No results")
    status = 202
    assert "rate limited" in web_search(settings).content


def test_a_password_in_the_url_is_sent_and_not_logged(engine, caplog):
    settings, seen = engine("searxng")
    settings["url"] = settings["url"].replace("//", "//ada:hunter2@")
    with caplog.at_level("INFO"):
        assert web_search(settings).ok
    assert seen[0].headers["Authorization"] == "Basic YWRhOmh1bnRlcjI="
    assert ("/search" in caplog.text, "hunter2" in caplog.text) == (True, False)
