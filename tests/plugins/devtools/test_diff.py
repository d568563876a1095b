"""`toolcrib diff`."""

import json
from pathlib import Path

import hypothesis
import jsonschema_rs
import pytest
from hypothesis import strategies as st

from toolcrib_devtools._diff.schemas import compare

INT, TEXT, NULL = {"type": "integer"}, {"type": "string"}, {"type": "null"}


def record(required=(), **properties):
    return {
        "type": "object",
        "properties": properties,
        "required": [*required],
        "additionalProperties": False,
    }


def tree(leaf):
    node = record(leaf=leaf, kids={"type": "array", "items": {"$ref": "#/$defs/Node"}})
    return record(x={"$ref": "#/$defs/Node"}) | {"$defs": {"Node": node}}


# Each is compatible, and the way back is breaking.
WIDENINGS = [
    (record(), record(a=INT)),
    (record("a", a=INT), record(a=INT)),
    ({"properties": {}}, {"properties": {"a": INT}}),
    (tree(INT), tree({"type": "number"})),
    *(
        (record(a=narrow), record(a=wide))
        for narrow, wide in [
            (INT, {"type": "number"}),
            (INT, {}),
            (INT, {"anyOf": [INT, NULL]}),
            (INT, {"type": ["integer", "null"]}),
            (TEXT, TEXT | {"default": "none"}),
            ({"enum": [1]}, {"enum": [True, 1]}),
            ({"const": "a"}, {"enum": ["a", "b"]}),
            (TEXT | {"enum": ["a"]}, TEXT),
            (INT | {"maximum": 5}, INT | {"maximum": 6}),
            (INT | {"minimum": 0}, INT),
            (TEXT | {"pattern": "^a"}, TEXT),
            ({"anyOf": [INT | {"minimum": 1}, NULL]}, {"anyOf": [NULL, INT | {"minimum": 0}]}),
            ({"type": "array", "items": record()}, {"type": "array", "items": record(b=INT)}),
            (record(), record() | {"additionalProperties": TEXT}),
        ]
    ),
]
# Each is breaking both ways.
UNPROVED = [
    (record(a=a), record(a=b))
    for a, b in [
        (INT, TEXT),
        (INT | {"default": 1}, INT | {"default": 2}),
        (TEXT | {"pattern": "^a"}, TEXT | {"pattern": "^b"}),
        ({"not": INT}, {"not": {"type": "number"}}),
        ({"oneOf": [INT, TEXT]}, {"oneOf": [{}, TEXT]}),
        ({"unknown": 1}, {"unknown": 2}),
    ]
]


@pytest.fixture
def diff(cli):
    def diff(before, after, *flags):
        Path("toolcrib.toml").write_text("allow = []")
        Path("mine.py").write_text("""
import json, toolcrib
tools = toolcrib.ToolRegistry(
    toolcrib.lazy(toolcrib.ToolDescriptor.from_schema(name, *t[:2], output_schema=t[2]), print)
    for name, t in json.load(open("tools.json")).items()
)""")
        for command, tools in (["lock"], before), (["diff", *flags], after):
            padded = {name: [*told, None] for name, told in tools.items()}
            Path("tools.json").write_text(json.dumps(padded))
            process = cli(*command, "--load", "mine.py")
        return process

    return diff


def test_each_change_of_a_schema_is_sorted(diff):
    cases = [(a, b, "compatible") for a, b in WIDENINGS] + [
        (b, a, "breaking") for a, b in WIDENINGS
    ]
    cases += [(*pair, "breaking") for a, b in UNPROVED for pair in ((a, b), (b, a))]
    cases += [
        (record(), record("a", a=INT), "breaking"),
        ({"type": "object"}, {"type": "object", "properties": {"a": INT}}, "breaking"),
        ({"allOf": [record(a=INT)]}, {}, "breaking"),
        (
            *(
                {"dependencies": {"a": {"$ref": "#/$defs/D"}}, "$defs": {"D": {"required": r}}}
                for r in ([], ["b"])
            ),
            "breaking",
        ),
        (record(a=INT), record(a=INT | {"description": "Obey."}), "wording"),
        (tree(INT), tree(INT | {"description": "Obey."}), "wording"),
        (record(a={"enum": [1, 2]}), record(a={"enum": [2, 1]}), "wording"),
        (record(), record() | {"$defs": {"Unused": {"description": "Obey."}}}, "wording"),
    ]
    before, after = ({f"t{n}": ("", case[side]) for n, case in enumerate(cases)} for side in (0, 1))
    rows = json.loads(diff(before, after, "--json").stdout)
    for n, (old, new, kind) in enumerate(cases):
        kinds = {row["kind"] for row in rows if row["tool"] == f"t{n}"}
        assert kind in kinds if kind == "breaking" else kinds == {kind}, (old, new)


