"""What providers refuse, and how each wants its calls answered."""

import base64
import dataclasses
import json
import re
from typing import Annotated, Literal

import jsonschema_rs
import pytest
from annotated_types import Gt, Le, MinLen

import providers
from toolcrib import Attachment, Executor, ToolcribError, ToolError, ToolResult, tool

MODELS = providers.FORMATS[:-1]
STRICT = ["openai-chat", "openai-responses", "anthropic"]


@dataclasses.dataclass
class Box:
    w: Annotated[int, Le(9)]
    label: str = "plain"


@dataclasses.dataclass
class Folder:
    name: str
    subs: list["Folder"]


def raw(schema, name="t"):
    return tool(lambda arguments: arguments, name=name, description="Does it.", schema=schema)


def export(item, format, strict=False, **options):
    return providers.check(Executor(item, **options).schemas(format, strict=strict), format)[0]


async def answers(executor, format, *calls):
    return providers.results(format, await executor.respond(providers.reply(format, calls), format))


def get_tide(port: str):
    if port == "Leeds":
        raise ToolError("Leeds is inland.")
    return f"High at {port}"


@pytest.mark.parametrize("format", providers.FORMATS)
async def test_every_call_gets_one_result_in_order(format):
    calls = [("get_tide", {"port": port}) for port in ("Oban", "Leeds")]
    found = await answers(Executor([get_tide]), format, *calls, ("nope", {}), ("get_tide", {}))
    assert [is_error for _, _, is_error in found] == [False, True, True, True]
    assert (found[0][1], "Leeds is inland." in found[1][1]) == ("High at Oban", True)
    assert format == "mcp" or [call_id for call_id, _, _ in found] == ["c0", "c1", "c2", "c3"]
    assert await Executor([]).respond(providers.reply(format, []), format) == []
    assert Executor([]).schemas(format) == []


@pytest.mark.parametrize("format", MODELS)
@pytest.mark.parametrize("given", ["", "c1", None])
async def test_ids_that_are_missing_or_repeated(format, given):
    executor = Executor([get_tide])
    calls = [("get_tide", {"port": port}, given) for port in "AB"]
    parsed = [executor.parse_calls(providers.reply(format, calls), format) for _ in range(2)]
    assert len({call.id for turn in parsed for call in turn}) == (3 if given else 4)
    found = await answers(executor, format, *calls)
    assert [text for _, text, _ in found] == ["High at A", "High at B"]
    if format in ("gemini", "ollama"):
        assert [call_id for call_id, _, _ in found] == [given or None, None]


@pytest.mark.parametrize("format", providers.FORMATS)
async def test_images_go_in_the_provider_s_form(format):
    def draw():
        files = [Attachment(b"dot", "image/png"), Attachment(b"zip", "application/zip", "a b.zip")]
        return ToolResult("", attachments=files)

    messages = await Executor([draw]).respond(providers.reply(format, [("draw", {})] * 2), format)
    assert len(providers.results(format, messages)) == 2
    text = json.dumps(messages)
    assert text.count(base64.b64encode(b"dot").decode()) == 2
    assert "emlw" in text if format == "mcp" else "a b.zip (application/zip), 3 bytes" in text
    assert format != "openai-chat" or [m["role"] for m in messages] == ["tool", "tool", "user"]


async def test_mcp_has_annotations_and_structured_output():
    @tool(read_only=True)
    def box() -> Box:
        return Box(1)

    [entry], executor = Executor([box]).schemas("mcp"), Executor([box])
    [result] = await executor.respond({"name": "box"}, "mcp")
    assert (entry["annotations"]["readOnlyHint"], result["structuredContent"]["w"]) == (True, 1)
    assert jsonschema_rs.is_valid(entry["outputSchema"], result["structuredContent"])


async def test_mcp_output_may_have_more_fields_than_its_constructor():
    @dataclasses.dataclass
    class Order:
        total: int = dataclasses.field(init=False, default=3)

    def order() -> Order:
        return Order()

    [result] = await Executor([order]).respond({"name": "order"}, "mcp")
    assert result["structuredContent"] == {"total": 3}


