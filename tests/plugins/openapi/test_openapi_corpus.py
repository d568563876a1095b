"""The 62 public specs. Every request goes to a mock transport."""

import re

import pytest

from openapi_specs import Api, definition_sizes

# Among these is a match for each pattern of a required value.
TEXTS = "a1b", "a.json", "a" * 24, "a" * 32, "/versions/1/categories/guides/a"
METHODS = {"get", "head", "post", "put", "patch", "delete", "options", "trace"}


@pytest.fixture(scope="module")
def specs(corpus):
    return {row["name"]: row["spec"] for row in corpus("openapi")}


def follow(spec, value):
    while "$ref" in value:
        target = spec
        for step in value["$ref"].split("/")[1:]:
            target = target[step.replace("~1", "/")]
        value = target
    return value


def sample(schema, n=1):
    """A valid value with every required key. Another `n` gives another text."""
    if "enum" in schema:
        return schema["enum"][0]
    if "anyOf" in schema:
        first, own = schema["anyOf"][0], {k: v for k, v in schema.items() if k != "anyOf"}
        merged = own | first
        if "properties" in own:
            merged["properties"] = own["properties"] | first.get("properties", {})
            merged["required"] = own.get("required", []) + first.get("required", [])
        return sample(merged, n)
    kind = schema.get("type", "object" if "properties" in schema else "string")
    kind = kind if isinstance(kind, str) else kind[0]
    if kind == "object":
        properties = schema.get("properties", {})
        return {name: sample(properties.get(name, {})) for name in schema.get("required", ())}
    if kind == "array":
        return [sample(schema.get("items", {}), n + 1) for n in range(schema.get("minItems") or 1)]
    if kind in ("integer", "number"):
        return schema.get("minimum", schema.get("exclusiveMinimum", 0)) + schema.get(
            "multipleOf", 1
        )
    if kind == "string":
        texts = str(n) * (schema.get("minLength") or 1), *TEXTS
        return next(text for text in texts if re.search(schema.get("pattern", ""), text))
    return {"boolean": True, "null": None}[kind]


def arguments_for(tool):
    """The required arguments and the body. An object in the path needs a key."""
    schema = tool.descriptor.schema
    arguments = {name: value or {"name": "a"} for name, value in sample(schema).items()}
    body = schema["properties"].get("body")
    return arguments if body is None else arguments | {"body": sample(body)}


def test_every_operation_becomes_a_tool_that_can_be_exported_and_called(specs, caplog):
    requests = 0
    for name, spec in specs.items():
        items = [follow(spec, item) for item in spec.get("paths", {}).values()]
        count = sum(len(METHODS & item.keys()) for item in items)
        api = Api(spec, operations=["*"] if count else [])
        assert (len(api.tools.names), caplog.messages) == (count, []), name
        assert max(definition_sizes(api.executor), default=0) <= 16_000, name
        for tool in api.tools:
            request = api.request(arguments_for(tool), tool.name)
            method, route = re.findall(r"^([A-Z]+) (/\S*)$", tool.description, re.MULTILINE)[-1]
            pattern = re.sub(r"\\{.*?\\}", "[^/]+", re.escape(f"/v1{route}"))
            assert re.fullmatch(pattern, request.url.raw_path.decode().partition("?")[0])
            assert (request.method, request.url.host) == (method, "api.example")
            requests += 1
    assert (len(specs), requests) == (62, 1198)


def test_the_request_examples_in_the_specs_are_accepted(specs):
    checked = 0
    for spec in specs.values():
        for path, item in spec.get("paths", {}).items():
            for method in METHODS & item.keys():
                body = follow(spec, item[method].get("requestBody", {}))
                media = body.get("content", {}).get("application/json", {})
                examples = [follow(spec, each) for each in media.get("examples", {}).values()]
                values = [each["value"] for each in examples if "value" in each]
                for value in values + ([media["example"]] if "example" in media else []):
                    api = Api(spec, operations=[f"{method} {path}"])
                    (tool,) = api.tools
                    api.request(arguments_for(tool) | {"body": value}, tool.name)
                    checked += 1
    assert checked == 18
