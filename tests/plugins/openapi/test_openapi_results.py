"""What a call returns, and what it is allowed to do."""

import gzip
import time
from typing import Annotated, Literal

import fastapi
import httpx
import pydantic
import pytest

import toolcrib_http
from openapi_specs import INTEGER, Api, an_object, operation, spec_of
from toolcrib import Executor, Permissions
from toolcrib_openapi import from_openapi

PNG = b"\x89PNG\r\n\x1a\n\0\0"
JSON = {"Content-Type": "application/json"}


def answering(status=200, spec=None, **response):
    return Api(spec or operation(), lambda request: httpx.Response(status, **response))


@pytest.mark.parametrize(
    ("response", "value", "text"),
    [
        ({"json": [1, {"a": "é"}]}, [1, {"a": "é"}], '[1,{"a":"é"}]'),
        ({"json": 0}, 0, "0"),
        ({"text": "12"}, "12", "12"),
        ({"html": "<p>a</p>"}, "<p>a</p>", "<p>a</p>"),
        ({"content": b"{broken", "headers": JSON}, "{broken", "{broken"),
        (
            {"content": gzip.compress(b"[1]"), "headers": JSON | {"Content-Encoding": "gzip"}},
            [1],
            "[1]",
        ),
        ({"content": b"\0\1"}, b"\0\1", "[Binary content: application/octet-stream, 2 bytes.]"),
    ],
)
def test_the_value_is_the_decoded_body(response, value, text):
    result = answering(**response).call()
    assert (result.ok, result.value, result.content) == (True, value, f"Status: 200\n\n{text}")


def test_an_empty_body_is_none():
    result = answering(204).call()
    assert (result.ok, result.value, result.content) == (True, None, "Status: 204")


def test_an_image_is_attached():
    result = answering(content=PNG, headers={"Content-Type": "image/png"}).call()
    assert [(each.data, each.media_type) for each in result.attachments] == [(PNG, "image/png")]


def test_an_error_status_is_a_failure_with_the_body():
    result = answering(429, json={"message": "slow"}, headers={"Retry-After": "3"}).call()
    assert (result.error, result.value) == ("failed", {"message": "slow"})
    assert result.content == 'Status: 429\nRetry-After: 3\n\n{"message":"slow"}'
    assert result.metadata["status"] == 429


def test_a_reply_that_breaks_the_schema_reaches_the_model():
    content = {"application/json": {"schema": an_object(["id"], id=INTEGER)}}
    api = answering(spec=operation(responses={"200": {"content": content}}), json={"id": "seven"})
    (reply,) = api.executor.render_results([api.call()], "mcp")
    assert (reply["isError"], "seven" in reply["content"][0]["text"]) == (False, True)


def test_the_model_sees_the_headers_that_it_needs():
    spec = operation(responses={"200": {"headers": {"X-Job": {}, "Link": {}}}})
    headers = {"Link": "<next>", "X-Job": "7", "X-Total-Count": "90", "Server": "nginx"}
    result = answering(spec=spec, headers=headers).call()
    assert result.content == "Status: 200\nLink: <next>\nX-Job: 7\nX-Total-Count: 90"
    assert result.metadata["headers"]["server"] == "nginx"


def test_json_is_asked_for():
    content = {"application/xml": {}, "application/vnd.api+json": {}}
    request = Api(operation(responses={"200": {"content": content}})).request()
    assert request.headers["accept"] == "application/vnd.api+json, */*;q=0.1"


def test_the_limits_of_the_http_plugin_apply(serve):
    def answer(request):
        time.sleep(2 if request.path == "/slow" else 0)
        return 200, JSON, b"1234567890" * 2

    tools = from_openapi(
        spec_of({"/big": {"get": {}}, "/slow": {"get": {}}}),
        base_url=serve(answer),
        http_settings=toolcrib_http.Settings(max_bytes=10, timeout=1),
    )
    with Executor(tools) as executor:
        cut = executor.call_sync("get_big")
        assert executor.call_sync("get_slow").error == "timeout"
    assert (cut.value, cut.metadata["truncated"]) == ("1234567890", True)
    assert "Truncated: the body is over the limit of 10 bytes. Request less" in cut.content


