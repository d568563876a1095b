"""The notice of a result that was cut, and paging, searching and querying it."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolcrib import Executor, ToolError, ToolResult, discover, every_call, tool

ORDERS = [{"id": n, "town": f"Town {n}", "paid": n % 2 == 0} for n in range(3000)]
LOG = "".join(f"line {n}: données 🙂\n" for n in range(5000))


def notice_of(result):
    return result.content.rpartition("\n\n")[2]


def all_pages(read, limit):
    text, offset = "", 0
    while offset is not None:
        page = read(offset=offset)
        assert len(page.content) <= limit
        assert page.content.startswith(page.value["text"])
        assert "toolcrib.result_id" not in page.metadata
        text, offset = text + page.value["text"], page.value["next_offset"]
    return text


def test_a_short_result_is_untouched(keeping):
    result = keeping(ORDERS[:3]).call_sync("produce")
    assert (json.loads(result.content), result.metadata) == (ORDERS[:3], {})


def test_the_notice_has_the_shape_the_id_and_advice_that_works(kept):
    value = {"total": 3000, "next": None, "all orders": [*ORDERS, {"id": 0, "tags": ["a"]}]}
    result, read = kept(value)
    shown, _, notice = result.content.rpartition("\n\n")
    assert len(result.content) <= 20_000
    assert json.loads(shown)["all orders"][0] == ORDERS[0]
    assert result.value is value
    assert '{total: number, next: null, "all orders": [3,001 x {id: number, town' in notice
    assert f'read_result with id="{result.metadata["toolcrib.result_id"]}"' in notice
    assert read(query=re.search(r"such as (.*)\.\]", notice)[1]).value == ORDERS[1500:1502]


@pytest.mark.parametrize(("value", "text"), [(ORDERS, json.dumps(ORDERS)), (LOG, LOG)], ids="jt")
def test_the_offset_in_the_notice_goes_on_from_the_first_cut(value, text, kept):
    result, read = kept(value)
    offset = int(re.search(r"offset=(\d+)", notice_of(result))[1])
    assert offset > 5000
    assert text.startswith(result.content[:offset] + read(offset=offset).value["text"])


@pytest.mark.parametrize("limit", [100, 300, 2000, 20_000])
@pytest.mark.parametrize("value", [ORDERS, LOG], ids=["one line of JSON", "lines"])
def test_the_pages_add_up_to_the_whole(value, limit, kept):
    value = value[: limit * 2] if isinstance(value, str) else value[: limit // 10]
    result, read = kept(value, max_output=limit)
    assert len(result.content) <= limit
    assert result.metadata["toolcrib.result_id"] in result.content
    assert all_pages(read, limit) == (value if isinstance(value, str) else json.dumps(value))


def test_any_data_fits_the_limit_and_can_be_read_back():
    results = discover(allow=["results"])
    scalars = (
        st.none() | st.integers() | st.text() | st.floats(allow_nan=False, allow_infinity=False)
    )
    data = st.recursive(scalars, lambda each: st.lists(each) | st.dictionaries(st.text(), each))

    @settings(max_examples=40)
    @given(data, st.integers(100, 3000))
    def check(item, limit):
        value = {"padding": list(range(limit // 3)), "item": item}
        produce = tool(lambda: value, name="produce", description="Return a value.")
        executor = Executor([results, produce], max_output=limit)
        result = executor.call_sync("produce")
        arguments = {"id": result.metadata["toolcrib.result_id"]}
        assert len(result.content) <= limit
        assert arguments["id"] in result.content
        text = all_pages(lambda **at: executor.call_sync("read_result", arguments | at), limit)
        assert json.loads(text) == value

    check()


def test_a_page_is_not_kept_even_if_middleware_makes_it_too_long(kept):
    @every_call
    async def double(call, next):
        result = await next(call)
        return result.replace(content=result.content * 2)

    _, read = kept(LOG, middleware=[double])
    assert "toolcrib.result_id" not in read().metadata
    assert "characters cut" in read().content


def test_a_tool_with_its_own_limit_is_paged_under_an_executor_with_none():
    produce = tool(lambda: LOG, name="produce", description="Return a log.", max_output=1000)
    executor = Executor([produce, discover(allow=["results"])], max_output=None)
    arguments = {"id": executor.call_sync("produce").metadata["toolcrib.result_id"]}
    assert all_pages(lambda **at: executor.call_sync("read_result", arguments | at), 20_000) == LOG


def test_a_long_error_is_kept_too():
    def build():
        """Build the project."""
        raise ToolError(LOG)

    executor = Executor([build, discover(allow=["results"])])
    result = executor.call_sync("build")
    assert result.error == "failed"
    arguments = {"id": result.metadata["toolcrib.result_id"], "search": "line 2500:"}
    assert executor.call_sync("read_result", arguments).value["total"] == 1


def test_an_offset_past_the_end_says_how_long_the_result_is(kept):
    _, read = kept(LOG)
    assert f"There are {len(LOG)} characters" in read(offset=10**9).content
    assert read(offset=-1).error == "invalid_arguments"


def test_search_gives_offsets_and_surroundings_and_goes_on(kept):
    _, read = kept(LOG)
    offsets, offset = [], 0
    while offset is not None:
        found = read(search="line 25", offset=offset)
        assert all(f"{m['offset']}: {m['text']}" in found.content for m in found.value["matches"])
        offsets += [match["offset"] for match in found.value["matches"]]
        offset = found.value["next_offset"]
    assert offsets == [match.start() for match in re.finditer("line 25", LOG)]
    assert "line 2499" in read(search="line 2500").content
    assert read(search="line 25").content.startswith("111 matches. These are the first 10")


@pytest.mark.parametrize(
    ("wanted", "heading"),
    [
        ("a.b (c)*", "1 match."),
        (".*", "No matches, ignoring case and spacing."),
        ('say "é"\n', "1 match."),
        ("oban", "2 matches, ignoring case and spacing."),
        ("Oban", "1 match."),
    ],
)
@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_search_is_for_literal_text(wanted, heading, ensure_ascii, kept):
    value = [*ORDERS, "a.b (c)*", 'say "é"\n', "Oban", "OBAN"]
    _, read = kept(json.dumps(value, ensure_ascii=ensure_ascii))
    assert read(search=wanted).content.startswith(heading)


def test_a_query_gives_the_projection(kept):
    _, read = kept(ORDERS)
    assert read(query="[?id == `1500`].town | [0]").content == "Town 1500"
    assert read(query="length([?paid])").value == 1500
    assert read(query="[1].paid").value is False
    assert read(query="[0]", search="", offset=0).value == ORDERS[0]


def test_a_long_projection_is_paged_and_searched_and_not_kept(kept):
    _, read = kept(ORDERS)
    towns = [order["town"] for order in ORDERS]
    text, offset = "", [0]
    while offset:
        page = read(query="[].town", offset=int(offset[0]))
        assert page.value == towns
        assert "toolcrib.result_id" not in page.metadata
        text += page.content.rpartition("\n\n")[0]
        offset = re.findall(r"Next: offset=(\d+)", page.content)
    assert json.loads(text) == towns
    assert read(query="[].town", search="Town 2999").value["total"] == 1


@pytest.mark.parametrize("layout", [{}, {"indent": 2}, {"separators": (",", ":")}])
def test_json_after_a_heading_is_shown_as_it_came_and_can_be_queried(layout, kept):
    text = f"Status: 200\n\n{json.dumps(ORDERS, **layout)}"
    result, read = kept(ToolResult(text, value={"private": 1}))
    assert result.content.startswith(text[:5000])
    assert read(search='"id": 1500, "town"').value["total"] == 1
    assert read(query="[1500]").value == ORDERS[1500]
    assert read(query="private").value is None


def test_json_with_repeated_keys_loses_nothing(kept):
    text = "{" + ",".join(f'"tag": "value {n}"' for n in range(2000)) + "}"
    assert all_pages(kept(text)[1], 20_000) == text


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("\n".join(map(json.dumps, ORDERS)), "[2999]"),
        (f"Open:\n{json.dumps(ORDERS[:2000])}\nClosed:\n{json.dumps(ORDERS[2000:])}", "[1][-1]"),
    ],
    ids=["JSON Lines", "two lists"],
)
def test_a_query_covers_every_json_value_in_the_text(text, query, kept):
    assert kept(text)[1](query=query).value == ORDERS[-1]


@pytest.mark.parametrize("rest", [json.dumps(ORDERS)[:30_000], LOG[:30_000]], ids="jt")
def test_a_query_is_refused_if_it_would_miss_a_part(rest, kept):
    _, read = kept(f"{json.dumps(ORDERS)}\n{rest}")
    assert "not JSON" in read(query="length(@)").content


def test_the_advice_for_a_table_is_to_filter_by_position(kept):
    result, read = kept({"columns": ["town"], "rows": [[order["town"]] for order in ORDERS]})
    assert "rows[?[0] ==" in notice_of(result)
    assert "rows[?[0] ==" in read(query="rows[?town == 'Town 7']").content
    assert read(query="rows[?[0] == 'Town 7']").value == [["Town 7"]]


def test_numbers_in_json_text_keep_their_digits(kept):
    digits = ["0.1234567890123456789012", "1e999", "12345678901234567890123", "2.5"]
    _, read = kept(f'{{"n": [{", ".join(digits)}], "orders": {json.dumps(ORDERS)}}}')
    assert [str(number) for number in read(query="n").value] == digits


@pytest.mark.parametrize(
    ("query", "advice"),
    [
        ("[?id == 7]", "backticks"),
        ('[?town == "Town 7"]', "single quotes"),
        ("$.orders", "not valid JMESPath"),
        ("orders", "shaped [3,000 x {id: number"),
        ("abs(@)", "abs() takes number"),
        ("nonsense(@)", "nonsense"),
        ("[?town > `1`]", "shaped"),
        ("[::0]", "shaped"),
        ("[@,@,@] | [@,@,@] | [@,@,@]", "Select less"),
        ("(" * 900 + "@" + ")" * 900, "The query failed"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistaken_query_gets_short_advice(query, advice, kept):
    _, read = kept(ORDERS)
    content = read(query=query).content
    assert advice in content
    assert len(content) < 500


def test_text_cannot_be_queried(kept):
    result, read = kept(LOG)
    assert "5,000 lines" in notice_of(result)
    assert "query" not in notice_of(result)
    assert "not JSON" in read(query="[0]").content


@pytest.mark.parametrize(
    "change",
    [
        lambda tools: tools.select(deny=["read_result"]),
        lambda tools: [tools.select([]), tools["read_result"].replace(hidden=True)],
    ],
    ids=["denied", "hidden"],
)
def test_the_notice_names_no_tool_that_is_not_on_offer(change):
    produce = tool(lambda: ORDERS, name="produce", description="Return orders.")
    result = Executor([produce, change(discover(allow=["results"]))]).call_sync("produce")
    assert "shaped [3,000 x {id: number, town: string, paid: boolean}]" in result.content
    assert "read_result" not in result.content
    assert "toolcrib.result_id" not in result.metadata


def test_the_notice_has_the_name_of_an_instances_tool():
    produce = tool(lambda: ORDERS, name="produce", description="Return orders.")
    executor = Executor([produce, discover(allow=["big"], settings={"big": {"use": "results"}})])
    name, result_id = re.search(
        r'call (\w+) with id="(\w+)"', executor.call_sync("produce").content
    ).groups()
    assert name == "big_read_result"
    assert executor.call_sync(name, {"id": result_id}).ok
