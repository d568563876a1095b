"""Patterns reach providers in a form that Rust's regex crate reads as their authors meant."""

import json
import re
import warnings
from typing import Annotated

import pydantic
import pydantic_core
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import providers
from toolcrib import Executor, tool

EXPORTS = [(format, strict) for format in providers.FORMATS for strict in (False, True)]


def raw(schema):
    return Executor([tool(lambda a: a, name="t", schema={"properties": {"x": schema}})])


def typed(pattern):
    def t(x: Annotated[str, pydantic.Field(pattern=pattern)]):
        return x

    return Executor([t])


def matching(pattern):
    return raw({"type": "string", "pattern": pattern})


def exported(executor, format="anthropic", *, strict=False):
    [offered] = providers.check(executor.schemas(format, strict=strict), format)
    schema = offered.schema["properties"]["x"]
    return schema | schema["anyOf"][0] if offered.strict and "anyOf" in schema else schema


def in_rust(pattern):
    """Pydantic's core hands a pattern to the regex crate unchanged."""
    return pydantic_core.SchemaValidator({"type": "str", "pattern": pattern}).isinstance_python


@pytest.mark.parametrize("define", [matching, typed])
@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"^[a-z[\]]+$", "a[]", "A"),
        (r"^[a[bc]]$", "[]", "b"),
        (r"^[a&&b]$", "&", "c"),
        (r"^[a~~b]$", "~", "c"),
        (r"^[+--]$", ",", "."),
        (r"^[--/]$", ".", ","),
        (r"^[\w-.]$", "-", ","),
        (r"^[.-\d]$", "-", "/"),
        (r"^[\b]$", "\b", "b"),
        (r"^[][]$", "[", "a"),
        (r"^[^])]$", "a", ")"),
        (r"^[^]*[a-z]$", "\n!a", "a!"),
        (r"^[[:alpha:]_]+$", "a_B", ":"),
        (r"^{a}{2}{$", "{a}}{", "{a}{"),
        (r"^a{,2}$", "", "aaa"),
        (r"\A\<a\>\Z", "<a>", "a"),
        (r"^\0\cJ\é$", "\0\né", "0Jé"),
        (r"^\ud83d\ude00(?#a smile)$", "😀", "a"),
    ],
)
def test_a_pattern_is_escaped_and_keeps_its_meaning(define, pattern, good, bad):
    executor = define(pattern)
    assert executor.call_sync("t", {"x": good}).ok
    assert executor.call_sync("t", {"x": bad}).error == "invalid_arguments"
    assert "pattern" in exported(executor)
    for format, strict in EXPORTS:
        schema = exported(executor, format, strict=strict)
        if "pattern" in schema:
            assert [*map(in_rust(schema["pattern"]), (good, bad))] == [True, False]
        else:
            assert "Matching" in schema["description"]


def test_the_engine_for_long_texts_agrees():
    executor = matching(r"^(?=.)[a[&&~~\b+--]+{$")
    assert executor.call_sync("t", {"x": "a[&~\b," * 1000 + "{"}).ok
    assert not executor.call_sync("t", {"x": "a[&~b," * 1000 + "{"}).ok


@pytest.mark.parametrize(
    "pattern", [r"^[\w.+-]+@[a-z\d-]+\.\p{L}{2,63}$", r"(?i)^(?:a|b)+?\/\b", r"^[^\s]{1,255}$"]
)
def test_an_ordinary_pattern_is_unchanged(pattern):
    assert exported(matching(pattern))["pattern"] == pattern
    in_rust(pattern)


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"^(?!b)\w$", "a", "b"),
        (r"(?<=a)b", "ab", "b"),
        (r"^(.)\1$", "aa", "ab"),
        (r"^a++b", "aab", "b"),
        (r"^\w{1,1000}$", "a", "!"),
        (r"^(\w{1,30} ?){1,30}$", "a b", "!"),
    ],
)
def test_what_rust_cannot_run_moves_into_the_description(pattern, good, bad):
    executor = matching(pattern)
    assert [executor.call_sync("t", {"x": x}).ok for x in (good, bad)] == [True, False]
    for format, strict in EXPORTS:
        schema = exported(executor, format, strict=strict)
        if format == "mcp":
            assert schema["pattern"] == pattern
        else:
            assert "pattern" not in schema
            assert pattern in schema["description"]


def test_patterns_of_keys():
    schema = {"patternProperties": {"^[a[]{$": {"type": "integer"}}, "additionalProperties": False}
    assert raw(schema).call_sync("t", {"x": {"[{": "1"}}).value == {"x": {"[{": 1}}
    assert not raw(schema).call_sync("t", {"x": {"b{": 1}}).ok
    [pattern] = exported(raw(schema))["patternProperties"]
    assert in_rust(pattern)("[{")


@pytest.mark.parametrize(
    ("schema", "left"),
    [
        ({"patternProperties": {"^(?!a)": {}}, "additionalProperties": False}, set()),
        ({"not": {"pattern": "^(?!a)"}}, set()),
        ({"if": {"pattern": "^(?!a)"}, "then": {"maxLength": 1}}, set()),
        ({"oneOf": [{"pattern": "^(?!a)"}, {"pattern": "^a"}]}, {"anyOf"}),
    ],
)
def test_removing_a_pattern_never_makes_the_schema_stricter(schema, left):
    sent = exported(raw(schema))
    assert sent.keys() - {"description"} == left
    assert "(?!a)" in json.dumps(sent)


PARTS = [*"[[]--&&~~^ab+,{}|", r"\b", r"\]", r"\\", r"\<", r"\0"]


@settings(max_examples=100)
@given(st.lists(st.sampled_from(PARTS), min_size=1, max_size=6).map("".join), st.booleans())
def test_any_class_means_what_it_does_in_python(members, is_negated):
    pattern = f"^[{'^' * is_negated}{members}]$"
    assume("[^]" not in pattern and "{," not in pattern)
    with warnings.catch_warnings(action="ignore"):
        try:
            expected = re.compile(pattern)
        except re.error:
            assume(False)
    executor = matching(pattern)
    sent = exported(executor).get("pattern")
    for text in [*"[]-&~^ab+,{}|\b\\<\0.", "a]", "[]", "&]"]:
        is_match = bool(expected.search(text))
        assert executor.call_sync("t", {"x": text}).ok == is_match
        assert sent is None or in_rust(sent)(text) == is_match
