"""Names, selection, servers and the arguments of `from_openapi`."""

import json

import httpx
import pytest

from openapi_specs import (
    Api,
    operation,
    ref,
    spec_of,
    with_body,
)
from toolcrib import Executor, ToolcribError
from toolcrib_openapi import from_openapi


def test_names():
    ids = (
        "repoGet",
        "getHTTPStatus",
        "listIDs",
        "repos/get-content",
        "Users.List",
        "a__b",
        "repo_get",
    )
    paths = {"/pets/{petId}": {"get": {}}, "x-note": "not a path"}
    paths |= {f"/{n}": {"get": {"operationId": each}} for n, each in enumerate(ids)}
    assert Api(spec_of(paths)).tools.names == [
        *("get_pets_pet_id", "repo_get", "get_http_status", "list_ids", "repos_get_content"),
        *("users_list", "a__b", "repo_get_2"),
    ]
    assert Api(spec_of(paths), operations=["GET /6"]).tools.names == ["repo_get_2"]


TRACKER = spec_of({
    "/repos": {"get": {"operationId": "repoGetAll"}, "post": {"operationId": "repoCreate"}},
    "/user/keys": {"get": {"operationId": "listKeys"}, "put": {"operationId": "addKey"}},
    "/issues": {"get": {"operationId": "listIssues", "tags": ["Issue"]}},
    "/flawed": {"post": {"parameters": [ref("Missing")]}},
})  # fmt: skip


@pytest.mark.parametrize(
    ("patterns", "names"),
    [
        (["tag:issue", "repo_get*", "GET /user/*"], ["repo_get_all", "list_keys", "list_issues"]),
        (["repoCreate"], ["repo_create"]),
        (["* /user/keys"], ["list_keys", "add_key"]),
        ([], []),
    ],
)
def test_only_the_wanted_operations_are_converted(patterns, names, caplog):
    assert (Api(TRACKER, operations=patterns).tools.names, caplog.messages) == (names, [])


def test_a_pattern_that_matches_nothing_is_an_error():
    with pytest.raises(
        ToolcribError, match=r'"tag:isue" matches no operation\. Did you mean "tag:Issue"'
    ):
        Api(TRACKER, operations=["repo*", "tag:isue"])


def test_many_operations_bring_advice(caplog):
    spec = spec_of({f"/{n}": {"get": {}} for n in range(41)})
    Api(spec, operations=["*"])
    assert not caplog.messages
    assert len(Api(spec).tools.names) == 41
    assert "`operations`, or use the finder" in caplog.text


VARIABLES = {"url": "https://{name}.example/v2/", "variables": {"name": {"default": "eu"}}}


@pytest.mark.parametrize(
    ("spec", "url"),
    [
        (operation(top={"servers": [VARIABLES]}), "https://eu.example/v2/x"),
        (
            operation(top={"servers": [VARIABLES]}, servers=[{"url": "https://up.example"}]),
            "https://up.example/x",
        ),
        (
            operation(version="2.0", top={"host": "a.example", "basePath": "/b"}),
            "https://a.example/b/x",
        ),
        (
            operation(version="2.0", top={"host": "a.example", "schemes": ["http"]}),
            "http://a.example/x",
        ),
        (operation(top={"servers": [{"url": "/api"}]}), "http://localhost/api/x"),
    ],
)
def test_servers(spec, url):
    assert Api(spec, base_url=None).request().url == url
    assert Api(spec, base_url="https://mine.example/a/").request().url == "https://mine.example/a/x"


def test_a_spec_without_a_server_needs_base_url():
    with pytest.raises(ToolcribError, match="base_url: it is needed"):
        from_openapi(operation())


def test_a_downloaded_spec_may_use_its_own_host_but_no_other_private_one(serve):
    reached = []
    other = serve(lambda request: reached.append(request) or (200, {}, b""))
    spec = spec_of({"/own": {"get": {}}, "/other": {"get": {"servers": [{"url": other}]}}})
    url = serve(lambda request: (200, {}, json.dumps(spec).encode()))
    with Executor(from_openapi(f"{url}/openapi.json")) as executor:
        assert executor.call_sync("get_own").value == spec
        assert "is refused" in executor.call_sync("get_other").content
    assert not reached


def test_a_private_address_in_a_spec_does_not_reach_a_transport():
    api = Api(operation(top={"servers": [{"url": "http://10.0.0.1"}]}), base_url=None)
    assert ("is refused" in api.call().content, api.sent) == (True, [])


def test_a_failed_download_does_not_show_the_key_in_its_url():
    with pytest.raises(ToolcribError, match="Status: 404") as caught:
        Api("https://api.example/spec?key=hunter2", lambda request: httpx.Response(404))
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"base_url": "api.example"}, "base_url: expected a URL"),
        ({"base_url": "https://ann:hunter2@api.example"}, "base_url: a login belongs in"),
        ({"base_url": "https://api.example?key=hunter2"}, "base_url: it cannot have a query"),
        ({"operations": "op"}, "operations: expected a list"),
        ({"headers": {"X-Key": "hunter2\nX: 1"}}, "headers: the header 'X-Key'"),
        ({"transport": httpx.HTTPTransport()}, "must be an async httpx transport"),
    ],
)
def test_a_wrong_argument(options, words):
    with pytest.raises(ToolcribError, match=words) as caught:
        Api(with_body({}), **options)
    assert "hunter2" not in str(caught.value)


def test_the_query_of_the_specs_url_does_not_change_the_spec():
    url = "https://api.example/spec?format=openapi&group=public"
    api = Api(url, lambda request: httpx.Response(200, json=operation("/public")))
    assert api.target() == "/public"
