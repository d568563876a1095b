"""A renamed tool keeps its former names in calls, lists, permission rules and stored answers."""

from typing import Annotated

import attrs
import pydantic
import pytest

from toolcrib import (
    Alias,
    Answer,
    ErrorKind,
    Executor,
    Permission,
    Permissions,
    Tool,
    ToolCall,
    ToolDescriptor,
    ToolRegistry,
    lazy,
    tool,
)
from toolcrib.testing import MockRegistry


@tool(aliases=["remove", "erase"], approval=True)
def delete(item: str) -> str:
    """Delete an item."""
    return f"deleted {item}"


@tool(name="remove", approval=True)
def real_remove(item: str) -> str:
    return f"removed {item}"


def call(tools, name, permissions=None, **options):
    executor = Executor(tools, permissions=permissions or Permissions.allow_all(), **options)
    return executor.call_sync(name, {"item": "a"})


@pytest.mark.parametrize("repair", [True, False])
def test_an_alias_is_called_as_the_tool_itself(repair):
    seen = []

    async def watch(call, next):
        seen.append(call.name)
        return await next(call)

    result = call([delete], "remove", repair=repair, middleware=[watch])
    assert (result.content, result.call.name, seen) == ("deleted a", "delete", ["delete"])
    assert result.metadata == {"called_as": "remove"}


@pytest.mark.parametrize("format", ["openai-chat", "anthropic", "gemini", "mcp"])
def test_an_alias_is_never_offered(format):
    executor = Executor([delete])
    assert "erase" not in str(executor.schemas(format))
    assert "erase" not in executor.call_sync("erasee").content.replace("erasee", "")


def test_a_registry_finds_a_tool_by_its_alias():
    registry = ToolRegistry([delete])
    assert (registry["erase"], registry.get("erase")) == (delete, delete)
    assert ("erase" in registry, registry.names) == (True, ["delete"])
    assert registry.add(real_remove.replace(aliases=["drop"]))["drop"].name == "remove"


@pytest.mark.parametrize("tools", [[delete, real_remove], [real_remove, delete]])
def test_an_alias_never_displaces_a_real_name(tools):
    assert call(tools, "remove").content == "removed a"
    assert ToolRegistry(tools).select(["remove"]).names == ["remove"]
    # The rule was written for the real tool.
    assert call(tools, "delete", Permissions(["execute:tool:remove"])).error is ErrorKind.DENIED


def test_a_denial_holds_even_for_a_displaced_alias():
    rules = Permissions(["*"], ["execute:tool:remove"])
    assert call([delete, real_remove], "delete", rules).error is ErrorKind.DENIED
    assert ToolRegistry([delete, real_remove]).select(deny=["remove"]).names == []


@pytest.mark.parametrize("pattern", ["erase", "era*"])
def test_select_takes_aliases(pattern):
    registry = ToolRegistry([delete, tool(len, name="other", schema={})])
    assert registry.select([pattern]).names == ["delete"]
    assert registry.select(deny=[pattern]).names == ["other"]


class Delete(Tool, aliases=["remove"]):
    approval = True

    def execute(self, item: str) -> str:
        return f"deleted {item}"


@attrs.define
class SlottedDelete(Tool, aliases=["remove"]):
    name = "delete"
    approval = True

    def execute(self, item: str) -> str:
        return f"deleted {item}"


class DeleteWithSameName(SlottedDelete):
    pass


FORMS = {
    "function": lambda: delete,
    "class": Delete,
    "class with slots": SlottedDelete,
    "subclass with the same name": DeleteWithSameName,
    "copy": lambda: Delete().replace(timeout=5),
    "decorated again": lambda: tool(delete, description="Other words."),
    "lazy": lambda: lazy(Delete.descriptor, Delete),
    "lazy, with the alias on the real tool": lambda: lazy(
        ToolDescriptor.from_schema("delete", "", {"type": "object"}), Delete
    ),
    "mock": lambda: MockRegistry([delete]),
}


