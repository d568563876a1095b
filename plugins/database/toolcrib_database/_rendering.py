"""Formatting a query's outcome for the model. If anything is cut, the text says how to get it."""

import json
import math
from collections.abc import Iterator, Sequence
from typing import Any

from toolcrib_database._engine import Outcome

_NOTICES_LENGTH = 330
_MAX_CELL_LENGTH = 2000  # This applies only if there are several rows, and they do not all fit.
_MAX_BINARY_BYTES = 32


def render_outcome(outcome: Outcome, offset: int, max_output: int | None) -> str:
    """Return the columns and each row as a line of JSON, followed by a line that counts them.

    Args:
        outcome: What the statement returned.
        offset: How many rows were skipped before these.
        max_output: The output limit. The text stops at the last whole row that fits. A single row
            that is too long, or the rows of a RETURNING clause, are left for the executor to cut.
    """
    if not outcome.columns:
        return (
            "Done." if outcome.changed is None else f"Done: {_row_count(outcome.changed)} changed."
        )
    heading = json.dumps(outcome.columns, ensure_ascii=False)

    if outcome.changed is not None:  # Offer no next page: a change must not be repeated.
        lines = [_line(row) for row in outcome.rows]
        notices = [f"Done: {_row_count(outcome.changed)} changed."]
        if outcome.truncated:
            notices.append(f"Truncated: only the first {_row_count(len(lines))}.")
    else:
        remaining = (max_output or math.inf) - len(heading) - 1
        lines, first_cut_row = _fit(outcome.rows, remaining)
        notices = list(_notices(outcome, len(lines), first_cut_row, offset))
    if any(_has_long_binary(row) for row in outcome.rows[: len(lines)]):
        notices.append("To read binary data, select substr() of it as hex.")

    footer = " ".join(notices)
    if len(notices) == 1 and outcome.changed is None:  # A count alone is not a sentence.
        footer = footer.removesuffix(".")
    return "\n".join([heading, *lines, f"({footer})"])


def _fit(rows: Sequence[Sequence[Any]], remaining: float) -> tuple[list[str], int | None]:
    """Return the lines that fit, and the position of the first one that has a cut value."""
    remaining -= _NOTICES_LENGTH
    lines = _first_lines(rows, remaining, max_cell_length=None)
    if len(rows) <= 1 or (len(lines) == len(rows) and len(lines[0]) <= remaining):
        return lines, None
    lines = _first_lines(rows, remaining, _MAX_CELL_LENGTH)
    cut_rows = (position for position, line in enumerate(lines) if line != _line(rows[position]))
    return lines, next(cut_rows, None)


def _first_lines(
    rows: Sequence[Sequence[Any]], remaining: float, max_cell_length: int | None
) -> list[str]:
    """Return the rows that fit, as lines. The first row is always included."""
    lines: list[str] = []
    for row in rows:
        line = _line(row, max_cell_length)
        remaining -= len(line) + 1
        if remaining < 0 and lines:
            break
        lines.append(line)
    return lines


def _notices(outcome: Outcome, shown: int, first_cut_row: int | None, offset: int) -> Iterator[str]:
    """Yield the sentences of the last line: the row count, and how to get what was cut."""
    count = _row_count(shown) + (f" after offset {offset}" if offset else "")
    if outcome.truncated or shown < len(outcome.rows):
        yield f"Truncated: only the first {count}."
        yield f"For the next rows, repeat the call with offset={offset + shown}."
    else:
        yield f"{count}."
    if first_cut_row is not None:
        yield (
            "For a row with its values uncut, repeat the call with limit=1 and that row's offset, "
            f"such as offset={offset + first_cut_row}."
        )


def _line(row: Sequence[Any], max_cell_length: int | None = None) -> str:
    cells = [_cell(value, max_cell_length) for value in row]
    return json.dumps(cells, ensure_ascii=False, default=str)


def _cell(value: Any, max_cell_length: int | None) -> Any:
    """Return a value as it is shown. Binary data becomes text, and long text is cut."""
    if isinstance(value, list):
        return [_cell(item, max_cell_length) for item in value]
    if isinstance(value, bytes):
        if len(value) > _MAX_BINARY_BYTES:
            return f"[{len(value):,} bytes of binary data]"
        return f"x'{value.hex()}'"
    if max_cell_length and isinstance(value, str) and len(value) > max_cell_length:
        return f"{value[:max_cell_length]}[... {len(value) - max_cell_length:,} characters cut]"
    return value


def _has_long_binary(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_has_long_binary, value))
    return isinstance(value, bytes) and len(value) > _MAX_BINARY_BYTES


def _row_count(rows: int) -> str:
    return "1 row" if rows == 1 else f"{rows:,} rows"