async def test_mcp_names_a_stated_dialect_and_sends_text_files_as_text():
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "type": "object"}
    files = [Attachment("Grüße".encode(encoding), "text/plain") for encoding in ("utf-8", "cp1252")]
    executor = Executor(
        [tool(lambda _: ToolResult("", attachments=files), name="t", schema=schema)]
    )
    assert "2020-12" in executor.schemas("mcp")[0]["inputSchema"]["$schema"]
    [result] = await executor.respond({"name": "t"}, "mcp")
    text, blob = (block["resource"] for block in result["content"][1:])
    assert (text["text"], base64.b64decode(blob["blob"])) == ("Grüße", files[1].data)


async def test_whole_responses_and_calls_that_the_provider_says_are_cut():
    def purge(days: int = 0):
        return days

    def made(format, arguments):
        return providers.reply(format, [("purge", {"days": 1}), ("purge", arguments)])

    first, second = made("openai-responses", {})[1:]
    responses = {
        "openai-chat": {
            "choices": [{"finish_reason": "length", "message": made("openai-chat", "")}]
        },
        "openai-responses": {"output": [first, second | {"status": "incomplete"}]},
        "anthropic": made("anthropic", {}) | {"stop_reason": "max_tokens"},
    }
    for format, response in responses.items():
        whole, cut = providers.results(format, await Executor([purge]).respond(response, format))
        assert (whole[1], "cut off" in cut[1]) == ("1", True)
    failed = made("anthropic", {}) | {"stop_reason": "schema_enforcement_failed"}
    assert all(
        r[2]
        for r in providers.results(
            "anthropic", await Executor([purge]).respond(failed, "anthropic")
        )
    )
    for format, response in {
        "gemini": {"candidates": [{"content": made("gemini", None)}]},
        "ollama": {"message": made("ollama", None)},
    }.items():
        messages = await Executor([purge], repair=False).respond(response, format)
        assert [text for _, text, _ in providers.results(format, messages)] == ["1", "0"]


@pytest.mark.parametrize("format", providers.FORMATS)
@pytest.mark.parametrize("reply", ["text", None, {"other": 1}])
def test_what_is_no_reply_is_the_programmer_s_mistake(format, reply):
    if reply is None and format == "gemini":  # a blocked candidate has no content
        assert Executor([]).parse_calls(reply, format) == []
        return
    with pytest.raises(ToolcribError, match="The reply must be"):
        Executor([]).parse_calls(reply, format)


@pytest.mark.parametrize("format", providers.FORMATS)
async def test_names_are_mapped_and_mapped_back(format):
    names = [
        "crm.contacts/list",
        "crm_contacts_list",
        "3d-view",
        "größe",
        "天气",
        "时间",
        "a b",
        "a/b",
    ]
    names += ["x" * size + end for size in (79, 200) for end in "ab"]
    tools = [tool(lambda name=name: name, name=name) for name in names]
    executor = Executor(tools, repair=False)
    safe = [entry.name for entry in providers.check(executor.schemas(format), format)]
    backwards = providers.check(Executor(tools[::-1]).schemas(format), format)
    assert (safe[1], [entry.name for entry in backwards]) == (names[1], safe[::-1])
    assert format == "mcp" or all(re.fullmatch(r"[a-zA-Z_][\w-]{0,63}", n, re.A) for n in safe)
    found = await answers(executor, format, *((name, {}) for name in safe))
    assert [text for _, text, _ in found] == names
    [(_, text, _)] = await answers(Executor(tools), format, (f"functions.{safe[0]}", {}))
    assert text == names[0]


async def test_a_result_names_its_call_as_the_model_did():
    executor, calls = Executor([raw({}, "a.b")]), [("a_b", {}), ("A_B", {}), ("gone", {})]
    [message] = await executor.respond(providers.reply("gemini", calls), "gemini")
    assert [part["functionResponse"]["name"] for part in message["parts"]] == ["a_b", "A_B", "gone"]


@pytest.mark.parametrize("format", ["anthropic", "gemini"])
async def test_keys_are_mapped_and_mapped_back(format):
    inner = {"type": "object", "properties": {"ids[]": {"type": "integer"}}, "required": ["ids[]"]}
    properties = {"$top": {"type": "array", "items": inner}, "_top": {}, "free": {"type": "object"}}
    executor = Executor([raw({"properties": properties})], repair=False)
    top, same, _ = (schema := export(executor.registry, format).schema)["properties"]
    [ids] = schema["properties"][top]["items"]["required"]
    [(_, text, _)] = await answers(
        executor, format, ("t", {top: [{ids: 1}], same: 2, "free": {ids: 3}})
    )
    assert json.loads(text) == {"$top": [{"ids[]": 1}], "_top": 2, "free": {ids: 3}}


