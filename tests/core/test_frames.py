"""Data frames and arrays reach the model as data."""

import collections
import datetime as dt
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pydantic
import pytest

from toolcrib import Executor, render, to_jsonable, tool

NAN, INF = float("nan"), float("inf")
SUMMER = 1_909_137_600_000_000_001  # nanoseconds since 1970
SUMMER_UTC = "2030-07-01T12:00:00.000000001"
SUMMER_LONDON = "2030-07-01T13:00:00.000000001+01:00"
SALES = pd.DataFrame({"town": ["Oban", "Mull", "Oban"], "year": [1, 1, 2], "sold": [3, 4, 5]})
RECORDS = np.array([(1, 0.1), (2, NAN)], dtype=[("n", "i4"), ("x", "f4")])
LEVELS = pd.MultiIndex.from_tuples([("a", 7), ("b", None)], names=["k", None])
NESTED = pl.Struct({"a": pl.List(pl.Float32)})
FRAME_TYPES = [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch]


def table(columns, *rows):
    return {"columns": columns, "rows": list(rows)}


def check(value, expected):
    """Compare as text, so that 1.0 does not pass for 1."""
    text = json.dumps({"in": [expected]}, ensure_ascii=False)
    assert render({"in": [value]}, 20_000) == text
    assert render({"in": [value]}, None) == text
    assert json.dumps(to_jsonable({"in": [value]}), ensure_ascii=False) == text


