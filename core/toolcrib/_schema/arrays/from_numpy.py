"""NumPy's arrays and scalars."""

import math
import sys
from typing import Any

from toolcrib._schema.arrays import cells
from toolcrib._schema.arrays.lazy import MAX_EAGER_WIDTH, LazyList, sliced, table


def simplify(value: Any) -> Any:
    """Return an array as nested lists, a structured array as a table, and a record as a dict."""
    numpy = sys.modules["numpy"]
    if not isinstance(value, numpy.ndarray | numpy.generic) or _has_own_conversion(value):
        return NotImplemented
    if isinstance(value, numpy.matrix):  # Its rows would be matrices again, without end.
        value = numpy.asarray(value)

    names = value.dtype.names
    if names and value.ndim == 0:
        return {name: value[name] for name in names}
    if names and value.ndim == 1:
        return table(list(names), len(value), lambda at: sliced(value[names[at]], to_list))
    if value.ndim == 0:
        return to_list(value.reshape(1))[0]
    return LazyList(len(value), sliced(value, to_list), width=math.prod(value.shape[1:]))


def to_list(array: Any) -> list[Any]:
    """Convert the items of an array. A masked item becomes None."""
    dtype = array.dtype
    is_exact = dtype.kind in "biuU" or (dtype.kind == "f" and dtype.itemsize == 8)
    if array.ndim > 1 and not (is_exact and array.size <= MAX_EAGER_WIDTH * len(array)):
        return [simplify(row) for row in array]
    if dtype.names:
        return list(array)
    if dtype.kind in "mM":
        return _times(array)
    items: list[Any] = array.tolist()
    if is_exact or dtype.kind not in "fc":
        return items
    return [None if item is None else _number(item, dtype) for item in items]


def _has_own_conversion(value: Any) -> bool:
    """A subclass that overrides `tolist` may hold more than its numbers, such as a unit."""
    return not getattr(type(value).tolist, "__module__", "numpy").startswith("numpy")


def _number(item: Any, dtype: Any) -> float | str | None:
    """Convert a complex number, or a float that does not have 64 bits."""
    if item != item:  # NaN
        return None
    if dtype.kind == "c":
        return str(dtype.type(item))
    if dtype.itemsize < 8:
        return cells.short_float(item, dtype.itemsize * 8)
    return float(item) if float(item) == item else str(item)


def _times(array: Any) -> list[Any]:
    """Convert datetime64 or timedelta64, for which `tolist` gives integers in some units."""
    numpy = sys.modules["numpy"]
    unit, step = numpy.datetime_data(array.dtype)
    not_a_time = -(2**63)

    def convert(count: int) -> Any:
        if array.dtype.kind == "M":
            if unit in ("W", "D"):
                return cells.date_text(count, unit)
            if unit in cells.NANOSECONDS:
                return cells.timestamp_text(count, unit)
            return str(numpy.datetime64(count, unit))
        if unit in cells.NANOSECONDS:
            return cells.duration_text(count, unit)
        if unit in ("Y", "M"):
            return f"{'-' if count < 0 else ''}P{abs(count)}{unit}"
        return count if unit == "generic" else str(numpy.timedelta64(count, unit))

    counts = array.astype("int64").tolist()
    return [None if count in (None, not_a_time) else convert(count * step) for count in counts]
