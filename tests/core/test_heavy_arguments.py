"""Arguments that are large or slow to check harm no other call, and end within their deadline."""

import asyncio
import dataclasses
import json
import threading
from typing import Any

import jsonschema_rs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolcrib import Executor, ToolCall, tool

LOOKAROUND = r"^(?=.)(\w+\s?)*(?<!x)$"
QUADRATIC = r"(?=.*\d)(?=.*[A-Z])"


def raw(schema, **options):
    wrapped = {"type": "object", "properties": {"v": schema}}
    return tool(lambda arguments: "ran", name="take", schema=wrapped, **options)


def accepts(schema, value):
    result = Executor([raw(schema)], repair=False).call_sync("take", {"v": value})
    assert result.error in (None, "invalid_arguments")
    assert "in time" not in result.content
    return result.ok


HEAVY = {
    "lookahead": lambda: ({"pattern": QUADRATIC}, json.dumps({"v": "a" * 30_000})),
    "in a key": lambda: ({"patternProperties": {QUADRATIC: {}}}, {"v": {"a" * 30_000: 1}}),
    "key names": lambda: ({"propertyNames": {"pattern": QUADRATIC}}, {"v": {"a" * 30_000: 1}}),
    "under not": lambda: ({"not": {"pattern": QUADRATIC}}, {"v": "a" * 30_000}),
    "many states": lambda: ({"pattern": "[ab]*a[ab]{1000}[cd]"}, {"v": "abbaababbb" * 100_000}),
    "multiples": lambda: ({"items": {"multipleOf": 0.01}}, json.dumps({"v": [1e308] * 10**6})),
    "quotes": lambda: ({}, "{'v':[" + "'ab'," * 1_500_000 + "]}"),
    "arrays": lambda: ({}, '{"v":[' + "[]," * 3_000_000 + "[]]}"),
    "last item": lambda: ({"items": {"type": "string"}}, json.dumps({"v": [*"a" * 10**6, {}]})),
}


@pytest.mark.parametrize("case", HEAVY)
@pytest.mark.parametrize("in_one_batch", [True, False])
async def test_light_calls_end_while_a_heavy_one_is_checked(case, in_one_batch):
    async def light():
        for _ in range(3):
            await asyncio.sleep(0)

    schema, arguments = HEAVY[case]()
    ended = []
    executor = Executor(
        [light, raw(schema, timeout=0.4)],
        on_event=lambda event: hasattr(event, "result") and ended.append(event.result),
    )
    calls = [ToolCall("take", arguments), *[ToolCall("light")] * 20]
    if in_one_batch:
        await executor.call_many(calls)
    else:
        await asyncio.gather(*(executor.call(call.name, call.arguments) for call in calls))
    assert [result.ok for result in ended[:20]] == [True] * 20
    assert (ended[20].call.name, ended[20].error) == ("take", "timeout")
    assert "Nothing was run" in ended[20].content


async def test_a_pattern_has_a_limit_of_its_own_and_fails_closed():
    executor = Executor([raw({"not": {"pattern": QUADRATIC}})], timeout=None)
    result = await executor.call("take", {"v": "a" * 100_000})
    assert (result.error, QUADRATIC in result.content) == ("invalid_arguments", True)


def test_backtracking_gets_a_true_verdict():
    sentence = "the quick brown fox jumps over the lazy dog"
    assert accepts({"items": {"pattern": LOOKAROUND}}, [sentence] * 10)
    assert not accepts({"items": {"pattern": LOOKAROUND}}, [f"{sentence}!"] * 10)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ('{"v":' + "[" * 10**6, "100 levels"),
        ("{'v':" + "(" * 10**6, "100 levels"),
        ('{"v":[' + '"ab",' * 1_900_000, "cut off"),
        ('{"v":"' + "a" * 10**8 + '"}', "take: they are over the limit of 10 MB"),
        ({"v": "a" * 10**8}, "take: they are over the limit of 10 MB"),
        (b" " * 10**8, "take: they are over the limit of 10 MB"),
    ],
    ids=range(6),
)
def test_what_is_past_a_limit_or_cut_off_is_refused(arguments, words):
    result = Executor([raw({})]).call_sync("take", arguments)
    assert (result.error, words in result.content) == ("invalid_arguments", True)


async def test_only_heavy_arguments_leave_the_loop():
    threads = []

    @dataclasses.dataclass
    class Note:
        text: str

        def __post_init__(self):
            threads.append(threading.current_thread())

    async def keep(note: Note): ...

    for size in (10, 100_000):
        assert (await Executor([keep]).call("keep", {"note": {"text": "a" * size}})).ok
    assert [thread is threading.current_thread() for thread in threads] == [True, False]


async def test_time_spent_on_arguments_is_taken_from_the_tools():
    @dataclasses.dataclass
    class Note:
        text: str

        def __post_init__(self):
            threading.Event().wait(0.4)

    async def keep(note: Note):
        await asyncio.sleep(0.4)

    result = await Executor([keep], timeout=0.6).call("keep", {"note": {"text": "a" * 100_000}})
    assert result.error == "timeout"


async def test_a_call_that_is_cancelled_while_it_is_checked_has_its_events():
    events, results = [], []
    executor = Executor([raw({"pattern": QUADRATIC})], on_event=events.append)
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0.05):
            await executor.call_many([ToolCall("take", {"v": "a" * 30_000})], into=results)
    assert (len(events), results[0].content) == (2, "The call was interrupted before it started.")


