"""Who is calling, and who has approved."""

import asyncio
import dataclasses
import logging
from pathlib import Path

import pytest

from toolcrib import (
    Answer,
    Executor,
    Permission,
    Permissions,
    ToolCall,
    ToolContext,
    ToolcribError,
    load,
    tool,
)


@tool(approval=True)
def deploy() -> str:
    """Deploy."""
    return "deployed"


def whoami(context: ToolContext) -> str:
    """Name the caller."""
    return str(context.caller)


def as_caller(name):
    return ToolContext(caller=name)


def test_nested_calls_and_handovers_inherit_the_caller():
    def nested(context: ToolContext) -> list[str]:
        """Call another tool in three ways."""
        contexts = None, ToolContext(deps=1), as_caller("service")
        return [Executor([whoami]).call_sync("whoami", context=each).content for each in contexts]

    def old() -> ToolCall:
        """Hand over."""
        return ToolCall("whoami")

    executor = Executor([nested, old, whoami])
    assert executor.call_sync("nested", context=as_caller("ann")).value == ["ann", "ann", "service"]
    assert executor.call_sync("old", context=as_caller("ann")).content == "ann"
    assert executor.call_sync("whoami").content == "None"


def test_middleware_that_replaces_the_context_does_not_drop_the_caller():
    async def with_deps(call, next):
        return await next(call.replace(context=ToolContext(deps=1)))

    executor = Executor([whoami], middleware=[with_deps])
    assert executor.call_sync("whoami", context=as_caller("ann")).content == "ann"


def test_a_caller_is_text():
    with pytest.raises(ToolcribError, match="caller must be text or None; got int"):
        ToolContext(caller=7)


def test_a_subclass_keeps_a_caller_of_its_own():
    class Context(ToolContext):
        @property
        def caller(self):
            return {"name": "ann"}

    executor = Executor([deploy], permissions=Permissions(ask=lambda _: Answer.ALLOW_SESSION))
    assert executor.call_sync("deploy", context=Context()).ok


def test_a_subclass_may_use_any_of_the_newer_names_for_itself():
    @dataclasses.dataclass
    class Fields(ToolContext):
        caller: str
        tenant: str
        call_uid: int
        permission_decisions: str

        def __post_init__(self):
            super().__init__()

    class Slots(ToolContext):
        __slots__ = ("caller",)

    def nested(context: ToolContext) -> str:
        """Make a call."""
        return context.executor.call_sync("deploy", context=ToolContext()).content

    executor = Executor([nested, deploy], permissions=Permissions.allow_all())
    for context in Fields("ann", "acme", 7, "own"), Slots():
        assert executor.call_sync("nested", context=context).content == "deployed"


def test_callers_that_are_objects_do_not_share_session_answers():
    asked = []
    permissions = Permissions(ask=lambda _: asked.append(1) or Answer.ALLOW_SESSION)
    for _ in range(20):
        context = ToolContext()
        context.caller = object()
        Executor([deploy], permissions=permissions).call_sync("deploy", context=context)
    assert len(asked) == 20


@pytest.mark.parametrize("answer", [Answer.ALLOW_SESSION, Answer.DENY_SESSION, Answer.ALLOW_ALWAYS])
def test_session_answers_are_kept_for_each_caller(answer):
    asked = []

    def ask(request):
        asked.append(request.context.caller)
        return answer  # without a store, "always" lasts for the session

    executor = Executor([deploy], permissions=Permissions(ask=ask))
    for name in ["ann", "bob", None, "None", "ann", "bob", None]:
        executor.call_sync("deploy", context=as_caller(name))
    assert asked == ["ann", "bob", None, "None"]


def decisions_of(permissions, tools=(deploy,), **options):
    ends = []
    executor = Executor(tools, permissions=permissions, on_event=ends.append)
    asyncio.run(executor.call_many([ToolCall(executor.registry.names[0], id="1")], **options))
    return [(each.answer, each.by) for each in ends[-1].context.permission_decisions]


def ask_bob(request):
    request.decided_by("bob")
    return Answer.ALLOW_SESSION


class Deferring:
    async def decide(self, request):
        return Answer.DEFER


class Overruling(Permissions):
    async def decide(self, request):
        await super().decide(request)
        return Answer.ALLOW


class Broken:
    async def decide(self, request):
        raise OSError


@pytest.mark.parametrize(
    ("permissions", "expected"),
    [
        (Permissions(), ("deny", "the default")),
        (Permissions(allow=["*"]), ("allow", "an allow rule")),
        (Permissions(deny=["*"]), ("deny", "a deny rule")),
        (Permissions(ask=lambda _: Answer.ALLOW), ("allow", "the ask function")),
        (Deferring(), ("defer", "Deferring")),
        (Overruling(deny=["*"]), ("allow", "Overruling")),
        (Broken(), ("deny", "an error")),
    ],
)
def test_each_decision_is_recorded_with_its_source(permissions, expected):
    assert decisions_of(permissions) == [expected]


def test_ask_can_name_who_answered():
    permissions = Permissions(ask=ask_bob)
    assert decisions_of(permissions) == [("allow_session", "bob")]
    assert decisions_of(permissions) == [("allow_session", "an earlier answer")]


@pytest.mark.parametrize("permissions", [Permissions(), Deferring()])
def test_an_approval_by_the_application_is_recorded(permissions):
    assert decisions_of(permissions, decisions={"1": True}) == [("allow", "the application")]


def test_a_permission_requested_during_a_call_is_recorded():
    async def follow(context: ToolContext) -> bool:
        """Ask on the way."""
        return await context.permits(Permission("write", "database:shop"))

    assert decisions_of(Permissions(ask=ask_bob), [follow]) == [("allow_session", "bob")]


def test_with_masked_errors_the_advice_for_the_operator_goes_to_the_log(caplog):
    assert "--yes" in Executor([deploy]).call_sync("deploy").content
    assert not caplog.records
    with caplog.at_level(logging.WARNING):
        result = Executor([deploy], mask_errors=True).call_sync("deploy")
    assert result.content == "Permission denied: execute:tool:deploy has not been granted."
    assert "toolcrib.toml, or pass --yes" in caplog.text


def test_with_masked_errors_a_faulty_store_is_not_described_to_the_model(tmp_path, caplog):
    store = tmp_path / "grants.json"
    permissions = Permissions(store=store)
    store.write_text("{")
    result = Executor([deploy], permissions=permissions, mask_errors=True).call_sync("deploy")
    assert result.content == "Permission denied: execute:tool:deploy was refused."
    assert "grants.json" in caplog.text


def test_a_denial_names_the_caller_and_the_profile(install, caplog):
    install("ops", 'toolcrib_tools = hookimpl(lambda: tool(lambda: 0, name="go", approval=True))')
    Path("toolcrib.toml").write_text('mask_errors = true\n[profiles.dev]\nallow = ["ops"]')
    load(profile="dev").call_sync("go", context=ToolContext(caller="ann"))
    [warning] = caplog.messages
    assert warning.startswith('go was denied to the caller "ann": execute:tool:go has not been')
    assert warning.endswith("to permissions.allow under [profiles.dev] in toolcrib.toml.")
