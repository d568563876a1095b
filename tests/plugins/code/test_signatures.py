"""How the tools are shown as functions, and how that fits the other plugins."""

import dataclasses
import json
import sys
from pathlib import Path
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolcrib import Executor, Tool, ToolCall, ToolDescriptor, discover, load, tool
from toolcrib_agent import Agent
from toolcrib_agent.testing import ScriptedModel
from toolcrib_code import programmable
from toolcrib_finder import findable
from toolcrib_mcp import connect


@dataclasses.dataclass
class Issue:
    id: int
    labels: list[str]
    parent: "Issue | None" = None


def search(query: str, state: Literal["open", "closed"] = "open") -> list[Issue]:
    """Search for issues."""
    return [Issue(1, [query])]


async def add(a: int, b: int = 1) -> int:
    """Add two numbers."""
    return a + b


def greet() -> str:
    return "Hello"


class Remote(Tool):
    def execute(self, arguments):
        return arguments


def remote(name, schema=True, output=None):
    return Remote(descriptor=ToolDescriptor.from_schema(name, "", schema, output_schema=output))


def functions(registry, name="run_code"):
    """Return the lines of the list that a model is sent."""
    offered = {entry["name"]: entry for entry in Executor(registry).schemas("anthropic")}
    return offered[name]["description"].partition("may be missing):\n")[2].splitlines()


def test_signatures_have_types_defaults_and_return_types():
    registry = programmable([search, add, greet])
    assert functions(registry) == [
        "search(*, query: str, state: 'open' | 'closed' = 'open') -> "
        "list[{'id': int, 'labels': list[str], 'parent'?: ... | None}]",
        "add(*, a: int, b: int = 1) -> int",
        "greet() -> str",
    ]
    assert registry["run_code"].description.endswith("greet() -> str")
    assert registry.names == ["search", "add", "greet", "run_code"]


def test_names_that_python_cannot_use_are_changed_and_never_clash():
    names = ["get-user", "get_user", "get.user", "sum", "import", "2fa"]
    registry = programmable([tool(lambda name=name: name, name=name) for name in names])
    shown = [line.partition("(")[0] for line in functions(registry)]
    assert shown == ["get_user_", "get_user", "get_user__", "sum_", "import_", "_2fa"]
    code = f"[{', '.join(f'await {name}()' for name in shown)}]"
    assert Executor(registry).call_sync("run_code", {"code": code}).value == names


def test_parameters_that_python_cannot_name_are_passed_in_a_dict(run):
    text = {"type": "string"}
    mail = remote("mail", {"properties": {"to": text, "from": text}, "required": ["from"]})
    assert functions(programmable([mail])) == ["mail(*, to: str = ..., **{'from': str}) -> Any"]
    assert run("await mail(**{'from': 'ann'})", mail).value == {"from": "ann"}


def test_an_alias_works_but_is_not_shown(run):
    renamed = tool(add, aliases=["plus"])
    assert functions(programmable([renamed])) == ["add(*, a: int, b: int = 1) -> int"]
    assert run("await plus(a=1)", renamed).value == 2


def test_a_large_type_loses_its_inner_detail_first():
    row = {"type": "object", "properties": {f"key{n}": {"type": "string"} for n in range(99)}}
    page = {"properties": {"rows": {"type": "array", "items": row}}, "required": ["rows"]}
    [line] = functions(programmable([remote("page", output=page)]))
    assert line == "page(**arguments) -> {'rows': list[dict]}"


KEYWORDS = "type items prefixItems properties required anyOf allOf enum $ref additionalProperties"
LEAVES = st.sampled_from(["object", "array", "null", "#", "#/items", "#/$defs/x", 1, True, None])
SCHEMAS = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYWORDS.split()), inner)
    ),
    max_leaves=12,
)


@given(st.dictionaries(st.sampled_from(KEYWORDS.split()), SCHEMAS, max_size=4))
def test_any_output_schema_gives_one_short_line(output):
    [line] = functions(programmable([remote("odd", output=output)]))
    assert line.startswith("odd(**arguments) -> ")
    assert len(line) < 650


def test_the_list_of_many_tools_is_bounded_and_says_so():
    registry = programmable([tool(add, name=f"add_{number}") for number in range(1000)])
    *lines, last = functions(registry)
    assert last == f"The other {1000 - len(lines)} tools are functions too."
    assert len(registry["run_code"].description) < 10_000


def test_the_list_follows_the_registry():
    registry = programmable([add, greet])
    assert functions(registry.select(deny=["add"])) == ["greet() -> str"]
    assert functions(registry.prefixed("my_"), "my_run_code")[1] == "my_greet() -> str"
    assert len(functions([registry, search])) == 3


async def test_an_agents_final_answer_is_not_a_function():
    def answer(request):
        assert functions(request.executor.registry) == ["greet() -> str"]
        return ToolCall("final_answer", {"id": 1, "labels": []})

    run = await Agent(ScriptedModel([answer]), programmable([greet]), output=Issue).run("Go.")
    assert run.output == Issue(1, [])


def configured(order):
    settings = {"code": {"enabled": True}, "finder": {"enabled": True}}
    return discover([*order, "sums"], settings=settings)


@pytest.mark.parametrize(
    "make",
    [
        lambda: findable(programmable([add])),
        lambda: programmable(findable([add])),
        lambda: configured(["code", "finder"]),
        lambda: configured(["finder", "code"]),
    ],
)
def test_with_the_finder_signatures_are_found_on_demand(make, install):
    source = """
        def add(a: int, b: int = 1) -> int:
            return a + b

        @hookimpl
        def toolcrib_tools():
            return [add]
    """
    install("sums", source)
    executor = Executor(make())
    offered = executor.schemas("anthropic")
    assert {entry["name"] for entry in offered} == {"find_tools", "call_tool", "run_code"}
    assert "add(" not in json.dumps(offered) + executor.registry["run_code"].description
    assert functions(executor.registry)[-1].startswith("The tools that you find by searching")
    [found] = executor.call_sync("find_tools", {"query": "add in a program"}).value
    assert found["in_run_code"] == "add(*, a: int, b: int = 1) -> int"
    assert executor.call_sync("run_code", {"code": "await add(a=1)"}).value == 2


def test_installing_the_plugin_changes_nothing():
    assert discover(["code", "calculator"]).names == ["calculator"]


def test_an_instance():
    registry = discover(["calculator", "py"], settings={"py": {"use": "code", "enabled": True}})
    code = "await calculator(expression='6 * 7')"
    assert Executor(registry).call_sync("py_run_code", {"code": code}).value == "42"


def test_one_lock_holds_for_a_profile_with_fewer_tools(cli):
    Path("toolcrib.toml").write_text(
        'allow = ["code", "calculator", "counter"]\nlocked = true\nplugins.code.enabled = true\n'
        'profiles.small.allow = ["code", "calculator"]'
    )
    assert cli("lock").returncode == 0
    assert "Run a short Python program" in Path("toolcrib.lock").read_text()
    [line] = functions(load(profile="small").registry)
    assert line.startswith("calculator(")


async def test_over_mcp():
    Path("toolcrib.toml").write_text('allow = ["code", "calculator"]\nplugins.code.enabled = true')
    async with connect(command=[sys.executable, "-m", "toolcrib", "serve"], trusted=True) as tools:
        assert "calculator(*, expression: str" in tools["run_code"].description
        code = "int(await calculator(expression='6 * 7')) + 1"
        assert (await Executor(tools).call("run_code", {"code": code})).content == "43"
