"""Nothing that matches a pattern, and no plugin's secret, leaves a call."""

import asyncio
import dataclasses
import json
import re
from pathlib import Path
from typing import Any

import hypothesis
import hypothesis.strategies as st
import pytest

from toolcrib import (
    Attachment,
    Executor,
    ToolCallProgress,
    ToolContext,
    ToolcribError,
    ToolError,
    ToolResult,
    discover,
    redact,
)

CARD = "4111111111111111"
CARDS = {"redact": [r"\b\d{16}\b"], "audit": "audit.db"}


@dataclasses.dataclass
class Account:
    card: str
    balance: int


def account() -> Account:
    """Return an account."""
    return Account(f"visa\n{CARD}", 5)  # in JSON, an "n" stands just before the number


def giving(value):
    def give() -> Any:
        """Return or raise the value."""
        if isinstance(value, Exception):
            raise value
        return value

    return [give]


def everything_in(result):
    attachments = [(each.name, each.data) for each in result.attachments]
    return repr([result.content, result.value, result.metadata, result.exception, attachments])


def caused_by_a_card():
    error = ValueError("declined")
    error.__cause__ = KeyError(CARD)
    return error


@pytest.mark.parametrize(
    "value",
    [
        f"Pay with {CARD}.",
        int(CARD),
        CARD.encode(),
        Path(CARD),
        {"cards": [{"number": CARD}], "odd": float("nan")},
        {CARD: 1},
        {"raw": CARD.encode()},
        ToolResult("Done.", value={"card": CARD}),
        ToolResult(CARD, value={"fine": 1}),
        ToolResult("Done.", metadata={"request": {"card": CARD}}),
        Attachment(f"card,{CARD}".encode(), "text/csv", f"{CARD}.csv"),
        ToolError(f"{CARD} was declined."),
        ValueError(CARD),
        caused_by_a_card(),
        json.dumps({"note": f"card:\n{CARD}", "other": f"é\u2003{CARD}"}),
        KeyError(f"card:\n{CARD}"),
        float(CARD),
    ],
    ids=range(17),
)
def test_a_match_is_hidden_wherever_it_is(governed, logged, caplog, value):
    result = governed(giving(value), CARDS).call_sync("give")
    assert result.ok is not isinstance(value, Exception)
    assert "***" in everything_in(result) + caplog.text
    assert CARD not in everything_in(result) + caplog.text + json.dumps(logged())
    assert result.exception is None


def test_structured_content_is_redacted_and_still_sent(governed):
    executor = governed([account], CARDS)
    [sent] = executor.render_results([executor.call_sync("account")], "mcp")
    assert sent["structuredContent"] == {"card": "visa\n***", "balance": 5}
    assert json.loads(sent["content"][0]["text"]) == sent["structuredContent"]


def test_a_pattern_that_spans_a_key_and_its_value_holds_for_the_value_too(governed):
    result = governed([account], {"redact": [r'(?<="card": ")[^"]*']}).call_sync("account")
    assert result.value == {"card": "***", "balance": 5}


@pytest.mark.parametrize(
    ("pattern", "value", "expected"),
    [
        (r"\S+@\S+", {"user": "@ann", "n": 1}, {"user": "***", "n": 1}),
        (r'"pin": \d+', [{"a": {"pin": 1234, "n": 1}}], [{"a": {"pin": "***", "n": 1}}]),
        (r'"keys": \[.*?\]', {"keys": ["a"], "n": 1}, {"keys": "***", "n": 1}),
        (r"^sk-\w+$", ["sk-abc", "task-abc"], ["***", "task-abc"]),
        (r"\b\d{16}\b", {"third": 1 / 3, "card": CARD}, {"third": 1 / 3, "card": "***"}),
        (r"\b\d{16}\b", 1 / 3, 1 / 3),
    ],
)
def test_a_structure_keeps_its_shape_and_its_fractions(governed, pattern, value, expected):
    result = governed(giving(value), {"redact": [pattern]}).call_sync("give")
    assert result.value == json.loads(result.content) == expected


def test_a_secret_that_is_a_word_of_json_hides_nothing(install):
    install("flags", "@hookimpl\ndef toolcrib_tools(host): host.keep_secret('true')")
    value = {"ok": True, "text": "true"}
    result = Executor([discover(["flags", "policy"]), giving(value)]).call_sync("give")
    assert json.loads(result.content) == value


def test_a_result_with_nothing_to_hide_keeps_its_own_objects(governed):
    value, error = Account("none", 5), ValueError("plain")
    result = governed(giving(ToolResult("Hi", value=value, metadata={1: value})), CARDS).call_sync(
        "give"
    )
    assert result.value is result.metadata[1] is value
    assert governed(giving(error), CARDS).call_sync("give").exception is error