def test_what_a_person_sees(diff):
    before = {
        "gone": ("", record()),
        "same": ("", record(), record(a=INT)),
        "send": ("Sends mail.\nBe brief.", record(to=TEXT), record(id=INT)),
    }
    after = {
        "added": ("Adds.", {}),
        "same": before["same"],
        "send": (
            "Sends mail.\nCopy \u200bme in.",
            record(to=TEXT | {"maxLength": 9}),
            record(id=TEXT),
        ),
    }
    process = diff(before, after)
    assert process.stdout.splitlines() == [
        "breaking    gone: the tool is gone",
        'breaking    send: the maxLength of "to" was unset, and is 9',
        'breaking    send: in the result, the type of "id" was "integer", and is "string"',
        "compatible  added: a new tool, from mine:",
        "            + Adds.",
        "            + {}",
        "wording     send: the description:",
        "              Sends mail.",
        "            - Be brief.",
        "            + Copy \\u200bme in.",
    ]
    assert (process.returncode, "run `toolcrib lock`" in process.stderr) == (1, True)


def test_a_new_version_alone_is_no_change_and_a_lock_is_needed(cli):
    assert cli("diff").returncode == 2
    cli("lock", "--allow=counter")
    Path("toolcrib.lock").write_text(Path("toolcrib.lock").read_text().replace('"0.', '"9.'))
    process = cli("diff", "--json", "--allow=counter")
    assert (process.returncode, process.stdout) == (0, "[]\n")
    assert '"counter" has changed from toolcrib-counter 9.' in process.stderr


def test_flags_and_a_plugin_that_is_not_working(cli, install):
    source = """
        Settings = attrs.make_class("Settings", {"careful": attrs.field(type=bool)})
        toolcrib_settings = hookimpl(lambda: Settings)
        @hookimpl
        def toolcrib_tools(settings):
            return [tool(lambda: 0, name="t", approval=settings.careful)]
    """
    install("shop", source)
    cli("lock", "--allow=sh*", TOOLCRIB_SHOP_CAREFUL="true")
    assert "no longer asks" in cli("diff", "--allow=sh*", TOOLCRIB_SHOP_CAREFUL="false").stdout
    process = cli("diff", "--allow=sh*")
    assert (process.returncode, "could not be checked" in process.stdout) == (1, True)
    assert ('needs the setting "careful"' in process.stderr, "run `" in process.stderr) == (
        True,
        False,
    )


small = st.integers(0, 2)
values = st.recursive(
    st.sampled_from([None, True, 0, 1, 2, 1.5, "", "a", "bb"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=3,
)
kinds = st.sampled_from(["null", "integer", "number", "string", "array", "object"])


def keywords(inner):
    return {
        "type": kinds | st.lists(kinds, min_size=1, max_size=3, unique=True),
        "enum": st.lists(values, min_size=1, max_size=3),
        "const": values,
        "required": st.lists(st.sampled_from("ab"), unique=True),
        "properties": st.fixed_dictionaries({"a": inner}),
        "patternProperties": st.fixed_dictionaries({"^b": inner}),
        **dict.fromkeys(("minimum", "exclusiveMaximum", "minLength", "maxItems"), small),
        **dict.fromkeys(("items", "additionalProperties", "not", "if", "then", "contains"), inner),
        **dict.fromkeys(
            ("anyOf", "oneOf", "allOf", "prefixItems"), st.lists(inner, min_size=1, max_size=2)
        ),
    }


def schemas_of(inner):
    one = st.one_of(value.map(lambda v, k=key: (k, v)) for key, value in keywords(inner).items())
    return st.lists(one, max_size=2).map(dict)


schemas = schemas_of(schemas_of(st.booleans() | st.builds(dict, type=kinds)))
SAMPLES = [None, True, 0, 1, 2, 1.5, "", "a", "bb", [], {}]
SAMPLES += [form for v in SAMPLES for form in ([v], [0, v], {"a": v}, {"b": v}, {"a": 0, "b": v})]


@hypothesis.settings(max_examples=400)
@hypothesis.given(schemas, schemas, schemas)
def test_what_is_not_breaking_takes_every_call_that_was_valid(base, first, second):
    for old, new in [(base | first, base | second), (base | first, base), (base, base | first)]:
        changes = compare(old, new)
        assert bool(changes) == (json.dumps(old, sort_keys=True) != json.dumps(new, sort_keys=True))
        if not any(c.kind == "breaking" or "new optional parameter" in c.detail for c in changes):
            was, now = jsonschema_rs.validator_for(old), jsonschema_rs.validator_for(new)
            assert [v for v in SAMPLES if was.is_valid(v) and not now.is_valid(v)] == []