@pytest.mark.parametrize("prefix", ["", "a_"])
@pytest.mark.parametrize("make", FORMS.values(), ids=FORMS)
def test_permission_rules_follow_a_rename(make, prefix):
    tools = ToolRegistry([make()]).prefixed(prefix) if prefix else [make()]
    rule, name = f"execute:tool:{prefix}remove", f"{prefix}delete"
    assert call(tools, name, Permissions()).error is ErrorKind.DENIED
    assert call(tools, name, Permissions([rule])).ok
    denied = call(tools, name, Permissions(["*"], [rule]))
    assert (denied.error, "deny rule" in denied.content) == (ErrorKind.DENIED, True)


def test_a_subclass_with_its_own_name_does_not_inherit_aliases():
    class Purge(Delete):
        pass

    assert Purge().descriptor.aliases == ()


def writes_file(item):
    yield Permission("write", f"file:{item}")


@pytest.mark.parametrize("needs", [{}, {"approval": False, "permissions": writes_file}])
@pytest.mark.parametrize(
    ("answer", "is_granted"),
    [
        (Answer.ALLOW_ALWAYS, True),
        (Answer.DENY_ALWAYS, False),
        (Answer.ALLOW_SESSION, True),
        (Answer.DENY_SESSION, False),
    ],
)
def test_remembered_answers_follow_a_rename(answer, is_granted, needs):
    answers = [answer]
    permissions = Permissions(ask=lambda _: answers.pop(), store="grants.json")
    assert call([real_remove.replace(**needs)], "remove", permissions).ok is is_granted

    answers.append(Answer.DENY if is_granted else Answer.ALLOW)
    assert call([delete.replace(**needs)], "delete", permissions).ok is is_granted
    assert answers, "it asked again"


def test_a_refusal_under_a_former_name_beats_a_grant_under_the_present_one():
    def answering(answer):
        return Permissions(ask=lambda _: answer, store="grants.json")

    call([real_remove], "remove", answering(Answer.DENY_ALWAYS))
    assert call([delete.replace(aliases=[])], "delete", answering(Answer.ALLOW_ALWAYS)).ok
    assert call([delete], "delete", answering(Answer.ALLOW)).error is ErrorKind.DENIED


def test_a_tool_can_hand_over_to_an_alias():
    forward = tool(lambda item: ToolCall("erase", {"item": item}), name="forward")
    assert call([forward, delete], "forward").content == "deleted a"


@pytest.mark.parametrize(("item", "error"), [("a", None), ("b", ErrorKind.PENDING)])
async def test_an_approval_from_before_a_rename_covers_the_same_call(item, error):
    @tool(aliases=["remove"], approval=True)
    def delete(thing: Annotated[str, Alias("item")]): ...

    deferring = Permissions(ask=lambda _: Answer.DEFER)
    before = Executor([real_remove], permissions=deferring)
    [pending] = await before.call_many([ToolCall("remove", {"item": "a"}, "1")])
    after = before.replace(registry=[delete])
    resumed = [ToolCall("remove", {"item": item}, "1")]
    [result] = await after.call_many(resumed, decisions={"1": pending.requests})
    assert result.error is error


def test_a_copy_with_another_name_does_not_take_the_aliases():
    copy = delete.replace(name="purge", handler=lambda _: "purged")
    assert call([copy, delete], "erase").content == "deleted a"
    assert Delete().replace(name="purge").descriptor.aliases == ()


def test_a_registry_subclass_keeps_its_own_lookups():
    class Lenient(ToolRegistry):
        def __init__(self, items):
            self._aliases = {}
            super().__init__(items)

        def get(self, name, default=None):
            return self[name] if name in self else default  # noqa: SIM401

    assert call(Lenient([delete]), "erase").content == "deleted a"


@pytest.mark.parametrize("marker", [Alias("item"), pydantic.Field(alias="item")])
def test_a_lazy_function_with_one_renamed_parameter(marker):
    def remove(thing: Annotated[str, marker]):
        return thing

    assert call([lazy(real_remove.descriptor, lambda: remove)], "remove").content == "a"