# fmt: off
LABELS = {
    "series": (pd.Series({"Oban": 3, "Mull": NAN}), {"Oban": 3.0, "Mull": None}),
    "no labels": (SALES["sold"], [3, 4, 5]),
    "repeated labels": (
        pd.Series([1, 2], ["a", "a"]), table(["index", "value"], ["a", 1], ["a", 2])),
    "labels with one text": (
        pd.Series([1, 2], [1, "1"]), table(["index", "value"], [1, 1], ["1", 2])),
    "named series": (
        SALES.groupby("town")["sold"].sum(), table(["town", "sold"], ["Mull", 4], ["Oban", 8])),
    "filtered": (
        SALES[SALES.sold > 4], table(["index", "town", "year", "sold"], [2, "Oban", 2, 5])),
    "stepped": (SALES[["sold"]][::2], table(["index", "sold"], [0, 3], [2, 5])),
    "levels": (
        pd.DataFrame({"x": [1, 2]}, LEVELS),
        table(["k", "level_1", "x"], ["a", 7, 1], ["b", None, 2])),
    "dates": (
        pd.DataFrame({"x": [1]}, pd.to_datetime(["2030-01-31"])),
        table(["index", "x"], ["2030-01-31T00:00:00", 1])),
    "odd columns": (
        pd.DataFrame([[1, 2, 3]], columns=["a", "a", 7]), table(["a", "a", 7], [1, 2, 3])),
    "pivot": (
        SALES.pivot(index="town", columns="year", values=["sold"]),
        {"column_levels": [None, "year"]}
        | table(["town", ["sold", 1], ["sold", 2]], ["Mull", 4.0, None], ["Oban", 3.0, 5.0])),
    "no columns": (pd.DataFrame(index=range(2)), table([], [], [])),
    "index": (pd.MultiIndex.from_tuples([("a", 1)]), [["a", 1]]),
    "arrow columns": (pa.table([[1], [2]], names=["a", "a"]), table(["a", "a"], [1, 2])),
    "structured": (RECORDS, table(["n", "x"], [1, 0.1], [2, None])),
    "record": (RECORDS[0], {"n": 1, "x": 0.1}),
    "masked records": (
        np.ma.array(RECORDS, mask=[(1, 0), (0, 0)]), table(["n", "x"], [None, 0.1], [2, None])),
    "masked record": (np.ma.array(RECORDS, mask=[(1, 0), (0, 0)])[0], {"n": None, "x": 0.1}),
}
CELLS = {
    "numpy floats": (np.array([[1.5, NAN], [INF, -INF]]), [[1.5, None], ["inf", "-inf"]]),
    "numpy float32": (np.array([[0.1, 3.4028235e38, INF]], "f4"), [[0.1, 3.4028235e38, "inf"]]),
    "numpy float16": (np.array([0.1, 65504], "f2"), [0.1, 65500.0]),
    "numpy masked": (np.ma.array([1, 2], mask=[0, 1]), [1, None]),
    "numpy times": (np.array([SUMMER, "NaT"], "M8[ns]"), [SUMMER_UTC, None]),
    "numpy masked times": (
        np.ma.array(np.array([1, 2], "M8[D]"), mask=[0, 1]), ["1970-01-02", None]),
    "numpy units": (
        [np.datetime64("2030-01"), np.datetime64("12345-02-28T01"), np.datetime64(1, "10s")],
        ["2030-01", "12345-02-28T01:00:00", "1970-01-01T00:00:10"]),
    "numpy durations": (
        [np.timedelta64(-1, "ns"), np.timedelta64(25, "h"), np.timedelta64(2, "M")],
        ["-P0DT0.000000001S", "P1DT3600S", "P2M"]),
    "numpy scalars": (
        [np.float32(0.1), np.float64(NAN), np.uint64(2**64 - 1), np.True_, np.str_("a")],
        [0.1, None, 2**64 - 1, True, "a"]),
    "numpy 0-d": ([np.array(0.1, "f4"), np.ma.masked, np.longdouble(0.5)], [0.1, None, 0.5]),
    "numpy complex": (np.array([0.1 + 2j], "c8"), ["(0.1+2j)"]),
    "numpy matrix": (np.eye(2, dtype="f4").view(np.matrix), [[1.0, 0.0], [0.0, 1.0]]),
    "pandas scalars": (
        [pd.NA, pd.NaT, pd.Timestamp(SUMMER), pd.Timedelta(1), pd.Period("2030Q1")],
        [None, None, SUMMER_UTC, "P0DT0.000000001S", "2030Q1"]),
    "pandas zone": (
        pd.Series([SUMMER, None], dtype="datetime64[ns, Europe/London]"), [SUMMER_LONDON, None]),
    "pandas Int64": (pd.Series([2**62 + 1, None], dtype="Int64"), [2**62 + 1, None]),
    "pandas text": (pd.Series(["nan", None]), ["nan", None]),
    "pandas objects": (
        pd.Series([Decimal("1.10"), Decimal("NaN"), {"a": [NAN]}, np.array([1])]),
        ["1.10", None, {"a": [None]}, [1]]),
    "pandas categories": (pd.Series([1, None, 1], dtype="category"), [1, None, 1]),
    "pandas bins": (pd.cut([1], [0, 5]), ["(0, 5]"]),
    **{
        f"pandas {dtype}": (pd.Series([0.1, None], dtype="f4").astype(dtype), [0.1, None])
        for dtype in ("f4", "Float32", "float32[pyarrow]", "category", "Sparse[float32]")
    },
    "polars zone": (
        pl.Series([SUMMER, None]).cast(pl.Datetime("ns", "Europe/London")), [SUMMER_LONDON, None]),
    "polars times": (
        [pl.Series([1]).cast(dtype) for dtype in (pl.Duration("ns"), pl.Time, pl.Date)],
        [["P0DT0.000000001S"], ["00:00:00.000000001"], ["1970-01-02"]]),
    "polars nested": (
        pl.Series([{"a": [0.1, NAN]}, {"a": None}, None], dtype=NESTED),
        [{"a": [0.1, None]}, {"a": None}, None]),
    "polars others": (
        [pl.Series([Decimal("1.10")]), pl.Series(["a", None], dtype=pl.Categorical)],
        [["1.10"], ["a", None]]),
    "arrow zones": (
        [pa.scalar(SUMMER, pa.timestamp("ns", zone)) for zone in ("Europe/London", "+01:00", None)],
        [SUMMER_LONDON, SUMMER_LONDON, SUMMER_UTC]),
    "arrow times": (
        [pa.scalar(1, kind) for kind in (pa.duration("ms"), pa.time64("ns"), pa.date32())],
        ["P0DT0.001S", "00:00:00.000000001", "1970-01-02"]),
    "arrow nested": (
        pa.array([{"a": [0.1, NAN]}, None], pa.struct({"a": pa.large_list(pa.float32())})),
        [{"a": [0.1, None]}, None]),
    "arrow map": (
        pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())), [[{"key": "k", "value": 1}]]),
    "arrow others": (
        [pa.chunked_array([[Decimal("1.10")], [None]]), pa.array(["a", None]).dictionary_encode()],
        [["1.10", None], ["a", None]]),
}
# fmt: on


@pytest.mark.parametrize("case", LABELS)
def test_labels(case):
    check(*LABELS[case])


@pytest.mark.parametrize("case", CELLS)
def test_cells(case):
    check(*CELLS[case])


