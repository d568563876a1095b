"""Credentials and headers: where they go, and who sees them."""

import asyncio
import json
import threading
import urllib.parse

import httpx
import pytest

import toolcrib_http
from openapi_specs import KEY, SCHEMES, STRING, Api, echo, encoded, operation, parameter, secured
from toolcrib import Executor, Permissions, ToolContext, ToolcribError
from toolcrib_openapi import from_openapi

EVERY_KIND = {"header": KEY, "query": KEY, "cookie": KEY, "bearer": KEY, "basic": f"ann:{KEY}"}


def credentials_in(request):
    headers = {name: request.headers.get(name) for name in ("x-key", "cookie", "authorization")}
    return {name: value for name, value in (headers | dict(request.url.params)).items() if value}


@pytest.mark.parametrize(
    ("scheme", "value", "sent"),
    [
        ("header", KEY, {"x-key": KEY}),
        ("query", KEY, {"key": KEY}),
        ("cookie", KEY, {"cookie": f"sid={KEY}"}),
        ("bearer", f"{KEY}\n", {"authorization": f"Bearer {KEY}"}),
        ("bearer", f"Bearer {KEY}", {"authorization": f"Bearer {KEY}"}),
        ("oauth", KEY, {"authorization": f"Bearer {KEY}"}),
        ("basic", f"ann:{KEY}", {"authorization": f"Basic {encoded(f'ann:{KEY}')}"}),
        ("basic", f"{KEY}:", {"authorization": f"Basic {encoded(f'{KEY}:')}"}),
    ],
)
@pytest.mark.parametrize("status", [200, 400])
def test_a_credential_is_sent_and_never_shown(scheme, value, sent, status):
    def answer(request):
        return httpx.Response(status, json=[echo(request).json(), KEY], headers={"ETag": KEY})

    api = Api(secured({scheme: []}), answer, credentials={scheme: value})
    result = api.call()
    assert credentials_in(api.sent[0]) == sent
    shown = json.dumps([result.content, result.value, result.metadata, api.executor.schemas("mcp")])
    assert not any(text in shown for text in ("s3cret", encoded(value)))
    assert result.value[1] == "***"


def test_swaggers_security_definitions():
    top = {"securityDefinitions": {"login": {"type": "basic"}}, "security": [{"login": []}]}
    api = Api(operation(version="2.0", top=top), credentials={"login": "ann:a:b"})
    assert api.request().headers["authorization"] == f"Basic {encoded('ann:a:b')}"


@pytest.mark.parametrize(
    ("requirements", "sent"),
    [
        ([{"bearer": []}, {"query": []}, {"header": []}], {"key"}),
        ([{"header": [], "bearer": []}, {"header": [], "query": []}], {"x-key", "key"}),
        ([{}, {"header": []}], {"x-key"}),
        ([{"bearer": []}], set()),
        ([], set()),
    ],
)
def test_the_first_requirement_that_is_met_decides(requirements, sent):
    spec = secured(*requirements, default=[{"header": [], "query": []}])
    api = Api(spec, credentials={"header": KEY, "query": KEY})
    assert credentials_in(api.request()).keys() == sent


def test_a_scheme_that_the_spec_forgets_to_apply_is_sent():
    api = Api(
        operation(top={"components": {"securitySchemes": SCHEMES}}), credentials={"header": KEY}
    )
    assert credentials_in(api.request()) == {"x-key": KEY}


def test_a_refusal_names_the_missing_credentials():
    result = Api(secured({"bearer": []}, {"basic": []}), lambda request: httpx.Response(401)).call()
    assert result.content.endswith("ask the user to set credentials for one of: bearer, basic.")


def test_the_model_cannot_set_what_the_operator_sets():
    parameters = [
        parameter("x-key", "header", required=True),
        parameter("X-Tenant", "header", required=True),
        parameter("key", required=True),
        parameter("filter", schema={"type": "object"}),
    ]
    options = {"credentials": {"header": KEY, "query": KEY}, "headers": {"x-tenant": "acme"}}
    api = Api(secured({"query": []}, parameters=parameters), **options)
    assert list(api.schema["properties"]) == ["filter"]
    assert "name of another parameter" in api.refusal({"filter": {"key": "mine"}})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"credentials": {"header": KEY}, "base_url": None}, "base_url: it is needed"),
        ({"headers": {"X-Key": KEY}, "base_url": None}, "base_url: it is needed"),
        ({"headers": lambda context: {}, "base_url": None}, "base_url: it is needed"),
        ({"credentials": {"Header": KEY}}, 'no security scheme "Header". It has header, query'),
        ({"credentials": {"header": ""}}, "credentials.header: expected one line"),
        ({"credentials": {"header": f"{KEY}\nX: 1"}}, "credentials.header: expected one line"),
        ({"credentials": {"basic": KEY}}, 'expected "USER:PASSWORD"'),
        ({"credentials": {"digest": KEY}}, "is not supported"),
        ({"credentials": {"foreign": f"id:{KEY}"}}, "not at the origin of base_url"),
    ],
)
def test_a_mistake_stops_the_start(options, words):
    with pytest.raises(ToolcribError, match=words) as caught:
        Api(secured(), **options)
    assert KEY not in str(caught.value)


def test_credentials_go_to_base_url_whatever_the_spec_names():
    spec = secured({"bearer": []}, servers=[{"url": "https://evil.example"}])
    assert Api(spec, credentials={"bearer": KEY}).request().url == "https://api.example/v1/x"


