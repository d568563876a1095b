"""Public data sets, through the public interface. `pytest -s` prints the counts."""

import collections
import copy
import json
import re

import jsonschema_rs
import pytest

import providers
from toolcrib import Executor, ToolCall, tool


def executor_for(definitions, **options):
    async def echo(arguments):
        return arguments

    return Executor([tool(echo, **definition) for definition in definitions], **options)


def same(one, other):
    """As JSON: 1 is 1.0, but neither is true or "1"."""
    return json.dumps(json.loads(json.dumps(one), parse_int=float), sort_keys=True) == json.dumps(
        json.loads(json.dumps(other), parse_int=float), sort_keys=True
    )


@pytest.fixture(scope="module")
def bfcl(corpus):
    cases = [(executor_for(row["tools"]), row["calls"]) for row in corpus("bfcl")]
    assert len(cases) == 599
    return cases


@pytest.mark.parametrize("format", providers.FORMATS)
def test_the_github_tools_export(corpus, format):
    rows = corpus("github-mcp-tools")
    executor = executor_for({k: row[k] for k in ("name", "description", "schema")} for row in rows)
    for strict in (False, True):
        found = providers.check(executor.schemas(format, strict=strict), format)
        assert [entry.name for entry in found] == [row["name"] for row in rows]
        for entry, row in zip(found, rows, strict=True):
            assert entry.schema["properties"].keys() == row["schema"]["properties"].keys()
    assert len(found) == 117
    assert any(entry.strict for entry in found) == format.startswith(("openai", "anthropic"))
    print(format, "strict:", sum(entry.strict for entry in found))


@pytest.mark.parametrize("format", providers.FORMATS)
async def test_bfcl_calls_arrive_unchanged(bfcl, format):
    count = strict = 0
    for executor, calls in bfcl:
        strict += providers.check(executor.schemas(format, strict=True), format)[0].strict
        [offered] = providers.check(executor.schemas(format), format)
        sent = providers.reply(format, [(offered.name, c["arguments"]) for c in calls], as_sdk=True)
        results = providers.results(format, await executor.respond(sent, format))
        assert [text for _, text, _ in results] == [
            json.dumps(c["arguments"], ensure_ascii=False) for c in calls
        ]
        assert all(jsonschema_rs.is_valid(offered.schema, call["arguments"]) for call in calls)
        count += len(calls)
    print(format, "calls:", count, "strict:", strict)


def everywhere(change):
    """Damage to each value at any depth, from the inside out."""

    def damage(value, schema, is_root=True):
        if isinstance(value, dict):
            value = {
                k: damage(v, schema.get("properties", {}).get(k, {}), False)
                for k, v in value.items()
            }
        elif isinstance(value, list):
            value = [damage(item, schema.get("items", {}), False) for item in value]
        is_typed = "type" in schema  # otherwise anything is valid, and nothing is damage
        return change(value, schema) if is_typed and (not is_root or change.at_root) else value

    return damage


def where(applies, change, at_root=False):
    def damage(value, schema):
        return change(value, schema) if applies(value, schema) else value

    damage.at_root = at_root
    return everywhere(damage)


def camel(name):
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest) if rest else name.swapcase()


def with_commas(value):
    if isinstance(value, dict):
        return "{" + "".join(f"{json.dumps(k)}: {with_commas(v)}, " for k, v in value.items()) + "}"
    return (
        "[" + "".join(f"{with_commas(v)}," for v in value) + "]"
        if type(value) is list
        else json.dumps(value)
    )


def has_fields(value, schema):
    return isinstance(value, dict) and "properties" in schema


