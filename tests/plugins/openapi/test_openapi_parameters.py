import json
import urllib.parse

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openapi_specs import INTEGER, STRING, Api, operation, parameter, spec_of

VALUES = "", "blue", ["blue", "black", "brown"], {"R": 100, "G": 200, "B": 150}
# "Style Examples" in OpenAPI 3.0.4 and 3.1.1, with a column for each of those values. None marks a
# cell that the table leaves undefined, or one that would empty a segment of the path.
TABLE = {
    ("matrix", False): (
        ";color", ";color=blue", ";color=blue,black,brown", ";color=R,100,G,200,B,150"
    ),
    ("matrix", True): (
        ";color", ";color=blue", ";color=blue;color=black;color=brown", ";R=100;G=200;B=150"
    ),
    ("label", False): (None, ".blue", ".blue,black,brown", ".R,100,G,200,B,150"),
    ("label", True): (None, ".blue", ".blue.black.brown", ".R=100.G=200.B=150"),
    ("simple", False): (None, "blue", "blue,black,brown", "R,100,G,200,B,150"),
    ("simple", True): (None, "blue", "blue,black,brown", "R=100,G=200,B=150"),
    ("form", False): (
        "?color=", "?color=blue", "?color=blue,black,brown", "?color=R,100,G,200,B,150"
    ),
    ("form", True): (
        "?color=", "?color=blue", "?color=blue&color=black&color=brown", "?R=100&G=200&B=150"
    ),
    ("spaceDelimited", False): (
        None, None, "?color=blue%20black%20brown", "?color=R%20100%20G%20200%20B%20150"
    ),
    ("pipeDelimited", False): (
        None, None, "?color=blue%7Cblack%7Cbrown", "?color=R%7C100%7CG%7C200%7CB%7C150"
    ),
    ("deepObject", True): (
        None, None, None, "?color%5BR%5D=100&color%5BG%5D=200&color%5BB%5D=150"
    ),
}  # fmt: skip
CELLS = [
    (*row, value, text)
    for row, texts in TABLE.items()
    for value, text in zip(VALUES, texts, strict=True)
    if text is not None
]


def with_parameters(*parameters, path="/x", **options):
    return Api(operation(path, parameters=list(parameters), **options))


@pytest.mark.parametrize(("style", "explode", "value", "text"), CELLS)
def test_the_table_of_styles(style, explode, value, text):
    location, path = ("query", "/x/") if text.startswith("?") else ("path", "/x/{color}")
    api = with_parameters(parameter("color", location, style=style, explode=explode), path=path)
    assert api.target({"color": value}) == f"/x/{text}"


@pytest.mark.parametrize(
    ("explode", "value", "text"), [cell[1:] for cell in CELLS if cell[0] == "simple"]
)
def test_headers_have_the_simple_style(explode, value, text):
    api = with_parameters(parameter("X-Color", "header", explode=explode))
    assert api.request({"X-Color": value}).headers["x-color"] == text


def test_cookies_share_one_header():
    api = with_parameters(parameter("a", "cookie"), parameter("b", "cookie", explode=False))
    request = api.request({"a": ["x; admin=1", "y"], "b": [1, 2]})
    assert request.headers["cookie"] == "a=x%3B%20admin%3D1; a=y; b=1,2"


@pytest.mark.parametrize(
    ("collection_format", "query"),
    [
        (None, "c=a,b"),
        ("csv", "c=a,b"),
        ("ssv", "c=a%20b"),
        ("tsv", "c=a%09b"),
        ("pipes", "c=a%7Cb"),
        ("multi", "c=a&c=b"),
    ],
)
def test_swaggers_collection_formats(collection_format, query):
    fields = {"name": "c", "in": "query", "type": "array", "items": STRING}
    api = with_parameters(fields | {"collectionFormat": collection_format}, version="2.0")
    assert api.target({"c": ["a", "b"]}) == f"/x?{query}"
    assert "c[0]" in api.refusal({"c": [{}]})


@pytest.mark.parametrize(
    ("fields", "value", "query"),
    [
        ({}, True, "?q=true"),
        ({}, 0, "?q=0"),
        ({"schema": INTEGER}, 2.0, "?q=2"),
        ({}, None, ""),
        ({}, [], ""),
        ({}, "a&b=c#d é+", "?q=a%26b%3Dc%23d%20%C3%A9%2B"),
        ({}, [{"a": 1}], "?q=%7B%22a%22%3A1%7D"),
        ({"explode": False}, ["a,b", "c"], "?q=a%2Cb,c"),
        ({"allowReserved": True}, "a/b:c%2F&d=#%", "?q=a/b:c%2F%26d%3D%23%25"),
        ({"style": "deepObject"}, {"a": {"b": [1]}}, "?q%5Ba%5D%5Bb%5D%5B0%5D=1"),
        ({"style": "simple"}, ["a", "b"], "?q=a&q=b"),
    ],
)
def test_values_in_a_query(fields, value, query):
    assert with_parameters(parameter("q") | fields).target({"q": value}) == f"/x{query}"


def test_a_parameter_with_content_is_json():
    content = {"application/json": {"schema": {"type": "object", "required": ["a"]}}}
    api = with_parameters({"name": "filter", "in": "query", "content": content})
    assert json.loads(api.request({"filter": {"a": [1]}}).url.params["filter"]) == {"a": [1]}
    assert "filter.a" in api.refusal({"filter": {}})


def test_an_item_that_would_be_read_as_two_is_refused():
    api = with_parameters(parameter("q", style="pipeDelimited"))
    assert "separated by '|'" in api.refusal({"q": ["a|b"]})
    api = with_parameters(parameter("v", "path", style="label", explode=True), path="/{v}")
    assert "separated by '.'" in api.refusal({"v": ["1.5", "2"]})