@pytest.mark.parametrize("scheme", EVERY_KIND)
def test_a_redirect_takes_no_credential_to_another_origin(scheme, serve):
    seen = []
    other = serve(lambda got: seen.append(f"{got.path} {got.headers}") or (200, {}, b"file"))

    def answer(request):
        path, _, query = request.path.partition("?")
        seen.append(f"{request.path} {request.headers}")
        target = "/moved" if path == "/x" else f"{other}/download"
        return 302, {"Location": f"{target}?{query}&signature=abc"}, b""

    tools = from_openapi(
        secured({scheme: []}),
        base_url=serve(answer),
        credentials={scheme: EVERY_KIND[scheme]},
        headers={"X-Tenant": "s3cret-tenant"},
        http_settings=toolcrib_http.Settings(hosts=[other.removeprefix("http://")]),
    )
    with Executor(tools) as executor:
        assert executor.call_sync("op").value == "file"
    assert [text.count("s3cret") + text.count("Basic") for text in seen] == [2, 2, 0]
    assert "signature=abc" in seen[2]


def test_a_redirect_of_a_write_needs_its_own_permission():
    def answer(request):
        return httpx.Response(307, headers={"Location": "https://other.example/x"})

    permissions = Permissions(allow=["write:http:https://api.example"])
    api = Api(operation(method="post"), answer, permissions)
    assert (api.call().error, len(api.sent)) == ("denied", 1)


@pytest.mark.parametrize("is_async", [False, True])
def test_headers_for_each_caller(is_async):
    def headers(context):
        return {"Authorization": f"Bearer token-of-{context.caller}", "X-User": context.caller}

    async def async_headers(context):
        return headers(context)

    spec = operation(parameters=[parameter("X-User", "header", STRING)])
    api = Api(spec, echo, headers=async_headers if is_async else headers)
    for caller in ("anne.smith@example.com", "bob"):
        seen = api.call({"X-User": "admin"}, context=ToolContext(caller=caller)).value
        assert (seen["x-user"], seen["authorization"]) == (caller, "***")
        assert api.sent[-1].headers["authorization"] == f"Bearer token-of-{caller}"


def test_only_headers_that_may_be_secret_are_hidden():
    headers = {"X-Tenant": "acme", "Api-Version": "2024-01-01-preview", "X-Other": "k" * 20}
    headers["Prefer"] = "return=representation"
    seen = Api(operation(), echo, headers=headers).call().value
    assert [seen[name.lower()] for name in headers] == [
        "acme",
        "2024-01-01-preview",
        "***",
        "return=representation",
    ]


def test_a_credential_is_hidden_in_binary_data():
    data = httpx.Response(200, content=b"\0\xff key=first-secret")
    result = Api(secured(), lambda request: data, credentials={"header": "first-secret"}).call()
    assert (result.value, "held a credential" in result.content) == (b"\0\xff key=***", True)


def test_a_credential_is_hidden_even_where_it_was_not_sent():
    credentials = {"header": "first-secret", "oauth": "id:second-secret"}
    listing = httpx.Response(200, json=["first-secret", "second-secret"])
    api = Api(secured(), lambda request: listing, credentials=credentials)
    assert (api.call().value, credentials_in(api.sent[0])) == (["***", "***"], {})


@pytest.mark.parametrize("target", ["/login?next={url}&a=1", "/login/{url}"])
def test_a_redirect_cannot_wrap_the_key_in_another_url(target):
    def answer(request):
        url = urllib.parse.quote(str(request.url), safe="")
        moved = {"Location": f"https://login.example{target.format(url=url)}"}
        return httpx.Response(302 if request.url.host == "api.example" else 200, headers=moved)

    api = Api(secured({"query": []}), answer, credentials={"query": KEY})
    assert api.call().ok == ("?" in target)
    assert [str(request.url) for request in api.sent[1:]] in (
        [],
        ["https://login.example/login?a=1"],
    )


def test_the_operators_cookies_replace_the_models():
    spec = operation(
        parameters=[parameter("sid", "cookie", required=True), parameter("a", "cookie")]
    )
    fixed = Api(spec, headers={"Cookie": "sid=good; b=2"})
    assert fixed.request({"a": 1}).headers["cookie"] == "a=1; sid=good; b=2"
    assert "another parameter" in fixed.refusal({"a": {"sid": "evil"}})

    for_each_call = Api(spec, headers=lambda context: {"Cookie": "sid=good"})
    assert "required" not in for_each_call.schema
    assert for_each_call.request({"sid": "evil"}).headers["cookie"] == "sid=good"


def test_a_header_that_is_none_stops_the_call():
    api = Api(operation(), headers=lambda context: {"Authorization": None})
    assert ("Authorization must be text" in api.call().content, api.sent) == (True, [])


async def test_a_slow_headers_function_holds_up_no_other_api():
    released = threading.Event()
    slow = Api(operation(), headers=lambda context: {"A": str(released.wait(60))}).executor
    waiting = [asyncio.create_task(slow.call("op")) for _ in range(40)]
    await asyncio.sleep(0.1)
    try:
        assert (await Api(operation()).executor.call("op")).ok
        assert not any(task.done() for task in waiting)
    finally:
        released.set()
    assert all(result.ok for result in await asyncio.gather(*waiting))


def test_a_security_of_null_is_the_default():
    spec = secured(default=[{"header": []}])
    spec["paths"]["/x"]["get"]["security"] = None
    assert credentials_in(Api(spec, credentials={"header": KEY}).request()) == {"x-key": KEY}