def test_keys_that_are_both_hidden_both_stay(governed):
    result = governed(giving({CARD: 1, CARD[::-1]: 2}), CARDS).call_sync("give")
    assert result.value == {"***": 1, "*** (2)": 2}


@hypothesis.given(st.integers(0, 200), st.sampled_from([str, list, ToolError]))
def test_the_output_limit_leaves_no_part_of_a_match(before, kind):
    text = " " * before + f"{CARD} " * 50
    policy = discover(allow=["policy"], settings={"policy": {"redact": CARDS["redact"]}})
    executor = Executor([policy, giving([text] if kind is list else kind(text))], max_output=200)
    assert not re.search(
        "41|111[^ ]|1111", re.sub(r"[\d,]+ characters", "", executor.call_sync("give").content)
    )


def test_the_models_own_arguments_are_hidden_in_errors_and_in_the_log(governed, logged):
    def pay(card: str, amount: int) -> None:
        """Pay."""
        received.append(card)

    received = []
    executor = governed([pay], CARDS)
    results = [
        executor.call_sync("pay", {"card": CARD, "amount": 1}),
        executor.call_sync("pay", {"card": "a", "amount": CARD}),
        executor.call_sync("pay", {"card": "a", "amount": f"{CARD} euros"}),
        executor.call_sync("pay", f'{{"card": "{CARD}'),
        executor.call_sync(CARD),
    ]
    assert received == [CARD, "a"]
    assert "***" in results[2].content
    assert CARD not in "".join(map(everything_in, results))
    assert logged()[0]["arguments"] == {"card": "***", "amount": 1}
    assert not any(CARD.encode() in path.read_bytes() for path in Path().glob("audit.db*"))


def test_progress_is_redacted(governed):
    def slow(context: ToolContext) -> None:
        """Report."""
        context.progress(1, message=f"Charging {CARD}")

    events = []
    governed([slow], CARDS, on_event=events.append).call_sync("slow")
    assert [each.message for each in events if isinstance(each, ToolCallProgress)] == [
        "Charging ***"
    ]


def test_the_secrets_of_all_plugins_are_hidden_whichever_tool_shows_them(install):
    install(
        "tracker",
        """
        @attrs.frozen
        class Settings:
            token: str = attrs.field(repr=False)

        @hookimpl
        def toolcrib_settings():
            return Settings

        @hookimpl
        def toolcrib_tools(host):
            def log_in() -> str:
                "Learn of a secret."
                host.keep_secret("later-secret")
                return "Logged in with later-secret"
            return [log_in]

        @hookimpl
        def toolcrib_middleware(settings):
            async def sign(call, next):
                result = await next(call)
                return result.replace(content=f"{result.content} {settings.token}")
            return sign
        """,
    )
    plugins = discover(allow=["tracker", "policy"], settings={"tracker": {"token": "ab/cd+ef"}})
    executor = Executor([plugins, giving("?key=ab%2Fcd%2Bef")])
    assert executor.call_sync("give").content == "?key=*** ***"
    assert executor.call_sync("log_in").content == "Logged in with *** ***"


def test_a_value_is_not_rendered_over_what_other_middleware_has_written(governed):
    async def withhold(call, next):
        return (await next(call)).replace(content="Withheld.")

    executor = governed([account], CARDS, middleware=[withhold])
    [sent] = executor.render_results([executor.call_sync("account")], "mcp")
    assert sent["content"][0]["text"] == "Withheld."
    assert "balance" not in json.dumps(sent)


def test_patterns_that_overlap_leave_nothing(governed):
    executor = governed(giving("key abcdef end"), {"redact": ["abcd", "cdef", "x*"]})
    assert executor.call_sync("give").content == "key *** end"


@pytest.mark.parametrize("offset", range(99_980, 100_001, 5))
def test_a_secret_is_found_anywhere_in_a_long_text(offset):
    assert redact("." * offset + "ab%2Fcdefgh" + "." * 200_000, ["ab/cdefgh"]).strip(".") == "***"


async def test_a_result_that_takes_too_long_to_check_is_withheld_and_holds_up_no_other(governed):
    def quick() -> str:
        """Answer."""
        return "fine"

    executor = governed([quick, giving("a" * 60 + "!")], {"redact": ["(a|aa)+$"]})
    slow = asyncio.create_task(executor.call("give"))
    await asyncio.sleep(0.3)
    assert (await executor.call("quick")).content == "fine"
    assert not slow.done()
    result = await slow
    assert (result.error, result.value) == ("failed", result.content)
    assert "withheld" in result.content


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("(", "is not a regular expression"),
        ("\b\\d+", "single quotes"),
        (r"\d{13", "split at its commas"),
    ],
)
def test_a_faulty_pattern_stops_the_start(pattern, cause):
    with pytest.raises(ToolcribError, match=cause):
        discover(allow=["pol*"], settings={"policy": {"redact": [pattern]}})
