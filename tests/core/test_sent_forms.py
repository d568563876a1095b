"""Raw line breaks in arguments, a gateway's placeholder, and template tokens in a tool's name."""

import json

import pytest

import providers
from toolcrib import Executor, tool

TEXT = "one\n\ttwo\r\n"


def note(text: str, tags: list[str] | None = None):
    return text, tags


@pytest.mark.parametrize(
    "sent",
    [
        f'{{"text": "{TEXT}"}}',
        f'{{"text": "{TEXT}"}}'.encode(),
        f'{{\n\t"text": "{TEXT}",\n}}',
        f"{{'text': '{TEXT}', 'tags': None}}",
        f'```json\n{{"text": "{TEXT}"}}\n```',
        json.dumps(f'{{"text": "{TEXT}"}}'),
        f'{{}}{{"text": "{TEXT}"}}',
    ],
)
def test_raw_line_breaks_and_tabs_are_kept(sent):
    result = Executor([note]).call_sync("note", sent)
    assert result.value == (TEXT, None)
    assert result.metadata["repairs"]
    assert Executor([note], repair=False).call_sync("note", sent).error == "invalid_arguments"


def test_they_are_kept_in_nested_json_text():
    result = Executor([note]).call_sync("note", {"text": "", "tags": f'["{TEXT}"]'})
    assert result.value == ("", [TEXT])


@pytest.mark.parametrize("padding", [0, 200_000])
def test_they_are_kept_where_keys_are_restored(padding):
    inner = {"type": "object", "properties": {"$q": {"type": "string"}}, "required": ["$q"]}
    executor = Executor([tool(lambda a: a, name="t", schema={"properties": {"x": inner}})])
    text = TEXT + "a" * padding
    reply = providers.reply("anthropic", [("t", {"x": f'{{"_q": "{text}"}}'})])
    [call] = executor.parse_calls(reply, "anthropic")
    assert executor.call_sync(call.name, call.arguments).value == {"x": {"$q": text}}


@pytest.mark.parametrize("start", ["", "{}"])
def test_a_cut_off_call_with_a_line_break_is_still_cut_off(start):
    whole = f'{{"text": "{TEXT}"}}'
    for end in range(1, len(whole)):
        assert "cut off" in Executor([note]).call_sync("note", start + whole[:end]).content


def test_a_missing_quote_is_not_taken_for_a_line_break():
    assert not Executor([note]).call_sync("note", '{"text": "a,\n"tags": ["b"]}').ok


@pytest.mark.parametrize(
    "name",
    [
        "note<|channel|>commentary",
        "functions.note<|channel|>analysis json",
        "note<|channel|>commentary <|constrain|>json",
        "<|channel|>commentary to=functions.note",
        "assistant to=functions.note<|message|>",
        "note<|end|><|start|>assistant<|channel|>commentary",
        "functions.note:0",
        "<|tool_call_begin|>functions.note:12<|tool_call_argument_begin|>",
        "function<\uff5ctool\u2581sep\uff5c>note",
        "[TOOL_CALLS]note[CALL_ID]a1b2[ARGS]",
        "<tool_call>note\n",
        "note</arg_value>",
        "<function=note>",
        "note\n</function",
        "<|tool_call>call:note",
        "<|python_tag|>Note",
    ],
)
def test_template_tokens_are_taken_out_of_a_name(name):
    result = Executor([note]).call_sync(name, {"text": "hi"})
    assert (result.ok, result.call.name, result.metadata["called_as"]) == (True, "note", name)
    assert Executor([note], repair=False).call_sync(name, {"text": "hi"}).error == "unknown_tool"


@pytest.mark.parametrize(
    "name",
    [
        "note<arg_key>tags</arg_key><arg_value>a</arg_value>",
        "note<dry_run>",
        "[TOOL_CALLS]note[TOOL_CALLS]note",
        "assistant<|channel|>commentary",
        "<|" * 100_000,
    ],
    ids=lambda name: name[:30],
)
def test_a_name_with_other_text_is_unknown(name):
    assert Executor([note]).call_sync(name, {"text": "hi"}).error == "unknown_tool"


def test_a_real_name_wins_over_what_looks_like_a_token():
    executor = Executor([note, tool(lambda: "other", name="note:1")])
    assert executor.call_sync("note:1").value == "other"
    assert executor.call_sync("functions.note:1").value == "other"
