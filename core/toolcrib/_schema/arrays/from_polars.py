"""The frames and series of polars."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from toolcrib._schema.arrays import cells
from toolcrib._schema.arrays.lazy import LazyList, sliced, table


def simplify(value: Any) -> Any:
    """Return a frame as a table, and a series as a list."""
    polars = sys.modules["polars"]
    if isinstance(value, polars.DataFrame):
        return table(value.columns, len(value), lambda at: sliced(value.to_series(at), _to_list))
    if isinstance(value, polars.Series):
        return LazyList(len(value), sliced(value, _to_list))
    return NotImplemented


def _to_list(series: Any) -> list[Any]:
    """`to_list` would drop nanoseconds, and widen short floats, also in nested values."""
    type_name = series.dtype.base_type().__name__
    if type_name in ("List", "Array"):
        return list(series)  # Each item is a series, or None.
    if type_name == "Struct":
        fields = {name: _to_list(series.struct.field(name)) for name in series.struct.fields}
        return [
            None if is_null else {name: values[row] for name, values in fields.items()}
            for row, is_null in enumerate(series.is_null())
        ]
    if convert := _converter(type_name, series.dtype):
        return [None if item is None else convert(item) for item in series.to_physical().to_list()]
    return list(series.to_list())


def _converter(type_name: str, dtype: Any) -> Callable[[Any], Any] | None:
    """Return the function that converts the stored numbers of a type, if it needs one."""
    match type_name:
        case "Datetime":
            return lambda count: cells.timestamp_text(count, dtype.time_unit, dtype.time_zone)
        case "Duration":
            return functools.partial(cells.duration_text, unit=dtype.time_unit)
        case "Time":
            return functools.partial(cells.time_text, unit="ns")
        case "Date":
            return cells.date_text
        case "Float16":
            return functools.partial(cells.short_float, bits=16)
        case "Float32":
            return functools.partial(cells.short_float, bits=32)
    return None
