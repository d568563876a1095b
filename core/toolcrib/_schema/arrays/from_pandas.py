"""The frames, series, indexes, arrays and scalars of pandas."""

import functools
import sys
from typing import Any

from toolcrib._schema.arrays import from_arrow, from_numpy
from toolcrib._schema.arrays.lazy import LazyList, Reader, sliced, table

# To know that a series can be a dict, all of its labels must be read.
_MAX_DICT_LABELS = 10_000


def simplify(value: Any) -> Any:
    """Return a frame as a table, with its index as the first columns. See `_series` for those."""
    pandas = sys.modules["pandas"]
    if value is pandas.NA or value is pandas.NaT:
        return None
    match value:
        case pandas.DataFrame():
            return _frame(value)
        case pandas.Series():
            return _series(value)
        case pandas.Index():
            return LazyList(len(value), sliced(value, _labels))
        case pandas.api.extensions.ExtensionArray():
            return LazyList(len(value), sliced(value, _to_list))
        case pandas.Timestamp():
            return value.isoformat()
        case pandas.Timedelta():
            return from_numpy.simplify(value.to_timedelta64())
        case pandas.Period() | pandas.Interval():
            return str(value)
    return NotImplemented


def _frame(frame: Any) -> Any:
    index_names = _index_names(frame.index)
    levels = len(index_names)

    def read_names(start: int, stop: int) -> list[Any]:
        own = frame.columns[max(start - levels, 0) : max(stop - levels, 0)]
        return index_names[start:stop] + _labels(own)

    def column(position: int) -> Reader:
        if position < levels:
            return sliced(frame.index, functools.partial(_level, position=position))
        return sliced(frame.iloc[:, position - levels].array, _to_list)

    result = table(LazyList(levels + len(frame.columns), read_names), len(frame), column)
    if any(name is not None for name in frame.columns.names):  # as in a pivot table
        return {"column_levels": list(frame.columns.names), **result}
    return result


def _series(series: Any) -> Any:
    """Return a list if there are no labels, a dict if that loses nothing, and otherwise a table."""
    index = series.index
    index_names = _index_names(index)
    if not index_names:
        return LazyList(len(series), sliced(series.array, _to_list))

    if series.name is None and index.names == [None] and len(index) <= _MAX_DICT_LABELS:
        labels = _labels(index)
        if all(type(label) is str for label in labels) and len(set(labels)) == len(labels):
            return dict(zip(labels, _to_list(series.array), strict=True))

    columns = [sliced(index, functools.partial(_level, position=at)) for at in range(index.nlevels)]
    columns.append(sliced(series.array, _to_list))
    name = "value" if series.name is None else series.name
    return table([*index_names, name], len(series), columns.__getitem__)


def _index_names(index: Any) -> list[Any]:
    """Return a column name for each level. An index that only counts the rows has none."""
    if index.nlevels > 1:
        return [f"level_{at}" if name is None else name for at, name in enumerate(index.names)]
    if index.names[0] is not None:
        return [index.names[0]]
    is_range = isinstance(index, sys.modules["pandas"].RangeIndex)
    if len(index) == 0 or (is_range and index.start == 0 and index.step == 1):
        return []
    return ["index"]


def _labels(index: Any) -> list[Any]:
    """Convert the labels of an index. One with several levels is a list."""
    levels = [_level(index, position) for position in range(index.nlevels)]
    return levels[0] if len(levels) == 1 else [list(label) for label in zip(*levels, strict=True)]


def _level(index: Any, position: int) -> list[Any]:
    if isinstance(index, sys.modules["pandas"].MultiIndex):
        return _look_up(index.codes[position], index.levels[position])
    return _to_list(index.array)


def _look_up(codes: Any, categories: Any) -> list[Any]:
    """Convert codes to their categories. pandas would make floats of integers if one is missing."""
    found = iter(_labels(categories.take(codes[codes >= 0])))
    return [next(found) if code >= 0 else None for code in codes.tolist()]


def _to_list(array: Any) -> list[Any]:
    """Convert the items of one of pandas' arrays. The encoder converts the scalars that remain."""
    pandas = sys.modules["pandas"]
    if isinstance(array, pandas.Categorical):
        return _look_up(array.codes, array.categories)
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        return from_arrow.to_list(array.__arrow_array__())
    if isinstance(array, pandas.arrays.NumpyExtensionArray):
        items = from_numpy.to_list(sys.modules["numpy"].asarray(array))
    else:
        items = list(array)
    return [None if missing else item for item, missing in zip(items, array.isna(), strict=True)]
