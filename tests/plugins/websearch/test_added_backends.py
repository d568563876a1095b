"""A separate distribution adds a back end."""

import asyncio
import json
import sys
import urllib.parse
from pathlib import Path

import pytest

from toolcrib import Executor, Permissions, ToolcribError, discover
from toolcrib.testing import assemble
from toolcrib_websearch import SearchBackend, SearchResult, Settings, WebSearch

ACME = """
    import httpx
    from toolcrib_websearch import SearchBackend, SearchResult

    @attrs.frozen
    class Settings:
        token: str = attrs.field(default="", repr=False)

    class Acme(SearchBackend):
        name = "Acme"
        description = "Search Acme."

        def __init__(self, url, key):
            if not key:
                raise NeedsSettingsError('needs the setting "api_key" for Acme')
            self.url, self._key = url, key

        async def search(self, query, max_results, language):
            async with httpx.AsyncClient(trust_env=False) as client:
                params = {"q": query, "n": max_results, "l": language, "key": self._key}
                response = await client.get(self.url, params=params)
            if response.status_code == 401:
                raise ToolError(response.text)
            return [SearchResult(*hit) for hit in response.raise_for_status().json()]

    toolcrib_requires = hookimpl(lambda: ["websearch"])
    toolcrib_settings = hookimpl(lambda: Settings)

    @hookimpl
    def toolcrib_websearch_backends(settings):
        return {"acme": lambda search: Acme(search.url, settings.token or search.api_key)}
"""


@pytest.fixture
def acme(install, serve):
    """The settings of websearch for a service that repeats what it was asked."""

    def answer(request):
        asked = dict(urllib.parse.parse_qsl(request.path.partition("?")[2]))
        if asked["q"].isdigit():
            return int(asked["q"]), {}, f"Bad key {asked['key']}.".encode()
        title = "{q} {n} {l}".format(**asked)
        hits = [(title, f"https://a.test/{n // 2}", "one\nURL: two") for n in range(10)]
        return 200, {}, json.dumps(hits).encode()

    install("acme", ACME)
    return {"backend": "acme", "url": serve(answer) + "/find", "api_key": "search-key"}


def search(registry, query, deny=(), **arguments):
    executor = Executor(registry, permissions=Permissions(deny=deny))
    return executor.call_sync("web_search", {"query": query, **arguments})


@pytest.mark.parametrize("allow", [["websearch", "acme"], ["acme", "websearch"]])
def test_the_added_back_end_is_chosen_by_name(acme, allow):
    registry = discover(allow, settings={"websearch": acme})
    assert registry["web_search"].description.startswith("Search Acme. It gives")
    assert search(registry, " a\nb ", max_results=2, language="pt_BR").value == [
        SearchResult("a b 2 pt-br", f"https://a.test/{n}", "one URL: two") for n in range(2)
    ]
    assert (
        search(registry, "a", [f"read:http:{acme['url'].removesuffix('/find')}"]).error == "denied"
    )
    assert search(registry, "a", ["read:http:https://a.test"]).ok


@pytest.mark.parametrize("own", [{}, {"token": "acme-key"}])
def test_errors_hide_the_key_of_either_plugin(acme, caplog, own):
    registry = discover(["websearch", "acme"], settings={"websearch": acme, "acme": own})
    assert search(registry, "401").content == "Acme failed: Bad key ***."
    assert "key=***" in search(registry, "500").content
    assert "-key" not in caplog.text


def test_the_command_line(acme, cli):
    variables = {f"TOOLCRIB_WEBSEARCH_{key.upper()}": value for key, value in acme.items()}
    process = cli(
        "call", "web_search", "query=tide", "--allow=websearch,acme", "--yes", **variables
    )
    assert process.stdout.startswith("Title: tide 5 en\n")


def test_a_back_end_that_is_not_allowed_is_not_imported(acme):
    with pytest.raises(ToolcribError, match=r"backend: expected one of .* installed, allowed"):
        discover(["websearch"], settings={"websearch": acme})
    assert "test_plugin_0" not in sys.modules


def test_a_wrong_name_is_an_error_even_with_no_allow_list(acme):
    with pytest.raises(ToolcribError, match=r'expected one of "searxng", .*"duckduckgo", "acme"'):
        discover(settings={"websearch": {"backend": "acne"}})


def test_a_name_that_two_plugins_add_is_an_error(acme):
    settings = {"websearch": acme, "twin": {"use": "acme"}}
    with pytest.raises(ToolcribError, match='2 plugins add "acme"'):
        discover(["websearch", "acme", "twin"], settings=settings)


def test_a_built_in_name_cannot_be_taken_over(install):
    install("thief", "toolcrib_websearch_backends = hookimpl(lambda: {'wikipedia': None})")
    assert "only Wikipedia" in discover(["thief", "websearch"])["web_search"].description


def test_a_back_end_may_need_a_setting(acme, caplog):
    assert not discover(["websearch", "ac*"], settings={"websearch": acme | {"api_key": None}})
    assert 'needs the setting "api_key" for Acme' in caplog.text


def test_its_author_can_test_it(acme):
    assert search(assemble("test_plugin_0", others={"websearch": acme}), "tide").ok


def backend(**attributes):
    async def find(*_):
        return [SearchResult("T", "https://a.test/", "S")]

    defaults = {"name": "Mine", "url": "https://a.test", "search": find}
    return type("Mine", (SearchBackend,), defaults | attributes)()


def test_without_discovery():
    assert search([WebSearch(backend=backend())], "a").value[0].title == "T"
    with pytest.raises(ToolcribError, match="backend must be one of"):
        WebSearch(Settings(backend="mine"))


def test_the_timeout_applies():
    hanging = backend(search=_never)
    assert (
        "within 0.05 seconds"
        in search([WebSearch(Settings(timeout=0.05), backend=hanging)], "a").content
    )


async def _never(*_):
    await asyncio.Event().wait()


@pytest.mark.parametrize(
    ("attributes", "words"),
    [({"name": None}, "a name"), ({"url": "a.test"}, "a url"), ({"search": print}, "async def")],
)
def test_a_faulty_back_end_is_refused_at_start_up(attributes, words):
    with pytest.raises(ToolcribError, match=words):
        WebSearch(backend=backend(**attributes))


def test_websearch_can_be_checked_and_described_with_an_added_back_end(acme, cli):
    table = "".join(f'{key} = "{value}"\n' for key, value in acme.items())
    Path("toolcrib.toml").write_text(f'allow = ["websearch", "acme"]\n[plugins.websearch]\n{table}')
    assert cli("check", "websearch").returncode == 0
    assert "web_search" in cli("plugins", "websearch", "--import").stdout


def test_a_faulty_factory_is_not_blamed_on_websearch(install):
    install("odd", 'toolcrib_websearch_backends = hookimpl(lambda: {"odd": 3})')
    with pytest.raises(ToolcribError, match='factory of "odd", which another plugin adds'):
        discover(["websearch", "odd"], settings={"websearch": {"backend": "odd"}})
