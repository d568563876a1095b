"""`Executor.replace`, `Executor.validate` and `redact`."""

import datetime as dt
import json
import urllib.parse

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolcrib import Executor, Permissions, ToolcribError, ToolDescriptor, lazy, redact, tool


@tool(approval=True)
def book(day: dt.date, seats: int = 1):
    return "booked"


def test_replace_changes_only_what_is_named():
    class Own(Executor):
        label = None

    original = Own([book], timeout=9, on_event=[])
    original.label = "mine"
    changed = original.replace(permissions=Permissions.allow_all(), max_output=None)
    assert (type(changed), changed.label, changed.timeout) == (Own, "mine", 9)
    assert (changed.registry is original.registry, original.max_output) == (True, 20_000)
    calls = [each.call_sync("book", {"day": "2030-01-02"}) for each in (original, changed)]
    assert [result.error for result in calls] == ["denied", None]
    assert original.replace(registry=[book.replace(name="other")]).registry.names == ["other"]


@pytest.mark.parametrize(
    ("options", "words"), [({"timout": 1}, 'Did you mean "timeout"'), ({"timeout": 0}, "above 0")]
)
def test_replace_checks_its_options(options, words):
    with pytest.raises(ToolcribError, match=words):
        Executor([book]).replace(**options)


async def test_validate_repairs_and_runs_nothing():
    touched = []
    later = lazy(ToolDescriptor("later"), lambda: touched.append("factory"))
    executor = Executor(
        [book, later],
        permissions=Permissions(ask=touched.append),
        middleware=[lambda call, next: touched.append(call)],
        on_event=touched.append,
    )
    result = await executor.validate("Book", '{"day": "2030-01-02", "seats": "2"}')
    assert (result.ok, result.value, result.call.name) == (True, None, "book")
    assert result.call.arguments == {"day": "2030-01-02", "seats": 2}
    assert len(result.metadata["repairs"]) == 2
    assert ((await executor.validate("later")).ok, touched) == (True, [])


@pytest.mark.parametrize(
    ("name", "arguments"), [("boook", {}), ("book", "{"), ("book", {"day": "2030-02-30"})]
)
async def test_validate_refuses_as_a_call_would(name, arguments):
    executor = Executor([book])
    checked, called = await executor.validate(name, arguments), await executor.call(name, arguments)
    assert (checked.ok, checked) == (False, called)


FORMS = [
    str,
    urllib.parse.quote,
    urllib.parse.quote_plus,
    lambda secret: urllib.parse.quote(urllib.parse.quote(secret, safe="")),
    lambda secret: json.dumps(secret)[1:-1],
    lambda secret: json.dumps(secret, ensure_ascii=False)[1:-1].replace("/", r"\/"),
    lambda secret: json.dumps(json.dumps(secret)[1:-1].replace("/", r"\/"))[1:-1],
    lambda secret: repr(secret)[1:-1],
    lambda secret: repr(secret.encode())[2:-1],
]


@given(st.text("ak1/+=&% \n\\\"'é€😀", min_size=4, max_size=12), st.sampled_from(FORMS))
def test_a_secret_is_hidden_in_every_form(secret, form):
    secret = f"s{secret}z"
    assert redact(f"<{form(secret)}>", [secret]) == "<***>"


def test_overlapping_secrets_leave_nothing_and_short_ones_are_left():
    assert redact("abcdefghi, abcdef", ["abcdef", "defghi"]) == "***, ***"
    assert redact("a cat", ["cat", ""]) == "a cat"
    assert redact("key=hunter2", "hunter2") == "key=***"


def test_a_run_of_backslashes_takes_no_exponential_time():
    text = "k" + "\\" * 100
    assert redact(text, ["k" + "\\" * 30 + "z"]) == text
