import email
import email.policy
import json
import urllib.parse

import pytest

from openapi_specs import INTEGER, STRING, Api, an_object, operation, with_body

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
BINARY = {"type": "string", "format": "binary"}


def parts_of(request):
    head = f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode()
    message = email.message_from_bytes(head + request.content, policy=email.policy.HTTP)
    return [
        (
            part.get_param("name", header="content-disposition"),
            part.get_filename(),
            part["content-type"] and part.get_content_type(),
            part.get_payload(decode=True),
        )
        for part in message.iter_parts()
    ]


@pytest.mark.parametrize(
    ("offered", "sent"),
    [
        (["application/xml", FORM, "application/json"], "application/json"),
        (["application/merge-patch+json"], "application/merge-patch+json"),
        (["application/*+json"], "application/json"),
        (["*/*"], "application/json"),
    ],
)
def test_json_is_preferred(offered, sent):
    content = {name: {"schema": an_object(a=STRING)} for name in offered}
    api = Api(operation(method="post", requestBody={"content": content}))
    request = api.request({"body": {"a": "é"}})
    assert (request.headers["content-type"], json.loads(request.content)) == (sent, {"a": "é"})
    assert api.request().content == b""


@pytest.mark.parametrize("body", [[], {}, 0, False, "", "text", None])
def test_any_json_value_can_be_the_body(body):
    assert Api(with_body({})).accepts(body)


def test_a_required_body_must_be_given():
    assert "body" in Api(with_body(an_object())).refusal({})


def test_a_form():
    encoding = {"csv": {"explode": False}, "deep": {"style": "deepObject", "explode": True}}
    api = Api(with_body({"type": "object"}, FORM, encoding=encoding))
    body = {"a": "x&y=é", "ok": True, "list": [1, 2], "csv": [1, 2], "deep": {"k": {"l": 1}}}
    request = api.request({"body": body | {"object": {"k": 1}, "nothing": None}})
    assert request.headers["content-type"] == FORM
    assert urllib.parse.parse_qsl(request.content.decode()) == [
        ("a", "x&y=é"),
        ("ok", "true"),
        ("list", "1"),
        ("list", "2"),
        ("csv", "1,2"),
        ("deep[k][l]", "1"),
        ("object", '{"k":1}'),
    ]


def test_a_multipart_body_has_its_files_last():
    schema = an_object(file=BINARY, pictures={"type": "array", "items": BINARY}, n=INTEGER)
    api = Api(with_body(schema, MULTIPART, encoding={"pictures": {"contentType": "image/png"}}))
    body = {
        "file": {"filename": "notes.txt", "text": "héllo"},
        "pictures": [{"base64": "AP8=", "filename": "a"}, "plain"],
        "n": 1,
        "attributes": {"name": "x"},
        "tags": ["a", "b"],
    }
    assert parts_of(api.request({"body": body})) == [
        ("n", None, None, b"1"),
        ("attributes", None, "application/json", b'{"name":"x"}'),
        ("tags", None, None, b"a"),
        ("tags", None, None, b"b"),
        ("file", "notes.txt", "text/plain", "héllo".encode()),
        ("pictures", "a", "image/png", b"\0\xff"),
        ("pictures", "pictures", "image/png", b"plain"),
    ]


@pytest.mark.parametrize(
    "file",
    [
        {"type": "string", "contentMediaType": "application/octet-stream"},
        {"type": "string", "contentEncoding": "binary"},
        {"anyOf": [BINARY, {"type": "null"}]},
    ],
)
def test_the_spellings_of_a_file_in_openapi_3_1(file):
    schema = {"oneOf": [an_object(["f"], f=file), an_object(["url"], url=STRING)]}
    request = Api(with_body(schema, MULTIPART, "3.1.0")).request({"body": {"f": "/etc/passwd"}})
    assert parts_of(request) == [("f", "f", "application/octet-stream", b"/etc/passwd")]


def test_a_name_cannot_add_a_header_to_a_part():
    api = Api(with_body(an_object(f=BINARY), MULTIPART))
    name = 'a"\r\nX-Admin: 1'
    request = api.request({"body": {name: "1", "f": {"filename": name, "text": ""}}})
    assert b"\nX-Admin" not in request.content
    file = {"text": "", "media_type": "a/b\r\nX-Admin: 1"}
    assert "media_type" in api.refusal({"body": {"f": file}})


