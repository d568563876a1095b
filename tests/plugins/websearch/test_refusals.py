"""Each refusal reports its true cause, and no part of a reply is lost silently."""

import itertools
import json

import pytest

from toolcrib import Executor
from toolcrib.testing import assemble

HIT = {"title": "T", "url": "https://a.test/", "content": "S"}
CONTACT = {"contact": "ada@a.test"}
KEY = {"api_key": "k3y-hunter2"}
AT_ONCE = {"Retry-After": 0}


@pytest.fixture
def search(serve):
    """Search on a server that sends `replies` in turn, and then repeats the last.

    A reply is (status, headers, body), or a function of the request that returns one.
    The requests are in `search.requests`.
    """

    def search(backend, *replies, max_results=1, max_output=20_000, login="", **settings):
        script = itertools.chain(replies, itertools.repeat(replies[-1]))

        def answer(request):
            search.requests.append(request)
            reply = next(script)
            status, headers, body = reply(request) if callable(reply) else reply
            return status, headers, (body if isinstance(body, str) else json.dumps(body)).encode()

        settings |= {"backend": backend, "url": serve(answer).replace("//", f"//{login}")}
        executor = Executor(assemble("toolcrib_websearch", settings), max_output=max_output)
        return executor.call_sync("web_search", {"query": "tide", "max_results": max_results})

    search.requests = []
    return search


def brave_error(status, code, limit="50, 0", remaining="0, 0", reset="0, 1419704"):
    """The defaults are those of a plan with no monthly quota."""
    values = {"Limit": limit, "Remaining": remaining, "Reset": reset}
    headers = {f"X-RateLimit-{name}": value for name, value in values.items()}
    return status, headers, {"type": "ErrorResponse", "error": {"status": status, "code": code}}


def no_results(*failed_engines):
    return 200, {}, {"results": [], "unresponsive_engines": failed_engines}


@pytest.mark.parametrize(
    "reply",
    [
        (429, {"Retry-After": 39}, "<html>Wikimedia Error"),
        (403, {}, "Please set a user-agent and respect our robot policy."),
        (503, {"Retry-After": 39}, ""),
        (200, AT_ONCE, {"error": {"code": "ratelimited"}}),
    ],
)
def test_wikipedia_names_contact_if_it_is_unset(search, reply):
    result = search("wikipedia", reply)
    assert result.error == "failed"
    assert 'set "contact"' in result.content
    assert 'set "contact"' not in search("wikipedia", reply, **CONTACT).content


def test_searxng_accepts_our_headers_with_its_limiter_on(search):
    def limiter(request):
        headers = request.headers
        is_accepted = (
            "text/html" in headers["Accept"]
            and "gzip" in headers["Accept-Encoding"]
            and headers["Accept-Language"]
        )
        return (200, {}, {"results": [HIT]}) if is_accepted else (429, {}, "Too Many Requests")

    assert search("searxng", limiter).ok
    assert search.requests[0].headers["User-Agent"].startswith("toolcrib-websearch/")


@pytest.mark.parametrize(
    "reply",
    [(429, {}, "Too Many Requests"), (429, {}, "IP is on BLOCKLIST"), (302, {"Location": "/"}, "")],
)
def test_searxng_limiter_is_named_and_not_retried(search, reply):
    result = search("searxng", reply)
    assert "pass_ip" in result.content
    assert reply[2] in result.content
    assert (result.error, len(search.requests)) == ("failed", 1)


def test_no_results_with_a_suspended_engine_is_no_error(search):
    result = search("searxng", no_results(["brave", "Suspended: too many requests"]))
    assert (result.ok, result.value, len(search.requests)) == (True, [], 1)
    assert result.content.startswith("No results")
    assert "brave (Suspended: too many requests)" in result.content


def test_a_later_page_reports_only_engines_that_failed_just_now(search):
    first = 200, {}, {"results": [HIT]}
    result = search("searxng", first, no_results(["a", "Suspended: CAPTCHA"]), max_results=5)
    assert result.content.endswith("Snippet: S")
    result = search("searxng", first, no_results(["a", "timeout"]), max_results=5)
    assert (result.ok, len(result.value)) == (True, 1)
    assert "a (timeout)" in result.content