@pytest.mark.parametrize("format", STRICT)
def test_strict_only_where_it_keeps_the_meaning(format):
    def tag(labels: dict[str, str], at: tuple[int, int], raw: list, box: Box | None = None): ...
    def pack(
        boxes: list[Box], at: tuple[int, int], note: Annotated[str, MinLen(2)] | None = None
    ): ...
    def walk(top: Folder): ...
    def nothing(): ...

    closed = {"type": "object", "properties": {"a": {"type": ["string", "null"], "format": "uri"}}}
    open_ = [{}, {"type": "object"}, closed | {"additionalProperties": {}}, closed | {"not": {}}]
    tools = [pack, nothing, raw(closed | {"required": ["a"]}), tag, walk]
    tools += [raw(schema, f"t{number}") for number, schema in enumerate(open_)]
    found = providers.check(Executor(tools).schemas(format, strict=True), format)
    assert [entry.strict for entry in found] == [True] * 3 + [False] * 6
    assert "ength at least 2" in json.dumps(found[0].schema)
    assert found[3:] == providers.check(Executor(tools).schemas(format), format)[3:]


async def test_openai_s_nulls_are_omissions_again():
    def pack(box: Box, count: int = 2):
        return f"{box.label} {count}"

    def page(after: str | None = "start"): ...

    entry, sent = export(pack, "openai-chat", True), {"box": {"w": 1, "label": None}, "count": None}
    assert jsonschema_rs.is_valid(entry.schema, sent)
    assert entry.schema["properties"]["count"]["description"] == "Default: 2."
    assert (await answers(Executor([pack]), "openai-chat", ("pack", sent)))[0][1] == "plain 2"
    assert not export(pack, "openai-chat", True, repair=False).strict
    assert not export(page, "openai-chat", True).strict


def test_strict_keeps_to_the_provider_s_limits():
    def count(format, part, tools, required=()):
        schema = {"properties": {"a": part, "b": part}, "required": [*required]}
        executor = Executor([raw(schema, f"t{number}") for number in range(tools)])
        return sum(e.strict for e in providers.check(executor.schemas(format, strict=True), format))

    text = deep = {"type": "string"}
    for _ in range(10):
        deep = {"type": "object", "properties": {"a": deep}}
    assert (count("anthropic", text, 30, "ab"), count("anthropic", text, 30)) == (20, 12)
    assert count("anthropic", {"type": ["string", "null"]}, 30, "ab") == 8
    assert count("openai-chat", text, 30) == 30
    assert count("openai-chat", deep, 1) == count("openai-chat", {"enum": [*range(501)]}, 1) == 0


async def test_gemini_is_told_in_words_and_held_to_it_here():
    def tune(
        bits: Literal[8, 16],
        gain: Annotated[int, Gt(0), "How loud"],
        mode: Literal["auto"],
        tag: str | list[str] | None = None,
    ):
        return [bits]

    assert (
        export(tune, "gemini").schema["properties"]["gain"]["description"] == "How loud. Above 0."
    )
    calls = [("tune", {"bits": "16", "gain": gain, "mode": "auto"}) for gain in (1, 0)]
    good, bad = await answers(Executor([tune]), "gemini", *calls)
    assert (good[1], "above 0" in bad[1]) == ("[16]", True)


@pytest.mark.parametrize("format", MODELS)
async def test_alternatives_at_the_root_become_one_object(format):
    text = {"type": "string"}
    schema = {"properties": {"isbn": text, "shelf": text}, "type": "object"}
    book = raw(schema | {"anyOf": [{"required": ["isbn"]}, {"required": ["shelf"]}]})
    assert (
        export(book, format).description == "Does it.\n\nGive at least one of these: isbn; shelf."
    )
    found = await answers(Executor([book]), format, ("t", {}), ("t", {"shelf": "a"}))
    assert [is_error for _, _, is_error in found] == [True, False]

    arms = [
        {"properties": {"do": {"const": do}, key: text}, "required": ["do", key]}
        for do, key in (("add", "title"), ("drop", "id"))
    ]
    entry = export(raw({"allOf": [{"properties": {"why": text}}, {"oneOf": arms}]}), format, True)
    assert ([*entry.schema["properties"]], entry.schema["required"]) == (
        ["why", "do", "title", "id"],
        ["do"],
    )
    assert entry.schema["properties"]["do"]["enum"] == ["add", "drop"]
    assert 'exactly one of these: do = "add" and title; do = "drop" and id' in entry.description


