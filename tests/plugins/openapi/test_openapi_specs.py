"""Reading specs: files, references and flaws."""

import copy
import json
import random
from pathlib import Path

import pytest

from openapi_specs import (
    INTEGER,
    STRING,
    Api,
    an_object,
    definition_sizes,
    operation,
    parameter,
    ref,
    spec_of,
    with_body,
)
from toolcrib import ToolcribError
from toolcrib_openapi import from_openapi

YAML = """\
swagger: 2.0
x-common: &common {in: query, type: string}
paths:
  /x:
    get:
      operationId: op
      summary: Café
      parameters:
        - <<: *common
          name: on
          enum: [no, 12:30, 2020-01-01]
      responses:
        200: {description: !!str Fine}
"""


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def beside_a_good_one(flawed, **more):
    return spec_of(
        {"/good": {"get": {}}, "/bad": {"post": {"operationId": "badOne"} | flawed}}, **more
    )


def body_of(schema):
    return {"requestBody": {"content": {"application/json": {"schema": schema}}}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_files_as_people_save_them(encoding, newline):
    as_json = json.dumps(operation(summary="Café"), indent=2, ensure_ascii=False)
    for text in (YAML, as_json):
        Path("spec").write_text(text, encoding=encoding, newline=newline)
        assert Api("spec").tools["op"].description == "Café\n\nGET /x"


def test_yaml_keeps_words_times_and_dates_as_text():
    schema = Api(write("spec.yaml", YAML)).schema
    assert schema["properties"] == {"on": STRING | {"enum": ["no", "12:30", "2020-01-01"]}}


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "cannot be read"),
        ("", 'no "openapi" or "swagger" key'),
        ("<html><body>Sign in</body></html>", 'no "openapi" or "swagger" key'),
        ('{"openapi": "3.0.0", "paths": {', "line 1 column 32"),
        ("openapi: 3.0.0\npaths: [a\n", "line 3"),
        ('{"swagger": "1.2"}', "only 2 and 3"),
        ('{"openapi": "3.0.0", "paths": 1}', '"paths" is not an object'),
        pytest.param("- " * 100_000, "nested too deeply", id="nested"),
        pytest.param(ALIASES, "aliases expand too far", id="aliases"),
    ],
)
def test_a_file_that_is_no_spec(content, words):
    if content is not None:
        write("api.yaml", content)
    with pytest.raises(ToolcribError, match=r"The spec api\.yaml cannot be used") as caught:
        from_openapi("api.yaml")
    assert words in str(caught.value)


def test_references_into_paths_and_to_files():
    write("api/paths/pets.yaml", "post: {$ref: '../operations.json#/create'}")
    write(
        "api/operations.json",
        {"create": {"operationId": "op"} | body_of({"$ref": "my%20types/pet.json"})},
    )
    pet = an_object(age={"$ref": "#/definitions/Age"}, friend={"$ref": "pet.json"})
    pet["properties"]["name"] = {"$ref": "../spec.json#/paths/~1a~1%7Bid%7D/parameters/0/schema"}
    write("api/my types/pet.json", pet | {"definitions": {"Age": INTEGER}})
    paths = {
        "/pets": {"$ref": "paths/pets.yaml"},
        "/a/{id}": {"parameters": [parameter("id", "path", STRING)]},
    }
    api = Api(write("api/spec.json", spec_of(paths)))
    assert api.accepts({"age": 1, "name": "Rex", "friend": {"age": 2}})
    assert not any(map(api.accepts, [{"age": "x"}, {"name": 1}, {"friend": 1}]))


@pytest.mark.parametrize(
    "reference",
    [
        "../secret.json",
        "a/../../secret.json",
        "%2e%2e/secret.json",
        "{here}/secret.json",
        "link.json",
    ],
)
def test_a_file_outside_the_folder_is_never_read(reference, caplog, tmp_path):
    write("secret.json", {"description": "hunter2"})
    spec = write(
        "api/spec.json", beside_a_good_one(body_of({"$ref": reference.format(here=tmp_path)}))
    )
    Path("api/link.json").symlink_to(tmp_path / "secret.json")
    assert Api(spec).tools.names == ["get_good"]
    assert "outside the spec's folder" in caplog.text


