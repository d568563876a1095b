import asyncio
import json

import pytest

from toolcrib import (
    Answer,
    Executor,
    Permission,
    Permissions,
    Tool,
    ToolCall,
    ToolContext,
    ToolcribError,
    ToolSet,
    tool,
)


def needs(path: str, operation: str):
    yield Permission(operation, f"file:{path}")


@tool(permissions=needs)
def touch(path: str, operation: str = "write"):
    return "ran"


@tool(approval=lambda amount: amount > 50)
def refund(amount: int, reason: str = ""):
    return amount


def asking(*answers):
    asked, remaining = [], list(answers)

    def ask(request):
        asked.append(request)
        return remaining.pop(0)

    return ask, asked


@pytest.mark.parametrize(
    ("rules", "path", "operation", "is_allowed"),
    [
        ({}, "a", "read", True),
        ({}, "a", "write", False),
        ({"allow": ["write:file:out/*"]}, "out/deep/a", "write", True),
        ({"allow": ["write:file:out/*"]}, "out/a", "execute", False),
        ({"allow": ["write:file:out/*"]}, "out/../a", "write", False),
        ({"allow": ["write:file:out/*"]}, "outside", "write", False),
        ({"allow": ["write:file:a.txt"]}, "./a.txt", "write", True),
        ({"allow": ["write:file:*.md"]}, "../a.md", "write", False),
        ({"allow": ["write:file:*"]}, "../a.md", "write", True),
        ({"allow": ["*"], "deny": ["*:file:out/*"]}, "out/a", "read", False),
        ({"deny": ["read:file:*.env"]}, "../.env", "read", False),
    ],
)
def test_rules(rules, path, operation, is_allowed):
    executor = Executor([touch], permissions=Permissions(**rules))
    result = executor.call_sync("touch", {"path": path, "operation": operation})
    assert result.error == (None if is_allowed else "denied")


