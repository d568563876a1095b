"""Lists and tables whose items are converted only when they are read."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

# Returns the items from one position up to another, as a slice would.
Reader = Callable[[int, int], list[Any]]

MAX_EAGER_WIDTH = 256  # A row with more cells than this is itself read lazily.
_FIRST_BATCH = 32
_LARGEST_BATCH = 2048


class LazyList:
    """A list that is read in batches.

    Attributes:
        width: How many values each item holds, if the items are rows.
    """

    def __init__(self, length: int, read: Reader, width: int = 1) -> None:
        self._length = length
        self._read = read
        self.width = width

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Any]:
        return self.between(0, self._length)

    def between(self, start: int, stop: int) -> Iterator[Any]:
        """Yield some of the items. The batches start small, since the caller may stop early."""
        size = _FIRST_BATCH
        while start < stop:
            end = min(start + size, stop)
            yield from self._read(start, end)
            start = end
            size = min(size * 2, _LARGEST_BATCH)


def sliced(values: Any, convert: Callable[[Any], list[Any]]) -> Reader:
    """Return a reader that slices an array, and converts only that slice."""
    return lambda start, stop: convert(values[start:stop])


def table(names: list[Any] | LazyList, height: int, column: Callable[[int], Reader]) -> Any:
    """Return `{"columns": names, "rows": [[cell, ...], ...]}`.

    Names and rows have the same length, so a cut takes the same columns out of both.

    Args:
        names: The label of each column.
        height: The number of rows.
        column: Returns the reader of the column at a position.
    """
    width = len(names)
    column = functools.cache(column)

    def read_cells(row: int, start: int, stop: int) -> list[Any]:
        return [column(position)(row, row + 1)[0] for position in range(start, stop)]

    def read_rows(start: int, stop: int) -> list[Any]:
        if not 0 < width <= MAX_EAGER_WIDTH:
            rows = range(start, stop)
            return [LazyList(width, functools.partial(read_cells, row)) for row in rows]
        columns = [column(position)(start, stop) for position in range(width)]
        return [list(row) for row in zip(*columns, strict=True)]

    return {"columns": names, "rows": LazyList(height, read_rows, width)}
