"""Reading the rows of database drivers, which are often neither mappings nor tuples."""

from collections.abc import Iterable, Sequence
from typing import Any


def simplify_row(value: Any) -> Any:
    """Return a row as a dict of its columns, or NotImplemented if the value is not a row.

    Methods are looked up on the class, because a mock or a proxy claims to have every attribute.
    """
    cls: Any = type(value)
    try:
        if hasattr(cls, "_fields") and hasattr(cls, "_asdict") and issubclass(cls, Sequence):
            return _as_dict(value._fields, value)  # SQLAlchemy's Row
        if hasattr(cls, "keys") and hasattr(cls, "__getitem__"):
            return _read_by_keys(value)
    except Exception:  # It only looks like a row. An XML element has these methods too.
        return NotImplemented
    return NotImplemented


def has_own_text(cls: Any) -> bool:
    """Return whether a class defines `__str__` or `__repr__`."""
    return cls.__str__ is not object.__str__ or cls.__repr__ is not object.__repr__


def _read_by_keys(value: Any) -> Any:
    is_positional = _is_positional(value)
    if not is_positional and has_own_text(type(value)):
        return NotImplemented  # An email's text says more than its keys, and other text may mask.
    names = list(value.keys())
    if not names or not all(isinstance(name, str) for name in names):
        return NotImplemented
    cells = [value[name] for name in names]
    if is_positional:  # A name may repeat, and sqlite3 ignores its case.
        cells = [value[index] for index in range(len(value))]
    return _as_dict(names, cells)


def _is_positional(value: Any) -> bool:
    """Return whether the value takes integer indexes, as a sequence does."""
    try:
        value[len(value)]
    except Exception as error:
        return isinstance(error, IndexError)
    return False


def _as_dict(names: Sequence[str], cells: Iterable[Any]) -> dict[str, Any]:
    """Pair names with cells. A name that repeats, as in a join, gets a number: `id`, `id_2`."""
    row: dict[str, Any] = {}
    for name, cell in zip(names, cells, strict=True):
        key = name
        number = 1
        while key in row or (key != name and key in names):
            number += 1
            key = f"{name}_{number}"
        row[key] = cell
    return row