@pytest.mark.parametrize("value", ["", ".", "..", "../admin", "a/../b", "a\\..", [], [".."]])
def test_a_value_that_would_leave_its_segment_is_refused(value):
    api = with_parameters(parameter("id", "path"), path="/users/{id}/posts")
    assert "id: a value in the path cannot" in api.refusal({"id": value})


def test_two_values_cannot_make_a_dot_segment_together():
    assert "a, b: " in with_parameters(path="/x/{a}{b}").refusal({"a": ".", "b": "."})
    label = with_parameters(parameter("a", "path", style="label"), path="/x/{a}")
    assert "cannot be" in label.refusal({"a": "."})


def test_no_text_leaves_its_place():
    api = with_parameters(
        *(parameter(name, name, STRING) for name in ("path", "query", "header", "cookie")),
        path="/{path}/end",
    )
    tricky = st.sampled_from([*"/\\.?#&=%;@:{} \r\n\0é", "%2e", "%2F", "..", "//evil.example"])
    texts = st.lists(tricky | st.characters(codec="utf-8"), max_size=6).map("".join)

    @settings(max_examples=300)
    @given(st.sampled_from(["path", "query", "header", "cookie"]), texts)
    def check(place, text):
        arguments = dict.fromkeys(["path", "query", "header", "cookie"], "a") | {place: text}
        if (result := api.call(arguments)).error:
            assert (result.error, place in ("path", "header")) == ("invalid_arguments", True)
            return
        request = api.sent[-1]
        path, _, query = request.url.raw_path.decode().partition("?")
        segments = [urllib.parse.unquote(segment) for segment in path.split("/")]
        assert (request.url.host, segments) == ("api.example", ["", "v1", arguments["path"], "end"])
        assert urllib.parse.parse_qsl(query, True) == [("query", arguments["query"])]
        assert request.headers["header"] == arguments["header"].strip(" \t")
        assert not {*request.headers["header"]} & {*"\r\n\0"}
        name, cookie = request.headers["cookie"].split("=")
        assert (name, urllib.parse.unquote(cookie)) == ("cookie", arguments["cookie"])

    check()


@pytest.mark.parametrize("path", ["@evil.example/x", "//evil.example/x", "https://evil.example/x"])
def test_a_path_in_the_spec_cannot_change_the_host(path):
    assert Api(operation(path), base_url="https://api.example").request().url.host == "api.example"


def test_a_url_that_is_too_long_is_refused():
    assert "over 60,000" in with_parameters(parameter("q")).refusal({"q": "a" * 70_000})


def test_headers_that_belong_to_the_client_are_not_offered():
    names = "Host", "Authorization", "Content-Type", "X-HTTP-Method-Override", "If-Match"
    api = with_parameters(*(parameter(name, "header", required=True) for name in names))
    assert list(api.schema["properties"]) == ["If-Match"]


def test_inputs_that_share_a_name_are_told_apart():
    api = with_parameters(
        *(parameter("id", location) for location in ("header", "query", "path")),
        parameter("body"),
        path="/x/{id}",
        method="post",
        requestBody={"content": {"application/json": {}}},
    )
    request = api.request({"id": 1, "id_query": 2, "id_header": 3, "body_query": 4, "body": [5]})
    assert request.url.raw_path == b"/v1/x/1?id=2&body=4"
    assert (request.headers["id"], request.content) == ("3", b"[5]")


def test_an_operation_inherits_and_overrides_the_parameters_of_its_path():
    item = {
        "parameters": [parameter("a", schema=INTEGER), parameter("b", schema=INTEGER)],
        "get": {"operationId": "op", "parameters": [parameter("b", schema=STRING, required=True)]},
    }
    schema = Api(spec_of({"/x/{undeclared}": item})).schema
    assert schema["properties"] == {"undeclared": STRING, "a": INTEGER, "b": STRING}
    assert schema["required"] == ["undeclared", "b"]


def test_a_default_is_left_to_the_server():
    assert with_parameters(parameter("n", schema=INTEGER | {"default": 5})).target() == "/x"


@pytest.mark.parametrize(
    ("path", "target"),
    [("/x#shared", "/x?q=1"), ("/x?op=list", "/x?op=list&q=1"), ("/x?q={q}", "/x?q=1")],
)
def test_a_path_with_a_fragment_or_a_query(path, target):
    assert with_parameters(parameter("q"), path=path).target({"q": 1}) == target


@pytest.mark.parametrize("declared", [[], [parameter("term", "path")], [parameter("term")]])
def test_a_variable_in_the_query_of_a_path(declared):
    api = with_parameters(*declared, path="/x?q={term}")
    assert api.target({"term": "a&b"}) == "/x?q=a%26b"


@pytest.mark.parametrize("key", ["action", "owner"])
def test_an_exploded_object_cannot_set_another_parameter(key):
    api = with_parameters(parameter("filter"), parameter("owner"), path="/x?action=read")
    assert "name of another parameter" in api.refusal({"filter": {key: "x"}})


def test_swaggers_lists_within_lists():
    inner = {"type": "array", "items": INTEGER, "collectionFormat": "pipes"}
    api = with_parameters(
        {"name": "c", "in": "query", "type": "array", "items": inner}, version="2.0"
    )
    assert api.target({"c": [[1, 2], [3, 4]]}) == "/x?c=1%7C2,3%7C4"


def test_an_example_reaches_the_model():
    api = with_parameters(parameter("q", examples={"open": {"value": "is:open"}}))
    assert api.schema["properties"]["q"]["examples"] == ["is:open"]