def test_an_unknown_name_among_many_similar_ones():
    names = [f"service_{number % 100}_get_record_{number}" for number in range(10_000)]
    one = tool(lambda: 1, name="one")
    executor = Executor([one.replace(name=name) for name in names])
    for typed in ("service_12_get_recrod_4512", "ervice_12_get_record_4512"):
        assert 'Did you mean "service_12_get_record_4512"' in executor.call_sync(typed).content


def test_unique_items_of_any_size():
    numbers = [2**70 + number for number in range(50_000)]
    assert accepts({"uniqueItems": True}, numbers)
    assert not accepts({"uniqueItems": True}, [*numbers, 2**70])


# The checks that replace jsonschema-rs's own must agree with them.

_ATOMS = r"""
    a b é . $ ^ - \d \D \w \W \s \S \b \B \n \. \/ \x41 \u00e9 \u{1F600} \cJ \p{L} \P{Lu} \p{digit}
    [a-c] [^a] [\w] [^\s\d] [\W] [a&&b] [[] [\]] [.$] [\b] [a-] [+--] [^]] []a] [\p{L}_] [|~~]
    (?=a) (?!b) (?<=a) (?<!\d) (a|b)\1 (?<n>a)\k<n> (?:a|\n) \ud83d\ude00 [\w-.] [--/] \0
"""
ATOMS = _ATOMS.split()
TEXTS = st.text("abA1_é٣ \n\r\u2028\ufeff\x85\x08.,-&[]/😀", max_size=4)


@settings(max_examples=300)
@given(
    st.lists(
        st.tuples(st.sampled_from(ATOMS), st.sampled_from(["", "", "*", "+", "?"])), max_size=3
    ),
    st.lists(TEXTS, min_size=5, max_size=5),
)
def test_a_long_text_matches_as_a_short_one_does(parts, texts):
    pattern = "^(?=#)#+%" + "".join(atom + repeat for atom, repeat in parts)
    try:
        native = jsonschema_rs.validator_for({"pattern": pattern})
    except ValueError:
        return
    for text in texts:
        assert accepts({"pattern": pattern}, "#" * 600 + "%" + text) == native.is_valid(f"#%{text}")


KEYS = st.sampled_from(["a", "ab", "b", "x/1", "enum", "pattern"])
VALUES = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 1.0, -0.0, 2**70, float(2**70), "1", "ab"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)
SCHEMAS = st.recursive(
    st.sampled_from([True, False, {"type": "integer"}, {"pattern": "^a"}, {"uniqueItems": True}]),
    lambda inner: st.fixed_dictionaries(
        {},
        optional={
            "properties": st.dictionaries(KEYS, inner, max_size=2),
            "patternProperties": st.dictionaries(st.sampled_from(["^a", "(?<!a)b", "/"]), inner),
            "additionalProperties": inner,
            "unevaluatedProperties": inner,
            "required": st.lists(KEYS, max_size=1),
            "items": inner,
            "anyOf": st.lists(inner, min_size=1, max_size=2),
        },
    ),
    max_leaves=6,
)


@settings(max_examples=400)
@given(SCHEMAS, st.lists(VALUES, min_size=4, max_size=4))
def test_verdicts_are_those_of_jsonschema_rs(schema: Any, values):
    for value in values:
        assert accepts(schema, value) == jsonschema_rs.is_valid(schema, value)


@pytest.mark.parametrize(
    ("pattern", "end"), [(r"\S+@\S+", " a@b"), (r".*\S.*", "\nb"), (r"[a-z]+\.txt$", " b.txt")]
)
def test_a_simple_pattern_is_linear_on_a_long_text(pattern, end):
    assert accepts({"pattern": pattern}, "a" * 100_000 + end)


def test_slow_keys_are_refused_where_only_jsonschema_rs_can_match_them():
    schema = {"patternProperties": {LOOKAROUND: {}}, "unevaluatedProperties": False}
    assert accepts(schema, {"two words": 1, "a" * 100: "b" * 5000})
    slow = {f"the quick brown fox jumps over the lazy dog {n}!": 1 for n in range(10)}
    assert "in time" in Executor([raw(schema)]).call_sync("take", {"v": slow}).content


def test_key_patterns_do_not_make_recursion_exponential():
    node = {"patternProperties": {"^x-": {}}, "additionalProperties": {"$ref": "#/properties/v"}}
    value = "a" * 5000
    for _ in range(40):
        value = {"k": value}
    assert accepts({"allOf": [node, node]}, value)


def test_an_interrupt_during_validation_is_never_lost(python):
    process = python("""
        import asyncio, signal
        from toolcrib import Executor, tool

        items = {"type": "array", "items": {"not": {"pattern": "^/etc"}}}
        take = tool(print, name="take", schema={"properties": {"v": items}}, inline=True)
        executor = Executor([take], repair=False)

        async def main():
            for number in range(300):
                try:
                    signal.setitimer(signal.ITIMER_REAL, 0.0001 + number * 1e-6)
                    for _ in range(10_000):
                        await executor.validate("take", '{"v": [' + '"a",' * 60 + '"b"]}')
                    print("lost")
                except KeyboardInterrupt:
                    pass

        signal.signal(signal.SIGALRM, signal.default_int_handler)
        executor.call_sync("take", {"v": 1})
        asyncio.run(executor.validate("take", {"v": []}))
        asyncio.run(main())
    """)
    assert (process.stdout, process.returncode) == ("", 0)


async def test_an_inline_tools_heavy_arguments_are_built_on_the_callers_thread():
    @dataclasses.dataclass
    class Note:
        text: str

        def __post_init__(self):
            asyncio.get_running_loop()

    def keep(note: Note): ...

    executor = Executor([tool(keep, inline=True)])
    assert (await executor.call("keep", {"note": {"text": "a" * 100_000}})).ok