def test_ollama_sees_plain_types_and_words():
    def ship(
        to: Box,
        lines: list[Box],
        sizes: dict[str, int],
        pick: int | list[str],
        weight: Annotated[int, Le(30)] | None = None,
    ): ...

    to, lines, sizes, pick, weight = export(ship, "ollama").schema["properties"].values()
    assert to == lines["items"]
    assert to["properties"]["label"] == {"type": "string", "description": 'Default: "plain".'}
    assert weight == {"type": "integer", "description": "At most 30. May be null."}
    assert "each with: integer" in sizes["description"]
    assert (pick["type"], pick["description"]) == (
        ["integer", "array"],
        "One of: integer; or array of string.",
    )


@pytest.mark.parametrize("format", MODELS)
async def test_references(format):
    def walk(top: Folder): ...

    text = json.dumps(export(walk, format).schema)
    is_cut = format in ("gemini", "ollama")
    assert (text.count('"subs":'), "$ref" in text, "same form" in text) == (
        1 + 2 * is_cut,
        not is_cut,
        is_cut,
    )
    top = {"name": [], "subs": []}
    for _ in range(6):
        top = {"name": "a", "subs": [top]}
    assert (await answers(Executor([walk]), format, ("walk", {"top": top})))[0][2]

    uses = {key: {"$ref": "#/definitions/e", "description": key} for key in "ab"}
    shared = {"properties": uses, "definitions": {"e": {"type": "string", "description": "E"}}}
    assert export(raw(shared), format).schema == {
        "type": "object",
        "properties": {key: {"type": "string", "description": key} for key in "ab"},
    }


@pytest.mark.parametrize("format", providers.FORMATS)
@pytest.mark.parametrize(
    ("width", "depth", "loops"), [(2, 40, 0), (30, 6, 0), (1, 900, 0), (9, 9, 1)]
)
def test_a_small_schema_stays_small(format, width, depth, loops):
    def step(number):
        targets = [(number + 1 + loops * key) % (depth + 1 - loops) for key in range(width)]
        return {
            "type": "object",
            "properties": {f"p{k}": {"$ref": f"#/$defs/d{t}"} for k, t in enumerate(targets)},
        }

    schema = {
        "$ref": "#/$defs/d0",
        "$defs": {f"d{n}": step(n) for n in range(depth)} | {f"d{depth}": {}},
    }
    for strict in (False, True):
        entry = export(raw(schema), format, strict)
        assert len(json.dumps(entry.schema)) < 2 * len(json.dumps(schema)) + 40_000
        assert format == "mcp" or len(entry.schema["properties"]) == width


@pytest.mark.parametrize("format", providers.FORMATS)
def test_each_export_is_a_copy_and_odd_text_does_no_harm(format):
    odd = raw({"properties": {"a": {"enum": ["x"], "description": "\ud800"}}}).replace(
        description="\udfff"
    )
    export(odd, format).schema["properties"]["a"]["enum"].clear()
    assert export(odd, format).schema["properties"]["a"]["enum"] == ["x"]


def test_show_prints_any_format(cli):
    for format in ("anthropic", "gemini"):
        shown = json.loads(cli("show", "calculator", "--format", format).stdout)
        assert providers.check([shown], format)[0].name == "calculator"


def test_a_null_never_turns_one_alternative_into_another():
    delete = dataclasses.make_dataclass("Delete", [("path", str), ("deep", bool, False)])
    read = dataclasses.make_dataclass("Read", [("path", str), ("limit", int, 100)])

    def act(x: delete | read):
        return x

    result = Executor([act]).call_sync("act", {"x": {"path": "a", "limit": None}})
    assert result.error == "invalid_arguments"
    assert not export([act], "openai-chat", strict=True).strict