def test_a_reference_is_never_fetched(serve, caplog):
    asked = []

    def answer(request):
        asked.append(request.path)
        paths = {f"/{n}": {"post": body_of({"$ref": each})} for n, each in enumerate(references)}
        return 200, {}, json.dumps(spec_of(paths | {"/good": {"get": {}}})).encode()

    url = serve(answer)
    write("types.json", STRING)
    references = f"{url}/types.json", "types.json", f"file://{Path.cwd()}/types.json"
    assert from_openapi(f"{url}/spec.json").names == ["get_good"]
    assert (asked, len(caplog.records)) == (["/spec.json"], 3)


@pytest.mark.parametrize(
    ("flawed", "words"),
    [
        (body_of(ref("Missing")), "#/components/schemas/Missing leads nowhere"),
        (body_of({"minimum": "low"}), "expected a number"),
        (body_of({"properties": {"a": 5}}), "not an object"),
        ({"parameters": [{"$ref": "#/paths/~1bad/post/parameters/0"}]}, "leads back to itself"),
        ({"parameters": [{"name": "a"}]}, '"a" has no known location'),
        ({"parameters": [{"in": "query"}]}, "has no name"),
        ({"parameters": "none"}, "is not a list"),
    ],
)
def test_a_flaw_costs_only_its_operation(flawed, words, caplog):
    assert Api(beside_a_good_one(flawed)).tools.names == ["get_good"]
    (message,) = caplog.messages
    assert "bad_one (badOne, POST /bad) is left out" in message
    assert words in message


@pytest.mark.parametrize(
    "item",
    [5, {"additionalOperations": True}, {"$ref": "a%00.json"}, {"get": {"$ref": "missing.json"}}],
)
def test_a_flawed_path_costs_only_itself(item, caplog):
    spec = write("spec.json", spec_of({"/good": {"get": {}}, "/bad": item}))
    assert Api(spec).tools.names == ["get_good"]
    assert "/bad) is left out" in caplog.text


def test_a_flaw_that_no_request_depends_on_costs_nothing(caplog):
    flawed = {"parameters": [parameter("")]}
    flawed |= {"responses": {"200": {"$ref": "#/nowhere"}}, "tags": 5, "description": {"a": 1}}
    spec = beside_a_good_one(flawed, components={"schemas": {"Unused": ref("Missing")}})
    assert (Api(spec).tools.names, caplog.messages) == (["get_good", "bad_one"], [])


def test_half_of_an_emoji_in_a_description_costs_nothing():
    assert Api(with_body({"description": "Launch \ud83d"})).accepts(1)


def test_a_warning_cannot_control_the_terminal(caplog):
    Api(beside_a_good_one(body_of({"$ref": "#/\x1b[2J\n"})))
    assert caplog.messages[0].isprintable()


def test_no_damage_to_one_operation_reaches_another(caplog):
    schema = an_object(["a"], a={"type": "array", "items": STRING | {"enum": ["x"]}, "minItems": 1})
    schema["properties"]["b"] = {"oneOf": [{"allOf": [INTEGER]}, {"const": 1}], "nullable": True}
    media = {"schema": schema, "encoding": {"a": {"style": "form", "contentType": "text/plain"}}}
    whole = {
        "summary": "S",
        "tags": ["t"],
        "security": [{"key": []}],
        "parameters": [
            parameter("q", schema=STRING | {"pattern": "a", "default": "a"}, style="form")
        ],
        "requestBody": {"content": {"multipart/form-data": media}},
        "responses": {"200": {"headers": {"X-A": {}}, "content": {"text/plain": {}}}},
    }
    junk = [None, True, -1, 1.5, float("nan"), "", "x", [], [None], [[]], {}, {"a": {}}]
    chance = random.Random(1)
    for _ in range(600):
        damaged = place = copy.deepcopy(whole)
        while True:
            key = chance.choice(list(place) if isinstance(place, dict) else range(len(place)))
            if not (place[key] and isinstance(place[key], dict | list)) or chance.random() < 0.1:
                break
            place = place[key]
        place[key] = chance.choice(junk)
        caplog.clear()
        api = Api(beside_a_good_one(damaged))
        assert max(definition_sizes(api.executor)) < 16_000
        assert api.call(name="get_good").ok
        if "bad_one" in api.tools:
            result = api.call({"q": "a", "body": {"a": ["x"]}}, "bad_one")
            assert result.error in (None, "invalid_arguments"), (damaged, result.content)
        else:
            assert "bad_one" in caplog.text