def test_brave_monthly_limit_of_zero_means_none(search):
    found = 200, {}, {"web": {"results": [HIT]}}
    assert search("brave", brave_error(429, "RATE_LIMITED"), found, **KEY).ok
    assert len(search.requests) == 2


@pytest.mark.parametrize(
    ("backend", "settings", "reply", "words"),
    [
        ("brave", KEY, brave_error(429, "QUOTA_LIMITED"), "monthly quota is used up. Tell"),
        ("brave", KEY, brave_error(429, "RATE_LIMITED", "1, 2000", "1, 0"), "renewed in 17 days"),
        ("brave", KEY, brave_error(429, "USAGE_LIMIT_EXCEEDED"), "spending limit"),
        ("brave", KEY, brave_error(402, "CREDIT_EXHAUSTED"), "out of credit"),
        ("brave", KEY, brave_error(400, "OPTION_NOT_IN_PLAN"), "the key's plan"),
        ("brave", KEY, brave_error(503, "INTERNAL"), "outage"),
        ("tavily", KEY, (433, {}, {"detail": {"error": "pay-as-you-go"}}), "spending limit"),
        ("tavily", KEY, (403, {}, {"detail": {"error": "Disabled"}}), "denied access"),
        ("tavily", {}, (401, {}, {"detail": {"error": "Unauthorized"}}), "set api_key"),
        ("searxng", {}, no_results(["a", "CAPTCHA"]), "engines failed: a (CAPTCHA)"),
        ("searxng", {}, (401, {}, "<html>"), "user name and password (HTTP 401)."),
        ("searxng", {}, (404, {}, "<html>"), "check the setting url"),
        ("searxng", {}, (407, {}, "<html>"), "the proxy wants a password"),
        ("searxng", {}, (301, {"Location": "https://a.test/search?q=a"}, ""), "a.test/search ("),
        ("wikipedia", CONTACT, (403, {}, "Your address\nis blocked."), "Your address is blocked."),
    ],
)
def test_what_is_no_rate_limit_does_not_read_as_one(search, backend, settings, reply, words):
    result = search(backend, reply, **settings)
    assert (result.error, len(search.requests)) == ("failed", 1)
    assert words in result.content
    assert "rate limit" not in result.content


def test_tavily_without_a_key_names_api_key(search):
    result = search("tavily", (429, {}, {"error": {"retry_after_seconds": 36000}}))
    assert "in 10 hours" in result.content
    assert "api_key" in result.content


def test_a_busy_wikipedia_is_tried_again(search):
    result = search("wikipedia", (200, AT_ONCE, {"error": {"code": "cirrussearch-too-busy-error"}}))
    assert "too busy" in result.content
    assert len(search.requests) == 3


def test_a_quoted_authorization_header_is_hidden(search):
    def echo(request):
        return 401, {}, f"Wrong: {request.headers['Authorization']}"

    assert "Wrong: Basic ***)" in search("searxng", echo, login="ada:hunter2@").content


def test_only_the_executor_cuts_text(search):
    text = "tide " * 1000 + "end"
    reply = 200, {}, {"results": [HIT | {"title": text, "content": text}]}
    assert search("searxng", reply).content.count(text) == 2
    assert text in search("searxng", (400, {}, {"error": text})).content

    result = search("searxng", reply, max_output=500)
    assert len(result.content) < 1000
    assert result.value[0].snippet == text


def test_fewer_results_than_asked_for_are_explained(search):
    numbers = itertools.count()

    def hits(count):
        urls = [f"https://a.test/{next(numbers)}" for _ in range(count)]
        return 200, {}, {"results": [HIT | {"url": url} for url in urls]}

    assert "at most 20 results" in search("tavily", hits(20), max_results=30).content
    assert "There may be more" not in search("tavily", hits(20), max_results=20).content
    assert "only 10 pages" in search("searxng", lambda _: hits(1), max_results=30).content
