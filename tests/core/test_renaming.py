"""Mapping the names and keys that were changed for a provider back to the tool's own."""

import json

import pytest

from toolcrib import Executor, tool

QUERY = {"type": "object", "properties": {"$top": {"type": "integer"}, "note": {"type": "string"}}}
LONG = "x" * 200_000


def parsed_query(query):
    schema = {"type": "object", "properties": {"query": QUERY}}
    executor = Executor([tool(lambda arguments: arguments, name="find", schema=schema)])
    reply = [{"type": "tool_use", "id": "1", "name": "find", "input": {"query": query}}]
    [call] = executor.parse_calls(reply, "anthropic")
    return call.arguments["query"]


@pytest.mark.parametrize(
    "text",
    ['{"_top": 1}', "{'_top': 1,}", r'{"\u005ftop": 1}', json.dumps({"_top": 1, "a": LONG})],
    ids=["JSON", "Python", "escaped", "long JSON"],
)
def test_keys_are_restored_inside_text(text):
    assert json.loads(parsed_query(text))["$top"] == 1


@pytest.mark.parametrize(
    "text",
    ["{'note': 'a'}", '{"_top": 1', repr({"_top": 1, "note": LONG})],
    ids=["no renamed key", "cut off", "long Python"],
)
def test_other_text_is_left_for_the_executor(text):
    assert parsed_query(text) == text


@pytest.mark.parametrize(
    ("names", "meant"),
    [
        (["get weather"], "get weather"),  # Both it and its replacement match.
        (["get/weather"], "get/weather"),  # Only its replacement matches.
        (["get/weather", "get-weather"], None),
        (["get_weather", "get-weather", "get/weather"], None),
    ],
)
def test_a_name_in_another_style_must_mean_one_tool(names, meant):
    executor = Executor([tool(lambda: 1, name=name) for name in names])
    result = executor.call_sync("getWeather")
    assert (result.call.name if result.ok else None) == meant


def test_replacement_names_follow_changes_to_the_tools():
    first, second = (tool(lambda: 1, name=name) for name in ("a.b", "a_b"))
    assert Executor([first]).name_for("a.b", "gemini") == "a_b"
    assert Executor([first, second]).name_for("a.b", "gemini") != "a_b"
