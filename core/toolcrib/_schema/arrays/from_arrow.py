"""Arrow's tables, record batches, arrays and scalars."""

import sys
from typing import Any

from toolcrib._schema.arrays import cells
from toolcrib._schema.arrays.lazy import LazyList, sliced, table


def simplify(value: Any) -> Any:
    """Return a table or a batch as a table, an array as a list, and a scalar as its value."""
    arrow = sys.modules["pyarrow"]
    if isinstance(value, arrow.Table | arrow.RecordBatch):
        return table(value.schema.names, len(value), lambda at: sliced(value.column(at), to_list))
    if isinstance(value, arrow.Array | arrow.ChunkedArray):
        return LazyList(len(value), sliced(value, to_list))
    if isinstance(value, arrow.Scalar):
        return _scalar(value)
    return NotImplemented


def to_list(array: Any) -> list[Any]:
    """Convert the items of an array."""
    types = sys.modules["pyarrow"].types
    exact_types = (types.is_integer, types.is_float64, types.is_string, types.is_large_string)
    if any(is_type(array.type) for is_type in exact_types):
        return list(array.to_pylist())
    return [_scalar(item) for item in array]


def _scalar(scalar: Any) -> Any:
    """`as_py` would drop or refuse nanoseconds, and widen short floats, also in nested values."""
    arrow = sys.modules["pyarrow"]
    if scalar is None or not scalar.is_valid:
        return None
    match scalar:
        case arrow.TimestampScalar():
            return cells.timestamp_text(scalar.value, scalar.type.unit, scalar.type.tz)
        case arrow.DurationScalar():
            return cells.duration_text(scalar.value, scalar.type.unit)
        case arrow.Time32Scalar() | arrow.Time64Scalar():
            return cells.time_text(scalar.value, scalar.type.unit)
        case arrow.Date32Scalar():
            return cells.date_text(scalar.value)
        case arrow.HalfFloatScalar() | arrow.FloatScalar():
            return cells.short_float(float(scalar.as_py()), scalar.type.bit_width)
        case arrow.ListScalar():  # This includes maps, which are lists of keys and values.
            return simplify(scalar.values)
        case arrow.StructScalar():
            return {field.name: _scalar(scalar[at]) for at, field in enumerate(scalar.type)}
        case arrow.DictionaryScalar() | arrow.RunEndEncodedScalar() | arrow.UnionScalar():
            return _scalar(scalar.value)
    return scalar.as_py()