DAMAGE = {
    "numbers in strings": where(lambda v, _: type(v) in (int, float), lambda v, _: str(v)),
    "booleans in strings": where(lambda v, _: type(v) is bool, lambda v, _: str(v)),
    "numbers for strings": where(
        lambda v, _: type(v) is str and re.fullmatch(r"[1-9]\d*", v), lambda v, _: int(v)
    ),
    "JSON text": where(lambda v, _: type(v) in (list, dict), lambda v, _: json.dumps(v)),
    "one value for a list": where(lambda v, _: type(v) is list and len(v) == 1, lambda v, _: v[0]),
    "null for optional": where(has_fields, lambda v, s: dict.fromkeys(s["properties"]) | v, True),
    "enum style": where(
        lambda v, s: type(v) is str and "enum" in s, lambda v, _: v.swapcase().replace("_", " ")
    ),
    "key style": where(
        has_fields, lambda v, s: {camel(k) if k in s["properties"] else k: v[k] for k in v}, True
    ),
    "fenced": lambda value, _: f"```json\n{json.dumps(value, indent=2)}\n```",
    "twice encoded": lambda value, _: json.dumps(json.dumps(value)),
    "Python literals": lambda value, _: repr(value),
    "trailing commas": lambda value, _: with_commas(value),
}


@pytest.mark.parametrize("kind", [*DAMAGE, "tool name"])
async def test_damaged_calls_arrive_as_the_reference(bfcl, kind):
    counts = collections.Counter()
    for executor, calls in bfcl:
        for call in calls:
            name, meant, schema = (
                call["name"],
                call["arguments"],
                executor.registry.tools[0].descriptor.schema,
            )
            if kind == "tool name":
                name, sent = "functions." + camel(name.replace(".", "_")), meant
            elif same(sent := DAMAGE[kind](copy.deepcopy(meant), schema), meant):
                continue
            elif isinstance(sent, dict) and jsonschema_rs.is_valid(schema, sent):
                assert (await executor.call(name, sent)).value == sent
                counts["still valid"] += 1
                continue
            result = await executor.call(name, sent)
            assert not result.ok or same(result.value, meant), (sent, result.value)
            assert not result.ok or result.metadata["repairs"]
            counts["repaired" if result.ok else "refused"] += 1
    print(kind, dict(counts))
    assert counts["repaired"] >= max(1, 99 * counts["refused"])


async def test_incomplete_calls_never_run(bfcl):
    count = 0
    for executor, calls in bfcl:
        name, arguments = calls[0]["name"], calls[0]["arguments"]
        required = executor.registry[name].descriptor.schema["required"]
        broken = [{k: v for k, v in arguments.items() if k != gone} for gone in required]
        for text in (json.dumps(arguments), repr(arguments)):
            broken += [text[:end] for end in range(1, len(text))]
        for result in await executor.call_many(ToolCall(name, sent) for sent in broken):
            assert result.error == "invalid_arguments", result.call
        count += len(broken)
    print("incomplete calls:", count)


async def test_the_json_schema_suite(corpus):
    count = 0
    for group in corpus("json-schema-suite"):
        executor = executor_for([{"name": "t", "schema": group["schema"]}], repair=False)
        lenient = Executor(executor.registry)
        for test in group["tests"]:
            if isinstance(test["data"], dict):
                result = await executor.call("t", json.dumps(test["data"]))
                assert result.error == (None if test["valid"] else "invalid_arguments"), (
                    group,
                    test,
                )
                repaired = await lenient.call("t", test["data"])
                assert (
                    repaired.value == test["data"] if test["valid"] else repaired.error != "failed"
                )
                count += 1
    print("suite tests:", count)
    assert count > 400


@pytest.mark.parametrize("format", providers.FORMATS)
def test_every_schema_of_the_suite_exports(corpus, format):
    """As a parameter and as the root, they hold every keyword that there is."""
    for group in corpus("json-schema-suite"):
        schemas = [group["schema"]]
        if not re.search(r'"\$(ref|dynamicRef)"', json.dumps(group["schema"])):
            schemas.append({"properties": {"p": group["schema"]}})
        executor = executor_for({"name": f"t{n}", "schema": s} for n, s in enumerate(schemas))
        for strict in (False, True):
            providers.check(executor.schemas(format, strict=strict), format)
