"""Small OpenAPI specs, and an API whose requests go to a mock transport."""

import base64
import json

import httpx

from toolcrib import Executor, Permissions
from toolcrib_openapi import from_openapi

BASE_URL = "https://api.example/v1"
FORMATS = ("openai-chat", "openai-responses", "anthropic", "gemini", "ollama", "mcp")
STRING = {"type": "string"}
INTEGER = {"type": "integer"}
KEY = "s3cret/key+1"
SCHEMES = {
    "header": {"type": "apiKey", "in": "header", "name": "X-Key"},
    "query": {"type": "apiKey", "in": "query", "name": "key"},
    "cookie": {"type": "apiKey", "in": "cookie", "name": "sid"},
    "bearer": {"type": "http", "scheme": "Bearer"},
    "basic": {"type": "http", "scheme": "basic"},
    "digest": {"type": "http", "scheme": "digest"},
    "oauth": {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/token"}}},
    "foreign": {
        "type": "oauth2",
        "flows": {"clientCredentials": {"tokenUrl": "https://login.example/token"}},
    },
}


def spec_of(paths, version="3.0.3", **more):
    key = "swagger" if version == "2.0" else "openapi"
    return {key: version, "info": {"title": "Test", "version": "1"}, "paths": paths, **more}


def operation(path="/x", method="get", version="3.0.3", top=None, **fields):
    """A spec with one operation, whose tool is `op`."""
    return spec_of({path: {method: {"operationId": "op", **fields}}}, version, **top or {})


def parameter(name, location="query", schema=None, **more):
    return {"name": name, "in": location, "schema": schema or {}, **more}


def with_body(schema, media_type="application/json", version="3.0.3", schemas=None, **media):
    body = {"required": True, "content": {media_type: {"schema": schema, **media}}}
    top = {"components": {"schemas": schemas or {}}}
    return operation(method="post", version=version, top=top, requestBody=body)


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def an_object(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def secured(*requirements, default=(), **fields):
    top = {"components": {"securitySchemes": SCHEMES}, "security": list(default)}
    return operation(top=top, security=list(requirements), **fields)


def encoded(login):
    return base64.b64encode(login.encode()).decode()


def echo(request, status=200):
    return httpx.Response(status, json={"url": str(request.url), **request.headers})


def definition_sizes(executor):
    """The size of every tool's definition in every format, strict or not."""
    for name in FORMATS:
        for is_strict in (False, True):
            entries = executor.schemas(name, strict=is_strict)
            if name == "gemini" and entries:
                entries = entries[0]["functionDeclarations"]
            assert len(entries) == len(executor.registry.names)
            yield from (len(json.dumps(entry)) for entry in entries)


class Api:
    """The tools of a spec. `sent` has their requests, and `answer(request)` gives each response."""

    def __init__(self, spec, answer=None, permissions=None, **options):
        self.sent = []

        def handle(request):
            self.sent.append(request)
            return answer(request) if answer else httpx.Response(200, json={"ok": True})

        options = {"base_url": BASE_URL, "transport": httpx.MockTransport(handle)} | options
        self.tools = from_openapi(spec, **options)
        self.executor = Executor(self.tools, permissions=permissions or Permissions.allow_all())

    @property
    def schema(self):
        return self.tools["op"].descriptor.schema

    def call(self, arguments=None, name="op", **options):
        return self.executor.call_sync(name, arguments or {}, **options)

    def request(self, arguments=None, name="op"):
        """Make a call that must succeed, and return its request."""
        result = self.call(arguments, name)
        assert result.ok, result.content
        return self.sent[-1]

    def target(self, arguments=None):
        return self.request(arguments).url.raw_path.decode().removeprefix("/v1")

    def accepts(self, body):
        """Whether the body is sent just as it is, with no repair."""
        result = self.executor.replace(repair=False).call_sync("op", {"body": body})
        assert result.error in (None, "invalid_arguments"), result.content
        return result.ok and json.loads(self.sent[-1].content) == body

    def refusal(self, arguments):
        """Make a call that must be refused before anything is sent, and return the message."""
        before = len(self.sent)
        result = self.call(arguments)
        assert (result.error, len(self.sent)) == ("invalid_arguments", before), result.content
        return result.content