@pytest.mark.parametrize("make", FRAME_TYPES)
def test_each_library_gives_the_same_table(make):
    moment, span = dt.datetime(2030, 1, 31, 1, 2, 3, 4000), dt.timedelta(1, 2, 3000)
    frame = make({"n": [1, 2], "x": [0.5, NAN], "at": [moment, None], "for": [span, None]})
    names = ["n", "x", "at", "for"]
    check(frame, table(names, [1, 0.5, *to_jsonable([moment, span])], [2, None, None, None]))
    check(frame[:0], table(names))


@pytest.mark.parametrize("make", FRAME_TYPES)
def test_a_tool_shows_a_frame_of_100_by_30_whole(make):
    cells = np.arange(3000).reshape(100, 30)
    frame = make({f"column_{at}": cells[:, at] for at in range(30)})
    result = Executor([tool(lambda: frame, name="report")]).call_sync("report")
    assert json.loads(result.content)["rows"] == cells.tolist()
    assert result.value is frame


@pytest.mark.parametrize("shape", [(5000, 3), (60, 300)])
@pytest.mark.parametrize("limit", [300, 3000])
def test_a_frame_is_cut_as_its_data_would_be(shape, limit):
    frame = pd.DataFrame(np.arange(shape[0] * shape[1]).reshape(shape))[1:]
    data = table(["index", *range(shape[1])], *frame.reset_index().to_numpy().tolist())
    shown = render(frame, limit)
    assert shown == render(data, limit)
    assert "cut ...]" in shown


def test_only_the_rows_that_are_shown_are_read():
    endless = np.broadcast_to(np.float32(0.1), (10**12, 3))  # It takes no memory.
    frame = pd.DataFrame(endless, pd.RangeIndex(1, 10**12 + 1), copy=False)
    rows = json.loads(render(frame, 2000))["rows"]
    assert rows[-1] == [10**12, 0.1, 0.1, 0.1]
    assert f"[... {10**12 - len(rows) + 1:,} items cut ...]" in rows
    for value in (frame, frame[0], frame.index, endless, endless.T, pa.nulls(10**9)):
        assert "items cut ...]" in render(value, 500)
        with pytest.raises(ValueError, match="over the limit"):
            to_jsonable(value)


def test_a_frame_in_a_pydantic_model():
    class Report(pydantic.BaseModel, arbitrary_types_allowed=True):
        day: dt.date
        parts: list[pd.DataFrame]

    report = Report(day="2030-01-31", parts=[SALES[["sold"]]])
    check(report, {"day": "2030-01-31", "parts": [table(["sold"], [3], [4], [5])]})


def test_a_lazy_frame_is_not_run():
    runs = []
    query = pl.LazyFrame({"a": [1]}).map_batches(lambda frame: runs.append(1) or frame)
    assert "collect()" in render(query, None)
    with pytest.raises(ValueError, match="LazyFrame"):
        to_jsonable(query)
    assert not runs


def test_an_array_that_cannot_be_read_says_so():
    broken = pa.array([b"\xff"]).view(pa.string())
    first, second = json.loads(render([broken, NAN], 500))
    assert ("cannot be read: UnicodeDecodeError" in first, second) == (True, "nan")


def test_an_array_that_holds_itself():
    array = np.empty(2, object)
    array[0] = array[1] = array
    assert render(array, None) == '["[circular]", "[circular]"]'


@pytest.mark.parametrize(
    "hint",
    [pd.DataFrame, pd.Series, pl.DataFrame, pa.Table, np.ndarray, np.typing.NDArray[np.int8]],
)
def test_a_return_type_may_be_a_frame(hint):
    def report() -> hint:
        return SALES

    assert tool(report).descriptor.output_schema is None
    assert Executor([report]).call_sync("report").ok


def test_one_library_does_not_import_the_others(python):
    process = python("""
        import sys, polars, toolcrib

        print(toolcrib.render(polars.DataFrame({"a": [1]}), None))
        print({"numpy", "pandas", "pyarrow"} & set(sys.modules))
    """)
    assert process.stdout.splitlines() == ['{"columns": ["a"], "rows": [[1]]}', "set()"]


@pytest.mark.parametrize(
    "odd",
    [
        "plain é\ud800",
        NAN,
        1 << 14_100,
        {1: "a", "1": "b"},
        collections.namedtuple("Point", "x")(1),
        json.loads("[" * 120 + "]" * 120),
    ],
    ids=lambda value: type(value).__name__,
)
def test_large_data_is_written_the_same_with_and_without_a_limit(odd):
    records = [{"n": n, "text": "x" * 500, "more": [0.5, None, True, {}]} for n in range(1100)]
    value = {"first": 1, "records": records, "long": "y" * 300_000, "last": [odd]}
    assert render(value, None) == render(value, 10**9)
