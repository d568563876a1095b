"""OAuth 2 client credentials."""

import asyncio
import time
import urllib.parse

import httpx
import pytest

from openapi_specs import KEY, Api, echo, encoded, secured


class TokenServer:
    """An API with a token endpoint, which takes the client's login as Basic or in the form."""

    def __init__(self, takes_basic=True, **reply):
        self.takes_basic, self.reply = takes_basic, reply
        self.forms, self.valid = [], set()

    async def __call__(self, request):
        if request.url.path != "/token":
            token = request.headers["authorization"].removeprefix("Bearer ")
            return echo(request, 200 if token in self.valid else 401)
        await asyncio.sleep(0.01)
        form = dict(urllib.parse.parse_qsl(request.content.decode()))
        login = f"Basic {encoded(f'id:{urllib.parse.quote_plus(KEY)}')}"
        if self.takes_basic and request.headers.get("authorization") != login:
            return httpx.Response(401, json={"error": "invalid_client", "error_description": form})
        if not self.takes_basic and form.get("client_secret") != KEY:
            return httpx.Response(400, json={"error": "invalid_client"})
        self.forms.append(form)
        self.valid.add(token := f"token-{len(self.forms)}")
        return httpx.Response(200, json={"access_token": token, **self.reply})


def with_oauth(server, login=f"id:{KEY}", scheme="oauth", **options):
    spec = secured({scheme: ["read", "write"]})
    return Api(spec, server, credentials={scheme: login}, **options)


@pytest.mark.parametrize("takes_basic", [True, False])
async def test_calls_share_one_token(takes_basic):
    server = TokenServer(takes_basic, expires_in=3600)
    executor = with_oauth(server).executor
    results = await asyncio.gather(*(executor.call("op") for _ in range(10)))
    assert [result.value["authorization"] for result in results] == ["Bearer ***"] * 10
    (form,) = server.forms
    assert (form["grant_type"], form["scope"]) == ("client_credentials", "read write")


def test_a_token_is_renewed_before_it_expires():
    server = TokenServer(expires_in="0.05")
    api = with_oauth(server)
    api.request()
    time.sleep(0.06)
    assert api.request().headers["authorization"] == "Bearer token-2"
    assert len(api.sent) == 4


def test_a_revoked_token_is_replaced_once():
    server = TokenServer()
    api = with_oauth(server)
    api.request()
    server.valid.clear()
    assert api.request().headers["authorization"] == "Bearer token-2"

    api = with_oauth(TokenServer(access_token="never-valid"))
    assert (api.call().metadata["status"], len(api.sent)) == (401, 4)


def test_token_url_and_scopes_are_the_operators():
    server = TokenServer()
    api = with_oauth(server, scheme="foreign", token_url="https://sso.example/token", scopes=["a"])
    api.request()
    assert [request.url.host for request in api.sent] == ["sso.example", "api.example"]
    assert server.forms[0]["scope"] == "a"


def test_a_wrong_client_secret_is_explained_and_not_shown():
    result = with_oauth(TokenServer(), login="id:wrong-secret").call()
    assert "gave no access token (Status: 401: invalid_client" in result.content
    assert (result.error, "wrong-secret" in result.content) == ("failed", False)


def test_the_token_request_follows_no_redirect():
    api = with_oauth(lambda request: httpx.Response(307, headers={"Location": "/elsewhere"}))
    assert (api.call().error, len(api.sent)) == ("failed", 1)


def test_a_write_is_not_repeated_when_its_redirect_is_refused():
    def answer(request):
        if request.url.path == "/token":
            return httpx.Response(200, json={"access_token": "token"})
        return httpx.Response(303 if request.method == "POST" else 401, headers={"Location": "/y"})

    api = Api(secured({"oauth": []}, method="post"), answer, credentials={"oauth": f"id:{KEY}"})
    assert api.call().error == "failed"
    assert [request.url.path for request in api.sent] == ["/token", "/v1/x", "/y"]


def test_a_token_may_contain_the_secret():
    def answer(request):
        return httpx.Response(200, json={"access_token": "access-1"})

    assert with_oauth(answer, "id:access").request().headers["authorization"] == "Bearer access-1"


def test_a_client_id_with_a_colon_and_a_token_url_with_a_key():
    url = "https://sso.example/token?code=hunter2"
    api = with_oauth(lambda request: httpx.Response(401), "urn%3Aapp:s:1", token_url=url)
    assert "hunter2" not in api.call().content
    assert api.sent[1].content.endswith(b"client_id=urn%3Aapp&client_secret=s%3A1")