@pytest.mark.parametrize("file", [{}, {"text": "a", "base64": "YQ=="}, {"base64": "not base64!"}])
def test_a_file_without_one_clear_content_is_refused(file):
    assert "the file body" in Api(with_body(BINARY, "image/png")).refusal({"body": file})


@pytest.mark.parametrize(
    ("offered", "schema", "body", "sent", "content"),
    [
        ("image/png", BINARY, {"base64": "AP8="}, "image/png", b"\0\xff"),
        ("image/*", {}, {"base64": "AP8=", "media_type": "image/gif"}, "image/gif", b"\0\xff"),
        ("text/plain", STRING, "é", "text/plain; charset=utf-8", "é".encode()),
        ("application/xml", an_object(a=STRING), "<a/>", "application/xml", b"<a/>"),
        ("application/x-ndjson", STRING, "1\n2\n", "application/x-ndjson", b"1\n2\n"),
    ],
)
def test_other_bodies_are_sent_as_they_are(offered, schema, body, sent, content):
    request = Api(with_body(schema, offered)).request({"body": body})
    assert (request.headers["content-type"], request.content) == (sent, content)


def test_swaggers_body_parameter():
    body = {"name": "pet", "in": "body", "required": True, "schema": {"$ref": "#/definitions/Pet"}}
    top = {"definitions": {"Pet": an_object(["name"], name=STRING)}}
    api = Api(operation(method="post", version="2.0", top=top, parameters=[body]))
    assert (api.accepts({"name": "Rex"}), api.accepts({})) == (True, False)


def test_swaggers_form_parameters():
    tags = {"name": "tags", "in": "formData", "type": "array", "items": STRING, "required": True}
    form = Api(operation(method="post", version="2.0", parameters=[tags]))
    assert form.request({"body": {"tags": ["a", "b"]}}).content == b"tags=a,b"
    assert "body.tags" in form.refusal({"body": {}})

    file = {"name": "file", "in": "formData", "type": "file"}
    upload = Api(operation(method="post", version="2.0", parameters=[tags, file]))
    assert parts_of(upload.request({"body": {"tags": ["a", "b"], "file": "x"}})) == [
        ("tags", None, None, b"a,b"),
        ("file", "file", "application/octet-stream", b"x"),
    ]


def test_a_field_that_is_a_file_or_a_url():
    api = Api(with_body(an_object(photo={"anyOf": [BINARY, STRING]}), MULTIPART))
    as_url = api.request({"body": {"photo": "https://a.example"}})
    assert parts_of(as_url) == [("photo", None, None, b"https://a.example")]
    as_file = api.request({"body": {"photo": {"base64": "AP8=", "filename": "a.png"}}})
    assert parts_of(as_file) == [("photo", "a.png", "image/png", b"\0\xff")]


def test_the_media_type_of_a_field_decides_what_it_is():
    encoding = {"f": {"contentType": "image/png"}, "tags": {"contentType": "application/json"}}
    api = Api(with_body(an_object(f={}, tags={}), MULTIPART, "3.1.0", encoding=encoding))
    assert parts_of(api.request({"body": {"f": {"base64": "AP8="}, "tags": ["a", "b"]}})) == [
        ("tags", None, "application/json", b'["a","b"]'),
        ("f", "f", "image/png", b"\0\xff"),
    ]


def test_swaggers_multipart_with_a_charset():
    fields = {
        "parameters": [{"name": "a", "in": "formData"}],
        "consumes": [f"{MULTIPART}; charset=utf-8"],
    }
    request = Api(operation(method="post", version="2.0", **fields)).request({"body": {"a": "b"}})
    assert parts_of(request) == [("a", None, None, b"b")]


def test_the_model_is_told_the_structure_of_xml():
    schema = an_object(order=an_object(["amount"], amount=INTEGER))
    description = Api(with_body(schema, "application/xml")).schema["properties"]["body"][
        "description"
    ]
    assert '"amount": {"type": "integer"}}, "required": ["amount"]' in description