def test_a_link_does_not_get_past_a_rule(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/link").symlink_to(tmp_path)
    executor = Executor([touch], permissions=Permissions(allow=["write:file:out/*"]))
    assert executor.call_sync("touch", {"path": "out/link/a"}).error == "denied"


def test_a_denial_quotes_a_rule_that_grants_it():
    content = Executor([touch]).call_sync("touch", {"path": "a[1]*.txt"}).content
    executor = Executor([touch], permissions=Permissions(allow=[content.split('"')[1]]))
    assert executor.call_sync("touch", {"path": "a[1]*.txt"}).ok
    assert not executor.call_sync("touch", {"path": "a1.txt"}).ok


@pytest.mark.parametrize("rule", ["wirte:file:*", "file:out/*", "execute:refund", "write"])
def test_a_rule_that_can_never_match_raises(rule):
    with pytest.raises(ToolcribError, match="can never match"):
        Permissions(deny=[rule])


@pytest.mark.parametrize(
    ("answer", "errors"),
    [
        (Answer.ALLOW, [None, "pending", "pending"]),
        (Answer.DENY, ["denied", "pending", "pending"]),
        (Answer.ALLOW_SESSION, [None, None, "pending"]),
        (Answer.DENY_SESSION, ["denied", "denied", "pending"]),
        (Answer.ALLOW_ALWAYS, [None, None, "pending"]),
    ],
)
def test_answers_are_remembered_by_target(answer, errors):
    ask, _ = asking(answer, Answer.DEFER, Answer.DEFER)
    executor = Executor([touch], permissions=Permissions(ask=ask))
    assert [executor.call_sync("touch", {"path": path}).error for path in "aab"] == errors


async def test_one_answer_for_the_session_settles_a_whole_batch():
    ask, asked = asking(Answer.ALLOW_SESSION)
    results = await Executor([touch], permissions=Permissions(ask=ask)).call_many(
        [ToolCall("touch", {"path": "a"})] * 5
    )
    assert ([result.ok for result in results], len(asked)) == ([True] * 5, 1)


def test_a_conditional_approval_is_never_remembered():
    ask, asked = asking(Answer.ALLOW_SESSION, Answer.DENY)
    executor = Executor([refund], permissions=Permissions(ask=ask))
    errors = [executor.call_sync("refund", {"amount": n}).error for n in (10, 80, 9000)]
    assert errors == [None, None, "denied"]
    assert [str(request.permission) for request in asked] == ["execute:tool:refund"] * 2


@pytest.mark.parametrize(
    "ask", [lambda request: 1 / 0, lambda request: None, lambda request: exit()]
)
def test_a_failing_ask_denies(ask):
    executor = Executor([refund], permissions=Permissions(ask=ask))
    assert executor.call_sync("refund", {"amount": 80}).error == "denied"


@pytest.mark.parametrize("permissions", [lambda: 1 / 0, lambda: ["write:file:a"]])
def test_a_failing_permissions_function_stops_the_call(permissions):
    ran = []
    made = tool(lambda: ran.append(1), name="t", permissions=permissions)
    assert (Executor([made]).call_sync("t").error, ran) == ("failed", [])


async def test_waiting_for_an_answer_is_outside_the_deadline():
    async def ask(request):
        return await asyncio.sleep(0.4, Answer.ALLOW)

    executor = Executor([refund], timeout=0.3, permissions=Permissions(ask=ask))
    assert (await executor.call("refund", {"amount": 80})).ok


def test_methods_and_classes_state_needs_with_the_tools_own_arguments():
    class Shop(ToolSet):
        database = "shop"

        def _needs(self, table: str, context: ToolContext):
            yield Permission("write", f"database:{self.database}.{table}.{context.deps}")

        @tool(permissions=_needs)
        def wipe(self, table: str = "all"): ...

        @tool(approval=lambda shop, n: n > len(shop.database))
        def order(self, n: int): ...

    class Post(Tool):
        parameter_description = "@param host string"

        def permissions(self, args):
            yield Permission("write", f"http:{args['host']}")

        def execute(self, args, context: ToolContext): ...

    executor = Executor([Shop(), Post()])
    assert "write:database:shop.all.7" in executor.call_sync("wipe", context=ToolContext(7)).content
    assert [executor.call_sync("order", {"n": n}).ok for n in (4, 5)] == [True, False]
    assert "write:http:h" in executor.call_sync("post", {"host": "h"}).content


async def test_a_contexts_permissions_replace_the_executors_in_nested_calls_too():
    class Never:
        async def decide(self, request):
            return Answer.DENY

    async def outer(context: ToolContext):
        return (await context.executor.call("refund", {"amount": 80})).error

    executor = Executor([outer, refund], permissions=Permissions.allow_all())
    assert (await executor.call("outer")).value is None
    assert (
        await executor.call("outer", context=ToolContext(permissions=Never()))
    ).value == "denied"


async def test_deferred_calls_are_settled_later_by_id():
    log, is_gated = [], [True]
    free = tool(lambda n: log.append(n), name="free")
    gated = free.replace(name="gated", approval=lambda: is_gated[0])
    tools = [free, gated, free.replace(name="after", sequential=True)]
    calls = [
        ToolCall(name, {"n": n}, f"c{n}")
        for n, name in enumerate(["free", "gated", "gated", "after"])
    ]

    def executor(**rules):
        return Executor(tools, permissions=Permissions(ask=lambda request: Answer.DEFER, **rules))

    results = await executor().call_many(calls)
    assert [result.error for result in results] == [None, "pending", "pending", "pending"]
    assert [len(result.requests) for result in results] == [0, 1, 1, 0]
    saved = json.dumps([[r.call.name, r.call.arguments, r.call.id] for r in results[1:]])
    pending = [ToolCall(*fields) for fields in json.loads(saved)]

    [forbidden] = await executor(deny=["execute:tool:gated"]).call_many(
        pending[:1], decisions={"c1": True}
    )
    assert forbidden.error == "denied"
    assert (await executor().call_many(pending[:1], decisions={"c1": True}))[0].ok
    is_gated[0] = False
    results = await executor().call_many(pending[1:], decisions={"c2": False})
    assert ([result.error for result in results], log) == (["denied", None], [0, 1, 3])
    with pytest.raises(ToolcribError, match="True or False"):
        await executor().call_many(pending, decisions={"c1": "false"})


def test_a_methods_check_without_self_is_not_given_self():
    class Deployer(ToolSet):
        @tool(approval=lambda environment: environment == "prod")
        def deploy(self, env: str): ...

    executor = Executor([Deployer()])
    assert [executor.call_sync("deploy", {"env": env}).ok for env in ("dev", "prod")] == [
        True,
        False,
    ]


async def test_passing_the_context_on_keeps_an_inner_executors_rules():
    async def outer(context: ToolContext):
        return (await Executor([refund]).call("refund", {"amount": 80}, context=context)).error

    assert (
        await Executor([outer], permissions=Permissions.allow_all()).call("outer")
    ).value == "denied"


async def test_a_decision_does_not_undo_a_remembered_denial():
    executor = Executor([touch], permissions=Permissions(ask=lambda request: Answer.DENY_SESSION))
    calls = [ToolCall("touch", {"path": "a"}, "c1")]
    await executor.call_many(calls)
    assert (await executor.call_many(calls, decisions={"c1": True}))[0].error == "denied"


async def test_each_attempt_of_a_middleware_is_asked_about_as_itself():
    ask, asked = asking(Answer.ALLOW, Answer.ALLOW)

    async def both(call, next):
        return (await asyncio.gather(next(call), next(call.replace(arguments={"amount": 51}))))[0]

    async def strict(call, next):
        return await next(call.replace(context=ToolContext(permissions=Permissions())))

    permissions = Permissions(ask=ask)
    await Executor([refund], permissions=permissions, middleware=[both]).call(
        "refund", {"amount": 9999}
    )
    assert sorted(request.call.arguments["amount"] for request in asked) == [51, 9999]
    executor = Executor([refund], permissions=Permissions.allow_all(), middleware=[strict])
    assert (await executor.call("refund", {"amount": 80})).error == "denied"


async def test_the_requests_as_a_decision_approve_only_what_was_asked():
    executor = Executor([refund], permissions=Permissions(ask=lambda request: Answer.DEFER))
    asked, other = (ToolCall("refund", {"amount": amount}, "c1") for amount in (80, 9999))
    decisions = {"c1": (await executor.call_many([asked]))[0].requests}
    assert (await executor.call_many([other], decisions=decisions))[0].error == "pending"
    assert (await executor.call_many([asked], decisions=decisions))[0].ok


def test_forbids_tells_of_deny_rules_alone():
    permissions = Permissions(deny=["write:jira:A"])
    assert [permissions.forbids(Permission("write", f"jira:{key}")) for key in "AB"] == [
        True,
        False,
    ]


async def test_a_tool_that_has_begun_cannot_become_pending():
    async def close_order(context: ToolContext):
        return await context.executor.call("refund", {"amount": 80})

    executor = Executor([close_order, refund], permissions=Permissions(ask=lambda _: Answer.DEFER))
    result = await executor.call("close_order")
    assert (result.error, result.requests) == ("denied", ())


async def test_calls_within_as_current_inherit_the_context():
    executor = Executor([refund], permissions=Permissions.allow_all())
    with ToolContext(permissions=Permissions()).as_current():
        assert (await executor.call("refund", {"amount": 80})).error == "denied"
    assert (await executor.call("refund", {"amount": 80})).ok


async def test_a_call_that_is_cancelled_at_its_question_has_not_started():
    async def ask(request):
        batch.cancel()
        await asyncio.sleep(60)

    executor, results = Executor([refund], permissions=Permissions(ask=ask)), []
    batch = asyncio.create_task(
        executor.call_many([ToolCall("refund", {"amount": 80})], into=results)
    )
    await asyncio.wait([batch])
    assert results[0].content == "The call was interrupted before it started."