@pytest.mark.parametrize("format", ["anthropic", "gemini"])
@pytest.mark.parametrize("sent", [[{"_type": "x"}], {"_type": "x"}, '[{"_type": "x"}]'])
async def test_keys_and_names_are_mapped_back_in_a_call_that_needs_repair(format, sent):
    things = {"type": "array", "items": {"properties": {"@type": {"type": "string"}}}}
    executor = Executor([raw({"properties": {"$of": things}}, "3d/größe")])
    [(_, text, _)] = await answers(executor, format, ("default_api._3D_Grosse", {"_of": sent}))
    assert json.loads(text) == {"$of": [{"@type": "x"}]}


@pytest.mark.parametrize("format", MODELS)
@pytest.mark.parametrize("name", ["https://a.test/box", "box.json"])
def test_a_bundled_schema_keeps_its_meaning(format, name):
    box = {"$id": name, "properties": {"n": {"$ref": "#/$defs/n"}}}
    box["$defs"] = {"n": {"type": "integer"}}
    made = raw({"properties": {"a": {"$ref": name}}, "$defs": {"box": box}})
    assert export([made], format).schema["properties"]["a"]["properties"]["n"]["type"] == "integer"
    assert Executor([made]).call_sync("t", {"a": {"n": "3"}}).value == {"a": {"n": 3}}


@pytest.mark.parametrize("format", MODELS)
def test_alternatives_at_the_root_add_to_its_own_properties(format):
    arms = [{"properties": {"v": v}} for v in ({"maximum": 5}, {"pattern": "^x"})]
    made = raw({"properties": {"v": {"description": "Value"}}, "oneOf": arms})
    shown = json.dumps(export([made], format).schema)
    assert [word in shown for word in ("Value", "5", "^x")] == [True] * 3


def test_ollama_is_told_of_every_alternative():
    about = {"type": "integer", "description": "Long. " * 100}
    arms = [{"properties": {"op": {"const": f"op{n}"}, "n": about}} for n in range(40)]
    shown = export([raw({"properties": {"x": {"anyOf": arms}}})], "ollama").schema
    assert all(
        f'{{op?: "op{n}", n?: in' in shown["properties"]["x"]["description"] for n in range(40)
    )


@pytest.mark.parametrize("format", MODELS)
def test_keywords_in_odd_places(format):
    either = {"type": "object", "nullable": True, "anyOf": [{"required": ["a"]}]}
    assert export([raw({"properties": {"x": either}})], format).schema["properties"]["x"]
    assert export([raw({"properties": {}, "default": 1})], format, strict=True).name == "t"
    idle = {"type": "integer", "additionalProperties": {"type": "null"}, "items": {"type": "null"}}
    shown = export([raw({"properties": {"x": idle}, "required": ["x"]})], format, strict=True)
    assert not shown.strict or shown.schema["properties"]["x"] == {"type": "integer"}


@pytest.mark.parametrize(
    ("given", "format"),
    [(a, b) for a in MODELS for b in MODELS if a != b and {a, b} != {"openai-chat", "ollama"}],
)
def test_a_reply_in_another_format_raises(given, format):
    with pytest.raises(ToolcribError, match="The reply"):
        Executor([]).parse_calls(providers.reply(given, [("t", {})]), format)


async def test_blank_arguments_at_the_token_limit_do_not_run():
    call = {"name": "t", "arguments": " "}
    message = {"role": "assistant", "tool_calls": [{"id": "c", "function": call}]}
    replies = {
        "openai-chat": {"choices": [{"finish_reason": "length", "message": message}]},
        "openai-responses": {"status": "incomplete", "output": [call | {"type": "function_call"}]},
    }
    for format, reply in replies.items():
        assert "cut off" in str(await Executor([raw({})]).respond(reply, format))


def test_name_for_is_the_name_that_a_provider_is_offered():
    executor = Executor([tool(lambda: 1, name=name) for name in ("a.b", "a_b")])
    offered = [definition["name"] for definition in executor.schemas("anthropic")]
    assert [executor.name_for(name, "anthropic") for name in ("a.b", "a_b")] == offered
    assert executor.name_for("no such tool", "anthropic") == "no_such_tool"
