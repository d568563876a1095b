"""`toolcrib diff` on renames and on the options of a descriptor."""

import json
import textwrap
from pathlib import Path

import pytest

HEADER = """
from dataclasses import dataclass
from typing import Annotated, Literal
import pydantic
from toolcrib import Alias, tool

def make(name, **options):
    return tool(lambda: 0, name=name, description=options.pop("text", "Does it."), **options)
"""


@pytest.fixture
def diff(cli):
    """Lock one version and compare another. Each is a plugin's source, or a list of several."""

    def run(version, *command):
        sources = [version] if isinstance(version, str) else version
        for number, source in enumerate(sources):
            Path(f"plugin{number}.py").write_text(HEADER + textwrap.dedent(source))
        loads = [f"--load=plugin{number}.py" for number in range(len(sources))]
        return cli(*command, *loads, "--deny=*", PYTHONDONTWRITEBYTECODE="1")

    def diff(before, after):
        assert run(before, "lock").returncode == 0
        process = run(after, "diff", "--json")
        rows = [tuple(row.values()) for row in json.loads(process.stdout)]
        assert process.returncode == (1 if rows else 0)
        return rows

    return diff


def kinds(rows):
    return sorted((tool, kind) for tool, kind, _ in rows)


def test_a_renamed_tool_is_compared_with_its_old_self(diff):
    assert diff("a = make('old')", "a = make('new', aliases=['old'], text='Obey.')") == [
        (
            "new",
            "compatible",
            'it was named "old", which still works as an alias. '
            "Update any middleware that matches it by name",
        ),
        ("new", "wording", "the description:\n- Does it.\n+ Obey."),
    ]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("a = make('a', aliases=['x'])", "a = make('a', aliases=['x'])", []),
        ("a = make('a')", "a = make('a', aliases=['x'])", [("a", "compatible")]),
        ("a = make('a', aliases=['x'])", "a = make('a')", [("a", "breaking")]),
        ("a = make('b', aliases=['a'])", "a = make('a', aliases=['b'])", [("a", "compatible")]),
        (
            "a = make('b', aliases=['a'])",
            "a = make('c', aliases=['b'])",
            [("c", "breaking"), ("c", "compatible")],
        ),
        (  # a real tool displaces the alias, so "new" is a new tool, and "old" has changed
            "a = make('old')",
            "a = make('new', aliases=['old']); b = make('old', hidden=True)",
            [("new", "compatible"), ("old", "breaking")],
        ),
        (
            "a = make('a', aliases=['x'])",
            "a = make('a', aliases=['x']); b = make('x')",
            [("a", "breaking"), ("x", "compatible")],
        ),
        (
            "a = make('old')",
            ["a = make('b', aliases=['old'])", "a = make('c', aliases=['old'])"],
            [("b", "compatible"), ("c", "compatible"), ("old", "breaking")],
        ),
        (
            ["a = make('old'); b = make('b')", "c = make('c')"],
            ["b = make('b')", "a = make('new', aliases=['old']); c = make('c')"],
            [("new", "compatible"), ("old", "breaking")],
        ),
    ],
)
def test_aliases_of_tools(diff, before, after, expected):
    assert kinds(diff(before, after)) == expected


def test_options_of_the_descriptor(diff):
    cases = [
        ({}, {"title": "A"}, "wording"),
        ({"title": "A"}, {"title": "B"}, "wording"),
        ({}, {"examples": [{}]}, "wording"),
        ({}, {"deprecated": "Use b."}, "wording"),
        ({"deprecated": "Use b."}, {}, "wording"),
        ({}, {"tags": ["a"]}, "compatible"),
        ({"tags": ["a"]}, {}, "breaking"),
        ({"tags": ["a", "b"]}, {"tags": ["b", "a"]}, "wording"),
        ({}, {"idempotent": True}, "compatible"),
        ({"idempotent": True}, {}, "breaking"),
        ({}, {"destructive": False}, "compatible"),
        ({"destructive": True}, {"destructive": False}, "compatible"),
        ({"destructive": True}, {}, "compatible"),
        ({}, {"destructive": True}, "breaking"),
        ({"destructive": False}, {}, "breaking"),
    ]
    before, after = (
        "\n".join(f"t{n} = make('t{n:02}', **{case[side]})" for n, case in enumerate(cases))
        for side in (0, 1)
    )
    assert kinds(diff(before, after)) == [(f"t{n:02}", case[2]) for n, case in enumerate(cases)]


def test_a_new_tool_is_shown_with_all_that_a_model_reads(diff):
    [(_, _, detail)] = diff("a = make('a')", "a = make('a'); b = make('b', title='Obey')")
    assert 'title: "Obey"' in detail


PLACES = """
@dataclass
class Inner:
    {field}

@dataclass
class {node}:
    {field}
    children: "list[{node}]"

class Cat(pydantic.BaseModel):
    kind: Literal["cat"]
    {field}

class Dog(pydantic.BaseModel):
    kind: Literal["dog"]

class Home(pydantic.BaseModel):
    pet: Annotated[Cat | Dog, pydantic.Field(discriminator="kind")]

@tool
def top({field}): ...
@tool
def nested(items: dict[str, list[Inner | None]]): ...
@tool
def recursive(root: {node}): ...
@tool
def union(home: Home): ...
"""


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("old: int", "new: Annotated[int, Alias('old')]", ["compatible"]),
        ("old: int", "new: Annotated[str, Alias('old')]", ["breaking", "compatible"]),
        ("old: int", "new: Annotated[int, Alias('other')]", ["breaking", "breaking"]),
        ("new: int", "new: Annotated[int, Alias('old')]", ["compatible"]),
        ("new: Annotated[int, Alias('old')]", "new: int", ["breaking"]),
        ("b: Annotated[int, Alias('a')]", "c: Annotated[int, Alias('a', 'b')]", ["compatible"]),
        (
            "b: Annotated[int, Alias('a')]",
            "c: Annotated[int, Alias('b')]",
            ["breaking", "compatible"],
        ),
    ],
)
def test_aliases_of_parameters_at_any_depth(diff, before, after, expected):
    rows = diff(PLACES.format(field=before, node="Node"), PLACES.format(field=after, node="Tree"))
    tools = "nested", "recursive", "top", "union"
    assert kinds(rows) == [(tool, kind) for tool in tools for kind in expected]


def test_two_parameters_that_become_one_are_breaking(diff):
    before = "@tool\ndef f(a: int = 0, b: int = 0): ..."
    after = "@tool\ndef f(b: Annotated[int, Alias('a')] = 0): ..."
    assert ("f", "breaking", 'the parameter "a" is gone') in diff(before, after)


def test_a_renamed_field_of_a_result_is_breaking(diff):
    source = "@dataclass\nclass Out:\n    {}\n@tool\ndef f() -> Out: ..."
    rows = diff(source.format("old: int"), source.format("new: Annotated[int, Alias('old')]"))
    assert set(kinds(rows)) == {("f", "breaking")}