@pytest.mark.parametrize(
    ("method", "read_only", "idempotent", "destructive"),
    [
        ("get", True, True, False),
        ("head", True, True, False),
        ("post", False, False, None),
        ("put", False, True, True),
        ("patch", False, False, True),
        ("delete", False, True, True),
        ("options", False, True, False),
    ],
)
def test_what_a_method_declares_and_needs(method, read_only, idempotent, destructive):
    api = Api(operation(method=method), permissions=Permissions())
    tool = api.tools["op"]
    declared = tool.read_only, tool.descriptor.idempotent, tool.descriptor.destructive
    assert declared == (read_only, idempotent, destructive)
    assert (api.call().error, len(api.sent)) == ((None, 1) if read_only else ("denied", 0))

    allowed = Api(operation(method=method), None, Permissions(["write:http:https://api.example"]))
    assert allowed.request().method == method.upper()
    denied = Api(operation(method=method), None, Permissions(["*"], ["*:http:https://api.example"]))
    assert denied.call().error == "denied"


def test_the_descriptor():
    fields = {"summary": "List pets", "description": "By age.", "tags": ["pet"], "deprecated": True}
    descriptor = Api(operation("/pets", **fields)).tools["op"].descriptor
    assert descriptor.description == "List pets\n\nBy age.\n\nGET /pets"
    assert (descriptor.title, descriptor.tags) == ("List pets", ("pet",))
    assert descriptor.deprecated


class Cat(pydantic.BaseModel):
    kind: Literal["cat"]
    friends: list["Cat"] = []


class Dog(pydantic.BaseModel):
    kind: Literal["dog"]
    age: int | None = None


def test_a_fastapi_app_in_the_same_process(caplog):
    app = fastapi.FastAPI(generate_unique_id_function=lambda route: route.name)
    bearer = fastapi.Depends(fastapi.security.HTTPBearer())

    @app.put("/pets/{name}", dependencies=[bearer])
    async def save(
        name: str,
        pet: Annotated[Cat | Dog, fastapi.Body(discriminator="kind")],
        tags: Annotated[list[int], fastapi.Query()],
        x_trace: Annotated[str | None, fastapi.Header()] = None,
        theme: Annotated[str | None, fastapi.Cookie()] = None,
    ):
        return [name, pet, tags, x_trace, theme]

    @app.post("/photos")
    async def upload(photo: fastapi.UploadFile, size: Annotated[int, fastapi.Form()]):
        return [photo.filename, (await photo.read()).hex(), size]

    @app.get("/crash", dependencies=[bearer])
    async def crash(request: fastapi.Request):
        raise LookupError(request.headers["authorization"])

    tools = from_openapi(
        app.openapi(),
        base_url="http://app",
        credentials={"HTTPBearer": "hunter2"},
        transport=httpx.ASGITransport(app),
    )
    call = Executor(tools, permissions=Permissions.allow_all()).call_sync
    cat = {"kind": "cat", "friends": [{"kind": "cat", "friends": []}]}
    arguments = {"name": "Mr é?", "body": cat, "tags": [1, 2], "x-trace": "t", "theme": "dark"}
    assert call("save", arguments).value == ["Mr é?", cat, [1, 2], "t", "dark"]
    assert call("save", arguments | {"body": {"kind": "fish"}}).error == "invalid_arguments"
    judged = call("save", arguments | {"body": cat | {"friends": [{"kind": "fish"}]}})
    assert (judged.error, judged.metadata["status"]) == ("failed", 422)

    photo = {"filename": "a.png", "base64": "AP8="}
    assert call("upload", {"body": {"photo": photo, "size": 2}}).value == ["a.png", "00ff", 2]
    assert call("crash").content == "http://app failed with LookupError."
    assert "LookupError: Bearer ***" in caplog.text
